"""The two canonical forms of a loop, for the passes that transform one.

Simplified: it has a preheader, one latch, and exit blocks that only the loop branches to.
Closed (LCSSA): what it defines is used outside only by phis in its exit blocks.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import Loop, loops_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.module import Function
from treadle.ir.types import TOKEN
from treadle.ir.values import Block, Instruction
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import can_split_predecessors, remove_unreachable, split_predecessors
from treadle.passes.utilities.edits import erase_if_unused
from treadle.passes.utilities.ssa import demote, promote, use_point

MAX_NEST: Final = 16
"""A loop that holds more loops than this, one inside another, is left as it is."""


def shallow_loops(function: Function) -> list[Loop]:
    """The loops within `MAX_NEST`, inner ones first. Together they hold each block a bounded number of times."""
    heights: dict[Loop, int] = {}
    for loop in reversed(loops_of(function).loops):
        heights[loop] = 1 + max([heights[child] for child in loop.children], default=0)
    return [loop for loop, height in heights.items() if height <= MAX_NEST]


def add_preheaders(function: Function) -> bool:
    """Gives each loop a preheader, where its entries can be split. Every block must be reachable."""
    splits = [(loop.header, loop.entries()) for loop in loops_of(function).loops if loop.preheader() is None]
    return _split_all(splits, "preheader")


def _split_all(splits: list[tuple[Block, list[Block]]], name: str) -> bool:
    changed = False
    for block, sources in splits:
        if can_split_predecessors(block, sources):
            split_predecessors(block, sources, name)
            changed = True
    return changed


def merge_latches(function: Function) -> bool:
    changed = False
    for loop in loops_of(function).loops:
        if len(loop.latches) > 1 and can_split_predecessors(loop.header, loop.latches):
            hints = loop.hints()
            latch = split_predecessors(loop.header, loop.latches, "latch")
            function.place(latch, loop.latches[-1].next if loop.latches[-1].next is not latch else latch.next)
            for old in loop.latches:
                if loop.forest.innermost[old] is loop:
                    old.terminator.drop_attachment("llvm.loop")
            if hints is not None:
                latch.terminator.attach("llvm.loop", hints)
            changed = True
    return changed


def _dedicate_exits(function: Function) -> bool:
    """An edge that leaves several loops is split for the innermost, which serves the others too."""
    innermost, changed = loops_of(function).innermost, False
    for block in dominators_of(function).order:
        groups: dict[Loop | None, list[Block]] = {}
        for source in dict.fromkeys(block.predecessors()):
            loop = innermost.get(source)
            groups.setdefault(None if loop is None or loop.contains(block) else loop, []).append(source)
        if len(groups) > 1:
            changed |= _split_all([(block, sources) for loop, sources in groups.items() if loop is not None], "exit")
    return changed


def simplify_loops(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    changed |= add_preheaders(function)
    changed |= merge_latches(function)
    for _ in range(MAX_NEST):  # a new exit block may itself leave an outer loop
        if not _dedicate_exits(function):
            break
        changed = True
    return changed


def close_loops(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    loops = shallow_loops(function)
    for depth in sorted({loop.depth for loop in loops}, reverse=True):
        slots: list[Instruction] = []
        phis: list[Instruction] = []
        for loop in loops:
            if loop.depth == depth:
                _close(loop, slots, phis)
        if slots:
            promote(function, slots)
            for phi in phis:
                erase_if_unused(phi)
            changed = True
    return changed


def _close(loop: Loop, slots: list[Instruction], phis: list[Instruction]) -> None:
    exits = loop.exits()
    if any(op.is_pad(block.first_non_phi().opcode) for block in exits):
        return
    dominators = dominators_of(loop.header.function)
    for block in loop.blocks():
        for inst in block.instructions():
            outside = [use for use in inst.uses if not loop.contains(use_point(use).block)]
            if not outside or inst.type is TOKEN or op.is_terminator(inst.opcode):
                continue
            slots.append(demote(inst, outside))
            for exit in exits:
                if dominators.dominates(block, exit):
                    builder = Builder.before(exit.first_non_phi())
                    phis.append(builder.phi(inst.type, inst.name))
                    builder.store(phis[-1], slots[-1])
                    for source in exit.predecessors():
                        inside = loop.contains(source)
                        value = inst if inside else Builder.before(source.terminator).load(inst.type, slots[-1])
                        phis[-1].add_incoming(value, source)


LOOP_SIMPLIFY: Final = Pass("loop-simplify", "give loops a preheader, one latch and exits of their own", simplify_loops)
LCSSA: Final = Pass("lcssa", "pass the values that leave a loop through phis", close_loops)
