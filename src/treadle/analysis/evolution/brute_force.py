"""Counts the loops that no formula describes, such as those that halve or double a constant, by running them."""

from __future__ import annotations

from typing import Final

from treadle.analysis.evolution.steps import sides
from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.arithmetic import integer_compare
from treadle.ir.constants import Constant, ConstantFloat, ConstantInt
from treadle.ir.fold import fold
from treadle.ir.values import Instruction, Value

_MAX_ITERATIONS: Final = 100
_MAX_INSTRUCTIONS: Final = 24


def _is_number(value: Value | None) -> bool:
    return isinstance(value, (ConstantInt, ConstantFloat))


class _Slice:
    """The instructions that decide a condition, operands first, if all that they start from is constant."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.steps: list[Instruction] = []
        self.phis: list[tuple[Value, Value]] = []  # each with its value from the back edge
        self.values: dict[Value, Value] = {}
        self.seen: set[Value] = set()

    def take(self, value: Value) -> bool:
        if _is_number(value) or value in self.seen:
            return True
        if not isinstance(value, Instruction) or len(self.seen) >= _MAX_INSTRUCTIONS:
            return False
        self.seen.add(value)
        if value.opcode == op.PHI:
            both = sides(value, self.loop)
            if both is None or not _is_number(both[0]):
                return False
            self.values[value] = both[0]
            self.phis.append((value, both[1]))
            return True
        if not op.is_lanewise(value.opcode) or value.opcode == op.FREEZE:
            return False
        for operand in value.operands:
            if not self.take(operand):
                return False
        self.steps.append(value)
        return True


def count_by_running(loop: Loop, condition: Value, truth: bool) -> int | None:
    """The first iteration in which a condition lacks this truth."""
    needed, module, done = _Slice(loop), loop.header.function.module, 0
    if not needed.take(condition):
        return None
    while done < len(needed.phis):
        if not needed.take(needed.phis[done][1]):
            return None
        done += 1
    values = needed.values
    for iteration in range(_MAX_ITERATIONS):
        for inst in needed.steps:
            operands = [values.get(operand, operand) for operand in inst.operands]
            result: Constant | None = None
            if all(_is_number(operand) for operand in operands):
                result = fold(module, inst, operands)
            values[inst] = module.constants.poison(inst.type) if result is None else result
        outcome = values[condition]
        if not isinstance(outcome, ConstantInt):
            return None
        if (outcome.value != 0) != truth:
            return iteration
        values = {phi: values.get(later, later) for phi, later in needed.phis}
    return None


def most_shifts(loop: Loop, condition: Instruction, truth: bool) -> int | None:
    """A bound for a loop that shifts a value until it is zero."""
    if condition.opcode != op.ICMP:
        return None
    phi, limit = condition.operands[0], condition.operands[1]
    if phi.opcode == op.LSHR:
        phi = phi.operands[0]
    if not isinstance(limit, ConstantInt):
        return None
    both = sides(phi, loop)
    if both is None or both[1].opcode not in (op.LSHR, op.SHL) or both[1].operands[0] is not phi:
        return None
    amount = both[1].operands[1]
    if not isinstance(amount, ConstantInt) or amount.value <= 0:
        return None
    return -(-phi.type.bits // amount.value) if integer_compare(condition.predicate, 0, limit.value) != truth else None
