"""Dead code: keeps the instructions that have an effect, and what those need. Cycles of dead phis go too."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.effects import is_removable
from treadle.ir.module import Function
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass


def remove_dead_code(function: Function, context: Context) -> bool:
    instructions = function.instructions()
    work: list[Value] = []
    for inst in instructions:
        if not (op.ADD <= inst.opcode <= op.ALLOCA or is_removable(inst)):
            work.append(inst)
    live = set(work)
    while work:
        for operand in work.pop().operands:
            if isinstance(operand, Instruction) and operand not in live:
                live.add(operand)
                work.append(operand)
    if len(live) == len(instructions):
        return False
    for inst in instructions:
        if inst not in live:
            inst.erase()
    return True


DCE: Final = Pass("dce", "delete instructions that nothing needs", remove_dead_code, aliases=("adce", "bdce"))
