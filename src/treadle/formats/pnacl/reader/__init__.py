"""Reads PNaCl bitcode."""

from __future__ import annotations

from collections.abc import Callable

from treadle.errors import ParseError, Place, TreadleError, UnsupportedError
from treadle.formats.bitstream.reader import BitReader
from treadle.formats.pnacl import codes
from treadle.formats.pnacl.reader.bodies import BodyReader
from treadle.formats.pnacl.reader.declarations import read_declarations
from treadle.formats.pnacl.reader.state import State
from treadle.ir.module import Module
from treadle.ir.triples import PNACL


def read_pexe(
    data: bytes, name: str, local_names: bool = True, report: Callable[[TreadleError], None] | None = None
) -> Module:
    """The module in a pexe, still to be verified. `local_names` keeps the names within functions, if there are any.

    With `report`, it hands each fault to that and goes on, and fails only at the end.
    """
    _check_header(data, name)
    module = Module(name)
    module.set_target(PNACL)
    bits = BitReader(data, name, len(codes.HEADER), len(data))
    blocks = bits.top_level()
    if len(blocks) != 1 or blocks[0].code != codes.MODULE_BLOCK:
        raise ParseError("the file is cut short or damaged: one module must follow the header", _after_header(name))
    state = State(module, bits, report)
    for number, (function, block) in enumerate(read_declarations(state, blocks[0])):
        state.context = f"in {function}, " if function.name else f"in the unnamed function with body {number}, "
        BodyReader(state, function, local_names).read(block)
    state.fail_if_faulty()
    return module


def _after_header(name: str) -> Place:
    return Place(name, offset=len(codes.HEADER))


def _check_header(data: bytes, name: str) -> None:
    header = data[: len(codes.HEADER)]
    if header == codes.HEADER:
        return
    if codes.HEADER.startswith(header):
        raise ParseError("the file is cut short in its header", Place(name, offset=len(data)))
    if not header.startswith(codes.MAGIC):
        raise ParseError("this is no PNaCl bitcode, which starts with PEXE", Place(name, offset=0))
    if header.startswith(codes.HEADER[:12]):
        version = int.from_bytes(header[12:], "little")
        raise UnsupportedError(f"this is PNaCl version {version}, and only 2 is supported", Place(name, offset=12))
    raise UnsupportedError("the header has other fields than the version", Place(name, offset=4))
