"""Rules for icmp."""

from __future__ import annotations

from treadle.analysis.known_bits import known_bits
from treadle.ir import opcodes as op
from treadle.ir.arithmetic import integer_compare
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, TRUE, ConstantInt, wrap
from treadle.ir.types import I1
from treadle.ir.values import Instruction, Value
from treadle.passes.scalar.instcombine.patterns import constant_of


def rewrite(b: Builder, inst: Instruction) -> Value | None:
    if inst.type is not I1:
        return None
    predicate, x, y = inst.predicate, inst.operands[0], inst.operands[1]
    # x == x
    if x is y:
        return _truth(integer_compare(predicate, 0, 0))
    if isinstance(y, ConstantInt):
        simpler = _equality(b, predicate, x, y) if op.is_equality(predicate) else _order(b, predicate, x, y)
        return simpler or _through_operand(b, predicate, x, y)
    # ext(x) < ext(y)  =  x < y
    if x.opcode == y.opcode and (x.opcode == op.ZEXT or x.opcode == op.SEXT):
        first, second = x.operands[0], y.operands[0]
        if first.type is second.type:
            return b.compare(_narrowed(predicate, x.opcode), first, second)
    return None


def _truth(holds: bool) -> Value:
    return TRUE if holds else FALSE


def _narrowed(predicate: int, extension: int) -> int:
    """Zero-extended values are ordered as their unsigned originals were."""
    return op.as_unsigned(predicate) if extension == op.ZEXT else predicate


def _equality(b: Builder, predicate: int, x: Value, c: ConstantInt) -> Value | None:
    # On i1:  (x == true) = x,  (x == false) = !x
    if x.type is I1:
        return x if (c is TRUE) == (predicate == op.EQ) else b.binary(op.XOR, x, TRUE)
    # x != C, if they differ in a known bit
    zeros, ones = known_bits(x)
    if zeros & c.unsigned or ones & ~c.unsigned:
        return _truth(predicate == op.NE)
    if len(x.uses) != 1 or (x.opcode != op.ADD and x.opcode != op.SUB and x.opcode != op.XOR):
        return None
    # (x + C1 == C2) = (x == C2 - C1),  (x ^ C1 == C2) = (x == C1 ^ C2)
    inner = constant_of(x, x.opcode)
    if inner is not None and x.opcode != op.SUB:
        undone = c.value - inner.value if x.opcode == op.ADD else c.value ^ inner.value
        return b.compare(predicate, x.operands[0], b.integer(x.type, undone))
    # (x - y == 0) = (x ^ y == 0) = (x == y)
    if c.value == 0 and x.opcode != op.ADD:
        return b.compare(predicate, x.operands[0], x.operands[1])
    return None


def _order(b: Builder, predicate: int, x: Value, c: ConstantInt) -> Value | None:
    bits, is_signed = x.type.bits, op.is_signed(predicate)
    zeros, ones = known_bits(x)
    least, most, sign = ones, ~zeros & ((1 << bits) - 1), 1 << (bits - 1)
    if is_signed:
        least, most = wrap(least | most & sign, bits), wrap(most & ~sign | least & sign, bits)
    # The answer is known if it is the same at both ends of x's range.
    at_least = integer_compare(predicate, wrap(least, bits), c.value)
    if at_least == integer_compare(predicate, wrap(most, bits), c.value):
        return _truth(at_least)
    # (x <= C) = (x < C + 1),  (x >= C) = (x > C - 1)
    if not op.is_strict(predicate):
        return b.compare(op.as_strict(predicate), x, b.integer(x.type, c.value + (1 if at_least else -1)))
    # (x < 1) = (x == 0),  (x > 0) = (x != 0), if x is not negative
    if least == 0 and c.value == (1 if at_least else 0):
        return b.compare(op.EQ if at_least else op.NE, x, b.integer(x.type, 0))
    # (x + C1 < C2) = (x < C2 - C1), if nothing wraps
    inner = constant_of(x, op.ADD)
    if inner is not None and is_signed and x.flags & op.NSW and len(x.uses) == 1:
        moved = c.value - inner.value
        if wrap(moved, bits) == moved:
            return b.compare(predicate, x.operands[0], b.integer(x.type, moved))
    return None


def _through_operand(b: Builder, predicate: int, x: Value, c: ConstantInt) -> Value | None:
    # (ext(x) < C) = (x < C), if C fits x's type
    if x.opcode == op.ZEXT or x.opcode == op.SEXT:
        narrow = x.operands[0].type
        if c.unsigned >> narrow.bits == 0 if x.opcode == op.ZEXT else wrap(c.value, narrow.bits) == c.value:
            return b.compare(_narrowed(predicate, x.opcode), x.operands[0], b.integer(narrow, c.value))
    # ((c ? C1 : C2) < C) = (c ? C1 < C : C2 < C)
    elif x.opcode == op.SELECT:
        first, second = x.operands[1], x.operands[2]
        if isinstance(first, ConstantInt) and isinstance(second, ConstantInt):
            return b.select(x.operands[0], b.compare(predicate, first, c), b.compare(predicate, second, c))
    return None
