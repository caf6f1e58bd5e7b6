"""PNaCl's verbs: pnacl-freeze, pnacl-thaw and llvm2ice, with their namesakes' flags, and `run` for a pexe."""

from __future__ import annotations

import argparse
import os
import platform
import re
import sys

from treadle.analysis.verifier import verify_module
from treadle.cli.common import Parser, contents, progress, read, write, write_program
from treadle.driver import files, pipelines, saving
from treadle.driver.collector import PausedCollector
from treadle.errors import OptionError, TreadleError, UnsupportedError
from treadle.formats.pnacl.codes import MAGIC
from treadle.formats.pnacl.reader import read_pexe
from treadle.formats.pnacl.writer import write_pexe
from treadle.ir.module import Module
from treadle.targets.pnacl_sandbox import sandbox
from treadle.targets.pnacl_sandbox.interface import SPACE
from treadle.targets.target import Options

_LOCAL_NAMES = "allow-local-symbol-tables"
_LARGE_BYTES = 1 << 16  # a smaller pexe is translated too soon to show progress


def _parser(verb: str, examples: list[str], reads_pexe: bool) -> Parser:
    parser = Parser(verb, examples)
    parser.add_argument("input", nargs="?", default="-", metavar="IN", help="default: standard input")
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="default: standard output")
    parser.add_flag(_LOCAL_NAMES, "keep the names of arguments, instructions and blocks")
    if reads_pexe:
        parser.add_flag("allow-pnacl-reader-error-recovery", "list every error in the file, and not only the first")
    return parser


def _print_error(error: TreadleError) -> None:
    print(error, file=sys.stderr)


def _thaw(data: bytes, name: str, given: argparse.Namespace) -> Module:
    report = _print_error if given.allow_pnacl_reader_error_recovery else None
    with PausedCollector():
        module = read_pexe(data, name, given.allow_local_symbol_tables, report)
        verify_module(module)
    return module


def pnacl_freeze(arguments: list[str]) -> None:
    parser = _parser("pnacl-freeze", ["program.ll -o program.pexe", f"-{_LOCAL_NAMES} < program.bc > a.pexe"], False)
    given = parser.parse_args(arguments)
    write(given.output, write_pexe(read(given.input), given.allow_local_symbol_tables))


def pnacl_thaw(arguments: list[str]) -> None:
    parser = _parser("pnacl-thaw", ["program.pexe -o program.bc", "-S < program.pexe"], True)
    parser.add_flag("S", "write text, not bitcode")
    given = parser.parse_args(arguments)
    write(given.output, saving.serialise(_thaw(*contents(given.input), given), ".ll" if given.S else ".bc"))


def llvm2ice(arguments: list[str]) -> None:
    parser = _parser("llvm2ice", ["-O2 program.pexe -o program.o", "-notranslate -verbose=inst < program.pexe"], True)
    parser.add_argument(
        "-O", dest="level", choices=["m1", "2"], default="m1", help="m1, the default, is one quick pass"
    )
    parser.add_flag("notranslate", "only read the program")
    parser.add_argument("-verbose", "--verbose", choices=["none", "inst"], help="inst prints the instructions")
    parser.add_flag("build-on-read", "accepted, and changes nothing")
    given = parser.parse_args(arguments)
    if given.verbose == "inst" and not given.notranslate and given.output == "-":
        raise OptionError("-verbose=inst writes to standard output, so it needs -notranslate, or -o for the object")
    data, name = contents(given.input)
    if not data.startswith(MAGIC):  # Subzero read LLVM's own files too
        data = write_pexe(files.read_module(data, name), True)
    module = _thaw(data, name, given)
    if given.verbose == "inst":
        write(given.output if given.notranslate else "-", re.sub(rb"\n\n+", b"\n", saving.serialise(module, ".ll")))
    if not given.notranslate:
        sandbox(module)
        write_program(given.output, pipelines.generate(module, Options(level=2 if given.level == "2" else 0), False))


def _size(text: str) -> int:
    """A number of MiB, or of the unit that follows it."""
    parts = re.fullmatch(r"(\d+)(?:([KMG])i?B?)?", text, re.IGNORECASE)
    found = 0 if parts is None else int(parts[1]) << {"K": 10, "M": 20, "G": 30}[(parts[2] or "M").upper()]
    if not 0 < found <= SPACE:
        raise argparse.ArgumentTypeError(f"'{text}' is no size such as 512K, 64M or 1G, up to 4G")
    return found


def seconds(text: str) -> float:
    if not 0.001 <= float(text) <= 1e8:
        raise argparse.ArgumentTypeError(f"'{text}' is no time from 0.001 to 100000000 seconds")
    return float(text)


def program_parser() -> Parser:
    parser = Parser("run", ["hello.pexe", "--dir data --env LANG=C --memory 64M --timeout 10 sort.pexe -r words.txt"])
    parser.usage = "treadle run [OPTION...] IN [ARGUMENT...]"
    parser.description = "run a PNaCl program in a sandbox"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="IN", help="a pexe; all after it is the program's")
    parser.add_argument("--dir", metavar="FOLDER", help="the only files that it sees, as its root (default: none)")
    help = "a variable of its environment, which is otherwise empty; NAME alone passes yours on"
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE", help=help)
    parser.add_argument("--memory", type=_size, default=SPACE, metavar="SIZE", help="such as 64M (default 4G)")
    parser.add_argument("--timeout", type=seconds, metavar="SECONDS", help="of real time, once it is translated")
    parser.add_level(2)
    return parser


def _environment(entries: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries:
        name, has_value, value = entry.partition("=")
        if not name:
            raise OptionError(f"--env needs NAME=VALUE or NAME, not '{entry}'")
        if has_value or name in os.environ:
            found[name] = value if has_value else os.environ[name]
    return found


def run_program(arguments: list[str]) -> int:
    parser = program_parser()
    given = parser.parse_args(arguments)
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    if not command:
        parser.error("a pexe is needed")
    if given.dir is not None and not os.path.isdir(given.dir):
        raise OptionError(f"--dir needs a folder that exists, not '{given.dir}'")
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise UnsupportedError("running a pexe takes x86-64 Linux")
    from treadle.driver import cache
    from treadle.runtime.nacl import process, settings, translate

    if given.dir is not None and cache.is_reached_through(given.dir):
        message = f"--dir {given.dir} holds treadle's cache, whose code the program could replace"
        raise OptionError(f"{message}: give it a folder of its own")
    chosen = settings.Settings(command, _environment(given.env), given.dir, given.memory, given.timeout)
    data = files.read_file(command[0])
    with progress("translating", "functions", is_wanted=len(data) >= _LARGE_BYTES) as advance:
        code = translate.translate_cached(data, command[0], given.level, advance)
    outcome = process.run(code, chosen)
    if outcome.message:
        print(f"{command[0]}: error: {outcome.message}", file=sys.stderr)
    return outcome.status
