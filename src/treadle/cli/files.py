"""treadle's own verbs that take files as they are: convert, check and run."""

from __future__ import annotations

import os
import sys

from treadle.cli.common import Parser, contents, write
from treadle.driver import files
from treadle.driver.lazy import find


def convert(arguments: list[str]) -> None:
    parser = Parser(
        "convert", ["old.bc -o today.ll", "kernel.ll --llvm 7 -o for-libnvvm.bc", "kernel.ptx -o kernel.ll"]
    )
    parser.add_argument("input", metavar="IN", help="a module, or - for standard input")
    parser.add_argument("-o", dest="output", required=True, metavar="OUT", help="its suffix is the format; - is text")
    parser.add_argument(
        "--llvm", type=int, default=files.LLVM_VERSION, metavar="N", help="write for LLVM 7 or 14 to 22"
    )
    given = parser.parse_args(arguments)
    suffix = ".ll" if given.output == "-" else os.path.splitext(given.output)[1]
    data, name = contents(given.input)
    respelt = files.respell_spirv(data, name, suffix)
    write(given.output, respelt or files.serialise(files.read_module(data, name), suffix, given.llvm))


def check(arguments: list[str]) -> None:
    parser = Parser("check", ["kernel.ll", "*.ll *.ptx"])
    parser.add_argument("inputs", nargs="+", metavar="IN", help="a module, or - for standard input")
    parser.add_argument("--pnacl", action="store_true", help="name all that is outside PNaCl's subset, as for a pexe")
    given = parser.parse_intermixed_args(arguments)
    for path in given.inputs:
        data, name = contents(path)
        module = files.read_module(data, name)
        problems = find("formats.pnacl.abi:violations")(module) if given.pnacl or data.startswith(files.PEXE) else []
        for problem in problems[:-1]:
            print(problem, file=sys.stderr)
        if problems:
            raise problems[-1]


def run(arguments: list[str]) -> int | None:
    """A program and a kernel take different options, so the first file that is named decides."""
    first = next((argument for argument in arguments if os.path.isfile(argument)), "")
    if first:
        is_program = files.read_file(first).startswith(files.PEXE)
    else:  # so that a missing file is what is reported
        is_program = any(argument.endswith(".pexe") for argument in arguments)
    if arguments in (["-h"], ["--help"]):
        print(find("cli.pnacl:program_parser")().format_help())
    status: int | None = find("cli.pnacl:run_program" if is_program else "cli.launch:run_kernel")(arguments)
    return status
