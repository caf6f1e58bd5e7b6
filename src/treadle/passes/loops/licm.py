"""Loop-invariant code motion: each instruction goes to the preheader of the outermost loop that cannot change it."""

from __future__ import annotations

from typing import Final

from treadle.analysis.aliasing import Aliasing, writes_in
from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import Loop, loops_of
from treadle.analysis.pointers import is_safe_to_load
from treadle.ir import opcodes as op
from treadle.ir.effects import effects_of
from treadle.ir.module import Function
from treadle.ir.types import TOKEN
from treadle.ir.values import Block, Instruction
from treadle.passes.loops.forms import add_preheaders, shallow_loops
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.edits import speculate

_MAX_WRITES: Final = 128  # in a loop that loads are hoisted from


def hoist_invariants(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    if not loops_of(function).loops or function.has_attribute("presplitcoroutine"):
        return changed
    changed |= add_preheaders(function)
    return _Hoisting(function, context).run() or changed


class _Hoisting:
    def __init__(self, function: Function, context: Context) -> None:
        self.function = function
        self.aliasing = Aliasing(function.module.layout, context.target)
        self.preheaders: dict[Loop, Block | None] = {loop: loop.preheader() for loop in shallow_loops(function)}
        self.writes: dict[Loop, list[Instruction]] = {}

    def run(self) -> bool:
        innermost, changed = loops_of(self.function).innermost, False
        for block in dominators_of(self.function).order:
            loop = innermost.get(block)
            if loop is None:
                continue
            is_certain = block is loop.header  # to run whenever the loop is entered
            for inst in block.instructions():
                if op.is_computation(inst.opcode) and _uses_own_block(inst, block):
                    continue
                effects = effects_of(inst)
                if effects == 0 or (inst.opcode != op.PHI and _is_movable_if_reached(inst)):
                    changed |= self._hoist(inst, loop, effects == 0, is_certain)
                elif effects & (op.MAY_STOP | op.HIDDEN):
                    is_certain = False
        return changed

    def _hoist(self, inst: Instruction, innermost: Loop, is_harmless: bool, is_certain: bool) -> bool:
        destination: Block | None = None
        loop: Loop | None = innermost
        is_speculative = False
        while loop is not None and all(loop.is_invariant(operand) for operand in inst.operands):
            preheader = self.preheaders.get(loop)
            if preheader is None or not (is_harmless or self._can_leave(inst, loop, is_certain)):
                break
            destination, is_speculative = preheader, not is_certain
            loop, is_certain = loop.parent, False
        if destination is None or inst.type is TOKEN:
            return False
        if is_speculative:
            speculate(inst, destination.terminator)
        else:
            inst.move_before(destination.terminator)
        return True

    def _can_leave(self, inst: Instruction, loop: Loop, is_certain: bool) -> bool:
        if inst.opcode != op.LOAD:
            return is_certain
        region, layout = self.aliasing.region_of(inst), self.function.module.layout
        if region.size < 0 or not (is_certain or is_safe_to_load(inst.address, region.size, inst.align, layout)):
            return False
        if self.aliasing.is_constant(region):
            return True
        if loop not in self.writes:
            self.writes[loop] = [write for block in loop.blocks() for write in writes_in(block)]
        if not is_certain:  # its type-based tag holds only where it runs
            region = self.aliasing.region(inst.address, region.size)
        writes = self.writes[loop]
        return len(writes) <= _MAX_WRITES and not any(self.aliasing.may_write(write, region) for write in writes)


def _is_movable_if_reached(inst: Instruction) -> bool:
    return op.is_division(inst.opcode) or (inst.opcode == op.LOAD and inst.is_plain_access())


def _uses_own_block(inst: Instruction, block: Block) -> bool:
    for operand in inst.operands:
        if isinstance(operand, Instruction) and operand.parent is block:
            return True
    return False


LICM: Final = Pass("licm", "hoist out of loops what they do not change", hoist_invariants)
