"""Has a loop step a pointer after using it, and not before.

Software pipelining leaves `p += 64; load p`. ptxas makes that `load [p + 64]`, and then holds both the old pointer and
the new one. Started a step further on, the pointer is used as it is, and stepped at the end of the trip.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.loops import loops_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.values import Instruction
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import is_plain_branch


def step_late(function: Function, context: Context) -> bool:
    changed = False
    for loop in loops_of(function).loops:
        for phi in loop.header.phis():
            step = _early_step(phi)
            if step is not None and all(is_plain_branch(source.terminator) for source in phi.incoming):
                _delay(phi, step)
                changed = True
    return changed


def _early_step(phi: Instruction) -> Instruction | None:
    """The step by a constant that is all that reads the pointer, and that more than the next trip reads."""
    if len(phi.uses) != 1 or len(phi.operands) != 2 or phi.incoming[0] is phi.incoming[1]:
        return None
    step = phi.uses[0].user
    if step.opcode != op.GEP or not isinstance(step, Instruction) or step not in phi.operands or len(step.uses) < 2:
        return None
    return step if all(isinstance(index, ConstantInt) for index in step.operands[1:]) else None


def _delay(phi: Instruction, step: Instruction) -> None:
    """The phi becomes what the step was, as each edge into it takes the step."""
    step.replace_uses(phi)
    for index, source in enumerate(phi.incoming):
        builder = Builder.before(source.terminator)
        phi.set_operand(index, builder.gep(step.source_type, phi.operands[index], step.operands[1:]))
    step.erase()


STEP_LATE: Final = Pass("step-late", "step a loop's pointers after their uses, and not before", step_late)
