"""Dead code: keeps the instructions that have an effect, and what those need. Cycles of dead phis go too."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.effects import is_removable
from treadle.ir.module import Function
from treadle.ir.values import Instruction
from treadle.passes.manager import Context, Pass


def remove_dead_code(function: Function, context: Context) -> bool:
    instructions = function.instructions()
    work: list[Instruction] = []
    for inst in instructions:
        inst.is_marked = not (op.is_computation(inst.opcode) or is_removable(inst))
        if inst.is_marked:
            work.append(inst)
    for live in work:  # which grows meanwhile
        for operand in live.operands:
            if isinstance(operand, Instruction) and not operand.is_marked:
                operand.is_marked = True
                work.append(operand)
    for inst in instructions:
        if not inst.is_marked:
            inst.erase()
    return len(work) < len(instructions)


DCE: Final = Pass("dce", "delete instructions that nothing needs", remove_dead_code, aliases=("adce", "bdce"))
