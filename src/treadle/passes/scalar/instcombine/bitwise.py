"""Rules for shifts, and, or and xor."""

from __future__ import annotations

from treadle.analysis.known_bits import known_bits
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.values import Instruction, Value
from treadle.passes.scalar.instcombine.patterns import constant_of, has_one_use, is_integer, is_not, without_unseen


def rewrite(b: Builder, inst: Instruction) -> Value | None:
    x, y = inst.operands[0], inst.operands[1]
    if op.is_logic(inst.opcode):
        return _logic_constant(b, inst, x, y) if isinstance(y, ConstantInt) else _logic(b, inst, x, y)
    # 0 << n = 0 >> n = 0,  x << 0 = x >> 0 = x
    if is_integer(x, 0) or is_integer(y, 0):
        return x
    if not isinstance(y, ConstantInt):
        return None
    if y.unsigned >= inst.type.bits:
        return b.constants.poison(inst.type)
    return _two_shifts(b, inst, x, y.unsigned) or _shift(b, inst, x, y.unsigned)


def _two_shifts(b: Builder, inst: Instruction, x: Value, count: int) -> Value | None:
    opcode, bits = inst.opcode, inst.type.bits
    inner = constant_of(x, x.opcode) if op.is_shift(x.opcode) else None
    if inner is None or inner.unsigned >= bits:
        return None
    source, total = x.operands[0], count + inner.unsigned
    # (x << m) << n = x << (m + n), and likewise to the right
    if x.opcode == opcode:
        if total < bits:
            return b.immediate(opcode, source, total, inst.flags & x.flags)
        return b.immediate(op.ASHR, source, bits - 1) if opcode == op.ASHR else b.integer(inst.type, 0)
    if inner.unsigned != count:
        return None
    # (x >> n) << n = x & (-1 << n), or x if nothing was lost
    if opcode == op.SHL:
        return source if x.flags & op.EXACT else b.immediate(op.AND, source, -1 << count)
    # (x << n) >> n = x & (-1 >> n), or x if nothing was lost
    if x.opcode == op.SHL:
        if x.flags & (op.NUW if opcode == op.LSHR else op.NSW):
            return source
        if opcode == op.LSHR:
            return b.immediate(op.AND, source, (1 << bits - count) - 1)
    return None


def _shift(b: Builder, inst: Instruction, x: Value, count: int) -> Value | None:
    opcode, bits = inst.opcode, inst.type.bits
    mask = (1 << bits) - 1
    seen = mask >> count if opcode == op.SHL else mask >> count << count
    # What only changes the bits that are shifted out is skipped.
    simpler = without_unseen(x, seen)
    if simpler is not x:
        return b.immediate(opcode, simpler, count)
    if opcode == op.SHL:
        return None
    zeros = known_bits(x)[0]
    # x >> n = 0, if x < 2^n
    if not seen & ~zeros:
        return b.integer(inst.type, 0)
    # If x is not negative, the sign does not matter.
    if opcode == op.ASHR and zeros >> (bits - 1):
        return b.immediate(op.LSHR, x, count, inst.flags)
    return None


def _logic_constant(b: Builder, inst: Instruction, x: Value, c: ConstantInt) -> Value | None:
    opcode, mask = inst.opcode, (1 << inst.type.bits) - 1
    # x & -1 = x | 0 = x ^ 0 = x
    if c.value == (-1 if opcode == op.AND else 0):
        return x
    # (x op C1) op C2 = x op (C1 op C2)
    inner = constant_of(x, opcode)
    if inner is not None:
        return b.binary(opcode, x.operands[0], b.binary(opcode, inner, c))
    if opcode == op.XOR:
        # !(x < y) = x >= y
        if isinstance(x, Instruction) and (x.opcode == op.ICMP or x.opcode == op.FCMP) and has_one_use(x):
            return b.compare(op.inverse(x.predicate), x.operands[0], x.operands[1], x.flags)
        return None
    zeros, ones = known_bits(x)
    if opcode == op.OR:
        # x | C = C if x has no other bit,  and x if it has all of C's
        return c if zeros | c.unsigned == mask else x if not c.unsigned & ~ones else None
    # x & C = x if x has no other bit,  and a constant if all those bits are known
    if zeros | c.unsigned == mask:
        return x
    if not c.unsigned & ~(zeros | ones):
        return b.integer(inst.type, ones & c.unsigned)
    # What only changes the bits that are cleared is skipped.
    simpler = without_unseen(x, c.unsigned)
    return None if simpler is x else b.binary(op.AND, simpler, c)


def _logic(b: Builder, inst: Instruction, x: Value, y: Value) -> Value | None:
    opcode = inst.opcode
    # x & x = x | x = x,  x ^ x = 0
    if x is y:
        return b.integer(inst.type, 0) if opcode == op.XOR else x
    for one, other in ((x, y), (y, x)):
        if op.is_logic(one.opcode) and other in one.operands:
            # ~x & x = 0,  ~x | x = ~x ^ x = -1
            if is_not(one):
                return b.integer(inst.type, 0 if opcode == op.AND else -1)
            # (x ^ y) ^ y = x,  (x & y) & y = x & y,  (x | y) | y = x | y
            if one.opcode == opcode:
                return one.operands[0 if one.operands[1] is other else 1] if opcode == op.XOR else one
            # (x | y) & y = (x & y) | y = y
            if one.opcode != op.XOR and opcode != op.XOR:
                return other
        # x << n | x >> (32 - n) = rotate(x, n), which is one instruction on most machines
        left, right = constant_of(one, op.SHL), constant_of(other, op.LSHR)
        if left is not None and right is not None and opcode != op.AND and one.operands[0] is other.operands[0]:
            source = one.operands[0]
            if left.value > 0 and right.value > 0 and left.value + right.value == inst.type.bits == 32:
                return b.intrinsic("llvm.fshl", [inst.type], [source, source, left])
    # zext(x) op zext(y) = zext(x op y)
    if x.opcode == op.ZEXT == y.opcode and has_one_use(x) and has_one_use(y):
        first, second = x.operands[0], y.operands[0]
        if first.type is second.type:
            return b.cast(op.ZEXT, b.binary(opcode, first, second), inst.type)
    return None
