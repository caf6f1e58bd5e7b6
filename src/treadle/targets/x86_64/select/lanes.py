"""Small steps on the lanes of an xmm register, which floats, masks and vectors all use."""

from __future__ import annotations

from typing import Final

from treadle.targets.x86_64.machine import NONE
from treadle.targets.x86_64.select.selector import Selector

ALL_ONES: Final = (1 << 128) - 1
LETTERS: Final = {8: "b", 16: "w", 32: "d", 64: "q"}
UNPACKS: Final = {8: "punpcklbw", 16: "punpcklwd", 32: "punpckldq", 64: "punpcklqdq"}


def in_every_lane(number: int, bits: int) -> int:
    return ALL_ONES // ((1 << bits) - 1) * number


def blend(s: Selector, mask: int, if_set: int, if_clear: int) -> int:
    return s.sse("por", s.sse("pand", if_set, mask), s.sse("pandn", mask, if_clear))


def resize_lanes(s: Selector, register: int, bits: int, wanted: int, signed: bool) -> int:
    """Extends or truncates the low lanes, by a factor of two at a time."""
    while bits < wanted:
        zero = s.sse("xorps.zero", NONE)
        register = s.sse(UNPACKS[bits], register, s.sse("pcmpgt" + LETTERS[bits], zero, register) if signed else zero)
        bits *= 2
    while bits > wanted:
        if bits == 64:
            register = s.sse("pshufd", NONE, register, 0x08)
        else:  # packing saturates, so each lane is first made the extension of its low half
            raised = s.sse(f"psll{LETTERS[bits]}.i", register, NONE, bits // 2)
            fitted = s.sse(f"psra{LETTERS[bits]}.i", raised, NONE, bits // 2)
            register = s.sse("packssdw" if bits == 32 else "packsswb", fitted, fitted)
        bits //= 2
    return register
