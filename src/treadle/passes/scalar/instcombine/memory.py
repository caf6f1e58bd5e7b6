"""Rules for addresses, stores and calls of intrinsics."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import COPIES, is_plain_transfer, transfer_size
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import TRUE, ConstantFloat, ConstantInt, Undef, wrap
from treadle.ir.module import intrinsic_name
from treadle.ir.values import PLAIN_CALL, Instruction, Value
from treadle.passes.scalar.instcombine.patterns import is_integer

_IDEMPOTENT: Final = ("llvm.smax", "llvm.smin", "llvm.umax", "llvm.umin")


def rewrite(b: Builder, inst: Instruction) -> Value | None:
    opcode, first = inst.opcode, inst.operands[0]
    if opcode == op.GEP:
        return None if inst.type.is_vector else _address(b, inst, first)
    if opcode == op.CALL:
        return None if inst.site.bundles or inst.flags & op.MUSTTAIL else _intrinsic(b, inst, first)
    # Storing poison may leave what was there. Storing undef may not, since that might be poison.
    if opcode == op.STORE and isinstance(first, Undef) and first.is_poison and inst.is_plain_access():
        return _erased(inst)
    return None


def _erased(inst: Instruction) -> Instruction:
    inst.erase()
    return inst


def _address(b: Builder, gep: Instruction, base: Value) -> Value | None:
    # p + 0 = p
    is_zero = True
    for position in range(1, len(gep.operands)):
        index = gep.operands[position]
        if not isinstance(index, ConstantInt):
            return None
        is_zero = is_zero and index.value == 0
    if is_zero:
        return base
    # (p + C1) + C2 = p + (C1 + C2)
    layout = b.module.layout
    inner = layout.offsets(base) if base.opcode == op.GEP else None
    outer = None if inner is None or inner.indices else layout.offsets(gep)
    if inner is None or outer is None:
        return None
    total = wrap(inner.constant + outer.constant, layout.index_type(gep.type.space).bits)
    return b.offset(base.operands[0], total, gep.flags & base.flags & op.INBOUNDS)


def _intrinsic(b: Builder, call: Instruction, x: Value) -> Value | None:
    name = intrinsic_name(call)
    if not name:
        return None
    # expect(x, C) = x,  max(x, x) = x
    if name.startswith("llvm.expect") or (name in _IDEMPOTENT and call.operands[1] is x):
        return x
    # abs(-x) = abs(abs(x)) = abs(x)
    if name == "llvm.fabs" and (x.opcode == op.FNEG or intrinsic_name(x) == name):
        call.set_operand(0, x.operands[0])
        call.site = PLAIN_CALL
        return call
    if name == "llvm.is.constant" and isinstance(x, (ConstantInt, ConstantFloat)):
        return TRUE
    # assume(true), and moving nothing or moving it nowhere, do nothing.
    if name == "llvm.assume" and is_integer(x, -1):
        return _erased(call)
    if is_plain_transfer(call) and (transfer_size(call) == 0 or (name in COPIES and call.operands[1] is x)):
        return _erased(call)
    return None
