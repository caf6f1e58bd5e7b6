"""Turns the NVVM intrinsics that plain IR can say into plain IR, which the optimiser and the simulator understand."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.core import SHUFFLE_MODES, VOTE_MODES, NvvmIntrinsic
from treadle.ir.gpu.scopes import Scope, ordered
from treadle.ir.metadata import MDNode
from treadle.ir.module import Module, called_function
from treadle.ir.types import pointer
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass

_WITH_MODES: Final = ("shfl.sync.i32", "vote.sync")
_OPERATIONS: Final = {"exch": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}
_SCOPES: Final = {"cta": Scope.BLOCK, "sys": Scope.SYSTEM}


def expand_dialect(module: Module, context: Context) -> bool:
    changed = False
    for function in module.functions():
        row = function.intrinsic
        if not isinstance(row, NvvmIntrinsic):
            continue
        name = row.name.removeprefix("llvm.nvvm.")
        if row.ptx and name not in _WITH_MODES:
            continue
        for call in function.users():
            found = _expand(Builder.before(call), name, call) if called_function(call) is function else None
            if found is not None:
                call.replace_with(found)
                changed = True
    return changed


def _expand(builder: Builder, name: str, call: Instruction) -> Value | None:
    words, arguments = name.split("."), call.arguments()
    if name in _WITH_MODES:
        mode = arguments.pop(1)
        if not isinstance(mode, ConstantInt) or mode.unsigned > 3:
            return None
        if words[0] == "shfl":
            return builder.intrinsic(f"llvm.nvvm.shfl.sync.{SHUFFLE_MODES[mode.value]}.i32p", [], arguments)
        vote = builder.intrinsic(f"llvm.nvvm.vote.{VOTE_MODES[mode.value]}.sync", [], arguments)
        nothing = builder.constants.aggregate(call.type, [builder.i32(0), FALSE])
        return builder.insert_value(nothing, vote, [int(vote.type.bits == 1)])
    if words[0] == "ldg" or words[0] == "ldu":
        align = arguments[1].unsigned if isinstance(arguments[1], ConstantInt) else 0
        address = builder.cast(op.ADDRSPACECAST, arguments[0], pointer(spaces.GLOBAL))
        load = builder.load(call.type, address, align & -align)
        load.attach("invariant.load", MDNode([]))
        return load
    if words[0] == "atomic":
        return _atomic(builder, words, arguments)
    if words[0] == "texsurf":
        return builder.cast(op.PTRTOINT, arguments[-1], call.type)
    return None if words[0] == "reflect" else builder.cast(op.ADDRSPACECAST, arguments[0], call.type)


def _atomic(builder: Builder, words: list[str], arguments: list[Value]) -> Value:
    is_old = words[1] == "load"
    how, value = words[2 if is_old else 1], arguments[-1]
    type = value.type
    bits = type.scalar.bits * max(type.count, 1)
    if not ((type.scalar.is_float and how == "add") or type.is_int) or bits < 8 or bits & (bits - 1):
        raise UnsupportedError(f"llvm.nvvm.{'.'.join(words)} is not supported on {type}", builder.loc.place())
    atomic = ordered(op.MONOTONIC, Scope.DEVICE if is_old else _SCOPES[words[-1]], op.MONOTONIC if how == "cas" else 0)
    if how == "cas":
        return builder.extract_value(builder.cmpxchg(arguments[0], arguments[1], value, atomic), [0])
    operation = "fadd" if how == "add" and value.type.scalar.is_float else _OPERATIONS.get(how, how)
    return builder.atomic_rmw(operation, arguments[0], value, atomic)


EXPAND_DIALECT: Final = Pass(
    "nvptx-expand-dialect",
    "turn NVVM's loads, atomics and casts into plain IR",
    on_module=expand_dialect,
    required=True,
)
