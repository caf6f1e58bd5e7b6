"""Modules that use NVIDIA's libraries: a compile from the shell against LLVM 22's, and what ptxas makes of the PTX."""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, mean
from typing import NamedTuple

from machine_code import Assembled, assemble
from peers import LIBDEVICE, TREADLE, Cost, cost_of, processor_seconds

from support.oracles import tool
from treadle.driver.cuda_source import Dialect, device_code
from treadle.targets.target import MathOptions

SOURCES = sorted(Path(__file__).with_name("real").glob("*.cu"))
TARGET = "sm_90"
TURNS = 3
LLVM = [
    "clang-22", "-O3", "-w", "-S", "--target=nvptx64-nvidia-cuda", f"-march={TARGET}", "-ffp-contract=fast",
    "-Xclang", "-target-feature", "-Xclang", "+ptx88", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBDEVICE,
]  # fmt: skip


class Figures(NamedTuple):
    parsing: float
    costs: list[Cost]  # treadle's and LLVM's
    codes: list[Assembled]  # treadle's, LLVM's and nvcc's


def cutlass_headers():
    package = importlib.util.find_spec("cutlass_library")
    if package is None:
        sys.exit("this benchmark needs CUTLASS's headers: install the extra 'bench'")
    return Path(package.origin).parent / "source/include"


def measure(source, headers, folder):
    bitcode, outputs = folder / "in.bc", [folder / f"{name}.ptx" for name in ("treadle", "llvm", "nvcc")]
    dialect = Dialect(headers, (), None)
    dialect.flags += ["-g0", "-w"]  # or both compilers would write line tables, which a compile of a .cu file does not
    start = processor_seconds()
    bitcode.write_bytes(device_code(source.read_bytes(), str(source), dialect, TARGET, MathOptions()))
    parsing = processor_seconds() - start
    commands = [TREADLE, "compile", bitcode, "-t", TARGET, "-o", outputs[0]], [*LLVM, bitcode, "-o", outputs[1]]
    turns = [[cost_of(*command) for command in commands] for _ in range(TURNS)]
    nvcc = [tool("nvcc"), "-ptx", "-w", "-std=c++17", "--expt-relaxed-constexpr", f"-arch={TARGET}", f"-I{headers}"]
    subprocess.run([*nvcc, source, "-o", outputs[2]], check=True)
    codes = [assemble(output.read_text(), tool("ptxas")) for output in outputs]
    return Figures(parsing, [min(side) for side in zip(*turns, strict=True)], codes)


def print_costs(found):
    print("From unoptimised bitcode to PTX, from the shell; times are the processor's")
    print(f"  {'':16} {'seconds':>8} {'LLVM':>6} {'speed-up':>9} {'peak MB':>8} {'LLVM':>6}")
    costs = {name: each.costs for name, each in found.items()}
    for name, (ours, theirs) in costs.items():
        times = f"{ours.seconds:8.2f} {theirs.seconds:6.2f} {theirs.seconds / ours.seconds:9.2f}"
        print(f"  {name:16} {times} {ours.megabytes:8.0f} {theirs.megabytes:6.0f}")
    speed = geometric_mean(theirs.seconds / ours.seconds for ours, theirs in costs.values())
    memory = geometric_mean(ours.megabytes / theirs.megabytes for ours, theirs in costs.values())
    print(f"  treadle is {speed:.2f} times as fast, in {memory:.2f} of the memory (geometric means)")


def print_codes(found):
    print("After ptxas: treadle / LLVM / nvcc")
    print(f"  {'':16} {'registers':>21} {'bytes of stack':>21} {'instructions':>21}")
    for name, each in found.items():
        cells = [[getattr(code, what) for code in each.codes] for what in ("registers", "stack", "instructions")]
        print(f"  {name:16}", *["".join(f"{number:7.0f}" for number in cell) for cell in cells])
    for at, peer in ((1, "LLVM"), (2, "nvcc")):
        pairs = [(each.codes[0], each.codes[at]) for each in found.values()]
        registers = geometric_mean(ours.registers / theirs.registers for ours, theirs in pairs)
        instructions = geometric_mean(ours.instructions / theirs.instructions for ours, theirs in pairs)
        print(f"  against {peer}: {registers:.2f} of the registers, and {instructions:.2f} of the instructions")


def print_shares(found):
    print("From the source to a cubin")
    print(f"  {'':16} {'seconds':>8} {'clang':>8} {'treadle':>8} {'ptxas':>8} {'seconds with LLVM':>18}")
    shares, gains = [], []
    for name, each in found.items():
        ours, theirs = ([each.parsing, each.costs[at].seconds, each.codes[at].seconds] for at in (0, 1))
        shares.append([stage / sum(ours) for stage in ours])
        gains.append(sum(theirs) / sum(ours))
        print(f"  {name:16} {sum(ours):8.2f}", *[f"{share:8.0%}" for share in shares[-1]], f"{sum(theirs):18.2f}")
    print(f"  {'the average':25}", *[f"{mean(stage):8.0%}" for stage in zip(*shares, strict=True)])
    print(f"  the whole compile is {geometric_mean(gains):.2f} times as fast as with LLVM (geometric mean)")


def main():
    headers = cutlass_headers()
    with tempfile.TemporaryDirectory() as folder:
        found = {source.stem: measure(source, headers, Path(folder)) for source in SOURCES}
    print_costs(found)
    print_codes(found)
    print_shares(found)


if __name__ == "__main__":
    main()
