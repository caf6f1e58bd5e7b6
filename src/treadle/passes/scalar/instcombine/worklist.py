"""Runs the peepholes from a work list, which revisits only what a change touched."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant
from treadle.ir.effects import is_removable
from treadle.ir.fold import fold
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.scalar.instcombine import arithmetic, bitwise, casts, compares, floats, members, memory, selects
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.edits import only_value

_MAX_BITS: Final = 128
_VISITS: Final = 32  # for each instruction, on average


class _WorkList(Builder):
    """A builder that queues what it inserts. What is queued is marked."""

    __slots__ = ("stack",)

    def __init__(self, entry: Block, instructions: list[Instruction]) -> None:
        super().__init__(entry)
        self.stack = instructions[::-1]
        for inst in instructions:
            inst.is_marked = True

    def insert(self, instruction: Instruction, name: str = "") -> Instruction:
        self.push(super().insert(instruction, name))
        return instruction

    def push(self, value: Value) -> None:
        if isinstance(value, Instruction) and not value.is_marked:
            value.is_marked = True
            self.stack.append(value)

    def push_users(self, value: Value) -> None:
        for use in value.uses:
            self.push(use.user)


def combine_instructions(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    instructions: list[Instruction] = []
    for block in dominators_of(function).order:
        instructions += block.instructions()
    work = _WorkList(function.entry, instructions)
    stack, budget, flat = work.stack, _VISITS * len(instructions), context.target.flat_space
    while stack and budget > 0:
        budget -= 1
        inst = stack.pop()
        inst.is_marked = False
        if inst.parent is None or inst.opcode == op.BR:
            continue
        operands = inst.operands.copy()
        if not inst.uses and inst.opcode != op.STORE and is_removable(inst):
            inst.erase()
        else:
            result = _rewrite(work, inst, flat)
            if result is None:
                continue
            work.push_users(inst)
            if result is inst:
                work.push(inst)
            else:
                inst.replace_with(result)
        changed = True
        for operand in operands:
            if not operand.uses:
                work.push(operand)
    return changed


def _rewrite(builder: Builder, inst: Instruction, flat_space: int) -> Value | None:
    opcode, operands = inst.opcode, inst.operands
    if opcode == op.PHI:
        return only_value(inst)
    if not operands:
        return None
    if isinstance(operands[0], Constant):
        folded = fold(builder.module, inst, operands)
        if folded is not None:
            return folded
        if _put_constant_right(inst):
            return inst
    builder.move_before(inst)
    if op.is_integer_binary(opcode):
        if not 0 < inst.type.bits <= _MAX_BITS:
            return None
        return (
            bitwise.rewrite(builder, inst)
            if op.is_shift(opcode) or op.is_logic(opcode)
            else arithmetic.rewrite(builder, inst)
        )
    if op.is_float_binary(opcode) or opcode == op.FNEG or opcode == op.FCMP:
        return floats.rewrite(builder, inst)
    if op.is_unary(opcode):
        return (
            casts.rewrite(builder, inst, flat_space)
            if max(inst.type.bits, operands[0].type.bits) <= _MAX_BITS
            else None
        )
    if opcode == op.ICMP:
        return compares.rewrite(builder, inst) if operands[0].type.bits <= _MAX_BITS else None
    if opcode == op.SELECT or opcode == op.COND_BR:
        return selects.rewrite(builder, inst)
    if op.is_member_access(opcode):
        return members.rewrite(builder, inst)
    return memory.rewrite(builder, inst)


def _put_constant_right(inst: Instruction) -> bool:
    is_comparison = inst.opcode == op.ICMP or inst.opcode == op.FCMP
    if not (is_comparison or op.TABLE[inst.opcode].commutative) or isinstance(inst.operands[1], Constant):
        return False
    constant = inst.operands[0]
    inst.set_operand(0, inst.operands[1])
    inst.set_operand(1, constant)
    if is_comparison:
        inst.predicate = op.swapped(inst.predicate)
    return True


INSTCOMBINE: Final = Pass(
    "instcombine", "fold constants and apply peepholes", combine_instructions, aliases=("instsimplify",)
)
