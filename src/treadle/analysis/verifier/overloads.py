"""What an intrinsic's types must be, beyond fitting its row's signature one by one."""

from __future__ import annotations

from typing import Final

from treadle.ir.intrinsics import Intrinsic
from treadle.ir.types import I1, Type

_SCALAR_EXPONENTS: Final = ("llvm.powi", "llvm.ldexp")


def check_overloads(intrinsic: Intrinsic, type: Type) -> str:
    """The problem is worded to follow the function's name."""
    overloads = intrinsic.overloads(type)
    if overloads is None:
        return f"cannot be of type {type}"
    reason = _reason(intrinsic, type, overloads) if overloads else ""
    return f"cannot be of type {type}: {reason}" if reason else ""


def _reason(intrinsic: Intrinsic, type: Type, overloads: list[Type]) -> str:
    name, signature = intrinsic.name, intrinsic.signature
    if "V" in signature:
        of_floats = name.startswith("llvm.vector.reduce.f")
        if not (overloads[0].scalar.is_float if of_floats else overloads[0].scalar.is_int):
            return f"it reduces {'floats' if of_floats else 'integers'}"
    if "P" in signature and "T" not in signature and name != "llvm.ptrmask":
        for each in overloads:
            if each.is_vector and each.element.is_pointer:
                return "it takes no vector of pointers"
    if (name == "llvm.scmp" or name == "llvm.ucmp") and type.element.scalar is I1:
        return "its result needs two bits"
    if ("I" in signature or "F" in signature) and not _has_one_shape(intrinsic, type):
        return "its operands and its result differ in their lanes"
    return ""


def _has_one_shape(intrinsic: Intrinsic, type: Type) -> bool:
    """A row that is overloaded on numbers works lane by lane."""
    parts = type.element.fields.copy() if type.element.is_aggregate else [type.element]
    for word, parameter in zip(intrinsic.words()[1:], type.fields, strict=True):
        is_shared = word[0] == "#" or (parameter.is_int and intrinsic.name in _SCALAR_EXPONENTS)
        if not is_shared:
            parts.append(parameter)
    return all(part.with_scalar(I1) is parts[0].with_scalar(I1) for part in parts)
