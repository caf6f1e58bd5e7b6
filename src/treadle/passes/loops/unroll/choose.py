"""Decides which loops to unroll, and how far. Inner loops go first, and each round may open the way for another."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import Loop, loops_of
from treadle.analysis.pointers import object_of, object_size
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant
from treadle.ir.effects import effects_of
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function
from treadle.ir.values import Instruction, Value
from treadle.passes.control.simplifycfg import SIMPLIFYCFG
from treadle.passes.loops.forms import merge_latches, shallow_loops
from treadle.passes.loops.unroll.copies import Copier
from treadle.passes.loops.unroll.hints import Hints
from treadle.passes.loops.unroll.partial import counter_of, lengthen, run_ahead
from treadle.passes.loops.unroll.trips import TripCounter, Trips, exit_tests, may_be_counted, start_of
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.sroa import SROA, entry_allocas
from treadle.passes.scalar.instcombine.worklist import INSTCOMBINE
from treadle.passes.utilities.cfg import delete_blocks, is_crowded, is_plain_branch, remove_unreachable
from treadle.passes.utilities.edits import can_be_copied
from treadle.passes.utilities.ssa import promote

# Sizes of a loop once it is unrolled, in instructions that do not fold.
_SIZE: Final = 100
_GPU_SIZE: Final = 300
_ARRAY_SIZE: Final = 6000  # on a GPU, where that may free an array from the stack
_HINTED_SIZE: Final = 16_000
_GROWTH: Final = 40_000  # all that is copied in one function, folded or not
_MAX_ARRAY: Final = 1024  # bytes: a thread's registers hold no more
_MAX_EXITS: Final = 256  # edges out of the copies, each of which lengthens phis
_PLAIN_EXITS: Final = 8  # tests that are left, where nothing but branches is gained
_MAX_ROUNDS: Final = 10
_DEFAULT_COUNT: Final = 4  # for a hint that names none
_MAX_COUNT: Final = 1024


class _Contents:
    """What a loop holds."""

    def __init__(self, loop: Loop) -> None:
        self.blocks = sorted(loop.blocks(), key=lambda block: block.number)
        self.layout = loop.header.function.module.layout
        self.total = 0
        self.size = 1  # without what folds when the counters are constants
        self.is_copyable = True
        self.is_convergent = False
        self.indexes_array = False
        counted: set[Value] = {phi for phi in loop.header.phis() if isinstance(start_of(phi, loop), Constant)}
        for block in self.blocks:
            if block.is_address_taken() or not is_plain_branch(block.terminator) or is_crowded(block):
                self.is_copyable = False
            for inst in block.instructions():
                self._add(inst, counted)

    def _add(self, inst: Instruction, counted: set[Value]) -> None:
        opcode = inst.opcode
        self.total += 1
        if opcode == op.CALL or opcode == op.ALLOCA:
            self.is_copyable = self.is_copyable and can_be_copied(inst)
            self.is_convergent = self.is_convergent or effects_of(inst) & op.CONVERGENT != 0
        elif opcode == op.PHI or opcode == op.BR:
            if inst.type.is_pointer and any(_is_in_array(each, self.layout) for each in inst.operands):
                self.indexes_array = True
            return
        elif opcode == op.GEP and not self.indexes_array:
            self.indexes_array = _is_in_array(inst, self.layout) and not _are_constants(inst.operands[1:], set())
        if op.is_lanewise(opcode) and not inst.type.is_float and _are_constants(inst.operands, counted):
            counted.add(inst)
        elif opcode != op.COND_BR or inst.operands[0] not in counted:
            self.size += 1


def _is_in_array(pointer: Value, layout: DataLayout) -> bool:
    base = object_of(pointer)
    return base is not None and base.opcode == op.ALLOCA and 0 <= object_size(base, layout) <= _MAX_ARRAY


def _are_constants(values: list[Value], counted: set[Value]) -> bool:
    for value in values:
        if not isinstance(value, Constant) and value not in counted:
            return False
    return True


class _Plan:
    """`count` turns become one. If they are all that `trips` has, no loop is left."""

    def __init__(self, loop: Loop, body: _Contents, count: int, trips: Trips | None, has_remainder: bool) -> None:
        self.loop = loop
        self.blocks = body.blocks
        self.cost = body.total * count
        self.count = count
        self.trips = trips
        self.has_remainder = has_remainder


class _Unroller:
    """A round plans for loops of which none holds another, and only then edits, since that ends the analyses."""

    def __init__(self, function: Function, context: Context, is_partial: bool) -> None:
        self.function = function
        self.is_gpu = context.target.is_gpu
        self.budget = _GROWTH
        self.trips = TripCounter()
        self.is_partial = is_partial
        self.dominators = dominators_of(function)

    def round(self) -> bool:
        if not loops_of(self.function).is_reducible:
            return False
        self.dominators = dominators_of(self.function)
        plans: list[_Plan] = []
        waiting: set[Loop | None] = set()
        for loop in shallow_loops(self.function):
            plan = None if loop in waiting else self._plan(loop)
            if plan is not None:
                plans.append(plan)
                self.budget -= plan.cost
            if plan is not None or loop in waiting:
                waiting.add(loop.parent)
        slots: list[Instruction] = []
        for each in plans:
            self._carry_out(each, slots)
        if plans:
            remove_unreachable(self.function)
        if slots:
            promote(self.function, slots)
        return bool(plans)

    def _plan(self, loop: Loop) -> _Plan | None:
        hints = Hints(loop.hints())
        if len(loop.latches) != 1 or hints.count == 1 or (self.is_partial and not hints.is_wanted):
            return None
        tests = [test for test in exit_tests(loop, self.dominators) if may_be_counted(loop, test)]
        if not tests and not self.is_partial:
            return None
        body, exits = _Contents(loop), loop.exit_edges()
        if not body.is_copyable or not all(is_plain_branch(each.terminator) for each in loop.entries()):
            return None
        if any(is_crowded(edge[1]) for edge in exits):
            return None
        most = min(self.budget // body.total, self._allowance(loop, body, hints) // body.size)
        if len(exits) > 1:
            most = min(most, _MAX_EXITS // len(exits))
        if self.is_partial:
            return self._partial_plan(loop, body, hints, tests, min(hints.count or _DEFAULT_COUNT, most, _MAX_COUNT))
        for test in tests if most > 0 else []:
            trips = self.trips.count(loop, test, min(most, hints.count or most) + 1)
            most_tests = _MAX_EXITS if hints.is_wanted or body.indexes_array else _PLAIN_EXITS
            if trips is not None and (trips.is_exact or trips.count <= most_tests):
                return _Plan(loop, body, trips.count, trips, False)
        return None

    def _partial_plan(
        self, loop: Loop, body: _Contents, hints: Hints, tests: list[Instruction], count: int
    ) -> _Plan | None:
        if count < 2 or (loop.children and not hints.count):
            return None
        trips = self.trips.count(loop, tests[-1], _MAX_COUNT) if tests else None
        if trips is not None and trips.is_exact:
            return _Plan(loop, body, count, trips, False)
        # Threads that would have run a convergent operation together could be parted between the two loops.
        has_remainder = not body.is_convergent and hints.allows_remainder and counter_of(loop) is not None
        return _Plan(loop, body, count, None, has_remainder) if has_remainder or hints.count else None

    def _allowance(self, loop: Loop, body: _Contents, hints: Hints) -> int:
        if hints.is_wanted:
            return _HINTED_SIZE
        if self.is_gpu and body.indexes_array:
            return _ARRAY_SIZE
        return 0 if loop.children else _GPU_SIZE if self.is_gpu else _SIZE

    def _carry_out(self, plan: _Plan, slots: list[Instruction]) -> None:
        counter = counter_of(plan.loop) if plan.has_remainder else None  # an earlier loop may have held its bound
        if plan.has_remainder and counter is None:
            return
        copier, trips = Copier(plan.loop, plan.blocks, self.dominators), plan.trips
        if counter is not None:
            run_ahead(copier, plan.count, counter)
        elif trips is None:
            lengthen(copier, plan.count, None, 0)
        elif self.is_partial:
            lengthen(copier, plan.count, trips.test, (trips.count - 1) % plan.count)
        else:
            _lay_out(copier, trips)
        copier.mend_uses(slots)
        if counter is None:
            delete_blocks(plan.blocks)


def _lay_out(copier: Copier, trips: Trips) -> None:
    edges = copier.entries()
    for turn in range(1, trips.count + 1):
        if edges:
            test = trips.test if trips.is_exact or turn == trips.count else None
            edges = copier.turn(copier.enter(copier.loop.header, edges, False), test, turn < trips.count)


def _unroll(function: Function, context: Context, is_partial: bool) -> bool:
    changed, is_tidy = remove_unreachable(function), True
    unroller = _Unroller(function, context, is_partial)
    for _ in range(_MAX_ROUNDS):
        changed |= merge_latches(function)
        if unroller.round():
            changed, is_tidy = True, is_partial
            if not is_partial:  # what leaves memory now is not copied again with the loops around
                context.run_on(function, [SROA])
        elif not is_tidy and entry_allocas(function):  # an index may have come out of another array
            context.run_on(function, [INSTCOMBINE, SIMPLIFYCFG, SROA])
            is_tidy = True
        else:
            break
    return changed


def unroll_fully(function: Function, context: Context) -> bool:
    return _unroll(function, context, False)


def unroll_partly(function: Function, context: Context) -> bool:
    return _unroll(function, context, True)


def unroll(function: Function, context: Context) -> bool:
    return context.run_on(function, [UNROLL_FULL, UNROLL_PARTIAL])


UNROLL_FULL: Final = Pass("loop-unroll-full", "replace short counted loops by their turns", unroll_fully)
UNROLL_PARTIAL: Final = Pass("loop-unroll-partial", "put several turns in one, where a hint asks", unroll_partly)
UNROLL: Final = Pass("loop-unroll", "unroll loops, fully or else partly", unroll)
