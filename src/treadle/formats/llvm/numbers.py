"""Number literals in LLVM's text. Reading raises `ValueError` with the reason."""

from __future__ import annotations

import math
import re
from typing import Final

from treadle.ir import floats, types
from treadle.ir.constants import wrap
from treadle.ir.types import DOUBLE, Type

MAX_DIGITS: Final = 4000
_LETTERS: Final = {"H": types.HALF, "R": types.BFLOAT, "K": types.X86_FP80, "L": types.FP128, "M": types.PPC_FP128}
_LETTER_OF: Final = {type: letter for letter, type in _LETTERS.items()}
_DECIMAL: Final = re.compile(r"([-+]?)(\d+)\.(\d*)(?:[eE]([-+]?\d{1,5}))?")
_HEX_FLOAT: Final = re.compile(r"([-+]?)0x([\da-fA-F]+)\.([\da-fA-F]*)[pP]([-+]?\d{1,5})")
_BITS: Final = re.compile(r"(f?)0x([HRKLM]?)([\da-fA-F]+)")
_INTEGER: Final = re.compile(r"-?\d+|[us]0x[\da-fA-F]+")


def read_integer(token: str) -> int:
    if not _INTEGER.fullmatch(token):
        raise ValueError("expected an integer")
    if token[0] == "u":
        return int(token[3:], 16)
    if token[0] == "s":
        value = int(token[3:], 16)
        return wrap(value, value.bit_length()) if value else 0
    if len(token) > MAX_DIGITS:
        raise ValueError(f"a decimal number is past the limit of {MAX_DIGITS} digits")
    return int(token)


def write_integer(value: int, bits: int) -> str:
    if bits == 1:
        return "true" if value else "false"
    return str(value) if bits < 3 * MAX_DIGITS or value.bit_length() < 64 else f"u0x{value % (1 << bits):X}"


def _swap_words(bits: int) -> int:
    return bits >> 64 | (bits & ((1 << 64) - 1)) << 64


def read_float(token: str, type: Type, payload: int = 0) -> int:
    """The bits of a literal. `payload` is what stood in parentheses after `nan` or `snan`."""
    raw = _BITS.fullmatch(token)
    if raw is not None:
        return _read_bits(raw[1], raw[2], raw[3], type)
    if type not in floats.FRACTION_BITS:
        raise ValueError(f"a constant of {type} must be given by its bits")
    sign, word = floats.sign_bit(type) if token.startswith("-") else 0, token.lstrip("+-")
    if word == "inf":
        return sign | floats.infinity(type)
    if word in ("nan", "qnan", "snan"):
        if payload >> (floats.FRACTION_BITS[type] - 1) or (word == "snan" and not payload):
            raise ValueError(f"the NaN's payload does not fit {type}")
        return sign | payload | (floats.infinity(type) if word == "snan" else floats.quiet_nan(type))
    parts = _DECIMAL.fullmatch(token) or _HEX_FLOAT.fullmatch(token)
    if parts is None or len(token) > MAX_DIGITS:
        raise ValueError(f"expected a constant of type {type}")
    is_hex = "x" in token
    digits = int(parts[2] + parts[3], 16 if is_hex else 10)
    exponent = int(parts[4] or "0") - len(parts[3]) * (4 if is_hex else 1)
    scale: int = (2 if is_hex else 10) ** abs(exponent)
    return sign | (
        floats.round_ratio(type, digits, scale) if exponent < 0 else floats.round_ratio(type, digits * scale)
    )


def _read_bits(own_format: str, letter: str, digits: str, type: Type) -> int:
    bits = int(digits, 16)
    written = type if own_format else _LETTERS.get(letter, DOUBLE)
    if bits >> written.bits:
        raise ValueError(f"the constant has more than {written.bits} bits")
    if written is type:
        if letter not in ("L", "M"):
            return bits
        return int(digits[:16], 16) | int(digits[16:] or "0", 16) << 64 if len(digits) >= 16 else bits << 64
    if written is DOUBLE and floats.fits_double(type):
        narrow = floats.convert(bits, DOUBLE, type)
        if floats.convert(narrow, type, DOUBLE) == bits:
            return narrow
    raise ValueError(f"{type} cannot hold this constant")


def write_float(bits: int, type: Type) -> str:
    """A literal that every LLVM reads exactly."""
    letter = _LETTER_OF.get(type)
    if letter is not None:
        return f"0x{letter}" + format(_swap_words(bits) if type.bits == 128 else bits, "X").zfill(type.bits // 4)
    value = floats.from_bits(type, bits)
    short = format(value, ".6e")
    if math.isfinite(value) and float(short) == value:
        return short
    return "0x" + format(floats.convert(bits, type, DOUBLE), "016X")
