"""Rules for float arithmetic and fcmp."""

from __future__ import annotations

import math

from treadle.ir import floats
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantFloat
from treadle.ir.values import Instruction, Value


def rewrite(b: Builder, inst: Instruction) -> Value | None:
    opcode, flags, x, y = inst.opcode, inst.flags, inst.operands[0], inst.operands[-1]
    if opcode == op.FCMP:
        # (x false y) = false,  (x true y) = true
        is_fixed = inst.predicate == op.FALSE or inst.predicate == op.TRUE
        return b.integer(inst.type, int(inst.predicate == op.TRUE)) if is_fixed else None
    # -(-x) = x
    if opcode == op.FNEG:
        return x.operands[0] if x.opcode == op.FNEG else None
    if not inst.type.is_float or not floats.fits_double(inst.type):
        return None
    if isinstance(y, ConstantFloat):
        return _with_constant(b, inst, x, y)
    # -0 - x = -x, and so is 0 - x with nsz
    if opcode == op.FSUB and isinstance(x, ConstantFloat) and x.value == 0 and (x.bits or flags & op.NSZ):
        return b.unary(op.FNEG, y, flags)
    # x + -y = x - y,  x - -y = x + y
    if y.opcode == op.FNEG and (opcode == op.FADD or opcode == op.FSUB):
        return b.binary(op.FSUB if opcode == op.FADD else op.FADD, x, y.operands[0], flags)
    # -x + y = y - x
    if x.opcode == op.FNEG and opcode == op.FADD:
        return b.binary(op.FSUB, y, x.operands[0], flags)
    # -x * -y = x * y,  -x / -y = x / y
    if x.opcode == op.FNEG == y.opcode and (opcode == op.FMUL or opcode == op.FDIV):
        return b.binary(opcode, x.operands[0], y.operands[0], flags)
    # x - x = 0, with nnan
    if x is y and opcode == op.FSUB and flags & op.NNAN:
        return b.constants.zero(inst.type)
    return None


def _with_constant(b: Builder, inst: Instruction, x: Value, c: ConstantFloat) -> Value | None:
    opcode, flags, number = inst.opcode, inst.flags, c.value
    if opcode == op.FADD or opcode == op.FSUB:
        # x + -0 = x - 0 = x, and so with the other zero and nsz
        return x if number == 0 and (flags & op.NSZ or (c.bits != 0) == (opcode == op.FADD)) else None
    if opcode == op.FREM or math.isnan(number):
        return None
    # x * 1 = x / 1 = x,  x * -1 = x / -1 = -x
    if abs(number) == 1:
        return x if number > 0 else b.unary(op.FNEG, x, flags)
    # -x * C = x * -C,  -x / C = x / -C
    if x.opcode == op.FNEG:
        return b.binary(opcode, x.operands[0], b.constants.real(inst.type, -number), flags)
    if opcode == op.FMUL:
        # x * 0 = 0, with nnan and nsz
        return c if number == 0 and flags & op.NNAN and flags & op.NSZ else None
    # x / C = x * (1 / C), if C is a power of two, or with arcp. A subnormal might be flushed to zero.
    if _is_normal(c) and (flags & op.ARCP or abs(math.frexp(number)[0]) == 0.5):
        reciprocal = b.constants.real(inst.type, 1 / number)
        if _is_normal(reciprocal):
            return b.binary(op.FMUL, x, reciprocal, flags)
    return None


def _is_normal(value: Value) -> bool:
    exponent = floats.infinity(value.type)
    return isinstance(value, ConstantFloat) and 0 < value.bits & exponent < exponent
