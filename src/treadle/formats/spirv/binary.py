"""The binary form: a header, and instructions made of 32-bit words."""

from __future__ import annotations

import struct
from typing import Final, final

from treadle.errors import LimitError, ParseError, Place, TreadleError, UnsupportedError
from treadle.formats.spirv.grammar import LATEST_VERSION, Row, table
from treadle.ir.metadata import Location, Source

MAGIC: Final = 0x07230203
HEADER_WORDS: Final = 5
MAX_WORDS: Final = 0xFFFF
"""In one instruction."""


class WordSource(Source):
    """A binary file, in which a position is the offset of a word."""

    __slots__ = ()

    def place(self, position: int) -> Place:
        return Place(self.name, offset=4 * position)


@final
class Operation:
    """One instruction. `words` are its operands after the result, and `at` is the offset of its first word."""

    __slots__ = ("at", "result", "row", "source", "type", "words")

    def __init__(self, row: Row, words: list[int], start: int, end: int, source: Source) -> None:
        self.row = row
        self.at = start
        self.source = source
        self.type = words[start + 1] if row.has_type else 0
        start += 1 + int(row.has_type) + int(row.has_result)
        self.result = words[start - 1] if row.has_result else 0
        self.words = words[start:end]

    def _describe(self, message: str) -> str:
        where = f" at word {self.at}" if isinstance(self.source, WordSource) else ""
        return f"{self.row}{where}: {message}"

    def location(self) -> Location:
        return Location(self.source, self.at)

    def error(self, message: str) -> TreadleError:
        return ParseError(self._describe(message), self.source.place(self.at))

    def refusal(self, what: str) -> TreadleError:
        return UnsupportedError(self._describe(f"{what} is not supported"), self.source.place(self.at))

    def past_limit(self, message: str) -> TreadleError:
        return LimitError(self._describe(message), self.source.place(self.at))

    def word(self, index: int) -> int:
        if index >= len(self.words):
            raise self.error("an operand is missing")
        return self.words[index]

    def string(self, start: int) -> tuple[str, int]:
        """The string that starts at this operand, and the index of the operand after it."""
        for end in range(start, len(self.words)):
            if self.words[end] < 1 << 24:
                data = pack(self.words[start : end + 1]).partition(b"\0")[0]
                return data.decode("utf-8", "surrogateescape"), end + 1
        raise self.error("a string has no end")


@final
class Binary:
    """A module, cut into instructions."""

    def __init__(self, data: bytes, source: Source) -> None:
        self.source = source
        order = ">" if data[:4] == MAGIC.to_bytes(4, "big") else "<"
        if data[:4] != struct.pack(order + "I", MAGIC):
            raise ParseError("this is not SPIR-V: it lacks the magic number", source.place(0))
        if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
            raise ParseError(f"the file is cut short at word {len(data) // 4}", source.place(len(data) // 4))
        words: list[int] = list(struct.unpack(f"{order}{len(data) // 4}I", data))
        self.version = words[1] >> 8 & 255
        self.size = len(words)
        self.bound = words[3]
        if words[1] >> 16 != 1 or self.version > LATEST_VERSION:
            raise UnsupportedError(f"SPIR-V {words[1] >> 16}.{self.version} is not supported", source.place(1))
        self.operations: list[Operation] = []
        self.unknown: TreadleError | None = None  # for the first opcode that the grammar lacks, where cutting stops
        self._cut(words)

    def _cut(self, words: list[int]) -> None:
        opcodes, source, at = table("Op"), self.source, HEADER_WORDS
        while at < len(words):
            row, end = opcodes.numbered(words[at] & 0xFFFF), at + (words[at] >> 16)
            if row is None:
                message = f"the opcode {words[at] & 0xFFFF} at word {at} is not supported"
                self.unknown = UnsupportedError(message, source.place(at))
                return
            if end > len(words):
                raise ParseError(f"{row} at word {at}: the file is cut short", source.place(at))
            if end - at <= row.least + int(row.has_type) + int(row.has_result):
                raise ParseError(f"{row} at word {at}: {end - at} words are too few for it", source.place(at))
            operation = Operation(row, words, at, end, source)
            if row.has_result and not 0 < operation.result < self.bound:
                raise operation.error(f"%{operation.result} is outside the module's bound of {self.bound}")
            self.operations.append(operation)
            at = end


def string_words(text: str) -> list[int]:
    data = text.encode("utf-8", "surrogateescape")
    return list(struct.unpack(f"<{len(data) // 4 + 1}I", data + b"\0" * (4 - len(data) % 4)))


def number_words(number: int, bits: int) -> list[int]:
    """An unsigned number, lowest word first."""
    return [number >> shift & 0xFFFFFFFF for shift in range(0, bits, 32)]


def number_of(words: list[int]) -> int:
    return words[0] if len(words) == 1 else int.from_bytes(pack(words), "little")


def header(version: int, bound: int) -> list[int]:
    """The generator is 0, which stands for a tool that Khronos has not numbered."""
    return [MAGIC, 1 << 16 | version << 8, 0, bound, 0]


def pack(words: list[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)
