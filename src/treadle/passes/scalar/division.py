"""Division and remainder by a constant, as a product with its reciprocal (Granlund and Montgomery, 1994)."""

from __future__ import annotations

from typing import Final

from treadle.analysis.known_bits import known_bits
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.module import Function
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.manager import Context, Pass

_MAX_BITS: Final = 64


def expand_divisions(function: Function, context: Context) -> bool:
    changed = False
    for block in function.blocks():
        quotients: dict[tuple[Value, Value, bool], tuple[Value, Value]] = {}  # with the frozen dividend
        following = block.first
        while following is not None:
            inst, following = following, following.next
            if op.is_division(inst.opcode) and 1 < inst.type.bits <= _MAX_BITS:
                divisor = inst.operands[1]
                if isinstance(divisor, ConstantInt) and abs(divisor.value) > 1:
                    _expand(inst, divisor, legality_of(context), quotients)
                    changed = True
    return changed


def _expand(
    inst: Instruction,
    divisor: ConstantInt,
    legality: Legality,
    quotients: dict[tuple[Value, Value, bool], tuple[Value, Value]],
) -> None:
    make, dividend, is_signed = (
        Expander.before(inst),
        inst.operands[0],
        inst.opcode == op.SDIV or inst.opcode == op.SREM,
    )
    if (dividend, divisor, is_signed) not in quotients:
        x = make.unary(op.FREEZE, dividend)  # it is read more than once
        most = ~known_bits(dividend)[0] & ((1 << inst.type.bits) - 1)
        made = (
            _signed(make, legality, x, divisor.value)
            if is_signed
            else _unsigned(make, legality, x, divisor.unsigned, most)
        )
        quotients[dividend, divisor, is_signed] = x, made
    x, quotient = quotients[dividend, divisor, is_signed]
    inst.replace_with(make.add(make.mul(quotient, -divisor.value), x) if op.is_remainder(inst.opcode) else quotient)


def _high_product(make: Expander, legality: Legality, x: Value, factor: int, is_signed: bool) -> Value:
    bits, constant = x.type.bits, make.like(x, factor)
    intrinsic = legality.high_product(bits, is_signed)
    if intrinsic:
        return make.intrinsic(intrinsic, [], [x, constant])
    wide = types.integer(2 * bits)
    product = make.mul(make.resize(x, wide, is_signed), make.resize(constant, wide, is_signed))
    return make.resize(make.lshr(product, bits), x.type)


def _reciprocal(divisor: int, bits: int, most: int) -> tuple[int, int]:
    """The least m and s with x * m >> (bits + s) == x // divisor for every x up to `most`."""
    shift = 0
    while (-(1 << (bits + shift)) % divisor) * most >= 1 << (bits + shift):
        shift += 1
    return -(-(1 << (bits + shift)) // divisor), shift


def _unsigned(make: Expander, legality: Legality, x: Value, divisor: int, most: int) -> Value:
    bits, zeros = x.type.bits, (divisor & -divisor).bit_length() - 1
    if divisor == 1 << zeros:
        return make.lshr(x, zeros)
    factor, shift = _reciprocal(divisor, bits, most)
    if factor >> bits == 0:
        return make.lshr(_high_product(make, legality, x, factor, False), shift)
    if zeros:
        return _unsigned(make, legality, make.lshr(x, zeros), divisor >> zeros, most >> zeros)
    # The factor has one bit too many, which adds x. Halving first keeps that sum from overflowing.
    high = _high_product(make, legality, x, factor, False)
    return make.lshr(make.add(make.lshr(make.sub(x, high), 1), high), shift - 1)


def _signed(make: Expander, legality: Legality, x: Value, divisor: int) -> Value:
    bits, size = x.type.bits, abs(divisor)
    if not size & (size - 1):
        power = size.bit_length() - 1
        bias = make.lshr(x if power == 1 else make.ashr(x, bits - 1), bits - power)
        quotient = make.ashr(make.add(x, bias), power)
    else:
        factor, shift = _reciprocal(size, bits, 1 << (bits - 1))
        high = _high_product(make, legality, x, factor, True)
        if factor >> (bits - 1):  # it was taken to be negative
            high = make.add(high, x)
        quotient = make.add(make.ashr(high, shift), make.lshr(x, bits - 1))
    return make.subtract_from(0, quotient) if divisor < 0 else quotient


EXPAND_DIVISION: Final = Pass("expand-division", "divide by constants with products and shifts", expand_divisions)
