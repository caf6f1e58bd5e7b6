"""Each direction against llvm-spirv on the OpenCL kernels, and how the time grows with the module."""

import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from peers import TESTS, best_times

import treadle
from treadle.driver import pipelines
from treadle.driver.saving import serialise
from treadle.passes.modules.link import link
from treadle.targets.target import Options

PEER = TESTS.parent / ".venv-oracles/bin/llvm-spirv-19"
KERNELS = sorted(TESTS.glob("cases/opencl/*/O0.ll"))


def to_spirv(bitcode):
    return pipelines.generate(treadle.parse(bitcode), Options("", 0), False).data


def to_bitcode(spirv):
    return serialise(treadle.parse(spirv), ".bc")


def command(*words):
    return partial(subprocess.run, [*words, "-o", "-"], stdout=subprocess.DEVNULL, check=True)


def copies(count):
    """Bitcode with this many copies of a kernel and its helpers."""
    text = (TESTS / "cases/opencl/nbody/O0.ll").read_text()
    module = treadle.parse(text)
    for copy in range(1, count):
        link(module, treadle.parse(text.replace("nbody", f"nbody{copy}")))
    return serialise(module, ".bc")


def main():
    if not PEER.exists():
        sys.exit("this benchmark needs llvm-spirv-19: make oracles")
    times = {"bitcode to SPIR-V": [], "SPIR-V to bitcode": []}
    with tempfile.TemporaryDirectory() as folder:
        bitcode, spirv = Path(folder, "a.bc"), Path(folder, "a.spv")
        for path in KERNELS:
            treadle.save(treadle.load(path), bitcode, llvm=19)
            subprocess.run([PEER, bitcode, "-o", spirv], check=True)
            for rows, own, flags in zip(
                times.values(), (to_spirv, to_bitcode), ([bitcode], ["-r", spirv]), strict=True
            ):
                shell = command(sys.executable, "-m", "treadle", "llvm-spirv", *flags)
                rows.append(best_times(partial(own, flags[-1].read_bytes()), shell, command(PEER, *flags), turns=5))
    for name, rows in times.items():
        inside, shell, peer = (1000 * statistics.median(column) for column in zip(*rows, strict=True))
        worst = max(row[0] / row[2] for row in rows)
        print(f"{name}, median of {len(rows)} kernels: llvm-spirv-19 {peer:.0f} ms")
        print(f"  in process {inside:.1f} ms, {inside / peer:.2f} times that, and at worst {worst:.2f} (goal: 1)")
        print(f"  from the shell {shell:.0f} ms, {shell / peer:.1f} times that")
    inputs = [copies(10), copies(100)]
    for name, job, given in zip(times, (to_spirv, to_bitcode), (inputs, map(to_spirv, inputs)), strict=True):
        small, large = best_times(*[partial(job, data) for data in given], turns=3)
        print(f"ten times the input, {name}: {large / small:.1f} times the time (goal: 12)")


if __name__ == "__main__":
    main()
