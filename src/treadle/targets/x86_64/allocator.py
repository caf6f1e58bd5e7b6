"""Linear-scan register allocation over live ranges with holes.

Registers that a copy joins are merged first, if they are never live together. The scan then takes each in order of
its start. Where none is free, the cheapest holders are evicted and get a second chance; what is left lives in memory.
A value that outlives calls takes a callee-saved register, or else is split around each call if that costs less.
"""

from __future__ import annotations

import heapq
import math
from bisect import bisect_left, bisect_right
from typing import Final, final

from treadle.targets.x86_64.abi import CALLEE_SAVED, CALLER_SAVED
from treadle.targets.x86_64.liveness import Liveness
from treadle.targets.x86_64.machine import NONE, VIRTUAL, XMM0, MachineFunction, Slot

# What a machine register is doing at a point.
_HELD: Final = b"\1"
_FREE: Final = b"\0"
_MAX_HOLDERS: Final = 64  # that are weighed against a newcomer, for each machine register


class Allocation:
    """`places[r]` is a machine register, or VIRTUAL plus an index into `slots`."""

    def __init__(self, places: list[int], slots: list[Slot], saved: list[int]) -> None:
        self.places = places
        self.slots = slots
        self.saved = saved  # the callee-saved registers that are used
        self.around_calls: dict[int, list[int]] = {}  # by a call's number: the registers to store and load again
        self.homes: dict[int, int] = {}  # the place where each of those waits


def allocate(function: MachineFunction, quickly: bool) -> Allocation:
    """`quickly` gives registers only to values that stay inside a block, and so needs no analysis of flow."""
    return _Scan(function, quickly).run()


def overlap(first: list[int], second: list[int]) -> bool:
    if len(first) > len(second):
        first, second = second, first
    for index in range(0, len(first), 2):
        at = bisect_right(second, first[index])
        if at & 1 or (at < len(second) and second[at] < first[index + 1]):
            return True
    return False


