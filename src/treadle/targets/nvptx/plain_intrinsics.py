"""Turns the NVVM intrinsics that plain IR can say into plain IR, which the optimiser and the simulator understand."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.core import SHUFFLE_MODES, VOTE_MODES, AtomicIntrinsic, PlainIntrinsic
from treadle.ir.gpu.scopes import ordered
from treadle.ir.intrinsics import Intrinsic
from treadle.ir.metadata import MDNode
from treadle.ir.module import Module, called_function
from treadle.ir.types import pointer
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass

_SHUFFLE: Final = "llvm.nvvm.shfl.sync.i32"
_VOTE: Final = "llvm.nvvm.vote.sync"
# CUDA's min, max, abs and the like are these, by way of libdevice.
_GENERIC: Final = {
    **{
        f"llvm.nvvm.{end}.{mark}{letters}": f"llvm.{mark or 's'}{end}"
        for end in ("min", "max")
        for mark in ("", "u")
        for letters in ("s", "i", "ll")
    },
    **{f"llvm.nvvm.abs.{letters}": "llvm.abs" for letters in ("s", "i", "ll")},
    **{f"llvm.nvvm.brev{bits}": "llvm.bitreverse" for bits in (32, 64)},
    "llvm.nvvm.clz.i": "llvm.ctlz",
    "llvm.nvvm.popc.i": "llvm.ctpop",
}
_MAY_BE_POISON: Final = ("llvm.abs", "llvm.ctlz")  # if a last argument says so


def expand_dialect(module: Module, context: Context) -> bool:
    changed = False
    for function in module.functions():
        row = function.intrinsic
        if row is None:
            continue
        if not (isinstance(row, PlainIntrinsic) or row.name in _GENERIC or row.name in (_SHUFFLE, _VOTE)):
            continue
        for call in function.users():
            found = _expand(Builder.before(call), row, call) if called_function(call) is function else None
            if found is not None:
                call.replace_with(found)
                changed = True
    return changed


def _expand(builder: Builder, row: Intrinsic, call: Instruction) -> Value | None:
    arguments, generic = call.arguments(), _GENERIC.get(row.name)
    if generic is not None:
        return builder.intrinsic(generic, [call.type], [*arguments, FALSE] if generic in _MAY_BE_POISON else arguments)
    if not isinstance(row, PlainIntrinsic):
        mode = arguments.pop(1)
        if not isinstance(mode, ConstantInt) or mode.unsigned > 3:
            return None
        if row.name == _SHUFFLE:
            return builder.intrinsic(f"llvm.nvvm.shfl.sync.{SHUFFLE_MODES[mode.value]}.i32p", [], arguments)
        vote = builder.intrinsic(f"llvm.nvvm.vote.{VOTE_MODES[mode.value]}.sync", [], arguments)
        nothing = builder.constants.aggregate(call.type, [builder.i32(0), FALSE])
        return builder.insert_value(nothing, vote, [int(vote.type.bits == 1)])
    if row.becomes == op.LOAD:
        align = arguments[1].unsigned if isinstance(arguments[1], ConstantInt) else 0
        address = builder.cast(op.ADDRSPACECAST, arguments[0], pointer(spaces.GLOBAL))
        load = builder.load(call.type, address, align & -align)
        load.attach("invariant.load", MDNode([]))
        return load
    if isinstance(row, AtomicIntrinsic):
        return _atomic(builder, row, arguments)
    return builder.cast(row.becomes, arguments[-1], call.type)


def _atomic(builder: Builder, row: AtomicIntrinsic, arguments: list[Value]) -> Value:
    value, type = arguments[-1], arguments[-1].type
    bits = type.scalar.bits * max(type.count, 1)
    operation = "fadd" if row.operation == "add" and type.scalar.is_float else row.operation
    if not (operation == "fadd" or type.is_int) or bits < 8 or bits & (bits - 1):
        raise UnsupportedError(f"{row.name} is not supported on {type}", builder.loc.place())
    if row.becomes == op.CMPXCHG:
        atomic = ordered(op.MONOTONIC, row.scope, op.MONOTONIC)
        return builder.extract_value(builder.cmpxchg(arguments[0], arguments[1], value, atomic), [0])
    return builder.atomic_rmw(operation, arguments[0], value, ordered(op.MONOTONIC, row.scope))


EXPAND_DIALECT: Final = Pass(
    "nvptx-expand-dialect",
    "turn NVVM's loads, atomics, casts and minima into plain IR",
    on_module=expand_dialect,
    required=True,
)
