"""Decides which loops to unroll next, and how far."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.evolution import Evolution
from treadle.analysis.evolution.steps import sides
from treadle.analysis.loops import Loop, loops_of
from treadle.analysis.pointers import object_of, object_size
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant
from treadle.ir.effects import effects_of
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.loops.forms import MAX_NEST, shallow_loops
from treadle.passes.loops.unroll.hints import Hints
from treadle.passes.loops.unroll.partial import counter_of
from treadle.passes.loops.unroll.trips import Trips, trips_of
from treadle.passes.utilities.cfg import is_crowded, is_plain_branch
from treadle.passes.utilities.edits import can_be_copied

# Sizes of a loop that has no hint, or only a bare one, once it is unrolled, in instructions that do not fold.
_SIZE: Final = 100
_GPU_SIZE: Final = 300
_ARRAY_SIZE: Final = 6000  # on a GPU, where that may free an array from the stack
_BARE_SIZE: Final = 32_768  # with a bare `#pragma unroll`, where it frees no array: more only makes the code longer
# All that is copied in one function, folded or not.
_GROWTH: Final = 40_000
_HINTED_GROWTH: Final = 1_000_000
_MAX_TURNS: Final = 16_384
_MAX_ARRAY: Final = 1024  # bytes: a thread's registers hold no more
_MAX_EXITS: Final = 256  # edges out of the copies, each of which lengthens phis
_MAX_HINTED_EXITS: Final = 4096
_PLAIN_EXITS: Final = 8  # tests that are left, where nothing but branches is gained
_LONG: Final = 16  # turns
_MAX_SLICE: Final = 16  # instructions that an index is followed through
_DEFAULT_COUNT: Final = 4  # for a hint that names none


class _Arrays:
    """The allocas that unrolling may free."""

    def __init__(self, layout: DataLayout) -> None:
        self.layout = layout
        self.known: dict[Value, bool] = {}

    def holds(self, pointer: Value) -> bool:
        base = object_of(pointer)
        if base is None or base.opcode != op.ALLOCA:
            return False
        if base not in self.known:
            geps = [use.user for use in base.uses if use.user.opcode == op.GEP]
            is_hopeful = all(_may_become_constant(gep.operands[-1]) for gep in geps)
            self.known[base] = is_hopeful and 0 <= object_size(base, self.layout) <= _MAX_ARRAY
        return self.known[base]


class _Contents:
    """What a loop holds."""

    def __init__(self, loop: Loop, arrays: _Arrays) -> None:
        self.arrays = arrays
        self.blocks = sorted(loop.blocks(), key=lambda block: block.number)
        self.total = 0
        self.size = 1  # without what folds when the counters are constants
        self.is_copyable = True
        self.is_convergent = False
        self.indexes_array = False
        counted: set[Value] = {phi for phi in loop.header.phis() if _starts_constant(phi, loop)}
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
            if inst.type.is_pointer and any(self.arrays.holds(each) for each in inst.operands):
                self.indexes_array = True
            return
        elif opcode == op.GEP and not self.indexes_array:
            self.indexes_array = not _are_constants(inst.operands[1:], set()) and self.arrays.holds(inst)
        if op.is_lanewise(opcode) and not inst.type.is_float and _are_constants(inst.operands, counted):
            counted.add(inst)
        elif opcode != op.COND_BR or inst.operands[0] not in counted:
            self.size += 1


def _may_become_constant(index: Value) -> bool:
    """Whether it is made of nothing but constants, counters, and what other allocas hold."""
    work, seen = [index], {index}
    while work and len(seen) < _MAX_SLICE:
        value = work.pop()
        if value.opcode == op.LOAD:
            base = object_of(value.operands[0])
            if base is not None and base.opcode != op.ALLOCA and not isinstance(base, Constant):
                return False
        elif isinstance(value, Argument):
            return False
        elif op.is_lanewise(value.opcode):
            fresh = [each for each in value.operands[value.opcode == op.SELECT :] if each not in seen]
            seen.update(fresh)
            work += fresh
    return True


def _are_constants(values: list[Value], counted: set[Value]) -> bool:
    for value in values:
        if not isinstance(value, Constant) and value not in counted:
            return False
    return True


def _starts_constant(phi: Value, loop: Loop) -> bool:
    both = sides(phi, loop)
    return both is not None and isinstance(both[0], Constant)


class Plan:
    """`count` turns become one. If they are all that `trips` has, no loop is left."""

    def __init__(self, loop: Loop, body: _Contents, count: int, trips: Trips | None, has_remainder: bool) -> None:
        self.loop = loop
        self.blocks = body.blocks
        self.cost = body.total * count
        self.count = count
        self.trips = trips
        self.has_remainder = has_remainder


class Planner:
    """For one function, whose loops share two budgets: one for those with a hint, and one for the rest."""

    def __init__(self, function: Function, is_gpu: bool, is_partial: bool) -> None:
        self.function = function
        self.is_gpu = is_gpu
        self.is_partial = is_partial
        self.budgets = {False: _GROWTH, True: _HINTED_GROWTH}
        self.is_patient = False  # whether a long loop waits until the arrays in it have been freed
        self.has_waited = False
        self.unmet: dict[Loop, str] = {}  # why the last round could not do as a hint asks
        self._evolution = Evolution(function)
        self._arrays = _Arrays(function.module.layout)
        self._plans: list[Plan] = []
        self._busy: set[Loop] = set()  # those that hold a loop with a plan, or are in one

    def round(self) -> list[Plan]:
        """Plans for loops of which none holds another, since an edit ends the analyses.

        Hints are met from the outside in: each instruction is then copied once, when all its counters are known. Other
        loops go from the inside out, as only then is their size known.
        """
        self._plans, self._busy, self.unmet = [], set(), {}
        forest = loops_of(self.function)
        if not forest.loops:
            return []
        self._evolution, self._arrays = Evolution(self.function), _Arrays(self.function.module.layout)
        shallow = shallow_loops(self.function)
        hints = {loop: Hints(loop.hints()) for loop in shallow}
        hinted = [loop for loop in shallow if hints[loop].is_wanted]
        if self.is_partial:
            order = hinted
        else:
            plain = [loop for loop in shallow if not hints[loop].is_wanted]
            order = [each for each in plain if not each.children] + hinted[::-1]
            order += [each for each in plain if each.children]
        for loop in order:
            if loop not in self._busy and hints[loop].count != 1 and (hints[loop].is_wanted or self.budgets[False]):
                self._consider(loop, hints[loop])
        for loop in forest.loops:
            if loop not in hints and Hints(loop.hints()).is_wanted:
                self.unmet[loop] = f"it holds loops past the limit of {MAX_NEST} deep"
        return self._plans

    def _consider(self, loop: Loop, hints: Hints) -> None:
        plan = self._plan(loop, hints)
        if plan is None:
            return
        if self.is_patient and plan.count >= _LONG and hints.is_wanted and self._gains_by_waiting(plan):
            self.has_waited = True
            return
        self._plans.append(plan)
        self.budgets[hints.is_wanted] -= plan.cost
        self._busy.update(loop.forest.loops[loop.index : loop.index + loop.size])
        outer = loop.parent
        while outer is not None and outer not in self._busy:
            self._busy.add(outer)
            outer = outer.parent

    def _gains_by_waiting(self, plan: Plan) -> bool:
        """Whether it has arrays that its counters do not index: `sroa` can then do once what it would in each turn."""
        varying: set[Value] = set(plan.loop.header.phis())
        has_array = False
        for block in plan.blocks:
            for inst in block.instructions():
                is_array = inst.opcode == op.GEP and self._arrays.holds(inst)
                has_array = has_array or is_array
                if op.is_computation(inst.opcode) and not varying.isdisjoint(inst.operands):
                    if is_array:
                        return False
                    varying.add(inst)
        return has_array

    def _plan(self, loop: Loop, hints: Hints) -> Plan | None:
        is_sound = len(loop.latches) == 1 and loop.forest.is_reducible
        trips = trips_of(loop, dominators_of(self.function), self._evolution) if is_sound else None
        if trips is None and not self.is_partial:
            return None
        body, exits = _Contents(loop, self._arrays), loop.exit_edges()
        is_sound = is_sound and body.is_copyable and all(is_plain_branch(each.terminator) for each in loop.entries())
        most = min(self.budgets[hints.is_wanted] // body.total, _MAX_TURNS)
        if len(exits) > 1:
            most = min(most, (_MAX_HINTED_EXITS if hints.is_wanted else _MAX_EXITS) // len(exits))
        if not is_sound or any(is_crowded(edge[1]) for edge in exits):
            self._note(loop, hints, trips, "its code cannot be copied")
            return None
        if trips is None or self.is_partial:
            return self._partial_plan(loop, body, hints, trips, most)
        if hints.is_wanted:
            most = min(most, hints.count or most)
            if not hints.count and not hints.is_full and not body.indexes_array:
                most = min(most, _BARE_SIZE // body.size)
        else:
            most = min(most, self._allowance(loop, body) // body.size)
            if not trips.is_exact and not body.indexes_array:
                most = min(most, _PLAIN_EXITS)
        # The last turn of a loop that tests first is only that test.
        is_short = trips.test.block is not loop.latches[0]
        return Plan(loop, body, trips.count, trips, False) if most and trips.count <= most + is_short else None

    def _partial_plan(self, loop: Loop, body: _Contents, hints: Hints, trips: Trips | None, most: int) -> Plan | None:
        trips = trips if trips is not None and trips.is_exact else None
        if hints.count > most or (trips is not None and not hints.count):
            self._note(loop, hints, trips, f"{hints.count or (trips and trips.count)} turns are past the limit")
        elif hints.is_full:
            self._note(loop, hints, trips, "the number of its turns is not a constant")
        count = hints.count if 0 < hints.count <= most else min(_DEFAULT_COUNT, most)
        if count < 2 or ((loop.children or hints.is_full) and not hints.count):
            return None
        if trips is not None:
            return Plan(loop, body, count, trips, False)
        # Threads that would have run a convergent operation together could be parted between the two loops.
        has_remainder = not body.is_convergent and hints.allows_remainder and counter_of(loop) is not None
        return Plan(loop, body, count, None, has_remainder) if has_remainder or hints.count else None

    def _note(self, loop: Loop, hints: Hints, trips: Trips | None, reason: str) -> None:
        """A bare `#pragma unroll` asks for nothing unless the count is a constant."""
        if hints.count or hints.is_full or (hints.is_wanted and trips is not None and trips.is_exact):
            self.unmet[loop] = reason

    def _allowance(self, loop: Loop, body: _Contents) -> int:
        if self.is_gpu and body.indexes_array:
            return _ARRAY_SIZE
        return 0 if loop.children else _GPU_SIZE if self.is_gpu else _SIZE
