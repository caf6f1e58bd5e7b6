"""Number literals in SPIR-V's assembly text. Reading raises `ValueError` with the reason."""

from __future__ import annotations

import re
from typing import Final

from treadle.formats.spirv.binary import number_words
from treadle.ir import floats
from treadle.ir.constants import wrap
from treadle.ir.types import DOUBLE, FLOAT, HALF, Type

FLOATS: Final = {16: HALF, 32: FLOAT, 64: DOUBLE}
MAX_BITS: Final = 64

_INTEGER: Final = re.compile(r"([-+]?)(?:0[xX]([\da-fA-F]{1,32})|(\d{1,40}))", re.ASCII)
_DECIMAL: Final = re.compile(r"([-+]?)(?=\.?\d)(\d{0,999})\.?(\d{0,999})(?:[eE]([-+]?\d{1,4}))?", re.ASCII)
_HEX_FLOAT: Final = re.compile(r"([-+]?)0x(?=\.?[\da-f])([\da-f]{0,99})\.?([\da-f]{0,99})p([-+]?\d{1,4})", re.A | re.I)


class NumberType:
    def __init__(self, bits: int, is_signed: bool = False, is_float: bool = False) -> None:
        self.bits = bits
        self.is_signed = is_signed
        self.is_float = is_float

    def is_supported(self) -> bool:
        return self.bits in FLOATS if self.is_float else 0 < self.bits <= MAX_BITS


def read_number(token: str, type: NumberType, has_octal: bool = False) -> list[int]:
    """With `has_octal`, an integer that starts with 0 is octal, as spirv-as has it."""
    bits = type.bits
    if not type.is_supported():
        raise ValueError(f"a number of {bits} bits is not supported")
    if type.is_float:
        return number_words(_read_float(token, FLOATS[bits]), bits)
    parts = _INTEGER.fullmatch(token)
    if parts is None:
        raise ValueError("expected an integer")
    base = 16 if parts[2] else 8 if has_octal and parts[3].startswith("0") else 10
    if base == 8 and max(parts[3]) > "7":
        raise ValueError(f"{token} starts with 0, and is no octal number")
    number = int(parts[1] + (parts[2] or parts[3]), base)
    if not (-(1 << bits - 1) if type.is_signed else 0) <= number < 1 << bits:
        raise ValueError(f"{token} does not fit {'a signed' if type.is_signed else 'an unsigned'} {bits}-bit integer")
    return number_words(wrap(number, bits) if type.is_signed else number, bits)


def _top_exponent(type: Type) -> int:
    """Infinities and NaNs are written as hexadecimal floats with this exponent, which no number has."""
    return 1 << (type.bits - floats.FRACTION_BITS[type] - 2)


def _read_float(token: str, type: Type) -> int:
    hexadecimal = _HEX_FLOAT.fullmatch(token)
    parts = hexadecimal or _DECIMAL.fullmatch(token)
    if parts is None:
        raise ValueError("expected a float")
    sign, fraction = floats.sign_bit(type) if parts[1] == "-" else 0, floats.FRACTION_BITS[type]
    digits, exponent = int(parts[2] + parts[3], 10 if hexadecimal is None else 16), int(parts[4] or "0")
    if hexadecimal is not None and parts[2] == "1" and exponent == _top_exponent(type):
        return sign | floats.infinity(type) | (digits << fraction >> 4 * len(parts[3])) - (1 << fraction)
    base, exponent = (10, exponent - len(parts[3])) if hexadecimal is None else (2, exponent - 4 * len(parts[3]))
    scale: int = base ** abs(exponent)
    bits = floats.round_ratio(type, digits * scale) if exponent >= 0 else floats.round_ratio(type, digits, scale)
    if bits == floats.infinity(type):
        raise ValueError(f"{token} does not fit a {type.bits}-bit float")
    return sign | bits


def write_number(given: int, type: NumberType) -> str:
    bits = given & ((1 << type.bits) - 1)
    if not type.is_float:
        return str(wrap(bits, type.bits) if type.is_signed else bits)
    real = FLOATS[type.bits]
    fraction = floats.FRACTION_BITS[real]
    if bits & floats.infinity(real) == floats.infinity(real):
        digits = f"{(bits & ((1 << fraction) - 1)) << 52 - fraction:013x}".rstrip("0")
        sign = "-" if bits & floats.sign_bit(real) else ""
        return f"{sign}0x1{'.' if digits else ''}{digits}p+{_top_exponent(real)}"
    value = floats.from_bits(real, bits)
    if real is HALF:  # spirv-as cuts a decimal half short, where it should round
        return re.sub(r"\.?0*p", "p", value.hex())
    return format(value, ".9g" if real is FLOAT else ".17g")
