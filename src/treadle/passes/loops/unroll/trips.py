"""Counts a loop's turns by running its exit test on constants, just as the copies will fold it.

Unlike a formula, that also says in which turn and at which branch a loop such as `while (i < 4 && a[i])` must end.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import Dominators
from treadle.analysis.evolution.steps import sides
from treadle.analysis.known_bits import known_bits
from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.arithmetic import integer_compare
from treadle.ir.constants import FALSE, TRUE, Constant, ConstantInt
from treadle.ir.fold import fold, fold_binary
from treadle.ir.layout import DataLayout
from treadle.ir.module import Module, intrinsic_name
from treadle.ir.values import Instruction, Value
from treadle.passes.scalar.instcombine.patterns import constant_of

_MAX_SLICE: Final = 24  # instructions that a test depends on
_MAX_TESTS: Final = 4
_MAX_CEILING: Final = 64
_MAX_SPAN: Final = 1024
_MAX_TURNS: Final = 50_000


class Trips:
    """The loop ends at `test` in turn `count`, counting from 1, unless it has ended before."""

    def __init__(self, test: Instruction, count: int, is_exact: bool) -> None:
        self.test = test
        self.count = count
        self.is_exact = is_exact  # whether `test` is certain to pass in all earlier turns


def simplified(module: Module, inst: Instruction, operands: list[Value]) -> Value | None:
    """What an instruction would be on these operands, if that is a constant or one of them."""
    opcode = inst.opcode
    if not operands:
        return None
    first = operands[0]
    if isinstance(first, Constant):
        last = operands[-1]
        if op.is_integer_binary(opcode) and isinstance(first, ConstantInt) and isinstance(last, ConstantInt):
            return fold_binary(module, opcode, first, last, inst.flags)
        if opcode == op.SELECT and (first is TRUE or first is FALSE):
            return operands[1 if first is TRUE else 2]
        folded = fold(module, inst, operands)
        if folded is not None:
            return folded
    if opcode == op.SELECT:
        return operands[1] if operands[1] is operands[2] else None
    if not op.is_integer_binary(opcode):
        return None
    second = operands[1]
    if isinstance(first, ConstantInt) and op.TABLE[opcode].commutative:
        first, second = second, first
    if not isinstance(second, ConstantInt):
        return None
    if second.value == 0 and not op.is_division(opcode):
        return second if opcode == op.MUL or opcode == op.AND else first
    if second.value == -1 and (opcode == op.AND or opcode == op.OR):
        return first if opcode == op.AND else second
    return first if opcode == op.MUL and second.value == 1 else None


def start_of(phi: Value, loop: Loop) -> Value | None:
    """The one value that a header's phi takes on entry. None for any other value."""
    both = sides(phi, loop)
    return None if both is None else both[0]


def exit_tests(loop: Loop, dominators: Dominators) -> list[Instruction]:
    """The first few two-way branches out of a loop with one latch that every turn comes to."""
    tests: list[Instruction] = []
    for block in loop.own_blocks:
        test = block.terminator
        if test.opcode == op.COND_BR and dominators.dominates(block, loop.latches[0]):
            first, second = block.successors()
            if loop.contains(first) != loop.contains(second):
                tests.append(test)
    return tests[:_MAX_TESTS]


class TripCounter:
    """For the loops of one function, which share a budget."""

    def __init__(self) -> None:
        self.budget = _MAX_TURNS

    def count(self, loop: Loop, test: Instruction, limit: int) -> Trips | None:
        """When a test ends the loop, if that is known and within `limit` turns."""
        return _span(loop, test, limit) or self._run(loop, test, limit)

    def _run(self, loop: Loop, test: Instruction, limit: int) -> Trips | None:
        module, latch = loop.header.function.module, loop.latches[0]
        phis, steps = _slice(loop, test.operands[0])
        if not phis:
            return None
        leaving = FALSE if loop.contains(test.block.successors()[0]) else TRUE
        values: dict[Value, Value] = {phi: start_of(phi, loop) or phi for phi in phis}
        ceiling = _ceiling(loop, test)
        is_exact = ceiling is None
        for count in range(1, min(limit, self.budget) + 1):
            self.budget -= 1
            for inst in steps:
                operands = [values.get(each, each) for each in inst.operands]
                if ceiling is not None and inst is test.operands[0]:
                    operands[1] = ceiling
                values[inst] = simplified(module, inst, operands) or inst
            outcome = values.get(test.operands[0])
            if outcome is leaving:
                return Trips(test, count, is_exact)
            if not isinstance(outcome, ConstantInt):
                if test.operands[0].opcode == op.ICMP:
                    return None
                is_exact = False
            following: dict[Value, Value] = {}
            for phi in phis:
                value = phi.value_from(latch)
                value = values.get(value, value)
                following[phi] = value if isinstance(value, Constant) else phi
            values = following
        return None


def may_be_counted(loop: Loop, test: Instruction) -> bool:
    """A quick look, which spares most loops a closer one."""
    condition = test.operands[0]
    for operand in condition.operands if condition.opcode == op.ICMP else []:
        if not isinstance(operand, Constant) and loop.is_invariant(operand):
            return _ceiling(loop, test) is not None or _span(loop, test, _MAX_SPAN) is not None
    return True


