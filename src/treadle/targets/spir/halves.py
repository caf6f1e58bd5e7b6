"""Loads and stores halves with `vload_half` and `vstore_half`, where a module does nothing else with them.

Every device has those, and not every one has `half` values.
"""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv.builtins import ROUNDINGS, Builtin, call_exactly
from treadle.formats.spirv.operators import VECTOR_LENGTHS
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantExpr
from treadle.ir.module import Module
from treadle.ir.types import DOUBLE, FLOAT, HALF, I16, VOID
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass


def use_half_buffers(module: Module, context: Context) -> bool:
    accesses: list[Instruction] = []
    for function in module.definitions():
        if any(argument.type.scalar is HALF for argument in function.arguments):
            return False
        for inst in function.instructions():
            if inst.opcode == op.LOAD or inst.opcode == op.STORE:
                if accessed_type(inst).scalar is HALF:
                    accesses.append(inst)
                    if not _is_plain(inst):
                        return False
            elif not _only_converts(inst):
                return False
    for store in [each for each in accesses if each.opcode == op.STORE]:
        _store(store)
    for load in [each for each in accesses if each.opcode == op.LOAD]:
        _load(load)
    return bool(accesses)


def _is_plain(access: Instruction) -> bool:
    type = accessed_type(access)
    is_simple = access.is_plain_access() and access.align >= 2
    is_made = access.opcode == op.LOAD or not isinstance(access.operands[0], ConstantExpr)
    return is_simple and is_made and (type is HALF or type.count in VECTOR_LENGTHS)


def _only_converts(inst: Instruction) -> bool:
    """Whether it has no half, or is a conversion that an access can take in."""
    if inst.opcode == op.FPEXT and inst.operands[0].type.scalar is HALF:
        return inst.operands[0].opcode == op.LOAD and inst.type.scalar in (FLOAT, DOUBLE)
    if inst.opcode == op.FPTRUNC and inst.type.scalar is HALF:
        return inst.operands[0].type.scalar in (FLOAT, DOUBLE) and inst.attachment("spirv.Decorations") is None
    return inst.type.scalar is not HALF and all(each.type.scalar is not HALF for each in inst.operands)


def _bits(make: Builder, value: Value) -> Value:
    """Of a half that is only copied: a constant, or one that was loaded."""
    type = value.type.with_scalar(I16)
    if isinstance(value, Instruction):
        return Builder.before(value).load(type, value.address, value.align)
    return make.cast(op.BITCAST, value, type)


def _store(store: Instruction) -> None:
    make, value = Builder.before(store), store.operands[0]
    if isinstance(value, Instruction) and value.opcode == op.FPTRUNC:
        name = "ocl_vstore_halfn_r" if value.type.is_vector else "ocl_vstore_half_r"
        zero, rounding = make.integer(make.module.layout.index_type(), 0), make.i32(ROUNDINGS.index("rte"))
        call_exactly(make, Builtin(name, VOID, [value.operands[0], zero, store.address, rounding], HALF))
    else:
        make.store(_bits(make, value), store.address, store.align)
    store.erase()
    if isinstance(value, Instruction) and value.opcode == op.FPTRUNC and not value.uses:
        value.erase()


def _load(load: Instruction) -> None:
    make, type = Builder.before(load), load.type.with_scalar(FLOAT)
    if load.uses:
        operands: list[Value] = [make.integer(make.module.layout.index_type(), 0), load.address]
        operands += [make.i32(type.count)] if type.is_vector else []
        wide = call_exactly(make, Builtin("ocl_vload_halfn" if type.is_vector else "ocl_vload_half", type, operands))
        for user in load.users():
            user.replace_with(wide if user.type is type else make.cast(op.FPEXT, wide, user.type))
    load.erase()


HALF_BUFFERS: Final = Pass("spir-half-buffers", "keep halves in memory only", on_module=use_half_buffers, required=True)
