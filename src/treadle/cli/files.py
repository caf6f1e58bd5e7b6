"""treadle's own verbs that take files as they are: convert, check and run."""

from __future__ import annotations

import os
import sys

from treadle.cli.common import Parser, contents, write
from treadle.driver import files, saving
from treadle.formats.table import LLVM_VERSION, PEXE, format_of
from treadle.ir.module import Module


def convert(arguments: list[str]) -> None:
    parser = Parser(
        "convert", ["old.bc -o today.ll", "kernel.ll --llvm 7 -o for-libnvvm.bc", "kernel.ptx -o kernel.ll"]
    )
    parser.add_argument("input", metavar="IN", help="a module, or - for standard input")
    parser.add_argument("-o", dest="output", required=True, metavar="OUT", help="its suffix is the format; - is text")
    parser.add_argument("--llvm", type=int, default=LLVM_VERSION, metavar="N", help="write for LLVM 7 or 14 to 22")
    given = parser.parse_args(arguments)
    suffix = ".ll" if given.output == "-" else os.path.splitext(given.output)[1]
    data, name = contents(given.input)
    respelt = saving.respell_spirv(data, name, suffix)
    write(given.output, respelt or saving.serialise(files.read_module(data, name), suffix, given.llvm))


def check(arguments: list[str]) -> None:
    parser = Parser("check", ["kernel.ll", "*.ll *.ptx"])
    parser.add_argument("inputs", nargs="+", metavar="IN", help="a module, or - for standard input")
    parser.add_argument("--pnacl", action="store_true", help="name all that is outside PNaCl's subset, as for a pexe")
    given = parser.parse_intermixed_args(arguments)
    for path in given.inputs:
        data, name = contents(path)
        module = files.read_module(data, name)
        if given.pnacl or format_of(data) is PEXE:
            _check_pnacl(module)


def _check_pnacl(module: Module) -> None:
    from treadle.formats.pnacl.abi import violations

    problems = violations(module)
    for problem in problems[:-1]:
        print(problem, file=sys.stderr)
    if problems:
        raise problems[-1]


def run(arguments: list[str]) -> int:
    """A program and a kernel take different options, so the first file that is named decides."""
    first = next((argument for argument in arguments if os.path.isfile(argument)), "")
    if first:
        is_program = files.read_file(first).startswith(PEXE.magic)
    else:  # so that a missing file is what is reported
        is_program = any(argument.endswith(".pexe") for argument in arguments)
    if is_program or arguments in (["-h"], ["--help"]):
        from treadle.cli.pnacl import program_parser, run_program

        if is_program:
            return run_program(arguments)
        print(program_parser().format_help())
    from treadle.cli.launch import run_kernel

    run_kernel(arguments)
    return 0
