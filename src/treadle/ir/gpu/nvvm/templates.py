"""Settles the parts of an NVVM intrinsic's template that depend on the call."""

from __future__ import annotations

import re
from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import types
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu.nvvm.core import NvvmIntrinsic
from treadle.ir.types import Type
from treadle.ir.values import Instruction

_CHOICE: Final = re.compile(r"<(\d+)([^>]*)>")


def is_spread(type: Type) -> bool:
    """Whether an operand of this type is a register for each lane."""
    return type.is_vector and type.count * type.element.bits > 32


def constant_in(call: Instruction, argument: int) -> int:
    constant = call.operands[argument]
    assert isinstance(constant, ConstantInt), "the verifier checks what must be a constant"
    return constant.value


def template_of(row: NvvmIntrinsic, call: Instruction) -> str:
    if "<" not in row.ptx:
        return row.ptx
    type = call.type
    results = len(type.fields) if type.kind == types.STRUCT else 0 if type is types.VOID else 1
    pieces = _CHOICE.split(row.ptx)
    for index in range(1, len(pieces), 3):
        argument, how = int(pieces[index]) - results, pieces[index + 1]
        given, pieces[index] = call.operands[argument] if argument >= 0 else call, ""
        if how == "#":
            pieces[index + 1] = str(call.block.function.module.layout.bits_of(given.type))
        elif how.startswith("="):
            pieces[index + 1] = how[1:].split("|")[constant_in(call, argument)]
        elif how:
            pieces[index + 1] = how[1:] if isinstance(given, ConstantInt) and given.value else ""
        elif given.type.space in row.spaces:
            pieces[index + 1] = row.spaces[given.type.space]
        else:
            raise UnsupportedError(f"{row.name} cannot reach address space {given.type.space}", call.loc.place())
    return "".join(pieces)
