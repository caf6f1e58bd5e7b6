"""Sparse conditional constant propagation (Wegman and Zadeck): code is dead and constant until shown not to be."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantInt
from treadle.ir.fold import fold
from treadle.ir.module import Function
from treadle.ir.types import VOID
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import fold_constant_branches, remove_unreachable, taken_successor
from treadle.passes.utilities.edits import erase_if_unused


def propagate_constants(function: Function, context: Context) -> bool:
    solver = _Solver(function)
    solver.solve()
    changed = False
    for inst, value in solver.values.items():
        if value is not inst and inst.parent is not None:
            inst.replace_uses(value)
            erase_if_unused(inst)
            changed = True
    changed |= fold_constant_branches(list(solver.reached))
    return remove_unreachable(function) or changed


class _Solver:
    """`values` has nothing for an instruction of which nothing is known yet, then a constant, then the instruction."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.values: dict[Instruction, Value] = {}
        self.reached: dict[Block, None] = {function.entry: None}
        self.edges: set[tuple[Block, Block]] = set()
        self.phi_inputs: dict[tuple[Block, Block], list[tuple[Instruction, Value]]] = {}
        self.new_blocks = [function.entry]
        self.lowered: list[Instruction] = []
        for block in function.blocks():
            for phi in block.phis():
                for value, source in zip(phi.operands, phi.incoming, strict=True):
                    self.phi_inputs.setdefault((source, block), []).append((phi, value))

    def solve(self) -> None:
        while self.new_blocks or self.lowered:
            if not self.lowered:
                for inst in self.new_blocks.pop().instructions():
                    self._visit(inst)
                continue
            value = self.lowered.pop()
            for use in value.uses:
                user = use.user
                if not isinstance(user, Instruction) or user.block not in self.reached:
                    continue
                if user.opcode != op.PHI:
                    self._visit(user)
                elif (user.incoming[use.index], user.block) in self.edges:
                    self._meet(user, self.values[value])

    def _value_of(self, value: Value) -> Value | None:
        return self.values.get(value) if isinstance(value, Instruction) else value

    def _meet(self, inst: Instruction, value: Value | None) -> None:
        old = self.values.get(inst)
        if value is not None and value is not old and old is not inst:
            self.values[inst] = value if old is None and isinstance(value, Constant) else inst
            self.lowered.append(inst)

    def _visit(self, inst: Instruction) -> None:
        opcode = inst.opcode
        if op.is_terminator(opcode):
            self._visit_terminator(inst)
        elif opcode != op.PHI and inst.type is not VOID and self.values.get(inst) is not inst:
            self._meet(inst, self._evaluate(inst))

    def _evaluate(self, inst: Instruction) -> Value | None:
        operands: list[Value] = []
        for operand in inst.operands:
            known = self._value_of(operand)
            if known is None:
                return None
            operands.append(known)
        if inst.opcode == op.SELECT and isinstance(operands[0], ConstantInt):
            return operands[1 if operands[0].value else 2]
        return fold(self.function.module, inst, operands) or inst

    def _visit_terminator(self, terminator: Instruction) -> None:
        block = terminator.block
        if terminator.type is not VOID:
            self._meet(terminator, terminator)
        targets = block.successors()
        if terminator.opcode == op.COND_BR or terminator.opcode == op.SWITCH:
            condition = self._value_of(terminator.operands[0])
            if condition is None:
                return
            if isinstance(condition, ConstantInt):
                targets = [taken_successor(terminator, condition)]
        for target in targets:
            if (block, target) not in self.edges:
                self.edges.add((block, target))
                for phi, value in self.phi_inputs.get((block, target), []):
                    self._meet(phi, self._value_of(value))
                if target not in self.reached:
                    self.reached[target] = None
                    self.new_blocks.append(target)


SCCP: Final = Pass("sccp", "propagate constants through branches and phis", propagate_constants)
