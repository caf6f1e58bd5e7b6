"""Decides which loops to unroll, and how far. Inner loops go first, and each round may open the way for another."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import Loop, loops_of
from treadle.analysis.pointers import object_of, object_size
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant
from treadle.ir.effects import effects_of
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.cfg import delete_blocks, is_crowded, is_plain_branch, remove_unreachable
from treadle.passes.edits import can_be_copied
from treadle.passes.loop_forms import shallow_loops
from treadle.passes.manager import Context, Pass
from treadle.passes.sroa import SROA
from treadle.passes.ssa import promote
from treadle.passes.unroll.copies import Copier
from treadle.passes.unroll.hints import Hints
from treadle.passes.unroll.partial import counter_of, lengthen, run_ahead
from treadle.passes.unroll.trips import Trips, count_trips, exit_tests, start_of

# Sizes of a loop once it is unrolled, in instructions that do not fold.
_SIZE: Final = 100
_GPU_SIZE: Final = 300
_ARRAY_SIZE: Final = 4000  # on a GPU, where that may free an array from the stack
_HINTED_SIZE: Final = 16_000
_GROWTH: Final = 40_000  # all that is copied in one function, folded or not
_MAX_ARRAY: Final = 1024  # bytes: a thread's registers hold no more
_MAX_EXITS: Final = 256  # edges out of the copies, each of which lengthens phis
_MAX_ROUNDS: Final = 8
_DEFAULT_COUNT: Final = 4  # for a hint that names none
_MAX_COUNT: Final = 1024


class _Body:
    """What a loop holds."""

    def __init__(self, loop: Loop) -> None:
        self.blocks = sorted(loop.blocks(), key=_number)
        self.total = 0
        self.size = 1  # without what folds when the counters are constants
        self.is_copyable = True
        self.is_convergent = False
        self.indexes_array = False
        counted: set[Value] = {
            phi for phi in loop.header.phis() if isinstance(start_of(phi, loop.latches[0]), Constant)
        }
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
            return
        elif opcode == op.GEP and not self.indexes_array:
            base = object_of(inst)
            if base is not None and base.opcode == op.ALLOCA and not _are_constants(inst.operands[1:], set()):
                self.indexes_array = 0 <= object_size(base, inst.block.function.module.layout) <= _MAX_ARRAY
        if op.ADD <= opcode <= op.SELECT and not inst.type.is_float and _are_constants(inst.operands, counted):
            counted.add(inst)
        elif opcode != op.COND_BR or inst.operands[0] not in counted:
            self.size += 1


def _number(block: Block) -> int:
    return block.number


def _are_constants(values: list[Value], counted: set[Value]) -> bool:
    for value in values:
        if not isinstance(value, Constant) and value not in counted:
            return False
    return True


class _Round:
    def __init__(self, function: Function, context: Context, budget: int, is_partial: bool) -> None:
        self.function = function
        self.is_gpu = context.target.is_gpu
        self.budget = budget
        self.is_partial = is_partial
        self.dominators = dominators_of(function)
        self.slots: list[Instruction] = []

    def run(self) -> bool:
        stale: set[Loop | None] = set()
        for loop in shallow_loops(self.function):
            if loop in stale or self._unroll(loop):
                stale.add(loop.parent)
        if stale:
            remove_unreachable(self.function)
            if self.slots:
                promote(self.function, self.slots)
        return bool(stale)

    def _unroll(self, loop: Loop) -> bool:
        hints = Hints(loop.hints())
        if len(loop.latches) != 1 or hints.count == 1 or (self.is_partial and not hints.is_wanted):
            return False
        tests = exit_tests(loop, self.dominators)
        if not self.is_partial and not tests:
            return False
        body, exits = _Body(loop), len(loop.exit_edges())
        if not body.is_copyable or not all(is_plain_branch(each.terminator) for each in loop.entries()):
            return False
        most = min(self.budget // body.total, self._allowance(loop, body, hints) // body.size)
        if exits > 1:
            most = min(most, _MAX_EXITS // exits)
        if self.is_partial:
            return self._unroll_partly(loop, body, hints, tests, min(hints.count or _DEFAULT_COUNT, most, _MAX_COUNT))
        for test in tests:
            trips = count_trips(loop, test, min(most, hints.count or most) + 1)
            if trips is not None and (trips.is_exact or trips.count <= _MAX_EXITS):
                self._unroll_fully(loop, body, trips)
                return True
        return False

    def _allowance(self, loop: Loop, body: _Body, hints: Hints) -> int:
        if hints.is_wanted:
            return _HINTED_SIZE
        if self.is_gpu and body.indexes_array:
            return _ARRAY_SIZE
        return 0 if loop.children else _GPU_SIZE if self.is_gpu else _SIZE

    def _unroll_fully(self, loop: Loop, body: _Body, trips: Trips) -> None:
        self.budget -= body.total * trips.count
        copier = Copier(loop, body.blocks, self.dominators)
        edges = copier.entries()
        for turn in range(1, trips.count + 1):
            if edges:
                test = trips.test if trips.is_exact or turn == trips.count else None
                edges = copier.turn(copier.enter(loop.header, edges, False), test, turn < trips.count)
        copier.mend_uses(self.slots)
        delete_blocks(body.blocks)

    def _unroll_partly(self, loop: Loop, body: _Body, hints: Hints, tests: list[Instruction], count: int) -> bool:
        if count < 2 or (loop.children and not hints.count):
            return False
        trips = count_trips(loop, tests[-1], _MAX_COUNT) if tests else None
        is_counted = trips is not None and trips.is_exact
        # Threads that would have run a convergent operation together could be parted between the two loops.
        counter = None if is_counted or body.is_convergent or not hints.allows_remainder else counter_of(loop)
        if counter is None and not hints.count and not is_counted:
            return False
        self.budget -= body.total * count
        copier = Copier(loop, body.blocks, self.dominators)
        if counter is not None:
            run_ahead(copier, count, counter)
        elif trips is not None and is_counted:
            lengthen(copier, count, trips.test, (trips.count - 1) % count)
        else:
            lengthen(copier, count, None, 0)
        copier.mend_uses(self.slots)
        if counter is None:
            delete_blocks(body.blocks)
        return True


def _unroll(function: Function, context: Context, is_partial: bool) -> bool:
    changed, budget = remove_unreachable(function), _GROWTH
    for _ in range(_MAX_ROUNDS):
        forest = loops_of(function)
        if not forest.loops or not forest.is_reducible:
            break
        work = _Round(function, context, budget, is_partial)
        if not work.run():
            break
        changed, budget = True, work.budget
        if not is_partial:  # what leaves memory now is not copied again with the loops around
            context.run_on(function, [SROA])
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
