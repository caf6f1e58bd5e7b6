"""Integers of any width, and ranges of them, as the records of constants, attributes and debug info hold them."""

from __future__ import annotations

import struct
from typing import Final

from treadle.formats.bitstream.reader import Entry, unrotate
from treadle.formats.bitstream.writer import rotate
from treadle.ir.constants import wrap

MAX_BITS: Final = 4096
"""Of a number that the IR holds as decimal text."""


def read_wide(words: list[int], bits: int) -> int:
    """A signed integer from its rotated words of 64 bits, the lowest first."""
    data = struct.pack(f"<{len(words)}Q", *[unrotate(word) % (1 << 64) for word in words])
    return wrap(int.from_bytes(data, "little"), bits)


def write_wide(value: int, bits: int) -> list[int]:
    value %= 1 << bits
    count = (max(value.bit_length(), 1) + 63) // 64
    return [rotate(word) for word in struct.unpack(f"<{count}q", value.to_bytes(8 * count, "little"))]


def read_range(record: Entry, bits: int) -> str:
    """Two bounds, as "0, 1024"."""
    if not 0 < bits <= MAX_BITS:
        raise record.error(f"a range cannot be {bits} bits wide")
    sizes = record.take() if bits > 64 else 1 << 32 | 1
    low = read_wide(record.several(sizes & 0xFFFFFFFF), bits)
    return f"{low}, {read_wide(record.several(sizes >> 32), bits)}"


def write_range(low: int, high: int, bits: int) -> list[int]:
    if bits <= 64:
        return [rotate(wrap(low, bits)), rotate(wrap(high, bits))]
    lows, highs = write_wide(low, bits), write_wide(high, bits)
    return [len(lows) | len(highs) << 32, *lows, *highs]
