"""What each operator gives on numbers. Integers go in signed, and come out unwrapped. None is poison."""

from __future__ import annotations

import math

from treadle.ir import floats
from treadle.ir import opcodes as op
from treadle.ir.constants import wrap
from treadle.ir.types import Type


def unsigned(value: int, bits: int) -> int:
    return value if value >= 0 else value + (1 << bits)


def _exactly(opcode: int, a: int, b: int) -> int:
    if opcode == op.ADD:
        return a + b
    if opcode == op.SUB:
        return a - b
    return a * b if opcode == op.MUL else a << b


def overflows(opcode: int, a: int, b: int, bits: int, signed: bool) -> bool:
    """Whether ADD, SUB, MUL or SHL leaves the signed or the unsigned range."""
    if signed:
        exact = _exactly(opcode, a, b)
        return wrap(exact, bits) != exact
    return _exactly(opcode, unsigned(a, bits), unsigned(b, bits)) >> bits != 0


def integer_binary(opcode: int, flags: int, a: int, b: int, bits: int) -> int | None:
    """A division that is undefined gives poison too."""
    if op.is_logic(opcode):
        if opcode == op.OR:
            return None if flags & op.DISJOINT and a & b else a | b
        return a & b if opcode == op.AND else a ^ b
    if op.is_shift(opcode):
        b = unsigned(b, bits)
        if b >= bits:
            return None
        if opcode != op.SHL:
            return (
                None if flags & op.EXACT and a >> b << b != a else (a if opcode == op.ASHR else unsigned(a, bits)) >> b
            )
    elif op.is_division(opcode):
        return _divide(opcode, flags, a, b, bits)
    if flags & op.NSW and overflows(opcode, a, b, bits, True):
        return None
    return None if flags & op.NUW and overflows(opcode, a, b, bits, False) else _exactly(opcode, a, b)


def _divide(opcode: int, flags: int, a: int, b: int, bits: int) -> int | None:
    if opcode == op.UDIV or opcode == op.UREM:
        a, b = unsigned(a, bits), unsigned(b, bits)
    elif b == -1 and a == -(1 << (bits - 1)):
        return None
    if b == 0:
        return None
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    if opcode == op.UREM or opcode == op.SREM:
        return a - quotient * b
    return None if flags & op.EXACT and quotient * b != a else quotient


def integer_compare(predicate: int, a: int, b: int) -> bool:
    if op.is_equality(predicate):
        return (a == b) == (predicate == op.EQ)
    if not op.is_signed(predicate) and (a < 0) != (b < 0):
        a, b = b, a  # as unsigned, the negative one is the greater
    if op.is_greater(predicate):
        a, b = b, a
    return a < b if op.is_strict(predicate) else a <= b


def float_compare(predicate: int, a: float, b: float) -> bool:
    relation = op.OEQ if a == b else op.OGT if a > b else op.OLT if a < b else op.UNO
    return predicate & relation != 0


def float_binary(opcode: int, a: float, b: float) -> float:
    """In double precision. Rounding that once more is exact for every narrower type, each being under half as wide."""
    if opcode == op.FADD:
        return a + b
    if opcode == op.FSUB:
        return a - b
    if opcode == op.FMUL:
        return a * b
    if opcode == op.FDIV:
        return a / b if b != 0 else a * math.copysign(math.inf, b)
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def fused_multiply_add(type: Type, a: float, b: float, c: float) -> int:
    """The bits of a * b + c, rounded once."""
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return floats.to_bits(type, a * b + c)
    if not math.isfinite(c):
        return floats.to_bits(type, c)
    (an, ad), (bn, bd), (cn, cd) = a.as_integer_ratio(), b.as_integer_ratio(), c.as_integer_ratio()
    return floats.round_ratio(type, an * bn * cd + cn * ad * bd, ad * bd * cd)


def saturate(value: int, bits: int, signed: bool) -> int:
    low, high = (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) if signed else (0, (1 << bits) - 1)
    return max(low, min(high, value))
