"""The System V calling convention: the pieces of a value, and where each piece of an argument or a result travels.

A front end has already classified C's structures, into scalars, `byval` and `sret`. Any other aggregate travels member
by member, as LLVM passes it.
"""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir.attributes import Attributes
from treadle.ir.builder import check_scalars
from treadle.ir.layout import DataLayout, align_up
from treadle.ir.metadata import Location
from treadle.ir.types import VOID, Type, integer
from treadle.targets.x86_64.info import fits_xmm
from treadle.targets.x86_64.machine import NONE, R8, R9, R10, R11, RAX, RBP, RBX, RCX, RDI, RDX, RSI, XMM0

ARGUMENTS: Final = [RDI, RSI, RDX, RCX, R8, R9]
XMM_ARGUMENTS: Final = 8
CALLER_SAVED: Final = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]
CALLEE_SAVED: Final = [RBX, RBP, 12, 13, 14, 15]
SAVE_AREA_BYTES: Final = 8 * len(ARGUMENTS) + 16 * XMM_ARGUMENTS  # of a variadic function's registers

_RESULTS: Final = [RAX, RDX, RCX]
_XMM_RESULTS: Final = 2
_CONVENTIONS: Final = ("", "ccc", "fastcc", "coldcc", "x86_64_sysvcc")
_FOREIGN_ATTRIBUTES: Final = ("inalloca", "preallocated", "nest", "swiftself", "swifterror", "swiftasync")


def refusal(what: str, loc: Location) -> UnsupportedError:
    return UnsupportedError(f"{what} is not supported on x86-64", loc.place())


def is_single(type: Type) -> bool:
    """Whether a value lives in one register."""
    return 0 < type.bits <= 64 or type.is_pointer or fits_xmm(type)


def in_xmm(type: Type) -> bool:
    return type.is_float or type.is_vector


class Piece:
    """A register's worth of a value, `offset` bytes into it. It travels in `register`, or else at `stack`."""

    __slots__ = ("offset", "register", "stack", "type")

    def __init__(self, type: Type, offset: int) -> None:
        self.type = type
        self.offset = offset
        self.register = NONE
        self.stack = 0


def pieces_of(type: Type, layout: DataLayout, loc: Location) -> list[Piece]:
    found: list[Piece] = []
    _cut(type, 0, layout, loc, found)
    return found


def _cut(type: Type, offset: int, layout: DataLayout, loc: Location, found: list[Piece]) -> None:
    if is_single(type):
        found.append(Piece(type, offset))
    elif type.is_int:
        for start in range(0, type.bits, 64):
            found.append(Piece(integer(min(64, type.bits - start)), offset + start // 8))
    elif type.is_aggregate:
        check_scalars(max(type.member_count, len(found)), loc)
        for index in range(type.member_count if layout.size_of(type) else 0):
            _cut(type.member(index), offset + layout.member_offset(type, index), layout, loc, found)
    elif type is not VOID:
        raise refusal(f"an argument or result of type {type}", loc)


class Signature:
    """Where the arguments and the result of one call, or one function, are.

    A `byval` argument is one piece, whose `stack` is where its copy lies. A result that has too many pieces
    `is_in_memory`, at an address that is passed before the arguments.
    """

    def __init__(self, convention: str, result: Type, layout: DataLayout, loc: Location) -> None:
        if convention not in _CONVENTIONS:
            raise refusal(f"the calling convention '{convention}'", loc)
        self.layout = layout
        self.loc = loc
        self.result = pieces_of(result, layout, loc)
        general = [piece for piece in self.result if not in_xmm(piece.type)]
        vector = [piece for piece in self.result if in_xmm(piece.type)]
        self.is_in_memory = len(general) > len(_RESULTS) or len(vector) > _XMM_RESULTS
        if self.is_in_memory:
            if any(piece.type.element.bits == 1 for piece in vector):  # a mask is larger than its place in memory
                raise refusal(f"a result of type {result}", loc)
        else:
            for index, piece in enumerate(general):
                piece.register = _RESULTS[index]
            for index, piece in enumerate(vector):
                piece.register = XMM0 + index
        self.general = 1 if self.is_in_memory else 0  # how many registers of each kind the arguments take
        self.vector = 0
        self.stack_bytes = 0

    def add_argument(self, type: Type, attributes: Attributes) -> list[Piece]:
        if attributes.items:
            for name in _FOREIGN_ATTRIBUTES:
                if attributes.has(name):
                    raise refusal(f"an argument marked '{name}'", self.loc)
            copied = attributes.type("byval")
            if copied is not None:
                piece = Piece(type, 0)
                align = attributes.number("align") or self.layout.align_of(copied)
                if align > 16:
                    raise refusal(f"a byval argument with align {align}", self.loc)
                piece.stack = self._push(self.layout.size_of(copied), align)
                return [piece]
        pieces = pieces_of(type, self.layout, self.loc)
        is_pair = type.bits == 128  # it is never split between a register and the stack
        fits = not is_pair or self.general + 2 <= len(ARGUMENTS)
        for piece in pieces:
            if in_xmm(piece.type) and self.vector < XMM_ARGUMENTS:
                piece.register = XMM0 + self.vector
                self.vector += 1
            elif not in_xmm(piece.type) and fits and self.general < len(ARGUMENTS):
                piece.register = ARGUMENTS[self.general]
                self.general += 1
            else:
                size = 16 if piece.type.is_vector else 8
                piece.stack = self._push(size, 16 if is_pair and piece.offset == 0 else size)
        return pieces

    def _push(self, size: int, align: int) -> int:
        start = align_up(self.stack_bytes, max(align, 8))
        self.stack_bytes = start + align_up(size, 8)
        return start