def _ceiling(loop: Loop, test: Instruction) -> Value | None:
    """For a loop that stays while `i < n`, or `<=`, a small constant that the invariant `n` cannot pass."""
    comparison = test.operands[0]
    if not isinstance(comparison, Instruction) or comparison.opcode != op.ICMP:
        return None
    predicate, bound = _staying_predicate(loop, test, comparison), comparison.operands[1]
    if predicate not in (op.ULT, op.ULE, op.SLT, op.SLE) or not isinstance(bound, Instruction):
        return None
    if not bound.type.is_int or bound.type.bits < 8 or not loop.is_invariant(bound):
        return None
    most = ~known_bits(bound)[0] & ((1 << bound.type.bits) - 1)
    caps = [each.unsigned for each in _caps(bound, op.is_signed(predicate)) if isinstance(each, ConstantInt)]
    most = min(most, max(caps, default=most))
    return bound.block.function.module.constants.integer(bound.type, most) if most <= _MAX_CEILING else None


def _caps(value: Instruction, is_signed: bool) -> list[Value]:
    """If it is a minimum, values whose constants it cannot pass. `instcombine` may not have seen its select yet."""
    if intrinsic_name(value) == ("llvm.smin" if is_signed else "llvm.umin"):
        return value.operands
    comparison = value.operands[0] if value.opcode == op.SELECT else None
    if not isinstance(comparison, Instruction) or comparison.opcode != op.ICMP:
        return []
    tested, limit = comparison.operands
    predicate, chosen, other = comparison.predicate, value.operands[1], value.operands[2]
    if other is tested:
        predicate, chosen, other = op.inverse(predicate), other, chosen
    is_below = predicate in ((op.SLT, op.SLE) if is_signed else (op.ULT, op.ULE))
    is_capped = chosen is tested and is_below and isinstance(limit, ConstantInt) and isinstance(other, ConstantInt)
    return [limit, other] if is_capped else []


def _staying_predicate(loop: Loop, test: Instruction, comparison: Instruction) -> int:
    return comparison.predicate if loop.contains(test.block.successors()[0]) else op.inverse(comparison.predicate)


def _is_carried(value: Value, loop: Loop) -> bool:
    return isinstance(value, Instruction) and value.opcode == op.PHI and value.parent is loop.header


class _Offset:
    """A value as `origin + constant`, with the kinds of wrapping that the sum is free of."""

    def __init__(self, value: Value, layout: DataLayout) -> None:
        self.constant = 0
        self.flags = op.NSW | op.NUW
        for _ in range(_MAX_SLICE):
            steps = layout.offsets(value) if value.opcode == op.GEP else None
            added = constant_of(value, op.ADD)
            if steps is not None and not steps.indices:
                self.constant += steps.constant
                self.flags &= op.NUW if value.flags & op.INBOUNDS else 0
            elif added is not None:
                self.constant += added.value
                self.flags &= value.flags if added.value >= 0 else value.flags & op.NSW
            else:
                break
            value = value.operands[0]
        self.origin = value


def _span(loop: Loop, test: Instruction, limit: int) -> Trips | None:
    """For a counter whose start and bound are one value plus constants, as in `for (p = a; p != a + 4; p++)`."""
    comparison, layout = test.operands[0], loop.header.function.module.layout
    if not isinstance(comparison, Instruction) or comparison.opcode != op.ICMP:
        return None
    predicate = _staying_predicate(loop, test, comparison)
    tested, bound = _Offset(comparison.operands[0], layout), _Offset(comparison.operands[1], layout)
    if _is_carried(bound.origin, loop):
        predicate, tested, bound = op.swapped(predicate), bound, tested
    phi = tested.origin
    first = start_of(phi, loop)
    if first is None or not isinstance(phi, Instruction):
        return None
    start, step = _Offset(first, layout), _Offset(phi.value_from(loop.latches[0]), layout)
    if start.origin is not bound.origin or step.origin is not phi:
        return None
    needed = 0 if op.is_equality(predicate) else op.NSW if op.is_signed(predicate) else op.NUW
    is_exact = tested.flags & bound.flags & start.flags & step.flags & needed == needed
    distance = bound.constant - start.constant - tested.constant
    # Whatever wraps, a counter that goes up by one comes to its bound, where a strict test fails.
    if not is_exact and not (step.constant == 1 and distance >= 0 and predicate in (op.ULT, op.SLT)):
        return None
    half = 1 << (layout.bits_of(phi.type) - 1 if phi.type.is_int else 15)
    for turn in range(min(limit, _MAX_SPAN)):
        gap = turn * step.constant - distance
        if abs(gap) >= half:
            break
        if not integer_compare(op.as_signed(predicate), gap, 0):
            return Trips(test, turn + 1, is_exact)
    return None


def _slice(loop: Loop, condition: Value) -> tuple[list[Instruction], list[Instruction]]:
    """What the condition is computed from: the header's phis that start as constants, and in order the rest."""
    phis: list[Instruction] = []
    needed: set[Value] = set()
    work = [condition]
    while work and len(needed) < _MAX_SLICE:
        inst = work.pop()
        if not isinstance(inst, Instruction) or inst in needed or not loop.contains(inst.block):
            continue
        if op.is_lanewise(inst.opcode):
            needed.add(inst)
            work += inst.operands
        elif isinstance(start_of(inst, loop), Constant):
            needed.add(inst)
            phis.append(inst)
            work.append(inst.value_from(loop.latches[0]))
    steps: list[Instruction] = []
    for block in loop.own_blocks if phis else []:
        steps += [each for each in block.instructions() if each in needed and each.opcode != op.PHI]
    return phis, steps
