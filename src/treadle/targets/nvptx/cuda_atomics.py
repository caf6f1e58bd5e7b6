"""Gives CUDA's atomic functions the meaning that CUDA gives them, where the IR spells a stronger one.

`atomicAdd` and its kin order nothing, and their scope is the device unless their name has `_block` or `_system`. clang
spells them `seq_cst` for the whole system, as it does an atomic that asks for that. What tells the two apart is the
function that the instruction stands in, so this must come before any inlining.
"""

from __future__ import annotations

import re
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.scopes import Scope, ordered, scope_of
from treadle.ir.module import Function, Module
from treadle.passes.manager import Context, Pass

# The static functions of clang's own header, such as `__iAtomicAdd(int *, int)`. A linker may have added to the name.
_WRAPPER: Final = r"_ZL\d+__(?:[dfiu]|[iu]?ll|us)Atomic(?:Add|And|CAS|Dec|Exch|Inc|Max|Min|Or|Xor)(_block|_system|)P"
_SCOPES: Final = {"": Scope.DEVICE, "_block": Scope.BLOCK, "_system": Scope.SYSTEM}


def relax_wrappers(module: Module, context: Context) -> bool:
    changed = False
    for name in [name for name in module.symbols if "Atomic" in name]:
        function, wrapper = module.symbols[name], re.match(_WRAPPER, name)
        if wrapper is not None and isinstance(function, Function):
            changed |= _relax(function, _SCOPES[wrapper[1]], False)
    return changed


def relax_all(module: Module, spares_ordered: bool) -> None:
    """For IR whose atomics are known to be CUDA's. `spares_ordered` leaves those that are more than `monotonic`."""
    for function in module.definitions():
        wrapper = re.match(_WRAPPER, function.name) if "Atomic" in function.name else None
        _relax(function, _SCOPES["" if wrapper is None else wrapper[1]], spares_ordered)


def _relax(function: Function, scope: Scope, spares_ordered: bool) -> bool:
    function.load_body()
    changed = False
    for inst in function.instructions():
        atomic = inst.atomic
        if atomic is None or (inst.opcode != op.ATOMIC_RMW and inst.opcode != op.CMPXCHG):
            continue
        is_ordered = atomic.ordering > op.MONOTONIC or atomic.failure > op.MONOTONIC
        if scope_of(atomic, inst.loc) == Scope.SYSTEM and not (is_ordered and spares_ordered):
            inst.atomic = ordered(op.MONOTONIC, scope, op.MONOTONIC if inst.opcode == op.CMPXCHG else 0)
            changed |= is_ordered or scope != Scope.SYSTEM
    return changed


CUDA_ATOMICS: Final = Pass(
    "nvptx-cuda-atomics",
    "make atomicAdd and its kin relaxed, at CUDA's scope",
    on_module=relax_wrappers,
    required=True,
)
