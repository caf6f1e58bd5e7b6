"""Where each register of a machine function holds a value that is still needed.

Instruction i reads at point 2i and writes at point 2i + 1. A register's ranges are half-open, and may leave holes.
"""

from __future__ import annotations

from typing import Final, final

from treadle.targets.x86_64 import forms
from treadle.targets.x86_64.machine import VIRTUAL, Inst, MachineFunction

_MAX_FLOW_BITS: Final = 1 << 29  # blocks, times the registers that cross their edges


def members(bits: int) -> list[int]:
    found: list[int] = []
    while bits:
        found.append(bits.bit_length() - 1)
        bits ^= 1 << found[-1]
    return found


@final
class Liveness:
    """If it `is_local`, no flow is followed, and the registers that cross a block's edge have no useful ranges.

    It is so when asked, and for a function whose sets of live registers would take too much memory.
    """

    def __init__(self, function: MachineFunction, is_local: bool) -> None:
        count = len(function.is_xmm)
        self.function = function
        self.ranges: list[list[int]] = [[] for _ in range(count)]  # start, end, start, end, ...
        self.costs = [0] * count  # of keeping it in memory
        self.crossing: list[int] = []  # the registers that are live into some block
        self.copies: list[tuple[int, int, int]] = []  # frequency, destination, source
        self.ties: list[int] = []  # pairs that save a move if they share a register
        self.calls: list[int] = []  # the points at which the caller-saved registers are lost
        self.calls_before = [0]  # for each call, and then the end: the frequencies of those before it
        self.starts: list[int] = []  # the first point of each block, and then the end
        self._registers: list[int] = []  # of each event, in order
        self._points: list[int] = []  # a use's end, or minus a definition's start
        self._first_events: list[int] = []
        self._frequency = 1
        self._list_events()
        exposed = self._find_crossing()
        blocks = len(function.blocks)
        live_in, live_out = [0] * blocks, [0] * blocks
        self.is_local = is_local or blocks * len(self.crossing) > _MAX_FLOW_BITS
        if not self.is_local and self.crossing:
            self._flow(exposed, live_in, live_out)
        self._build_ranges(live_in, live_out)

    def _event(self, register: int, point: int) -> None:
        if register >= VIRTUAL or (register >= 0 and not self.function.reserved >> register & 1):
            self._registers.append(register)
            self._points.append(point)
            self.costs[register] += self._frequency

    def _list_events(self) -> None:
        point = 1
        for block in self.function.blocks:
            self.starts.append(point - 1)
            self._first_events.append(len(self._points))
            self._frequency = block.frequency
            for inst in block.code:
                self._visit(inst, point)
                point += 2
        self.starts.append(point - 1)
        self._first_events.append(len(self._points))

    def _visit(self, inst: Inst, point: int) -> None:
        form, left, moves, memory = inst.form, inst.left, inst.moves, inst.memory
        late = point  # a two-address instruction has written `out` by the time it reads these
        if form.shape == forms.COMBINES or form.shape == forms.CHANGES:
            late += 1
            if form.traits & forms.COMMUTES and inst.right >= 0:
                late = point
                self.ties += [inst.out, left, inst.out, inst.right]
            else:
                self.ties += [inst.out, left]
        elif form is forms.MOVE:
            self.copies.append((self._frequency, inst.out, left))
        elif form.traits & forms.CALLS:
            self.calls.append(point)
            self.calls_before.append(self.calls_before[-1] + self._frequency)
        if left >= 0:
            self._event(left, point)
        if memory is not None:
            self._event(memory.base, point if memory.base == left else late)
            self._event(memory.index, point if memory.index == left else late)
        elif inst.right >= 0:
            self._event(inst.right, point if inst.right == left else late)
        if moves:
            for index in range(0, len(moves), 2):
                self._event(moves[index + 1], point)
                self.copies.append((self._frequency, moves[index], moves[index + 1]))
            for index in range(0, len(moves), 2):
                self._event(moves[index], -point)
        if inst.reads or inst.writes:
            for register in members(inst.reads):
                self._event(register, late)
            for register in members(inst.writes):
                self._event(register, -point)
        if inst.out >= 0:
            self._event(inst.out, -point)

    def _find_crossing(self) -> list[list[int]]:
        """For each block, the virtual registers that it reads before it writes them."""
        seen, is_crossing = [-1] * len(self.costs), [False] * len(self.costs)
        exposed: list[list[int]] = []
        for number in range(len(self.function.blocks)):
            exposed.append([])
            for event in range(self._first_events[number], self._first_events[number + 1]):
                register = self._registers[event]
                if seen[register] != number and register >= VIRTUAL:
                    seen[register] = number
                    if self._points[event] > 0:
                        exposed[number].append(register)
                        if not is_crossing[register]:
                            is_crossing[register] = True
                            self.crossing.append(register)
        return exposed

    def _flow(self, exposed: list[list[int]], live_in: list[int], live_out: list[int]) -> None:
        """Solves for sets whose bit i stands for `crossing[i]`."""
        blocks, bits = self.function.blocks, [-1] * len(self.costs)
        for bit, register in enumerate(self.crossing):
            bits[register] = bit
        defined = [0] * len(blocks)
        for number in range(len(blocks)):
            for register in exposed[number]:
                live_in[number] |= 1 << bits[register]
            for event in range(self._first_events[number], self._first_events[number + 1]):
                if self._points[event] < 0 and bits[self._registers[event]] >= 0:
                    defined[number] |= 1 << bits[self._registers[event]]
        changed = True
        while changed:
            changed = False
            for block in reversed(blocks):
                number, live = block.number, 0
                for successor in block.successors:
                    live |= live_in[successor.number]
                if live != live_out[number]:
                    live_out[number], changed = live, True
                    live_in[number] |= live ^ (live & defined[number])

    def _build_ranges(self, live_in: list[int], live_out: list[int]) -> None:
        """Walks backwards. Between two blocks it visits only the registers that are live on just one side."""
        ranges, ends, following = self.ranges, [0] * len(self.costs), 0
        for number in range(len(live_in) - 1, -1, -1):
            edge = self.starts[number + 1]
            for bit in members(following ^ live_out[number]):
                register = self.crossing[bit]
                if ends[register]:
                    ranges[register] += [ends[register], edge]
                ends[register] = 0 if ends[register] else edge
            for event in range(self._first_events[number + 1] - 1, self._first_events[number] - 1, -1):
                register, point = self._registers[event], self._points[event]
                if point < 0:
                    ranges[register] += [ends[register] or 1 - point, -point]
                    ends[register] = 0
                elif point > ends[register]:
                    ends[register] = point
            following = live_in[number]
        for register, end in enumerate(ends):
            if end:
                ranges[register] += [end, 0]
            ranges[register].reverse()
