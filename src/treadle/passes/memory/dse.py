"""Dead stores: to an alloca that is never read, or overwritten later in their block before anything can read them."""

from __future__ import annotations

from typing import Final

from treadle.analysis.aliasing import Aliasing, Region
from treadle.analysis.pointers import ESCAPES, READ, is_plain_transfer, object_size, transfer_size, usage_of
from treadle.ir import opcodes as op
from treadle.ir.effects import effects_of
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.edits import erase_if_unused

_MAX_PENDING: Final = 16  # later stores that are remembered


def remove_dead_stores(function: Function, context: Context) -> bool:
    aliasing = Aliasing(function.module.layout, context.target)
    unread: set[Value] = set()
    for inst in function.entry.instructions():
        if inst.opcode == op.ALLOCA and not inst.flags and not usage_of(inst) & (READ | ESCAPES):
            unread.add(inst)
    dead: list[Instruction] = []
    for block in function.blocks():
        _find_dead_stores(block, aliasing, unread, dead)
    for store in dead:
        operands = store.operands.copy()
        store.erase()
        for operand in operands:
            erase_if_unused(operand)
    return bool(dead)


def _find_dead_stores(block: Block, aliasing: Aliasing, unread: set[Value], dead: list[Instruction]) -> None:
    """A later store's type-based tag says nothing of who reads an earlier one, so regions here have none."""
    overwritten: list[Region] = []
    previous = block.last
    while previous is not None:
        inst, previous = previous, previous.previous
        opcode = inst.opcode
        if op.is_computation(opcode):
            continue
        written: Region | None = None
        if opcode == op.STORE and inst.is_plain_access() and not inst.operands[0].type.is_aggregate:
            written = aliasing.region_of(inst)
            written.tag = None
        elif opcode == op.CALL and is_plain_transfer(inst):
            written = aliasing.region(inst.operands[0], transfer_size(inst))
        if written is not None:
            if _is_never_read(written, unread, block) or any(later.covers(written) for later in overwritten):
                dead.append(inst)
                continue
            overwritten = [*overwritten[1 - _MAX_PENDING :], written]
        elif opcode == op.STORE and inst.is_plain_access() and _is_never_read(aliasing.region_of(inst), unread, block):
            dead.append(inst)
        if overwritten and opcode != op.STORE:
            if effects_of(inst) & op.MAY_STOP:
                overwritten = []
            overwritten = [region for region in overwritten if not aliasing.may_read(inst, region)]
        elif overwritten and not inst.is_plain_access():
            overwritten = []


def _is_never_read(region: Region, unread: set[Value], block: Block) -> bool:
    """A store that is certain to overrun its object does not count: it stays, for a checker to find."""
    if region.object not in unread:
        return False
    address = region.address
    size = object_size(address.base, block.function.module.layout)
    return size < 0 or bool(address.terms) or 0 <= address.offset <= size - max(region.size, 0)


DSE: Final = Pass("dse", "delete stores that nothing can read", remove_dead_stores)
