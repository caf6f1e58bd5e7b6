"""The verbs that stand in for LLVM's tools, with their everyday flags."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Container

from treadle.analysis.verifier import verify_module
from treadle.cli.common import Parser, instruments_of, output_for, read, report_times, write, write_program
from treadle.driver import pipelines, saving
from treadle.driver.targets import NVPTX
from treadle.ir.triples import TripleChoice
from treadle.passes.modules.link import internalise, link
from treadle.targets.target import Options


def _parser(verb: str, examples: list[str]) -> Parser:
    parser = Parser(verb, examples)
    parser.add_argument("input", nargs="?", default="-", metavar="IN", help="default: standard input")
    parser.add_argument("-o", dest="output", metavar="OUT", help="- is standard output")
    parser.add_value("mtriple", "TRIPLE", "the triple, in place of the module's")
    parser.add_value("march", "NAME", "the architecture, in place of the triple's")
    parser.add_value("mcpu", "NAME", "the processor, such as sm_90")
    parser.add_argument("-mattr", "--mattr", action="append", default=[], metavar="LIST", help="such as +ptx80")
    parser.add_instruments()
    return parser


def _options(given: argparse.Namespace, level: int) -> Options:
    features = [feature for listed in given.mattr for feature in listed.split(",") if feature]
    versions = [int(feature[4:]) for feature in features if re.fullmatch(r"\+ptx\d{2,3}", feature)]
    return Options(given.mcpu, level, ptx_version=max(versions, default=0), features=features)


def _as_pipelines(arguments: list[str], known: Container[str]) -> list[str]:
    """`-O2` and the old way of naming a pass, `-sroa`, as entries of -passes."""

    def respelt(argument: str) -> str:
        name = argument.lstrip("-") if argument.startswith("-") else ""
        if re.fullmatch(r"O[0-3]", name):
            return f"-passes=default<{name}>"
        return f"-passes={name}" if name in known else argument

    return [respelt(argument) for argument in arguments]


def opt(arguments: list[str]) -> None:
    parser = _parser("opt", ["-O3 -S kernel.ll", "-passes=sroa,instcombine -verify-each -S kernel.ll -o out.ll"])
    help = "passes to run, in order; -O0 to -O3 and -NAME are short for entries"
    parser.add_argument("-passes", "--passes", "-p", action="append", default=[], metavar="LIST", help=help)
    parser.add_flag("S", "write text, not bitcode")
    parser.add_flag("disable-output", "write nothing")
    parser.add_flag("print-passes", "list the passes")
    given, unknown = parser.parse_known_args(_as_pipelines(arguments, pipelines.known_passes(of_targets=False)))
    if unknown:  # only then is every back end loaded
        given = parser.parse_args(_as_pipelines(arguments, pipelines.known_passes()))
    if given.print_passes:
        print("\n".join(f"{name:31} {step.summary}" for name, step in pipelines.known_passes().items()))
        return
    instruments, passes = instruments_of(given), ",".join(given.passes)
    module = read(given.input, TripleChoice(given.mtriple, given.march, keeps_layout=True), instruments)
    level = max([int(level) for level in re.findall(r"default<O(\d)>", passes)], default=2)
    pipelines.optimise(module, passes, _options(given, level), instruments)
    if not given.disable_output:
        write(given.output or "-", saving.serialise(module, ".ll" if given.S else ".bc"))
    report_times(given, instruments)


def llc(arguments: list[str]) -> None:
    parser = _parser("llc", ["-mcpu=sm_90 kernel.ll -o kernel.ptx", "-march=nvptx -mcpu=sm_20 < kernel.ll"])
    parser.add_level(2)
    parser.add_argument("-fp-contract", "--fp-contract", choices=["on", "off", "fast"], default="on")
    parser.add_flag("verify-machineinstrs", "the same as -verify-each")
    given = parser.parse_args(arguments)
    given.verify_each |= given.verify_machineinstrs
    instruments, options = instruments_of(given), _options(given, given.level)
    options.fma = {"on": None, "off": False, "fast": True}[given.fp_contract]
    module = read(given.input, TripleChoice(given.mtriple, given.march, NVPTX.triple), instruments)
    output = output_for(given, os.path.splitext(given.input)[0] + ".s")
    write_program(output, pipelines.generate(module, options, False, instruments))
    report_times(given, instruments)


def _translate(verb: str, examples: list[str], suffix: str, arguments: list[str]) -> None:
    parser = Parser(verb, examples)
    parser.add_argument("input", nargs="?", default="-", metavar="IN", help="default: standard input")
    parser.add_argument(
        "-o", dest="output", metavar="OUT", help=f"default: beside IN, as {suffix}; - is standard output"
    )
    parser.add_flag("f", "accepted, and changes nothing")
    parser.add_flag("disable-output", "only read and verify")
    given = parser.parse_args(arguments)
    module = read(given.input)
    output = output_for(given, given.input.removesuffix(".ll" if suffix == ".bc" else ".bc") + suffix)
    if not given.disable_output:
        write(output, saving.serialise(module, suffix))


def llvm_as(arguments: list[str]) -> None:
    _translate("llvm-as", ["kernel.ll -o kernel.bc", "< kernel.ll > kernel.bc"], ".bc", arguments)


def llvm_dis(arguments: list[str]) -> None:
    _translate("llvm-dis", ["kernel.bc -o kernel.ll", "libdevice.10.bc -o -"], ".ll", arguments)


def llvm_link(arguments: list[str]) -> None:
    parser = Parser("llvm-link", ["a.ll b.bc -o both.bc", "-S -only-needed -internalize kernel.ll libdevice.10.bc"])
    parser.add_argument("inputs", nargs="+", metavar="IN", help="a module, or - for standard input")
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="default: standard output")
    parser.add_flag("S", "write text")
    parser.add_flag("only-needed", "take from each later module only what the ones before it need")
    parser.add_flag("internalize", "make what is taken from the later modules internal")
    parser.add_flag("suppress-warnings", "accepted, and changes nothing")
    parser.add_flag("f", "accepted, and changes nothing")
    given = parser.parse_intermixed_args(arguments)
    module = read(given.inputs[0])
    for path in given.inputs[1:]:
        taken = link(module, read(path, lazily=given.only_needed), given.only_needed)
        if given.internalize:
            internalise(taken)
    verify_module(module)
    write(given.output, saving.serialise(module, ".ll" if given.S else ".bc"))
