"""treadle's own verbs for files: compile, convert and check."""

from __future__ import annotations

import argparse
import os

from treadle.cli.common import Parser, instruments_of, read, report_times, write
from treadle.driver import files, pipelines
from treadle.driver.linking import link_libraries
from treadle.driver.targets import back_end_named, read_ptx_version
from treadle.ir.triples import TripleChoice
from treadle.targets.target import MathOptions, Options


def compile(arguments: list[str]) -> None:
    parser = Parser("compile", ["kernel.ll -t sm_90 -o kernel.ptx", "kernel.ll -t sm_80 -O0 --line-info"])
    parser.add_argument("input", metavar="IN", help="a module, or - for standard input")
    parser.add_argument("-t", "--target", required=True, help="sm_20 to sm_120")
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="default: standard output")
    parser.add_level(3)
    switch = argparse.BooleanOptionalAction
    parser.add_argument("--link", action="append", default=[], metavar="LIB", help="take what is needed from a module")
    parser.add_argument("--fast-math", action="store_true", help="--ftz --no-prec-div --no-prec-sqrt --fma, and more")
    parser.add_argument("--ftz", action=switch, help="flush subnormal floats to zero")
    parser.add_argument("--prec-div", action=switch, help="round float division as IEEE 754 does (the default)")
    parser.add_argument("--prec-sqrt", action=switch, help="the same for square roots (the default)")
    parser.add_argument("--fma", action=switch, help="fuse multiplies and adds (default: where their flags allow)")
    parser.add_argument("--line-info", action=switch, help="write .loc lines (default: where there is debug info)")
    parser.add_argument("--ptx-version", metavar="X.Y", help="default: the least that serves")
    parser.add_instruments()
    given = parser.parse_args(arguments)
    instruments, triple = instruments_of(given), back_end_named(given.target).triple
    math, choice = (
        MathOptions(given.fast_math, given.ftz, given.prec_div, given.prec_sqrt),
        TripleChoice(fallback=triple),
    )
    version = read_ptx_version(given.ptx_version)
    options = Options(given.target, given.level, given.fma, given.line_info, version, math=math)
    module = read(given.input, choice, instruments)
    link_libraries(module, [files.read_module(files.read_file(path), path, choice, lazily=True) for path in given.link])
    write(given.output, pipelines.generate(module, options, True, instruments).data)
    report_times(given, instruments)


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
    write(given.output, files.serialise(read(given.input), suffix, given.llvm))


def check(arguments: list[str]) -> None:
    parser = Parser("check", ["kernel.ll", "*.ll *.ptx"])
    parser.add_argument("inputs", nargs="+", metavar="IN", help="a module, or - for standard input")
    for path in parser.parse_args(arguments).inputs:
        read(path)
