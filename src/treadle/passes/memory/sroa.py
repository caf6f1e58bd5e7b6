"""Scalar replacement of allocas: those that are only accessed at constant offsets become values."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import (
    COPIES,
    LIFETIME_MARKERS,
    READ,
    Address,
    is_by_value,
    is_plain_transfer,
    is_safe_to_load,
    known_alignment,
    object_size,
    transfer_size,
    usage_of,
)
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.layout import is_scalable
from treadle.ir.module import Function, GlobalVariable, intrinsic_name
from treadle.ir.values import Instruction
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.alloca_splitting import split_alloca
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.ssa import is_promotable, promote

_MAX_ROUNDS: Final = 8  # a round frees the allocas whose addresses were kept in those of the round before


def entry_allocas(function: Function) -> list[Instruction]:
    found: list[Instruction] = []
    inst = function.entry.first
    while inst is not None:
        if inst.opcode == op.ALLOCA and not inst.flags:
            found.append(inst)
        inst = inst.next
    return found


def promote_allocas(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    for _ in range(_MAX_ROUNDS):
        ready = [alloca for alloca in entry_allocas(function) if is_promotable(alloca)]
        if not ready:
            break
        promote(function, ready)
        changed = True
    return changed


def replace_allocas(function: Function, context: Context) -> bool:
    allocas = entry_allocas(function)
    changed = bool(allocas) and remove_unreachable(function)
    for _ in range(_MAX_ROUNDS):
        ready: list[Instruction] = []
        left: list[Instruction] = []
        for alloca in allocas:
            if not alloca.source_type.is_aggregate and is_promotable(alloca):
                ready.append(alloca)
                continue
            if _remove_if_idle(alloca):
                continue
            parts = split_alloca(alloca)
            if parts is None and _load_before_selecting(alloca):
                parts, changed = split_alloca(alloca), True
            if parts is not None:
                ready += parts
            elif is_promotable(alloca):
                ready.append(alloca)
            elif not _read_from_original(alloca):
                left.append(alloca)
        if len(left) == len(allocas):
            break
        if ready:
            promote(function, ready)
        allocas, changed = left, True
    return changed


def _remove_if_idle(alloca: Instruction) -> bool:
    """Most of a template library's temporaries are empty structures, which nothing but lifetime markers names."""
    for use in alloca.uses:
        if not isinstance(use.user, Instruction) or intrinsic_name(use.user) not in LIFETIME_MARKERS:
            return False
    for user in alloca.users():
        user.erase()
    alloca.erase()
    return True


def _load_before_selecting(alloca: Instruction) -> bool:
    """*(c ? p : q) becomes c ? *p : *q, which frees the arguments of functions such as std::min."""
    layout, changed = alloca.block.function.module.layout, False
    pointers = [alloca] + [user for user in alloca.users() if user.opcode == op.GEP or user.opcode == op.ADDRSPACECAST]
    for select in dict.fromkeys([user for pointer in pointers for user in pointer.users() if user.opcode == op.SELECT]):
        condition, p, q = select.operands
        for load in select.users():
            if load.opcode != op.LOAD or not load.is_plain_access() or is_scalable(load.type):
                continue
            size, builder = layout.store_size(load.type), Builder.before(load)
            if is_safe_to_load(p, size, load.align, layout) and is_safe_to_load(q, size, load.align, layout):
                values = builder.load(load.type, p, load.align), builder.load(load.type, q, load.align)
                load.replace_with(builder.select(condition, values[0], values[1]))
                changed = True
        if not select.uses:
            select.erase()
            changed = True
    return changed


def _read_from_original(alloca: Instruction) -> bool:
    """Removes an alloca that is nothing but a copy of memory that never changes, such as a table."""
    copies = [user for user in alloca.users() if user.operands[0] is alloca and intrinsic_name(user) in COPIES]
    if len(copies) != 1 or not is_plain_transfer(copies[0]):
        return False
    copy, function = copies[0], alloca.block.function
    source = Address(copy.operands[1], function.module.layout)
    base, size = source.base, object_size(alloca, function.module.layout)
    if source.terms or copy.operands[1].type is not alloca.type or size < 0 or transfer_size(copy) != size:
        return False
    if not 0 <= source.offset <= object_size(base, function.module.layout) - size or usage_of(alloca, copy) & ~READ:
        return False
    if not (base.is_constant if isinstance(base, GlobalVariable) else is_by_value(base) and not usage_of(base) & ~READ):
        return False
    if isinstance(base, GlobalVariable) and base.is_local and base.align and "section" not in base.properties:
        base.align = max(base.align, alloca.align)
    if known_alignment(source) < alloca.align:
        return False
    builder = Builder.before(alloca)
    original = builder.offset(builder.cast(op.ADDRSPACECAST, base, alloca.type), source.offset, op.INBOUNDS)
    copy.erase()
    for user in alloca.users():
        if intrinsic_name(user) in LIFETIME_MARKERS:
            user.erase()
    alloca.replace_with(original)
    return True


SROA: Final = Pass("sroa", "split allocas into scalars, and turn those into values", replace_allocas)
MEM2REG: Final = Pass("mem2reg", "turn allocas that are accessed whole into values", promote_allocas)
