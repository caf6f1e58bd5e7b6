"""What ptxas makes of PTX."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from peers import processor_seconds

INSTRUCTION_BYTES = 16


class Assembled(NamedTuple):
    registers: float  # the kernels' geometric mean
    stack: int  # bytes, as are the spills, over all functions
    spills: int
    instructions: int
    serialised: int  # kernels whose asynchronous products ptxas had to make wait
    seconds: float
    cubin: bytes


def assemble(ptx, ptxas, *flags):
    target = re.search(r"(?m)^\.target (\w+)", ptx)[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.ptx").write_text(ptx)
        command = [ptxas, "-v", f"-arch={target}", *flags, "a.ptx", "-o", "a.cubin"]
        start = processor_seconds()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds, report = processor_seconds() - start, done.stderr
        assert done.returncode == 0, report
        cubin = Path(folder, "a.cubin").read_bytes()

    def numbers(what):
        return [int(each) for each in re.findall(rf"(\d+) {what}", report)]

    return Assembled(
        geometric_mean(numbers("registers")), sum(numbers("bytes stack frame")), sum(numbers("bytes spill stores")),
        code_bytes(cubin) // INSTRUCTION_BYTES, report.count("Performance Loss"), seconds, cubin,
    )  # fmt: skip


def code_bytes(elf):
    """The size of the executable sections."""
    start, step, count = struct.unpack_from("<40xQ10xHH", elf)
    sections = [struct.unpack_from("<8xQ16xQ", elf, start + step * index) for index in range(count)]
    return sum(size for flags, size in sections if flags & 4)


def longest_loop(cubin, nvdisasm):
    """The most instructions that a jump goes back over, or 0."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        listing = subprocess.run([nvdisasm, "-c", file.name], capture_output=True, text=True, check=True).stdout
    labels = {name: int(at, 16) for name, at in re.findall(r"(?m)^(\.L\w+):\s+/\*(\w+)\*/", listing)}
    jumps = re.findall(r"/\*(\w+)\*/.* BRA.*\((\.L\w+)\)", listing)
    return max([0, *[(int(at, 16) - labels[name]) // INSTRUCTION_BYTES for at, name in jumps]])
