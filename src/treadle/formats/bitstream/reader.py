"""Reads a bitstream one block at a time. A nested block is stepped over until it is asked for."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from treadle.errors import ParseError, Place
from treadle.ir.metadata import Source

END_BLOCK: Final = 0
ENTER_BLOCK: Final = 1
DEFINE_ABBREVIATION: Final = 2
UNABBREVIATED: Final = 3

LITERAL: Final = 0  # the encodings of an abbreviation's operands
FIXED: Final = 1
VBR: Final = 2
ARRAY: Final = 3
CHAR6: Final = 4
BLOB: Final = 5

BLOCK_INFO: Final = 0  # the block that defines other blocks' abbreviations
_SET_BLOCK: Final = 1  # its record that says whose follow
_MAX_OPERANDS: Final = 256  # of an abbreviation
_CHAR6: Final = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


class BitSource(Source):
    """A file in which a position is an offset in bits."""

    def place(self, position: int) -> Place:
        return Place(self.name, offset=position >> 3)


@final
class Entry:
    """A record, whose operands are taken in order; or a nested block, whose `code` is its id."""

    __slots__ = ("at", "blob", "code", "end", "is_block", "operands", "position", "source", "width")

    def __init__(self, source: BitSource, position: int, code: int, operands: list[int]) -> None:
        self.source = source
        self.position = position
        self.code = code
        self.operands = operands
        self.at = 0
        self.blob = b""
        self.is_block = False
        self.width = 0  # of a block's abbreviation ids
        self.end = 0  # of a block

    def place(self) -> Place:
        return self.source.place(self.position)

    def error(self, message: str) -> ParseError:
        return ParseError(message, self.place())

    def left(self) -> int:
        return len(self.operands) - self.at

    def take(self) -> int:
        at = self.at
        if at >= len(self.operands):
            raise self.error(f"a record with the code {self.code} ends too soon")
        self.at = at + 1
        return self.operands[at]

    def optional(self, default: int = 0) -> int:
        return self.take() if self.at < len(self.operands) else default

    def several(self, count: int) -> list[int]:
        if count > self.left():
            raise self.error(f"a record with the code {self.code} ends too soon")
        self.at += count
        return self.operands[self.at - count : self.at]

    def rest(self) -> list[int]:
        return self.several(self.left())

    def data(self, count: int = -1) -> bytes:
        """Operands as bytes: `count` of them, or all that are left."""
        return bytes([each & 255 for each in (self.rest() if count < 0 else self.several(count))])

    def text(self, count: int = -1) -> str:
        return self.data(count).decode("utf-8", "surrogateescape")

    def choice(self, options: list[str], what: str, default: int = -1) -> str:
        """The option that the next operand numbers. With a `default`, the operand may be missing."""
        number = self.take() if default < 0 else self.optional(default)
        if number >= len(options):
            raise self.error(f"there is no {what} with the number {number}")
        return options[number]


def unrotate(number: int) -> int:
    """A signed number that was stored with its sign in the lowest bit."""
    if not number & 1:
        return number >> 1
    return -(number >> 1) if number > 1 else -(1 << 63)


class Abbreviation:
    def __init__(self, encodings: list[int], values: list[int]) -> None:
        self.encodings = encodings
        self.values = values  # a literal's value, or a width


@final
class BitReader:
    """`start` and `end` are in bytes, and whole words of 32 bits lie between them."""

    def __init__(self, data: bytes, name: str, start: int, end: int) -> None:
        self.source = BitSource(name)
        self._data = data
        self._base = 8 * start
        self._start = start
        self._end = (end - start) // 4 * 32
        self._at = 0
        self._limit = self._end
        self._shared: dict[int, list[Abbreviation]] = {}

    def _error(self, message: str) -> ParseError:
        return ParseError(message, self.source.place(self.position()))

    def position(self) -> int:
        """How far reading has come, in bits from the start of the file."""
        return self._base + min(self._at, self._end)

    def _need(self, bits: int) -> None:
        if self._at + bits > self._limit:
            raise self._error("the file is cut short" if self._limit == self._end else "a record overruns its block")

    def fixed(self, width: int) -> int:
        """At most 32 bits."""
        at = self._at
        if at + width > self._limit:
            self._need(width)
        self._at = at + width
        data, index, have = self._data, self._start + (at >> 3), 8 - (at & 7)
        bits = data[index] >> (at & 7) if width else 0
        while have < width:
            index += 1
            bits |= data[index] << have
            have += 8
        return bits & ((1 << width) - 1)

    def vbr(self, width: int) -> int:
        piece, more = self._six() if width == 6 else self.fixed(width), 1 << (width - 1)
        number, shift = piece & (more - 1), width - 1
        while piece & more:
            if shift >= 64:
                raise self._error("a number has more than 64 bits")
            piece = self._six() if width == 6 else self.fixed(width)
            number |= (piece & (more - 1)) << shift
            shift += width - 1
        return number

    def _six(self) -> int:
        """`fixed(6)`, which is most of any file, in the machine's own integers."""
        at: i64 = self._at
        if at + 6 > self._limit:
            self._need(6)
        self._at = at + 6
        index, shift = self._start + (at >> 3), at & 7
        bits: i64 = self._data[index]
        if shift > 2:
            high: i64 = self._data[index + 1]
            bits |= high << 8
        return bits >> shift & 63

    def top_level(self) -> list[Entry]:
        """The blocks of the file. Fewer than three words at the end are padding."""
        blocks: list[Entry] = []
        self._at, self._limit = 0, self._end
        while self._at + 64 < self._end and self._data[self._start + (self._at >> 3)] & 3 == ENTER_BLOCK:
            self.fixed(2)
            blocks.append(self._step_over_block())
        return blocks

    def _step_over_block(self) -> Entry:
        code, width = self.vbr(8), self.vbr(4)
        self._at = (self._at + 31) & ~31
        size = 32 * self.fixed(32)
        if self._at + size > self._end:
            raise self._error(f"the file is cut short: a block of {size // 8} bytes starts here")
        self._need(size)
        if not 2 <= width <= 32:
            raise self._error(f"a block's abbreviations cannot be {width} bits wide")
        block = Entry(self.source, self._base + self._at, code, [])
        self._at += size
        block.is_block, block.width, block.end = True, width, self._at
        return block

    def entries(self, block: Entry) -> list[Entry]:
        """What a block holds. The block that defines other blocks' abbreviations is read here, and left out."""
        found: list[Entry] = []
        abbreviations = self._shared.get(block.code, []).copy()
        self._at, self._limit = block.position - self._base, block.end
        while True:
            position, kind = self._base + self._at, self.fixed(block.width)
            if kind > UNABBREVIATED:
                if kind - 4 >= len(abbreviations):
                    raise self._error(f"there is no abbreviation {kind}")
                found.append(self._abbreviated(abbreviations[kind - 4], position))
            elif kind == UNABBREVIATED:
                code = self.vbr(6)
                found.append(Entry(self.source, position, code, self._array(VBR, 6)))
                if block.code == BLOCK_INFO and code == _SET_BLOCK:
                    abbreviations = self._shared[found[-1].take()] = []
            elif kind == DEFINE_ABBREVIATION:
                abbreviations.append(self._abbreviation())
            elif kind == END_BLOCK:
                return found
            else:
                inner = self._step_over_block()
                if inner.code != BLOCK_INFO:
                    found.append(inner)
                elif block.code != BLOCK_INFO:
                    self.entries(inner)
                    self._at, self._limit = inner.end, block.end

    def records(self, block: Entry) -> list[Entry]:
        return [entry for entry in self.entries(block) if not entry.is_block]

    def _abbreviation(self) -> Abbreviation:
        encodings: list[int] = []
        values: list[int] = []
        count = self.vbr(5)
        for index in range(count):
            is_literal = self.fixed(1)
            encoding = LITERAL if is_literal else self.fixed(3)
            value = self.vbr(8) if is_literal else self.vbr(5) if encoding == FIXED or encoding == VBR else 0
            misplaced = (encoding == ARRAY and index != count - 2) or (encoding == BLOB and not 0 < index == count - 1)
            if not is_literal and (
                misplaced or not FIXED <= encoding <= BLOB or value > 32 or (encoding, value) == (VBR, 1)
            ):
                raise self._error("an abbreviation is malformed")
            encodings.append(LITERAL if encoding <= VBR and value == 0 else encoding)
            values.append(value)
        # Operands that take no bits would let a small file spell out huge records.
        if not 0 < count <= _MAX_OPERANDS or (ARRAY in encodings and encodings[-1] in (BLOB, LITERAL)):
            raise self._error("an abbreviation is malformed")
        return Abbreviation(encodings, values)

    def _scalar(self, encoding: int, value: int) -> int:
        if encoding == FIXED:
            return self.fixed(value)
        if encoding == VBR:
            return self.vbr(value)
        return _CHAR6[self.fixed(6)] if encoding == CHAR6 else value

    def _array(self, encoding: int, value: int) -> list[int]:
        count = self.vbr(6)
        self._need(count)
        found = [0] * count
        for index in range(count):
            found[index] = self._scalar(encoding, value)
        return found

    def _abbreviated(self, abbreviation: Abbreviation, position: int) -> Entry:
        encodings, values = abbreviation.encodings, abbreviation.values
        if encodings[0] == ARRAY:  # PNaCl's compressor folds the code into the array
            numbers = self._array(encodings[1], values[1])
            if not numbers:
                raise self._error("a record has no code")
            return Entry(self.source, position, numbers[0], numbers[1:])
        record = Entry(self.source, position, self._scalar(encodings[0], values[0]), [])
        for index in range(1, len(encodings)):
            encoding = encodings[index]
            if encoding == ARRAY:
                record.operands += self._array(encodings[-1], values[-1])
                break
            if encoding == BLOB:
                size = self.vbr(6)
                self._at = (self._at + 31) & ~31
                self._need(8 * size)
                start = (self._base + self._at) >> 3
                record.blob = self._data[start : start + size]
                self._at += (8 * size + 31) & ~31
            else:
                record.operands.append(self._scalar(encoding, values[index]))
        return record
