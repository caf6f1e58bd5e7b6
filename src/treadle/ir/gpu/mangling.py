"""The Itanium mangling of OpenCL's overloaded builtins, in both directions.

A parameter is held as its code with no substitution in it: "j" (uint), "Dv4_f" (float4), "PU3AS1Kf" (a pointer to a
constant global float), "PU3AS4VU7_Atomici", "11ocl_sampler".
"""

from __future__ import annotations

import re
from typing import Final

from treadle.ir import types
from treadle.ir.limits import MAX_NESTING
from treadle.ir.types import Type

_SIGNED: Final = {types.I1: "b", types.I8: "c", types.I16: "s", types.I32: "i", types.I64: "l", types.I128: "n"}
_UNSIGNED: Final = {types.I1: "b", types.I8: "h", types.I16: "t", types.I32: "j", types.I64: "m", types.I128: "o"}
_OTHERS: Final = {types.HALF: "Dh", types.FLOAT: "f", types.DOUBLE: "d", types.BFLOAT: "DF16b", types.VOID: "v"}
_NUMBERS: Final = {
    **{code: type for codes in (_SIGNED, _UNSIGNED) for type, code in codes.items() if 8 <= type.bits <= 64},
    "a": types.I8, "x": types.I64, "y": types.I64, "Dh": types.HALF, "f": types.FLOAT, "d": types.DOUBLE,
}  # fmt: skip

_BUILTIN: Final = re.compile(r"Dh|DF16[_b]|[a-z]")
_WRAPPER: Final = re.compile(r"P|Dv\d+_|U7_Atomic|U13block_pointer|(?:U3AS\d|U4AS\d\d|U5AS\d{3})r?V?K?|r?V?K|r?V|r")
_LENGTH: Final = re.compile(r"[1-9]\d{0,3}")
_SUBSTITUTION: Final = re.compile(r"S([0-9A-Z]{0,3})_")
_DIGITS: Final = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def code_of(type: Type, unsigned: bool = False) -> str:
    """The code of a scalar or a vector, or "" if OpenCL C has no such type."""
    scalar = _OTHERS.get(type.scalar) or (_UNSIGNED if unsigned else _SIGNED).get(type.scalar, "")
    return f"Dv{type.count}_{scalar}" if type.is_vector and scalar else scalar


def pointer_code(pointee: str, space: int, qualifiers: str = "") -> str:
    """`qualifiers` is "K" for const, "V" for volatile, or "VK"."""
    return f"PU{2 + len(str(space))}AS{space}{qualifiers}{pointee}" if space else f"P{qualifiers}{pointee}"


def named_code(name: str) -> str:
    return f"{len(name)}{name}"


def innermost(code: str) -> str:
    """What is left under any pointers, qualifiers and vectors."""
    at = 0
    while (wrapper := _WRAPPER.match(code, at)) is not None:
        at = wrapper.end()
    return code[at:]


def pointee_of(codes: list[str]) -> Type | None:
    """What the first pointer to a number, or to a vector, among these parameters points at."""
    for code in codes:
        scalar, lanes = _NUMBERS.get(innermost(code)), re.search(r"Dv(\d\d?)_", code)
        if code.startswith("P") and scalar is not None:
            return scalar if lanes is None else types.vector(scalar, int(lanes[1]))
    return None


def is_unsigned(code: str) -> bool:
    """Whether it is an unsigned integer, a vector of them or a pointer to those."""
    return innermost(code) in ("h", "t", "j", "m", "y", "o")


def mangle(name: str, parameters: list[str]) -> str:
    seen: list[str] = []
    return f"_Z{named_code(name)}" + ("".join([_shorten(code, seen) for code in parameters]) or "v")


def _shorten(code: str, seen: list[str]) -> str:
    if code in seen:
        number, digits = seen.index(code), ""
        if number:
            digits = (_DIGITS[(number - 1) // 36] if number > 36 else "") + _DIGITS[(number - 1) % 36]
        return f"S{digits}_"
    if _BUILTIN.fullmatch(code):
        return code
    wrapper = _WRAPPER.match(code)
    short = code if wrapper is None else wrapper[0] + _shorten(code[wrapper.end() :], seen)
    seen.append(code)
    return short


def demangle(symbol: str) -> tuple[str, list[str]]:
    """A function's name and its parameters. The name is empty unless the symbol is that of a plain overload."""
    length = _LENGTH.match(symbol, 2) if symbol.startswith("_Z") else None
    if length is None:
        return "", []
    at = length.end() + int(length[0])
    name = symbol[length.end() : at]
    parameters: list[str] = []
    seen: list[str] = []
    while at < len(symbol):
        code, at = _expand(symbol, at, seen, 0)
        if not code:
            return "", []
        parameters.append(code)
    return (name, [] if parameters == ["v"] else parameters) if parameters else ("", [])


def _expand(symbol: str, at: int, seen: list[str], depth: int) -> tuple[str, int]:
    """The code that starts here, or "", and where it ends."""
    if depth > MAX_NESTING:
        return "", at
    found = _WRAPPER.match(symbol, at)
    if found is not None:
        inner, end = _expand(symbol, found.end(), seen, depth + 1)
        code = inner and found[0] + inner
    elif (found := _BUILTIN.match(symbol, at)) is not None:
        return found[0], found.end()
    elif (found := _SUBSTITUTION.match(symbol, at)) is not None:
        number = int(found[1], 36) + 1 if found[1] else 0
        return seen[number] if number < len(seen) else "", found.end()
    elif (found := _LENGTH.match(symbol, at)) is not None:
        end = found.end() + int(found[0])
        code = symbol[at:end] if end <= len(symbol) else ""
    elif symbol.startswith("F", at):  # a block's type
        code, end = "F", at + 1
        while code and not symbol.startswith("E", end):
            inner, end = _expand(symbol, end, seen, depth + 1)
            code = inner and code + inner
        code, end = code and code + "E", end + 1
    else:
        return "", at
    seen.append(code)
    return code, end
