"""Arithmetic on floats and vectors of them, and conversions."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import Constant
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.targets.x86_64.machine import NONE
from treadle.targets.x86_64.select.conditions import float_size, float_suffix
from treadle.targets.x86_64.select.lanes import ALL_ONES, in_every_lane
from treadle.targets.x86_64.select.selector import Selector

_OPERATORS: Final = {op.FADD: "add", op.FSUB: "sub", op.FMUL: "mul", op.FDIV: "div"}


def select_float_arithmetic(s: Selector, inst: Instruction) -> int:
    left, right = inst.operands
    if op.TABLE[inst.opcode].commutative and (isinstance(left, Constant) or s.is_foldable(left)):
        left, right = right, left
    name = _OPERATORS[inst.opcode] + float_suffix(inst.type)
    return s.sse(name, s.reg(left), s.xmm_operand(right, float_size(inst.type)))


def multiply_and_add(s: Selector, left: Value, right: Value, addend: Value) -> int:
    """Rounds twice, as llvm.fmuladd may."""
    suffix, size = float_suffix(left.type), float_size(left.type)
    if left.opcode == op.FNEG:
        return s.sse(
            "sub" + suffix, s.reg(addend), s.sse("mul" + suffix, s.reg(left.operands[0]), s.xmm_operand(right, size))
        )
    product = s.sse("mul" + suffix, s.reg(left), s.xmm_operand(right, size))
    if addend.opcode == op.FNEG:
        return s.sse("sub" + suffix, product, s.reg(addend.operands[0]))
    return s.sse("add" + suffix, product, s.xmm_operand(addend, size))


def _signs(type: Type) -> int:
    return in_every_lane(1 << (type.scalar.bits - 1), type.scalar.bits)


def negated(s: Selector, value: Value) -> int:
    return s.sse("pxor", s.reg(value), s.pooled(_signs(value.type)))


def magnitude(s: Selector, value: Value) -> int:
    return s.sse("pand", s.reg(value), s.pooled(ALL_ONES ^ _signs(value.type)))


def square_root(s: Selector, value: Value) -> int:
    register = s.reg(value)
    return s.sse("sqrt" + float_suffix(value.type), register, register)


def select_conversion(s: Selector, inst: Instruction) -> int:
    """An unsigned number is narrower than 64 bits by now, and is converted as a signed one of 64."""
    opcode, source, type = inst.opcode, inst.operands[0], inst.type
    if type.is_vector:
        return s.sse("cvtdq2ps" if opcode == op.SITOFP else "cvttps2dq", NONE, s.xmm_operand(source))
    if opcode == op.FPEXT or opcode == op.FPTRUNC:
        register = s.reg(source)
        return s.sse("cvtss2sd" if opcode == op.FPEXT else "cvtsd2ss", register, register)
    if opcode == op.SITOFP or opcode == op.UITOFP:
        size = 8 if source.type.bits == 64 or opcode == op.UITOFP else 4
        number = s.extended(source, opcode == op.SITOFP, size)
        # It keeps the rest of its register, and would otherwise wait for whatever last wrote that.
        return s.sse("cvtsi2" + float_suffix(type), s.sse("xorps.zero", NONE), number, 0, size)
    size = 8 if type.bits == 64 or opcode == op.FPTOUI else 4
    found = s.integer(f"cvtt{float_suffix(source.type)}2si", size, NONE, s.xmm_operand(source, float_size(source.type)))
    return s.integer("mov", 4, NONE, found) if size == 8 and type.bits == 32 else found
