"""The values that an expression can take, wherever it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.expressions import Expr, highest, lowest
from treadle.analysis.known_bits import known_bits
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.values import Argument, Instruction, Value

if TYPE_CHECKING:
    from treadle.analysis.evolution import Evolution


def bounds(evolution: Evolution, expr: Expr, signed: bool) -> tuple[int, int]:
    """The least and the greatest value, read with or without a sign."""
    low, high = span(evolution, expr)
    return wrapped(low, high, expr.bits, signed)


def fits(low: int, high: int, bits: int, signed: bool) -> bool:
    return lowest(bits, signed) <= low and high <= highest(bits, signed)


def wrapped(low: int, high: int, bits: int, signed: bool) -> tuple[int, int]:
    """The bounds of the integers from `low` to `high` once they are wrapped to a type."""
    least, most = lowest(bits, signed), highest(bits, signed)
    shift = (low - least) >> bits << bits
    return (low - shift, high - shift) if high - shift <= most else (least, most)


def span(evolution: Evolution, expr: Expr) -> tuple[int, int]:
    """An interval of whole numbers, one of which the expression is congruent to."""
    if expr.low <= expr.high:
        return expr.low, expr.high
    low, high = (0, highest(expr.bits, False)) if expr.is_pointer else _span(evolution, expr)
    if (high - low) >> expr.bits:
        low, high = 0, highest(expr.bits, False)
    if not (expr.evolves and evolution.depth):  # an unfinished question may be keeping a trip count from us
        expr.low, expr.high = low, high
    return low, high


def _span(evolution: Evolution, expr: Expr) -> tuple[int, int]:
    kind, operands, value = expr.kind, expr.operands, expr.value
    if value is not None:
        return _span_of_value(value)
    if kind == kinds.PTRTOINT or kind == kinds.TRUNC:
        return span(evolution, operands[0])
    if kind == kinds.ZEXT or kind == kinds.SEXT:
        return bounds(evolution, operands[0], kind == kinds.SEXT)
    if kind == kinds.RECURRENCE:
        return _span_of_recurrence(evolution, expr)
    arithmetic, signed = kind == kinds.SUM or kind == kinds.PRODUCT, kind == kinds.SMAX or kind == kinds.SMIN
    low, high = span(evolution, operands[0]) if arithmetic else bounds(evolution, operands[0], signed)
    for operand in operands[1:]:
        least, most = span(evolution, operand) if arithmetic else bounds(evolution, operand, signed)
        if kind == kinds.SUM:
            low, high = low + least, high + most
        elif kind == kinds.PRODUCT:
            corners = [low * least, low * most, high * least, high * most]
            low, high = min(corners), max(corners)
        elif kind == kinds.UDIV:
            low, high = low // max(most, 1), high // max(least, 1)
        elif kind == kinds.SMAX or kind == kinds.UMAX:
            low, high = max(low, least), max(high, most)
        else:
            low, high = min(low, least), min(high, most)
    return low, high


def _span_of_value(value: Value) -> tuple[int, int]:
    mask = highest(value.type.bits, False)
    zeros, ones = known_bits(value)
    first, end = _declared_range(value)
    length = (end - first - 1) & mask
    return (first, first + length) if length < mask & ~zeros & ~ones else (ones, mask & ~zeros | ones)


def _declared_range(value: Value) -> tuple[int, int]:
    """What `!range` or the attribute `range` says. Equal ends say nothing."""
    text: str | None = None
    if isinstance(value, Argument):
        text = value.attributes.text("range")
    elif isinstance(value, Instruction):
        text, node = value.site.attributes.result.text("range"), value.attachment("range")
        if node is not None and len(node.operands) == 2:
            first, end = node.value_at(0), node.value_at(1)
            if isinstance(first, ConstantInt) and isinstance(end, ConstantInt):
                return first.value, end.value
    if text is None:
        return 0, 0
    words = text.replace(",", " ").split()
    return int(words[1]), int(words[2])


def _span_of_recurrence(evolution: Evolution, expr: Expr) -> tuple[int, int]:
    loop, bits = expr.loop, expr.bits
    assert loop is not None
    count = evolution.max_backedge_count(loop)
    low, high = span(evolution, expr.start)
    down, up = bounds(evolution, expr.step, True)
    low, high = (0, 1 << bits) if count is None else (low + min(down, 0) * count, high + max(up, 0) * count)
    if expr.flags & op.NSW and (down >= 0 or up <= 0):
        low, high = wrapped(low, high, bits, True)
        least, most = bounds(evolution, expr.start, True)
        return (max(low, least), high) if down >= 0 else (low, min(high, most))
    if expr.flags & op.NUW:
        low, high = wrapped(low, high, bits, False)
        return max(low, bounds(evolution, expr.start, False)[0]), high
    return low, high


def low_zeros(expr: Expr) -> int:
    """How many of an integer's lowest bits are always zero."""
    kind, value = expr.kind, expr.value
    if kind == kinds.CONSTANT:
        return (expr.number & -expr.number).bit_length() - 1 if expr.number else expr.bits
    if kind == kinds.UNKNOWN and value is not None:
        zeros = known_bits(value)[0]
        return (~zeros & (zeros + 1)).bit_length() - 1
    if kind == kinds.UDIV or kind == kinds.PTRTOINT:
        return 0
    counts = [low_zeros(operand) for operand in expr.operands]
    return min(sum(counts) if kind == kinds.PRODUCT else min(counts), expr.bits)
