"""Settles the parts of an NVVM intrinsic's template that depend on the call."""

from __future__ import annotations

import re
from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import types
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.core import NvvmIntrinsic
from treadle.ir.values import Instruction

_CHOICE: Final = re.compile(r"<(\d+)([^>]*)>")


def template_of(row: NvvmIntrinsic, call: Instruction) -> str:
    if "<" not in row.ptx:
        return row.ptx
    type = call.type
    results = len(type.fields) if type.kind == types.STRUCT else 0 if type is types.VOID else 1
    pieces = _CHOICE.split(row.ptx)
    for index in range(1, len(pieces), 3):
        given, how = call.operands[int(pieces[index]) - results], pieces[index + 1]
        pieces[index] = ""
        if how == "#":
            pieces[index + 1] = str(call.block.function.module.layout.bits_of(given.type))
        elif how:
            pieces[index + 1] = how[1:] if isinstance(given, ConstantInt) and given.value else ""
        elif given.type.space not in spaces.NAMES:
            raise UnsupportedError(f"{row.name} cannot reach address space {given.type.space}", call.loc.place())
        elif given.type.space != spaces.GENERIC:
            pieces[index + 1] = "." + spaces.NAMES[given.type.space]
    return "".join(pieces)
