"""Writes a bitstream."""

from __future__ import annotations

import struct
from typing import Final, final

from treadle.formats.bitstream.reader import (
    ARRAY,
    BLOB,
    DEFINE_ABBREVIATION,
    END_BLOCK,
    ENTER_BLOCK,
    FIXED,
    UNABBREVIATED,
)

_WIDTH: Final = 3  # of the abbreviation ids in every block


def rotate(number: int) -> int:
    """A signed number of at most 64 bits, with its sign in the lowest bit."""
    return number << 1 if number >= 0 else (-number << 1 | 1) & ((1 << 64) - 1)


@final
class BitWriter:
    """Records of numbers go unabbreviated. Only bytes, for which that would cost half as much again, are packed."""

    def __init__(self) -> None:
        self._words: list[int] = []
        self._bits = 0
        self._count = 0
        self._starts: list[int] = []
        self._abbreviations: list[list[int]] = []  # for each open block: the encodings that it has defined

    def fixed(self, number: int, width: int) -> None:
        """At most 30 bits."""
        self._bits |= number << self._count
        self._count += width
        if self._count >= 32:
            self._words.append(self._bits & 0xFFFFFFFF)
            self._bits >>= 32
            self._count -= 32

    def vbr(self, number: int, width: int) -> None:
        assert number >= 0
        more = 1 << (width - 1)
        while number >= more:
            self.fixed(number & (more - 1) | more, width)
            number >>= width - 1
        self.fixed(number, width)

    def _align(self) -> None:
        if self._count:
            self._words.append(self._bits)
            self._bits = self._count = 0

    def enter(self, block: int) -> None:
        self.fixed(ENTER_BLOCK, _WIDTH if self._starts else 2)
        self.vbr(block, 8)
        self.vbr(_WIDTH, 4)
        self._align()
        self._starts.append(len(self._words))
        self._abbreviations.append([])
        self._words.append(0)

    def leave(self) -> None:
        self.fixed(END_BLOCK, _WIDTH)
        self._align()
        start = self._starts.pop()
        self._abbreviations.pop()
        self._words[start] = len(self._words) - start - 1

    def record(self, code: int, operands: list[int]) -> None:
        self.fixed(UNABBREVIATED, _WIDTH)
        self.vbr(code, 6)
        self.vbr(len(operands), 6)
        for operand in operands:
            self.vbr(operand, 6)

    def bytes_record(self, code: int, data: bytes, encoding: int = ARRAY) -> None:
        """A record whose operands are bytes, as an ARRAY or a BLOB."""
        defined = self._abbreviations[-1]
        if encoding not in defined:
            defined.append(encoding)
            self.fixed(DEFINE_ABBREVIATION, _WIDTH)
            self.vbr(3 if encoding == ARRAY else 2, 5)
            for part in (FIXED, encoding) if encoding == BLOB else (FIXED, ARRAY, FIXED):
                self.fixed(part << 1, 4)
                if part == FIXED:
                    self.vbr(8, 5)
        self.fixed(4 + defined.index(encoding), _WIDTH)
        self.fixed(code, 8)
        self.vbr(len(data), 6)
        if encoding == BLOB:
            self._align()
        for byte in data:
            self.fixed(byte, 8)
        if encoding == BLOB:
            self._align()

    def finish(self) -> bytes:
        return struct.pack(f"<{len(self._words)}I", *self._words)
