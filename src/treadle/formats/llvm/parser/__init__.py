"""Reads LLVM's text, of any version from 3.0 on.

The parser is one object, built up in layers: tokens, types, attributes, values, instructions, the module.
"""

from __future__ import annotations

from treadle.formats.llvm.parser.module import ModuleParser
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice


def parse_module(text: str, name: str = "<input>", choice: TripleChoice | None = None) -> Module:
    """The module, upgraded but not verified."""
    return ModuleParser(text, name).parse(TripleChoice() if choice is None else choice)
