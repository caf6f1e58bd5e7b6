"""Conversions to and from floats that the target lacks. Each rounds once."""

from __future__ import annotations

from treadle.ir import floats
from treadle.ir import opcodes as op
from treadle.ir.expander import Expander
from treadle.ir.types import BFLOAT, DOUBLE, FLOAT, I16, I32, I64, Type
from treadle.ir.values import Value
from treadle.passes.legalise.legality import Legality


def expand_conversion(make: Expander, legality: Legality, opcode: int, value: Value, type: Type) -> Value | None:
    source = value.type
    if (source.is_float and source.bits > 64) or (type.is_float and type.bits > 64):
        return None
    if source.is_int:
        if source.bits < 64 and source.bits not in legality.widths:
            return make.cast(opcode, make.resize(value, I32 if source.bits < 32 else I64, opcode == op.SITOFP), type)
        return _to_float(make, value, type, opcode == op.SITOFP)
    if type.is_int:
        if type.bits < 64 and type.bits not in legality.widths:
            return make.resize(make.cast(opcode, value, I32 if type.bits < 32 else I64), type)
        if type.bits > 64:
            return _to_wide_integer(make, make.cast(op.FPEXT, value, DOUBLE), type, opcode == op.FPTOSI)
    if source is BFLOAT and type is FLOAT:
        return make.from_integer(make.shl(make.resize(make.as_integer(value), I32), 16), FLOAT)
    if source is FLOAT and type is BFLOAT:
        return _to_bfloat(make, value)
    if source.bits == 16 and type is not FLOAT:
        return make.cast(opcode, make.cast(op.FPEXT, value, FLOAT), type)
    if source is DOUBLE and type.is_float and type.bits == 16:
        nearest = make.cast(op.FPTRUNC, value, FLOAT)
        error = make.binary(op.FSUB, value, make.cast(op.FPEXT, nearest, DOUBLE))
        return make.cast(op.FPTRUNC, round_to_odd(make, nearest, error), type)
    return None


def power_of_two(make: Expander, biased: Value, type: Type) -> Value:
    return make.from_integer(make.shl(make.resize(biased, make.integer_like(type)), floats.FRACTION_BITS[type]), type)


def round_to_odd(make: Expander, nearest: Value, error: Value) -> Value:
    """Of the floats on either side of `nearest + error`, the one whose last bit is set. It can be rounded again."""
    bits = make.as_integer(nearest)
    inwards = make.xor(make.test(op.SLT, bits, 0), make.test(op.SLT, make.as_integer(error), 0))
    odd = make.or_(make.sub(bits, make.resize(inwards, bits.type)), 1)
    inexact = make.compare(op.ONE, error, make.constants.zero(error.type))
    return make.from_integer(make.choose(inexact, odd, bits), nearest.type)


def _to_bfloat(make: Expander, value: Value) -> Value:
    bits = make.as_integer(value)
    rounded = make.add(make.add(bits, 0x7FFF), make.and_(make.lshr(bits, 16), 1))
    chosen = make.choose(make.compare(op.UNO, value, value), make.or_(bits, 1 << 22), rounded)
    return make.from_integer(make.resize(make.lshr(chosen, 16), I16), BFLOAT)


def _to_float(make: Expander, given: Value, type: Type, signed: bool) -> Value:
    """Converts the leading bits, with all the rest gathered in the last of them, and scales the result."""
    through, kept = (FLOAT, 24) if type.bits == 16 else (type, 64)
    value = make.resize(given, I32, signed) if given.type.bits < 32 else given
    negative = make.test(op.SLT, value, 0)
    size = make.choose(negative, make.subtract_from(0, value), value) if signed else value
    dropped = make.at_least(make.subtract_from(value.type.bits - kept, make.resize(make.leading_zeros(size), I32)), 0)
    shift = make.resize(dropped, value.type)
    leading = make.lshr(size, shift)
    sticky = make.test(op.NE, make.shl(leading, shift), size)
    found = make.cast(op.UITOFP, make.or_(make.resize(leading, I64), make.resize(sticky, I64)), through)
    bias = floats.to_bits(through, 1.0) >> floats.FRACTION_BITS[through]
    found = make.binary(op.FMUL, found, power_of_two(make, make.add(make.at_most(dropped, bias), bias), through))
    if signed:
        found = make.choose(negative, make.unary(op.FNEG, found), found)
    return make.cast(op.FPTRUNC, found, type)


def _to_wide_integer(make: Expander, value: Value, type: Type, signed: bool) -> Value:
    bits = make.as_integer(value)
    significand = make.or_(make.and_(bits, (1 << 52) - 1), 1 << 52)
    shift = make.sub(make.and_(make.resize(make.lshr(bits, 52), I32), 0x7FF), 1023 + 52)
    whole = make.lshr(significand, make.resize(make.at_least(make.at_most(make.subtract_from(0, shift), 63), 0), I64))
    size = make.shl(make.resize(whole, type), make.resize(make.at_least(shift, 0), type))
    return make.choose(make.test(op.SLT, bits, 0), make.subtract_from(0, size), size) if signed else size
