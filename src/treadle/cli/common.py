"""What the verbs share: their parser, their standard streams, and the flags that watch passes."""

from __future__ import annotations

import argparse
import sys
import time

from treadle.cli.main import VERBS
from treadle.driver import files
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice
from treadle.passes.manager import Instruments


class Parser(argparse.ArgumentParser):
    def __init__(self, verb: str, examples: list[str]) -> None:
        super().__init__(
            prog=f"treadle {verb}",
            description=VERBS[verb][1],
            epilog="examples:\n" + "\n".join(f"  treadle {verb} {example}" for example in examples),
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, 32, width=100),
            allow_abbrev=False,
        )

    def add_flag(self, name: str, help: str) -> None:
        """An LLVM switch, which takes one dash or two."""
        self.add_argument(f"-{name}", f"--{name}", action="store_true", help=help)

    def add_value(self, name: str, metavar: str, help: str) -> None:
        self.add_argument(f"-{name}", f"--{name}", default="", metavar=metavar, help=help)

    def add_level(self, default: int) -> None:
        help = f"the optimisation level (default {default})"
        self.add_argument("-O", dest="level", type=int, choices=range(4), default=default, help=help)

    def add_instruments(self) -> None:
        self.add_flag("verify-each", "verify the IR after each pass")
        self.add_flag("print-after-all", "print the IR after each pass, on standard error")
        self.add_flag("time-passes", "print each pass's time, on standard error")
        help = "run only the first N optional passes, and number them all"
        self.add_argument("-opt-bisect-limit", "--opt-bisect-limit", type=int, metavar="N", help=help)


def instruments_of(options: argparse.Namespace) -> Instruments:
    return Instruments(options.verify_each, options.print_after_all, options.opt_bisect_limit)


def report_times(options: argparse.Namespace, instruments: Instruments) -> None:
    if options.time_passes:
        instruments.report(instruments.time_report())


def read(
    path: str, choice: TripleChoice | None = None, instruments: Instruments | None = None, lazily: bool = False
) -> Module:
    """The module in a file, or on standard input for "-"."""
    data = sys.stdin.buffer.read() if path == "-" else files.read_file(path)
    start = time.perf_counter()
    module = files.read_module(data, "<stdin>" if path == "-" else path, choice, lazily)
    if instruments is not None:
        instruments.add_time("read and verify", time.perf_counter() - start)
    return module


def write(path: str, data: bytes) -> None:
    if path == "-":
        sys.stdout.buffer.write(data)
    else:
        files.write_file(path, data)
