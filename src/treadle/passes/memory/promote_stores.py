"""Keeps in a register what each turn of a loop stores to one address, as in `c[i] += a[k]`, until the loop ends."""

from __future__ import annotations

from typing import Final

from treadle.analysis.aliasing import Aliasing
from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import Loop, loops_of
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.effects import effects_of
from treadle.ir.module import Function
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Block, Instruction
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import can_split_predecessors, remove_unreachable, split_predecessors
from treadle.passes.utilities.ssa import new_slot, promote

_MAX_ACCESSES: Final = 128  # in a loop
_MAX_PROMOTED: Final = 16


def promote_stores(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    aliasing = Aliasing(function.module.layout, context.target)
    plans: list[tuple[Block, tuple[Block, Block], list[list[Instruction]]]] = []
    for loop in loops_of(function).loops:
        stores = [] if loop.children else _invariant_stores(loop)
        if not stores:
            continue
        preheader, edges = loop.preheader(), loop.exit_edges()
        if preheader is not None and len(edges) == 1 and can_split_predecessors(edges[0][1], [edges[0][0]]):
            # A store that always runs cannot race or fault where the program's own would not have.
            certain = [store for store in stores if dominators_of(function).dominates(store.block, edges[0][0])]
            groups = _isolated(loop, certain, aliasing)
            if groups:
                plans.append((preheader, edges[0], groups))
    slots: list[Instruction] = []
    for start, edge, accesses in plans:
        end = split_predecessors(edge[1], [edge[0]], "exit")
        slots += [_through_slot(group, start, end) for group in accesses]
    if slots:
        promote(function, slots)
    return changed or bool(slots)


def _invariant_stores(loop: Loop) -> list[Instruction]:
    found: list[Instruction] = []
    for block in loop.own_blocks:
        inst = block.first
        while inst is not None:
            is_scalar_store = inst.opcode == op.STORE and inst.operands[0].type.kind <= types.VECTOR
            if is_scalar_store and loop.is_invariant(inst.address):
                found.append(inst)
            inst = inst.next
    return found


def _isolated(loop: Loop, stores: list[Instruction], aliasing: Aliasing) -> list[list[Instruction]]:
    """For each store whose memory the loop reaches in no other way: it, and the other accesses through its pointer."""
    accesses: list[Instruction] = []
    for block in loop.own_blocks:
        for inst in block.instructions():
            effects = effects_of(inst)
            if effects & (op.MAY_STOP | op.HIDDEN):
                return []
            if effects & (op.READS | op.WRITES) or inst.opcode == op.CALL:
                accesses.append(inst)
    groups: list[list[Instruction]] = []
    if len(accesses) > _MAX_ACCESSES:
        return groups
    for store in list({store.address: store for store in stores}.values())[:_MAX_PROMOTED]:
        group, region = [store], aliasing.region_of(store)
        for other in accesses:
            if _is_like(other, store):
                if other is not store:
                    group.append(other)
                if other.attachment("tbaa") is not region.tag:
                    break
            elif aliasing.may_read(other, region) or aliasing.may_write(other, region):
                break
        else:
            groups.append(group)
    return groups


def _is_like(other: Instruction, store: Instruction) -> bool:
    if (other.opcode != op.LOAD and other.opcode != op.STORE) or other.address is not store.address:
        return False
    return accessed_type(other) is accessed_type(store)


def _through_slot(group: list[Instruction], start: Block, end: Block) -> Instruction:
    store = group[0]
    address, type, align = store.address, store.operands[0].type, store.align
    slot = new_slot(start.function, type)
    builder = Builder.before(start.terminator)
    builder.loc = store.loc
    if len(group) > 1:
        builder.store(builder.load(type, address, align), slot)
    builder.move_before(end.terminator)
    builder.loc = store.loc
    builder.store(builder.load(type, slot), address, align)
    for access in group:
        access.set_address(slot)
    return slot


PROMOTE_STORES: Final = Pass("promote-stores", "store after a loop what each of its turns stores", promote_stores)
