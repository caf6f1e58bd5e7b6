"""Keeps LLVM's atomics and fences to the scopes and orders that an OpenCL device has.

Each of `OPTIONAL` is a feature that is there unless it is turned off, as in "-cross-device".
"""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.gpu.opencl import SYNC_SCOPES
from treadle.ir.gpu.scopes import Scope, ordered, scope_of
from treadle.ir.module import Function
from treadle.ir.values import Atomicity, Instruction
from treadle.passes.manager import Context, Pass
from treadle.targets.spir.info import info_of

OPTIONAL: Final = ("cross-device", "ordered-atomics", "device-fences", "seq-cst-fences")


def narrow_atomics(function: Function, context: Context) -> bool:
    lacking, changed = info_of(context).settings.lacking, False
    for inst in function.instructions() if lacking else []:
        atomic = inst.atomic
        if atomic is not None:
            changed = True
            if scope_of(atomic, inst.loc) == Scope.SYSTEM and "cross-device" in lacking:  # it shares with no other
                atomic = inst.atomic = Atomicity(atomic.ordering, SYNC_SCOPES[Scope.DEVICE], atomic.failure)
            if inst.opcode == op.FENCE:
                inst.atomic = _fence(inst, atomic, lacking)
            elif "ordered-atomics" in lacking:
                _relax(inst, atomic, lacking)
    return changed


def _fence(inst: Instruction, atomic: Atomicity, lacking: list[str]) -> Atomicity:
    scope = atomic.scope
    if "device-fences" in lacking:
        if scope_of(atomic, inst.loc) > Scope.BLOCK:
            message = "ordering memory between work-groups is not supported by this OpenCL device"
            raise UnsupportedError(message, inst.loc.place())
        scope = SYNC_SCOPES[Scope.BLOCK]
    return Atomicity(op.ACQ_REL if "seq-cst-fences" in lacking else op.SEQ_CST, scope)


def _relax(inst: Instruction, atomic: Atomicity, lacking: list[str]) -> None:
    """Every device has relaxed atomics of its own scope. Fences give the order.

    clang writes CUDA's relaxed `atomicAdd` and its kin as `seq_cst`, so those take the widest fence that there is.
    """
    inst.atomic = Atomicity(op.MONOTONIC, SYNC_SCOPES[Scope.DEVICE], op.MONOTONIC if atomic.failure else 0)
    if max(atomic.ordering, atomic.failure) > op.MONOTONIC:
        is_default = atomic.ordering == op.SEQ_CST and inst.opcode != op.LOAD and inst.opcode != op.STORE
        widest = ordered(op.SEQ_CST, Scope.BLOCK) if is_default and "device-fences" in lacking else atomic
        fence, make = _fence(inst, widest, lacking), Builder.before(inst)
        make.fence(fence)
        make.move_after(inst)
        make.fence(fence)


NARROW_ATOMICS: Final = Pass(
    "spir-narrow-atomics", "keep atomics to the device's scopes and orders", narrow_atomics, required=True
)
