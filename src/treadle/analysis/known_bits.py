"""Which bits of a scalar integer are certain, unless it is poison. The search goes only a few operands deep."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.module import intrinsic_name, intrinsic_of
from treadle.ir.values import Instruction, Value

_MAX_DEPTH: Final = 5
_UNKNOWN: Final = (0, 0)


def known_bits(value: Value, depth: int = 0) -> tuple[int, int]:
    """The masks of the bits that are zero, and of those that are one."""
    bits, opcode = value.type.bits, value.opcode
    mask = (1 << bits) - 1
    if isinstance(value, ConstantInt):
        return ~value.value & mask, value.value & mask
    if depth >= _MAX_DEPTH or not isinstance(value, Instruction):
        return _UNKNOWN
    if op.is_integer_binary(opcode):
        zeros, ones = _binary(value, bits, depth + 1)
        return zeros & mask, ones & mask
    if op.is_resize(opcode):
        source = value.operands[0].type.bits
        zeros, ones = known_bits(value.operands[0], depth + 1)
        if opcode == op.SEXT:
            return _extend(zeros, source) & mask, _extend(ones, source) & mask
        return (zeros | -1 << source) & mask, ones & mask
    if opcode == op.SELECT:
        return _either(value.operands[1], value.operands[2], depth + 1)
    if opcode == op.PHI and len(value.operands) == 2:
        return _phi(value, depth + 1)
    return _call(value, mask, depth + 1) if opcode == op.CALL else _UNKNOWN


def is_non_negative(value: Value) -> bool:
    return known_bits(value)[0] >> (value.type.bits - 1) != 0


def _extend(known: int, bits: int) -> int:
    return known | -1 << bits if known >> (bits - 1) else known


def _low_zeros(zeros: int) -> int:
    return (~zeros & (zeros + 1)).bit_length() - 1


def _at_most(limit: int) -> int:
    """The bits that are zero in every number up to `limit`."""
    return -1 << limit.bit_length()


def _either(first: Value, second: Value, depth: int) -> tuple[int, int]:
    zeros, ones = known_bits(second, depth)
    if not zeros | ones:
        return _UNKNOWN
    other_zeros, other_ones = known_bits(first, depth)
    return zeros & other_zeros, ones & other_ones


def _binary(inst: Instruction, bits: int, depth: int) -> tuple[int, int]:
    opcode, right, mask, sign = inst.opcode, inst.operands[1], (1 << bits) - 1, 1 << (bits - 1)
    zeros, ones = known_bits(inst.operands[0], depth)
    if op.is_shift(opcode):
        if not isinstance(right, ConstantInt) or right.unsigned >= bits:
            return (1 << _low_zeros(zeros)) - 1 if opcode == op.SHL else _at_most(~zeros & mask), 0
        count = right.unsigned
        if opcode == op.SHL:
            return ~(~zeros << count) | (zeros & sign if inst.flags & op.NSW else 0), ones << count
        if opcode == op.LSHR:
            return (zeros | ~mask) >> count, ones >> count
        return _extend(zeros, bits) >> count, _extend(ones, bits) >> count
    if not zeros | ones and opcode != op.AND and opcode != op.OR and opcode != op.UREM and opcode != op.MUL:
        return _UNKNOWN
    right_zeros, right_ones = known_bits(right, depth)
    if opcode == op.AND:
        return zeros | right_zeros, ones & right_ones
    if opcode == op.OR:
        return zeros & right_zeros, ones | right_ones
    if opcode == op.XOR:
        return zeros & right_zeros | ones & right_ones, zeros & right_ones | ones & right_zeros
    most, right_most = ~zeros & mask, ~right_zeros & mask
    if opcode == op.UDIV:
        return _at_most(most // max(right_ones, 1)), 0
    if opcode == op.UREM:
        return _at_most(min(most, max(right_most - 1, 0))), 0
    if opcode == op.SDIV or opcode == op.SREM:
        return zeros & right_zeros & sign, 0
    low, right_low = _low_zeros(zeros), _low_zeros(right_zeros)
    found = (1 << (low + right_low if opcode == op.MUL else min(low, right_low))) - 1
    if opcode != op.SUB:
        found |= _at_most(most + right_most if opcode == op.ADD else most * right_most)
        if inst.flags & op.NSW:
            found |= zeros & right_zeros & sign
    return found, 0


def _phi(phi: Instruction, depth: int) -> tuple[int, int]:
    """A counter keeps the low zeros that its start and step share, and, if it cannot wrap, their lack of a sign."""
    for index in range(2):
        step = phi.operands[index]
        if step.opcode == op.ADD and step.operands[0] is phi:
            zeros = _either(phi.operands[1 - index], step.operands[1], depth)[0]
            sign = zeros & 1 << (phi.type.bits - 1) if step.flags & op.NSW else 0
            return sign | (1 << _low_zeros(zeros)) - 1, 0
    return _either(phi.operands[0], phi.operands[1], max(depth, _MAX_DEPTH - 1))


def _call(call: Instruction, mask: int, depth: int) -> tuple[int, int]:
    row, name = intrinsic_of(call), intrinsic_name(call)
    if row is not None and row.results is not None:
        return _at_most(row.results[-1]) & mask, 0
    if name in ("llvm.ctpop", "llvm.ctlz", "llvm.cttz"):
        return _at_most(call.type.bits) & mask, 0
    if name not in ("llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax"):
        return _UNKNOWN
    zeros, ones = known_bits(call.operands[0], depth)
    right_zeros, right_ones = known_bits(call.operands[1], depth)
    found = zeros & right_zeros
    if name == "llvm.umin":
        found |= _at_most(min(~zeros & mask, ~right_zeros & mask)) & mask
    elif name == "llvm.smax":
        found |= (zeros | right_zeros) & ~(mask >> 1)
    return found, ones & right_ones