@final
class _Scan:
    def __init__(self, function: MachineFunction, quickly: bool) -> None:
        count = len(function.is_xmm)
        self.function = function
        self.liveness = Liveness(function, quickly)
        self.ranges = self.liveness.ranges
        self.costs = self.liveness.costs
        self.leaders = list(range(count))  # of merged registers
        self.places = [register if register < VIRTUAL else NONE for register in range(count)]
        self.hints: dict[int, list[int]] = {}
        self.busy = [bytearray(self.liveness.starts[-1] + 1) for _ in range(VIRTUAL)]
        self.holders: list[list[int]] = [[] for _ in range(VIRTUAL)]
        self.spilled: list[int] = []
        self.lasting = self._usable(CALLEE_SAVED)
        self.general = self._usable(CALLER_SAVED) + self.lasting
        self.lasting_first = self.lasting + self._usable(CALLER_SAVED)
        self.may_split: dict[int, None] = {}  # the registers that outlive calls and were offered any place
        self.vector = self._usable(list(range(XMM0, VIRTUAL)))

    def _usable(self, registers: list[int]) -> list[int]:
        return [register for register in registers if not self.function.reserved >> register & 1]

    def run(self) -> Allocation:
        for register in range(VIRTUAL):
            self._mark(register, self.ranges[register], _HELD)
        if self.liveness.is_local:
            for register in self.liveness.crossing:
                self.ranges[register] = []
                self.spilled.append(register)
        elif not self.function.returns_twice:  # after the second return, a slot must hold what it held at the first
            self._merge_copies()
        self._note_hints()
        count = len(self.places)
        order = [self.ranges[each][0] * count + each for each in range(VIRTUAL, count) if self.ranges[each]]
        order.sort()
        for key in order:
            register = key % count
            choices = self._choices(register)
            if not self._take_free(register, choices) and not self._evict_for(register, choices):
                self.spilled.append(register)
        slots = self._assign_slots()
        for register in range(VIRTUAL, count):
            self.places[register] = self.places[self._leader(register)]
        allocation = Allocation(self.places, slots, [each for each in self.lasting if _HELD in self.busy[each]])
        self._split_around_calls(allocation)
        return allocation

    def _leader(self, register: int) -> int:
        leaders = self.leaders
        while leaders[register] != register:
            leaders[register] = leaders[leaders[register]]
            register = leaders[register]
        return register

    def _merge_copies(self) -> None:
        self.liveness.copies.sort(reverse=True)
        for _, destination, source in self.liveness.copies:
            kept, lost = self._leader(destination), self._leader(source)
            if kept == lost or kept < VIRTUAL or lost < VIRTUAL or overlap(self.ranges[kept], self.ranges[lost]):
                continue
            if len(self.ranges[kept]) < len(self.ranges[lost]):
                kept, lost = lost, kept
            into, added = self.ranges[kept], self.ranges[lost]
            for index in range(0, len(added), 2):
                at = bisect_right(into, added[index])
                into[at:at] = added[index : index + 2]
            self.ranges[lost] = []
            self.leaders[lost] = kept
            self.costs[kept] += self.costs[lost]

    def _note_hints(self) -> None:
        for _, destination, source in self.liveness.copies:
            self._hint(destination, source)
        ties = self.liveness.ties
        for index in range(0, len(ties), 2):
            self._hint(ties[index], ties[index + 1])

    def _hint(self, first: int, second: int) -> None:
        first, second = self._leader(first), self._leader(second)
        if first != second:
            self.hints.setdefault(first, []).append(second)
            self.hints.setdefault(second, []).append(first)

    def _choices(self, register: int) -> list[int]:
        calls, before, ranges = self.liveness.calls, self.liveness.calls_before, self.ranges[register]
        is_xmm, crossed = self.function.is_xmm[register], 0
        for index in range(0, len(ranges) if calls else 0, 2):
            crossed += before[bisect_left(calls, ranges[index + 1])] - before[bisect_left(calls, ranges[index])]
        if crossed == 0:
            return self.vector if is_xmm else self.general
        if 2 * crossed >= self.costs[register] or self.function.returns_twice:
            return [] if is_xmm else self.lasting
        self.may_split[register] = None
        return self.vector if is_xmm else self.lasting_first

    def _split_around_calls(self, allocation: Allocation) -> None:
        calls = self.liveness.calls
        for register in self.may_split:
            place, ranges = self.places[register], self.ranges[register]
            if place < VIRTUAL and place not in self.lasting:
                if place not in allocation.homes:
                    size = 16 if place >= XMM0 else 8
                    allocation.homes[place] = VIRTUAL + len(allocation.slots)
                    allocation.slots.append(Slot(size, size))
                for index in range(0, len(ranges), 2):
                    for call in range(bisect_left(calls, ranges[index]), bisect_left(calls, ranges[index + 1])):
                        allocation.around_calls.setdefault(call, []).append(place)

    def _mark(self, place: int, ranges: list[int], state: bytes) -> None:
        for index in range(0, len(ranges), 2):
            self.busy[place][ranges[index] : ranges[index + 1]] = state * (ranges[index + 1] - ranges[index])

    def _is_free(self, place: int, ranges: list[int]) -> bool:
        busy = self.busy[place]
        if busy[ranges[0]]:
            return False
        for index in range(0, len(ranges), 2):
            if busy.find(1, ranges[index], ranges[index + 1]) >= 0:
                return False
        return True

    def _assign(self, register: int, place: int) -> None:
        self.places[register] = place
        self.holders[place].append(register)
        self._mark(place, self.ranges[register], _HELD)

    def _take_free(self, register: int, choices: list[int]) -> bool:
        ranges, hints = self.ranges[register], self.hints.get(register)
        if hints is not None:
            hinted, tried = self.lasting if choices is self.lasting_first else choices, 0
            for other in hints:
                place = self.places[other]
                if place != NONE and not tried >> place & 1 and place in hinted:
                    tried |= 1 << place
                    if self._is_free(place, ranges):
                        self._assign(register, place)
                        return True
        for place in choices:
            if self._is_free(place, ranges):
                self._assign(register, place)
                return True
        return False

    def _weight(self, register: int) -> float:
        """Spilling a long range relieves more of the code, and so is worth a higher cost."""
        ranges = self.ranges[register]
        return self.costs[register] / math.sqrt(ranges[-1] - ranges[0] + 16)

    def _evict_for(self, register: int, choices: list[int]) -> bool:
        ranges, least, best = self.ranges[register], self._weight(register), NONE
        victims: list[int] = []
        for place in choices:
            holders = [each for each in self.holders[place] if self.ranges[each][-1] > ranges[0]]
            self.holders[place] = holders
            if len(holders) > _MAX_HOLDERS or overlap(ranges, self.ranges[place]):
                continue
            rivals = [each for each in holders if overlap(ranges, self.ranges[each])]
            weight = 0.0
            for rival in rivals:
                weight += self._weight(rival)
            if weight < least:
                least, best, victims = weight, place, rivals
        if best == NONE:
            return False
        for victim in victims:
            self.places[victim] = NONE
            self.holders[best].remove(victim)
            self._mark(best, self.ranges[victim], _FREE)
        self._assign(register, best)
        for victim in victims:
            if not self._take_free(victim, self._choices(victim)):
                self.spilled.append(victim)
        return True

    def _assign_slots(self) -> list[Slot]:
        """A slot is used again once its last holder is dead for good."""
        slots: list[Slot] = []
        ends: list[list[tuple[int, int]]] = [[], []]  # heaps of the slots of each size, by when they fall free
        for start, register in sorted(
            [(self.ranges[each][0] if self.ranges[each] else 0, each) for each in self.spilled]
        ):
            is_xmm = self.function.is_xmm[register]
            heap = ends[1 if is_xmm else 0]
            if heap and heap[0][0] <= start and self.ranges[register]:
                index = heapq.heappop(heap)[1]
            else:
                index, size = len(slots), 16 if is_xmm else 8
                slots.append(Slot(size, size))
            self.places[register] = VIRTUAL + index
            if self.ranges[register] and not self.function.returns_twice:
                heapq.heappush(heap, (self.ranges[register][-1], index))
        return slots
