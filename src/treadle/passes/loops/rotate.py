"""Loop rotation: `while (c) body` becomes `if (c) do body while (c)`.

A turn then takes one branch instead of two, and the body is certain to run, so its loads can be hoisted.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.loops import Loop, loops_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.clone import Cloner
from treadle.ir.effects import effects_of
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction
from treadle.passes.loops.forms import merge_latches
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import can_split_predecessors, is_crowded, remove_unreachable, split_predecessors
from treadle.passes.utilities.edits import can_be_copied
from treadle.passes.utilities.ssa import demote_escaping, promote

_MAX_HEADER: Final = 16  # instructions, besides phis


def rotate_loops(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    if not loops_of(function).loops:
        return changed
    changed |= merge_latches(function)
    slots: list[Instruction] = []
    for header, latch, side in [_shape(loop) for loop in loops_of(function).loops if _should_rotate(loop)]:
        _rotate(header, latch, side, slots)
        changed = True
    if slots:
        promote(function, slots)
    return changed


def _should_rotate(loop: Loop) -> bool:
    header = loop.header
    if len(loop.latches) != 1 or loop.latches[0].terminator.opcode != op.BR or header.terminator.opcode != op.COND_BR:
        return False
    first, second = header.successors()
    if loop.contains(first) == loop.contains(second) or is_crowded(first) or is_crowded(second):
        return False
    if header.is_address_taken() or not can_split_predecessors(header, loop.entries()):
        return False
    inst, room = header.first_non_phi(), _MAX_HEADER
    while inst.next is not None:
        if room == 0 or not can_be_copied(inst) or effects_of(inst) & op.CONVERGENT:
            return False
        inst, room = inst.next, room - 1
    return True


def _shape(loop: Loop) -> tuple[Block, Block, int]:
    """The header, the latch, and which of the header's successors is in the loop."""
    return loop.header, loop.latches[0], 0 if loop.contains(loop.header.successors()[0]) else 1


def _rotate(header: Block, latch: Block, side: int, slots: list[Instruction]) -> None:
    """The entries get a copy of the header, and the original moves to the end of the loop."""
    branch, body = header.terminator, header.successors()[side]
    if len(body.uses) > 1:  # it heads an inner loop, which must stay one of its own
        split_predecessors(body, [header], body.name)
    entries = [block for block in dict.fromkeys(header.predecessors()) if block is not latch]
    guard = entries[0]
    if len(entries) > 1 or guard.terminator.opcode != op.BR or guard.terminator.metadata is not None:
        guard = split_predecessors(header, entries, "guard")
    demote_escaping(header, slots)
    cloner, phis = Cloner(), header.phis()
    for phi in phis:
        cloner.values[phi] = phi.value_from(guard)
    guard.terminator.erase()
    builder = Builder(guard)
    for inst in header.instructions()[len(phis) :]:
        cloner.values[inst] = builder.fold_or_insert(inst.copy([cloner.value(each) for each in inst.operands]))
    for successor in header.successors():
        for phi in successor.phis():
            phi.add_incoming(cloner.value(phi.value_from(header)), guard)
    for phi in phis:
        phi.replace_with(phi.value_from(latch))
    header.function.place(header, latch.next if latch.next is not header else header.next)
    hints = latch.terminator.drop_attachment("llvm.loop")
    if hints is not None:
        branch.attach("llvm.loop", hints)


LOOP_ROTATE: Final = Pass("loop-rotate", "move each loop's test to its end", rotate_loops)
