"""Rules for add, sub, mul, and division and remainder."""

from __future__ import annotations

from treadle.analysis.known_bits import is_non_negative, known_bits
from treadle.ir import opcodes as op
from treadle.ir.arithmetic import overflows
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.values import Instruction, Value
from treadle.passes.scalar.instcombine.patterns import constant_of, exact_log2, is_integer, is_negation, is_not


def rewrite(b: Builder, inst: Instruction) -> Value | None:
    opcode = inst.opcode
    x, y = inst.operands[0], inst.operands[1]
    # On i1:  x + y = x - y = x ^ y,  x * y = x & y,  and the only divisor is 1
    if inst.type.bits == 1:
        if op.is_wrapping(opcode):
            return b.binary(op.AND if opcode == op.MUL else op.XOR, x, y)
        return b.integer(inst.type, 0) if op.is_remainder(opcode) else x
    if opcode == op.ADD:
        return _add_constant(b, inst, x, y) if isinstance(y, ConstantInt) else _add(b, inst, x, y)
    if opcode == op.SUB:
        return _sub(b, inst, x, y)
    if opcode == op.MUL:
        return _mul_constant(b, inst, x, y) if isinstance(y, ConstantInt) else None
    if opcode == op.UDIV or opcode == op.UREM:
        return _unsigned_division(b, inst, x, y)
    return _signed_division(b, inst, x, y)


def _joint_flags(outer: Value, inner: Value, first: ConstantInt, second: ConstantInt) -> int:
    """The no-wrap flags of `x op (first op second)`, made from `(x op first) op second`."""
    flags = outer.flags & inner.flags
    if flags & op.NSW and overflows(outer.opcode, first.value, second.value, outer.type.bits, True):
        flags &= ~op.NSW
    return flags


def _add_constant(b: Builder, inst: Instruction, x: Value, c: ConstantInt) -> Value | None:
    # x + 0 = x
    if c.value == 0:
        return x
    # (x + C1) + C2 = x + (C1 + C2)
    inner = constant_of(x, op.ADD)
    if inner is not None:
        return b.immediate(op.ADD, x.operands[0], inner.value + c.value, _joint_flags(inst, x, inner, c))
    # (C1 - x) + C2 = (C1 + C2) - x
    if x.opcode == op.SUB:
        first = x.operands[0]
        if isinstance(first, ConstantInt):
            return b.binary(op.SUB, b.integer(inst.type, first.value + c.value), x.operands[1])
    # ~x + C = (C - 1) - x
    if is_not(x):
        return b.binary(op.SUB, b.integer(inst.type, c.value - 1), x.operands[0])
    return None


def _add(b: Builder, inst: Instruction, x: Value, y: Value) -> Value | None:
    # x + x = x << 1
    if x is y:
        return b.immediate(op.SHL, x, 1, inst.flags)
    if x.opcode != op.SUB and y.opcode != op.SUB:
        return None
    for one, other in ((x, y), (y, x)):
        # (x - y) + y = x
        if one.opcode == op.SUB and one.operands[1] is other:
            return one.operands[0]
        # -x + y = y - x
        if is_negation(one):
            return b.binary(op.SUB, other, one.operands[1], inst.flags & one.flags & op.NSW)
    return None


def _sub(b: Builder, inst: Instruction, x: Value, y: Value) -> Value | None:
    # x - x = 0
    if x is y:
        return b.integer(inst.type, 0)
    # x - C = x + -C
    if isinstance(y, ConstantInt):
        is_least = y.value == -(1 << (inst.type.bits - 1))
        return b.immediate(op.ADD, x, -y.value, 0 if is_least else inst.flags & op.NSW)
    # -1 - x = ~x
    if is_integer(x, -1):
        return b.immediate(op.XOR, y, -1)
    # (x + y) - y = x
    if x.opcode == op.ADD and y in x.operands:
        return x.operands[0 if x.operands[1] is y else 1]
    if y.opcode == op.ADD:
        # x - (x + y) = -y
        if x in y.operands:
            return b.binary(op.SUB, b.integer(inst.type, 0), y.operands[0 if y.operands[1] is x else 1])
        # C1 - (x + C2) = (C1 - C2) - x
        inner = constant_of(y, op.ADD)
        if inner is not None and isinstance(x, ConstantInt):
            return b.binary(op.SUB, b.integer(inst.type, x.value - inner.value), y.operands[0])
    # x - (x - y) = y
    if y.opcode == op.SUB and y.operands[0] is x:
        return y.operands[1]
    # x - -y = x + y
    if is_negation(y):
        return b.binary(op.ADD, x, y.operands[1], inst.flags & y.flags & op.NSW)
    return None


def _mul_constant(b: Builder, inst: Instruction, x: Value, c: ConstantInt) -> Value | None:
    # x * 0 = 0,  x * -1 = -x
    if c.value == 0:
        return c
    if c.value == -1:
        return b.binary(op.SUB, b.integer(inst.type, 0), x, inst.flags & op.NSW)
    # (x * C1) * C2 = x * (C1 * C2)
    inner = constant_of(x, op.MUL)
    if inner is not None:
        return b.immediate(op.MUL, x.operands[0], inner.value * c.value, _joint_flags(inst, x, inner, c))
    # x * 2^n = x << n
    power = exact_log2(c.unsigned)
    if power >= 0:
        return b.immediate(op.SHL, x, power, inst.flags if c.value > 0 else inst.flags & op.NUW)
    return None


def _unsigned_division(b: Builder, inst: Instruction, x: Value, y: Value) -> Value | None:
    is_quotient = inst.opcode == op.UDIV
    # x / (1 << n) = x >> n
    if is_quotient and y.opcode == op.SHL and is_integer(y.operands[0], 1):
        return b.binary(op.LSHR, x, y.operands[1], inst.flags)
    if not isinstance(y, ConstantInt):
        return None
    # x / 2^n = x >> n,  x % 2^n = x & (2^n - 1)
    power = exact_log2(y.unsigned)
    if power >= 0:
        return b.immediate(op.LSHR, x, power, inst.flags) if is_quotient else b.immediate(op.AND, x, y.unsigned - 1)
    # If x < C:  x / C = 0,  x % C = x
    if ~known_bits(x)[0] & ((1 << inst.type.bits) - 1) < y.unsigned:
        return b.integer(inst.type, 0) if is_quotient else x
    return None


def _signed_division(b: Builder, inst: Instruction, x: Value, y: Value) -> Value | None:
    is_quotient = inst.opcode == op.SDIV
    if isinstance(y, ConstantInt):
        # x / 1 = x,  x / -1 = -x,  and neither leaves a remainder
        if y.value == 1 or y.value == -1:
            return b.binary(op.MUL, x, y, op.NSW) if is_quotient else b.integer(inst.type, 0)
        # x / 2^n = x >> n, if exact
        if inst.flags & op.EXACT and exact_log2(y.value) >= 0:
            return b.immediate(op.ASHR, x, exact_log2(y.value), op.EXACT)
    # If neither is negative, the sign does not matter.
    if is_non_negative(y) and is_non_negative(x):
        return b.binary(op.UDIV if is_quotient else op.UREM, x, y, inst.flags)
    return None
