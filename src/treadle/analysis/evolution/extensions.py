"""Moves an extension into what it extends, where that cannot wrap: the way from an `int` counter to an address."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.algebra import require_integer
from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.evolution.ranges import bounds, fits
from treadle.analysis.evolution.steps import MAX_CHAIN, sides, varying_side, wrap_flags
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.values import Instruction, Value

if TYPE_CHECKING:
    from treadle.analysis.evolution import Evolution

_MAX_DEPTH: Final = 6


def extend(evolution: Evolution, expr: Expr, bits: int, signed: bool) -> Expr:
    """The extension of an expression, by what is proved of it."""
    require_integer(expr, "extended")
    kind, loop = expr.kind, expr.loop
    if expr.bits == bits:
        return expr
    if kind == kinds.CONSTANT or kind == kinds.ZEXT or (kind == kinds.SEXT and signed):
        return evolution.extension(expr, bits, signed)
    is_natural = bounds(evolution, expr, True)[0] >= 0
    if loop is not None and expr.is_affine(loop):
        for sign in [signed, not signed] if is_natural else [signed]:
            if never_wraps(evolution, expr, sign):
                step_sign = sign or not expr.flags & op.NUW
                start, step = extend(evolution, expr.start, bits, sign), extend(evolution, expr.step, bits, step_sign)
                wide = evolution.recurrence(start, step, loop)
                wide.flags |= op.NSW
                return wide
    elif kind == kinds.TRUNC:
        inner = expr.operands[0]
        low, high = bounds(evolution, inner, signed)
        if fits(low, high, expr.bits, signed):
            return evolution.resize(inner, bits, signed)
    elif (kind == kinds.SUM or kind == kinds.PRODUCT) and expr.operands[0].kind == kinds.CONSTANT:
        number = expr.operands[0].number
        rest = evolution.offset(expr, -number) if kind == kinds.SUM else evolution.split_factor(expr)[1]
        low, high = bounds(evolution, rest, signed)
        low, high = (low + number, high + number) if kind == kinds.SUM else (low * number, high * number)
        if fits(min(low, high), max(low, high), expr.bits, signed):
            rest = extend(evolution, rest, bits, signed)
            return evolution.offset(rest, number) if kind == kinds.SUM else evolution.scale(rest, number)
    return evolution.extension(expr, bits, signed and not is_natural)


def never_wraps(evolution: Evolution, recurrence: Expr, signed: bool) -> bool:
    """Whether an affine recurrence stays within its type. Its step has a sign, unless it is flagged NUW."""
    loop, flag = recurrence.loop, op.NSW if signed else op.NUW
    assert loop is not None
    count = evolution.max_backedge_count(loop)  # first, since counting proves flags
    if recurrence.flags & flag:
        return True
    down, up = bounds(evolution, recurrence.step, True)
    if evolution.next(recurrence).flags & flag and (signed or down >= 0):
        count = 1  # only the first step is in doubt
    if count is None:
        return False
    low, high = evolution.guards(loop.header).bounds(recurrence.start, signed)
    stays = fits(low + min(down, 0) * count, high + max(up, 0) * count, recurrence.bits, signed)
    if stays and (signed or down >= 0):
        recurrence.flags |= flag
    return stays


def extend_value(evolution: Evolution, value: Value, bits: int, signed: bool, depth: int = 0) -> Expr:
    """The extension of a value that is not poison, and so keeps the promises of its instructions' flags."""
    flag, added = op.NSW if signed else op.NUW, 0
    for _ in range(MAX_CHAIN):
        right = value.operands[1] if wrap_flags(value) & flag else value
        if right is value or not isinstance(right, ConstantInt):
            break
        added += (right.value if signed else right.unsigned) * (-1 if value.opcode == op.SUB else 1)
        value = value.operands[0]
    narrow = evolution.of(value)
    wide: Expr | None = None
    if narrow.evolves and depth < _MAX_DEPTH and isinstance(value, Instruction):
        wide = _extend_instruction(evolution, value, bits, signed, depth + 1)
    return evolution.offset(extend(evolution, narrow, bits, signed) if wide is None else wide, added)


def _extend_instruction(evolution: Evolution, inst: Instruction, bits: int, signed: bool, depth: int) -> Expr | None:
    opcode, operands, flag = inst.opcode, inst.operands, op.NSW if signed else op.NUW
    if opcode == op.PHI:
        if len(operands) == 1:
            return extend_value(evolution, operands[0], bits, signed, depth)
        return _extend_phi(evolution, inst, bits, signed, depth)
    if opcode == op.ZEXT or (opcode == op.SEXT and signed):
        return extend_value(evolution, operands[0], bits, opcode == op.SEXT or inst.flags & op.NNEG != 0, depth)
    if not (inst.flags if opcode == op.MUL or opcode == op.SHL else wrap_flags(inst)) & flag:
        return None
    left, second = extend_value(evolution, operands[0], bits, signed, depth), operands[1]
    if opcode == op.SHL:
        is_known = isinstance(second, ConstantInt) and 0 <= second.value < inst.type.bits
        return evolution.scale(left, 1 << evolution.of(second).number) if is_known else None
    right = extend_value(evolution, second, bits, signed, depth)
    if opcode == op.MUL:
        return evolution.multiply(left, right)
    return evolution.subtract(left, right) if opcode == op.SUB else evolution.add(left, right)


def _extend_phi(evolution: Evolution, phi: Instruction, bits: int, signed: bool, depth: int) -> Expr | None:
    loop = evolution.of(phi).loop
    both = None if loop is None else sides(phi, loop)
    if loop is None or both is None:
        return None
    value, step = both[1], evolution.constant(bits, 0)
    for _ in range(MAX_CHAIN):
        if value is phi:
            return evolution.recurrence(extend_value(evolution, both[0], bits, signed, depth), step, loop)
        side = varying_side(value, loop) if wrap_flags(value) & (op.NSW if signed else op.NUW) else -1
        if side < 0:
            break
        term = extend_value(evolution, value.operands[1 - side], bits, signed, _MAX_DEPTH)
        step = evolution.subtract(step, term) if value.opcode == op.SUB else evolution.add(step, term)
        value = value.operands[side]
    return None
