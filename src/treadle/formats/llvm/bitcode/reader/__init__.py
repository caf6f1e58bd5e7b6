"""Reads bitcode. The reader is one object, built up in layers: types, values, metadata, bodies, the module."""

from __future__ import annotations

import struct

from treadle.errors import ParseError, Place
from treadle.formats.bitstream.reader import BitReader
from treadle.formats.llvm.bitcode.codes import MAGIC
from treadle.formats.llvm.bitcode.reader.module import ModuleReader
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice


def read_bitcode(data: bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
    """The module, upgraded but not verified. With `lazily`, each body is read and verified by its `load_body`."""
    start, size = 0, len(data)
    if not data.startswith(MAGIC) and size >= 20:  # Apple's tools put a header before it
        start, size = struct.unpack_from("<II", data, 8)
    if start + size > len(data) or size < 4 or not data.startswith(MAGIC, start):
        raise ParseError("the file is cut short, or its wrapper is damaged", Place(name, offset=min(start, len(data))))
    return ModuleReader(BitReader(data, name, start + 4, start + size)).read(choice, lazily)
