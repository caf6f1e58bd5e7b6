"""Integer arithmetic, casts and bit operations. Narrow integers are computed in 32 bits."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantInt
from treadle.ir.types import I1
from treadle.ir.values import Instruction, Value
from treadle.targets.x86_64.machine import NONE, RAX, RCX, RDX, Memory
from treadle.targets.x86_64.select.selector import Selector, is_immediate, number_of, size_of, word_size

OPERATORS: Final = {op.ADD: "add", op.SUB: "sub", op.AND: "and", op.OR: "or", op.XOR: "xor", op.MUL: "imul"}
_SHIFTS: Final = {op.SHL: "shl", op.LSHR: "shr", op.ASHR: "sar"}


def select_arithmetic(s: Selector, inst: Instruction) -> int:
    opcode, size = inst.opcode, word_size(inst.type)
    left, right = inst.operands
    if op.is_division(opcode):
        return _divide(s, opcode, size, left, right)
    if op.is_shift(opcode):
        return _shift(s, _SHIFTS[opcode], size if opcode == op.SHL else size_of(inst.type), left, right)
    if opcode != op.SUB and not isinstance(right, Constant) and (isinstance(left, Constant) or s.is_foldable(left)):
        left, right = right, left
    if isinstance(right, ConstantInt):
        found = _with_number(s, inst, left, number_of(right))
    elif opcode == op.ADD:
        found = _scaled_sum(s, size, left, right)
    elif opcode == op.SUB and is_immediate(left) and number_of(left) == 0:
        found = s.integer("neg", size, s.low(right))
    else:
        found = _rotation(s, inst, left, right) if opcode == op.OR else NONE
    return found if found != NONE else s.integer(OPERATORS[opcode], size, s.low(left), s.operand(right, size))


def _with_number(s: Selector, inst: Instruction, left: Value, number: int) -> int:
    opcode, size = inst.opcode, word_size(inst.type)
    if opcode == op.MUL:
        return s.times(s.low(left), number, size)
    if opcode == op.AND and (number == 0xFF or number == 0xFFFF or number == 0xFFFFFFFF):
        return s.extend(s.low(left), number.bit_length(), False, size)
    if not -(1 << 31) <= number < 1 << 31:
        return NONE
    if opcode == op.XOR and number == -1:
        return s.integer("not", size, s.low(left))
    if opcode == op.ADD and left.opcode == op.ADD and len(left.uses) == 1 and s.is_nearby(left):
        first, second = left.operands
        if not isinstance(second, Constant) and not s.is_foldable(first) and not s.is_foldable(second):
            return s.lea(Memory(s.low(first), number, s.low(second)), size)
    return s.integer(OPERATORS[opcode] + ".i", size, s.low(left), NONE, number)


def _scaled_sum(s: Selector, size: int, left: Value, right: Value) -> int:
    """a + (b << k)"""
    if left.opcode == op.SHL:
        left, right = right, left
    if right.opcode == op.SHL and s.is_nearby(right) and 1 <= number_of(right.operands[1]) <= 3:
        return s.lea(Memory(s.low(left), 0, s.low(right.operands[0]), 1 << number_of(right.operands[1])), size)
    return NONE


def _rotation(s: Selector, inst: Instruction, left: Value, right: Value) -> int:
    """x << k | x >> (width - k)"""
    if left.opcode == op.LSHR:
        left, right = right, left
    if left.opcode != op.SHL or right.opcode != op.LSHR or left.operands[0] is not right.operands[0]:
        return NONE
    up, down = number_of(left.operands[1]), number_of(right.operands[1])
    if up <= 0 or down <= 0 or up + down != inst.type.bits:
        return NONE
    return s.integer("rol.i", size_of(inst.type), s.low(left.operands[0]), NONE, up)


def _shift(s: Selector, name: str, size: int, value: Value, amount: Value) -> int:
    mask = 63 if size == 8 else 31  # which the machine applies itself
    if isinstance(amount, Constant):
        count = number_of(amount) & mask
        return s.integer(name + ".i", size, s.low(value) if count else s.reg(value), NONE, count)
    if amount.opcode == op.AND and number_of(amount.operands[1]) & mask == mask and s.is_nearby(amount):
        amount = amount.operands[0]
    return _shift_by(s, name, size, s.reg(value), s.low(amount))


def _shift_by(s: Selector, name: str, size: int, register: int, amount: int) -> int:
    s.move(RCX, amount)
    out = s.integer(name, size, register)
    s.code[-1].reads = 1 << RCX
    return out


def _divide(s: Selector, opcode: int, size: int, left: Value, right: Value) -> int:
    signed = opcode == op.SDIV or opcode == op.SREM
    divisor = s.extended(right, signed, size)
    s.bind(RAX, s.extended(left, signed, size))
    if signed:
        widen = s.emit("cdq", size, NONE, NONE)
        widen.reads, widen.writes = 1 << RAX, 1 << RDX
    else:
        s.bind(RDX, s.load_number(0))
    division = s.emit("idiv" if signed else "div", size, NONE, NONE, divisor)
    division.reads = division.writes = 1 << RAX | 1 << RDX
    return RDX if op.is_remainder(opcode) else RAX


def select_resize(s: Selector, inst: Instruction) -> int:
    """A cast between integers, or between one and a pointer, that changes the register."""
    source, type = inst.operands[0], inst.type
    if type is I1:
        return s.integer("and.i", 4, s.low(source), NONE, 1)
    if (type.bits or 64) < (source.type.bits or 64):
        return s.integer("mov", 4, NONE, s.reg(source))
    return s.extended(source, inst.opcode == op.SEXT, word_size(type))


def select_high_product(s: Selector, call: Instruction, signed: bool) -> int:
    factor = s.reg(call.operands[0])
    s.bind(RAX, s.reg(call.operands[1]))
    product = s.emit("imul.wide" if signed else "mul.wide", 8, NONE, NONE, factor)
    product.reads, product.writes = 1 << RAX, 1 << RAX | 1 << RDX
    return RDX


def select_zero_count(s: Selector, call: Instruction, leading: bool) -> int:
    """A scan of zero leaves anything in its register, so that case is settled even where the IR calls it poison."""
    size, bits = word_size(call.type), call.type.bits
    value, if_zero = s.low(call.operands[0]), s.load_number(2 * bits - 1 if leading else bits)
    position = s.integer("cmove", size, s.integer("bsr" if leading else "bsf", size, NONE, value), if_zero)
    return s.integer("xor.i", 4, position, NONE, bits - 1) if leading else position


def select_funnel(s: Selector, call: Instruction, to_left: bool) -> int:
    high, low, amount = call.operands[:3]
    size = word_size(call.type)
    if high is low:
        return _shift(s, "rol" if to_left else "ror", size, high, amount)
    along, against = ("shl", "shr") if to_left else ("shr", "shl")
    kept, entering = (high, low) if to_left else (low, high)
    if isinstance(amount, Constant):
        count = number_of(amount) % call.type.bits
        if count == 0:
            return s.reg(kept)
        rest = s.integer(against + ".i", size, s.low(entering), NONE, call.type.bits - count)
    else:  # in two steps, since the machine cannot shift by the whole width
        first = s.integer(against + ".i", size, s.low(entering), NONE, 1)
        rest = _shift_by(s, against, size, first, s.integer("not", 4, s.low(amount)))
    return s.integer("or", size, _shift(s, along, size, kept, amount), rest)
