"""From the shell: start-up, a compile against opt and llc, its peak memory, and two workers."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from peers import KERNELS, TREADLE, best_times, cost_of

COPIES = 40


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def with_llvm(path):
    run("llc-22", "-O3", "-mcpu=sm_90", "-o", os.devnull, input=run("opt-22", "-O3", path))


def main():
    script = "import time; start = time.perf_counter(); import treadle; print(time.perf_counter() - start)"
    print(f"import treadle: {1000 * min(float(run(sys.executable, '-c', script)) for _ in range(7)):.1f} ms (goal: 20)")
    plain = [path for path in KERNELS if "@__nv_" not in path.read_text()]  # opt and llc would not link libdevice
    commands = {path: (TREADLE, "compile", path, "-t", "sm_90") for path in plain}
    times = [best_times(partial(run, *commands[path]), partial(with_llvm, path), turns=5) for path in plain]
    ours, theirs = (geometric_mean(side) for side in zip(*times, strict=True))
    print(f"a compile: {1000 * ours:.0f} ms; opt and llc: {1000 * theirs:.0f} ms; {theirs / ours:.2f} times as fast")
    most = max(cost_of(TREADLE, "compile", path, "-t", "sm_90").megabytes for path in KERNELS)
    print(f"its peak memory: at most {most:.0f} MB (goal: 60)")
    with tempfile.TemporaryDirectory() as folder:
        inputs = [shutil.copy(path, Path(folder, f"{at}.ll")) for at, path in enumerate(KERNELS * COPIES)]
        one, two = best_times(
            *(partial(run, TREADLE, "compile", *inputs, "-t", "sm_90", "-j", n) for n in "12"), turns=3
        )
    print(f"{len(inputs)} inputs: {one:.2f} s; on two workers {one / two:.2f} times as fast (goal: 1.7)")


if __name__ == "__main__":
    main()
