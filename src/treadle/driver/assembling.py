"""Has NVIDIA's tools turn PTX into what a GPU loads: a cubin, or a fatbin that holds the cubin and the PTX."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from treadle.driver import toolkit
from treadle.errors import OptionError, ToolError
from treadle.targets.target import Program

_PTX, _CUBIN, _FATBIN = "treadle.ptx", "treadle.cubin", "treadle.fatbin"


def assemble(program: Program, as_fatbin: bool) -> bytes:
    if not program.target.startswith("sm_"):
        raise OptionError(f"only PTX is assembled, and this program is for {program.target}")
    commands = [_ptxas(toolkit.need_tool("ptxas"), program)]
    if as_fatbin:
        images = [
            f"--image3=kind={kind},sm={program.target[3:]},file={file}"
            for kind, file in (("elf", _CUBIN), ("ptx", _PTX))
        ]
        commands.append([toolkit.need_tool("fatbinary"), f"--create={_FATBIN}", "-64", *images])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _PTX).write_bytes(program.data)
        for command in commands:
            status, _, messages = toolkit.run(command, folder)
            if status:
                raise ToolError(f"{command[0]} failed on the PTX for {program.target}:\n{messages.strip()}")
            sys.stderr.write(messages)
        return Path(folder, _FATBIN if as_fatbin else _CUBIN).read_bytes()


def resources(program: Program) -> list[str]:
    """What ptxas says of registers and stack. Nothing if there is no ptxas, or the program is not PTX."""
    ptxas = toolkit.find_tool("ptxas") if program.target.startswith("sm_") else None
    if ptxas is None:
        return []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _PTX).write_bytes(program.data)
        report = toolkit.run([*_ptxas(ptxas, program), "-v"], folder)[2]
    lines = [line.partition(" : ")[2].strip() or line.strip() for line in report.splitlines()]
    return [line for line in lines if not line.startswith("Compil") and "gmem" not in line]


def _ptxas(path: str, program: Program) -> list[str]:
    lines = ["--generate-line-info"] if b"\n.file " in program.data else []
    return [path, f"-arch={program.target}", *lines, _PTX, "-o", _CUBIN]
