"""`treadle llvm-spirv`, with its namesake's everyday flags."""

from __future__ import annotations

import argparse
import os
import re

from treadle.analysis.verifier import verify_module
from treadle.cli.common import Parser, contents, output_for, read, write
from treadle.driver import saving
from treadle.driver.targets import back_end_named
from treadle.errors import OptionError, UnsupportedError
from treadle.formats.spirv.binary import Binary, WordSource
from treadle.formats.spirv.grammar import LATEST_VERSION
from treadle.formats.spirv.numbers import FLOATS, NumberType, read_number
from treadle.formats.spirv.operators import EXTENSIONS
from treadle.formats.table import SPIRV_TEXT, format_of
from treadle.ir import types
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice

_VERSIONS = [f"1.{minor}" for minor in range(LATEST_VERSION + 1)]


def _parser() -> Parser:
    examples = [
        "kernel.bc -o kernel.spv",
        "-r kernel.spv -o kernel.bc",
        '-r --spec-const "1:i32:64" kernel.spv -S -o -',
    ]
    parser = Parser("llvm-spirv", examples)

    def add(name: str, metavar: str, help: str, default: str, choices: list[str] | None = None) -> None:
        parser.add_argument(f"-{name}", f"--{name}", metavar=metavar, help=help, default=default, choices=choices)

    parser.add_argument("input", nargs="?", default="-", metavar="IN", help="default: standard input")
    parser.add_argument("-o", dest="output", metavar="OUT", help="default: beside IN; - is standard output")
    parser.add_flag("r", "translate SPIR-V to LLVM bitcode")
    parser.add_argument("-S", "-spirv-tools-dis", "--spirv-tools-dis", dest="S", action="store_true", help="write text")
    add("spirv-max-version", "1.N", "the latest version to write or to accept", _VERSIONS[-1], _VERSIONS)
    help = "extensions to allow or forbid, as +NAME,-NAME or +all; by default none is written, and all are read"
    parser.add_argument("-spirv-ext", "--spirv-ext", action="append", default=[], metavar="LIST", help=help)
    environments = ["CL1.2", "CL2.0", "SPV-IR"]
    add("spirv-target-env", "NAME", "how -r spells builtins: CL1.2 (default), CL2.0 or SPV-IR", "CL1.2", environments)
    add("spec-const", "LIST", "with -r, values for specialisation constants, each ID:TYPE:VALUE", "")
    return parser


def _extensions(lists: list[str], default: bool) -> list[str]:
    """Allowing one that treadle never writes changes nothing."""
    allowed = dict.fromkeys(EXTENSIONS, default)
    for word in [word for listed in lists for word in listed.split(",")]:
        if not re.fullmatch(r"[-+](all|SPV_\w+)", word):
            raise OptionError(f"--spirv-ext takes +SPV_NAME, -SPV_NAME, +all or -all, not '{word}'")
        allowed.update(dict.fromkeys(EXTENSIONS if word[1:] == "all" else [word[1:]], word[0] == "+"))
    return [name for name in allowed if allowed[name]]


def _specialisations(text: str) -> dict[int, tuple[types.Type, int]]:
    """A value that starts with 0x is the constant's bits."""
    found: dict[int, tuple[types.Type, int]] = {}
    for word in text.split():
        parts = re.fullmatch(r"(\d{1,10}):(i1|i8|[if](?:16|32|64)):(.+)", word)
        if parts is None:
            raise OptionError(
                f"--spec-const takes ID:TYPE:VALUE, with a type from i1 to i64 or f16 to f64, not '{word}'"
            )
        bits, is_float, value = int(parts[2][1:]), parts[2][0] == "f", parts[3]
        try:
            words = read_number(value, NumberType(bits, value[0] == "-", is_float and not value.startswith("0x")))
        except ValueError as error:
            raise OptionError(f"--spec-const {word}: {error}") from None
        number = sum(part << 32 * at for at, part in enumerate(words))
        found[int(parts[1])] = (FLOATS[bits] if is_float else types.integer(bits), number)
    return found


def _read_spirv(given: argparse.Namespace) -> Module:
    from treadle.formats.spirv.reader import read_binary

    specialisations, allowed = _specialisations(given.spec_const), _extensions(given.spirv_ext, True)
    data, name = contents(given.input)
    if format_of(data) is SPIRV_TEXT:
        data = saving.respell_spirv(data, name, ".spv") or data
    binary = Binary(data, WordSource(name))
    if binary.version > _VERSIONS.index(given.spirv_max_version):
        message = f"the module is SPIR-V 1.{binary.version}, which is later than --spirv-max-version allows"
        raise UnsupportedError(message, binary.source.place(1))
    for operation in binary.operations:
        if operation.row.name == "Extension" and operation.string(0)[0] in set(EXTENSIONS) - set(allowed):
            raise UnsupportedError(f"--spirv-ext forbids {operation.string(0)[0]}", binary.source.place(operation.at))
    module = read_binary(binary, given.spirv_target_env, specialisations)
    verify_module(module)
    return module


def _write_spirv(given: argparse.Namespace) -> bytes:
    from treadle.driver import pipelines

    if given.spec_const:
        raise OptionError("--spec-const goes with -r")
    features = ["+" + name for name in [*_extensions(given.spirv_ext, False), "spirv" + given.spirv_max_version]]
    module = read(given.input, TripleChoice(fallback=back_end_named("spirv64").triple))
    return saving.file_for(pipelines.to_spirv(module, features), ".spvasm" if given.S else ".spv")


def llvm_spirv(arguments: list[str]) -> None:
    given = _parser().parse_args(arguments)
    suffix = (".ll" if given.S else ".bc") if given.r else ".spvasm" if given.S else ".spv"
    output = output_for(given, os.path.splitext(given.input)[0] + suffix)
    if not given.r:
        saving.check_suffix(".spv", os.path.splitext(output)[1])
    write(output, saving.serialise(_read_spirv(given), suffix) if given.r else _write_spirv(given))
