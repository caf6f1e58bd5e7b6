"""All of libdevice to text, against llvm-dis; and how time and memory grow with the input."""

import subprocess
import sys
import tracemalloc
from functools import partial

from peers import KERNELS, LIBDEVICE, best_times

import treadle
from treadle.driver.files import serialise
from treadle.passes.link import link


def copies(count):
    """A module with this many copies of a kernel and its helpers."""
    text = next(path for path in KERNELS if path.parent.name == "ray_spheres").read_text()
    module = treadle.parse(text)
    for copy in range(1, count):
        link(module, treadle.parse(text.replace("@ray_spheres", f"@ray_spheres{copy}")))
    return module


def peak(function):
    tracemalloc.start()
    function()
    size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return size


def round_trip(data, suffix):
    serialise(treadle.parse(data), suffix)


def main():
    commands = [[sys.executable, "-m", "treadle", "llvm-dis"], ["llvm-dis-22"]]
    runs = [
        partial(subprocess.run, [*command, LIBDEVICE, "-o", "-"], stdout=subprocess.DEVNULL, check=True)
        for command in commands
    ]
    own, peer = best_times(*runs, turns=5)
    print(f"libdevice to text, from the shell: {own:.3f} s, which is {own / peer:.2f} times llvm-dis-22's (goal: 5)")
    modules = [copies(10), copies(100)]
    jobs = {
        "text to text": [partial(round_trip, serialise(module, ".ll"), ".ll") for module in modules],
        "bitcode to bitcode": [partial(round_trip, serialise(module, ".bc"), ".bc") for module in modules],
        "text to PTX": [partial(treadle.compile, serialise(module, ".ll"), "sm_90") for module in modules],
    }
    del modules
    for name, (small, large) in jobs.items():
        times = best_times(small, large, turns=5)
        growth = f"{times[1] / times[0]:.1f} times the time, {peak(large) / peak(small):.1f} times the memory"
        print(f"ten times the input, {name}: {growth} (goal: 12)")


if __name__ == "__main__":
    main()
