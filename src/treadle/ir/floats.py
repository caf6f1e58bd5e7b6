"""Exact conversions between numbers and the bits of IEEE 754's binary formats."""

from __future__ import annotations

import math
import struct
from typing import Final

from treadle.ir.types import BFLOAT, DOUBLE, FLOAT, FP128, HALF, Type

FRACTION_BITS: Final = {HALF: 10, BFLOAT: 7, FLOAT: 23, DOUBLE: 52, FP128: 112}

_DOUBLE: Final = struct.Struct("<d")
_WORD: Final = struct.Struct("<Q")


def fits_double(type: Type) -> bool:
    """Whether a Python float holds every value of the type."""
    return type.bits <= 64


def sign_bit(type: Type) -> int:
    return 1 << (type.bits - 1)


def infinity(type: Type) -> int:
    return sign_bit(type) - (1 << FRACTION_BITS[type])


def quiet_nan(type: Type) -> int:
    return infinity(type) | 1 << (FRACTION_BITS[type] - 1)


def round_ratio(type: Type, numerator: int, denominator: int = 1) -> int:
    """The bits of the value nearest to a fraction, with ties to even. The denominator is positive."""
    if numerator == 0:
        return 0
    sign = sign_bit(type) if numerator < 0 else 0
    numerator, fraction = abs(numerator), FRACTION_BITS[type]
    least = 2 - (1 << (type.bits - fraction - 2))  # the exponent of the smallest normal number
    exponent = numerator.bit_length() - denominator.bit_length()
    if numerator << max(-exponent, 0) < denominator << max(exponent, 0):
        exponent -= 1
    exponent = max(exponent, least)
    numerator <<= max(fraction - exponent, 0)
    denominator <<= max(exponent - fraction, 0)
    significand = numerator // denominator
    twice_rest = 2 * (numerator - significand * denominator)
    if twice_rest > denominator or (twice_rest == denominator and significand & 1):
        significand += 1
    # The significand's leading one adds itself to the exponent field, as does a carry out of it.
    return sign | min(((exponent - least) << fraction) + significand, infinity(type))


def convert(bits: int, source: Type, target: Type) -> int:
    """The nearest value in another format. A NaN keeps the top of its payload."""
    if source is target:
        return bits
    sign = sign_bit(target) if bits & sign_bit(source) else 0
    magnitude, fraction = bits & (sign_bit(source) - 1), FRACTION_BITS[source]
    field, significand = magnitude >> fraction, magnitude & ((1 << fraction) - 1)
    if magnitude >= infinity(source):
        payload = (significand << FRACTION_BITS[target]) >> fraction
        return sign | (quiet_nan(target) if significand and not payload else infinity(target) | payload)
    if field:
        significand |= 1 << fraction
    exponent = max(field, 1) + 1 - (1 << (source.bits - fraction - 2)) - fraction
    return sign | round_ratio(target, significand << max(exponent, 0), 1 << max(-exponent, 0))


def to_bits(type: Type, value: float) -> int:
    """The bits of the type's value that is nearest to `value`."""
    bits: int = _WORD.unpack(_DOUBLE.pack(value))[0]
    return convert(bits, DOUBLE, type)


def from_bits(type: Type, bits: int) -> float:
    """The value as a Python float, which is exact where `fits_double`. The formats that are not IEEE's give NaN."""
    if type not in FRACTION_BITS:
        return math.nan
    value: float = _DOUBLE.unpack(_WORD.pack(convert(bits, type, DOUBLE)))[0]
    return value
