"""Runs one batch: picks the lanes that share a position, and takes them through segments until they part or wait."""

from __future__ import annotations

from typing import Final

import numpy as np

from treadle.errors import KernelFault
from treadle.ir.metadata import Location
from treadle.launching.device import Launch
from treadle.launching.limits import CALL_DEPTH, STACK_BYTES
from treadle.simulator.numeric.formats import Array
from treadle.simulator.program import Act, Compute, Edge, Program, Segment, Wait
from treadle.simulator.state.memory import DeviceMemory
from treadle.simulator.state.registers import RegisterFile
from treadle.simulator.state.taint import Held, Tainted, picked, plain, propagate
from treadle.simulator.state.threads import groups, no_callers
from treadle.simulator.waiting import Barriers, Party, Warps, deadlock

DEFAULT_LIMIT: Final = 1_000_000
_PATIENCE: Final = 1024  # trips round loops before others get a turn
_NOTHING: Final = np.zeros(0)

_Queue = dict[int, list[Array]]  # lanes, by position


class Machine:
    """`lanes` are the running ones, in order. `values` holds slots for just those, ahead of the register file."""

    def __init__(self, program: Program, launch: Launch, memory: DeviceMemory) -> None:
        self.program = program
        self.launch = launch
        self.memory = memory
        self.batch = batch = memory.batch
        self.ordering = None if memory.races is None else memory.races.ordering
        self.warps = Warps(batch, self.ordering)
        self.barriers = Barriers(batch, self.ordering)
        self.lanes = np.flatnonzero(batch.live)
        self.polled = False  # whether lanes have read what another may change, since they last went round a loop
        self.progressed = False  # whether an atomic operation has changed memory in that time
        self.clock = 0  # instructions that any lanes have run
        self._values: list[Held] = [program.constants.get(slot, _NOTHING) for slot in range(len(program.dtypes))]
        self._loaded: set[int] = set()
        self._dirty: set[int] = set()
        self._registers = RegisterFile(program.dtypes, batch.size)
        self._saved = RegisterFile(program.dtypes, 0)  # across recursive calls: all lanes' at each depth in turn
        self._depths = np.zeros(batch.size, np.int64)
        self._ready: _Queue = {}
        self._yielded: _Queue = {}
        self._trips = 0
        self._idle = 0  # turns in a row in which lanes only yielded
        self._snapshot: list[bytes] = []
        self._limit = DEFAULT_LIMIT if launch.limit is None else launch.limit
        self._counts = np.zeros(batch.size, np.int64)
        self._counted = 0  # the clock when the running lanes' counts were last brought up to date
        self._safe_until = self._limit  # no lane can pass the limit before the clock does this

    def run(self, arguments: dict[int, Array]) -> None:
        for slot, value in arguments.items():
            self._values[slot] = value
        self._ready[self.program.entry.position] = [self.lanes]
        self.batch.callers = self._callers
        try:
            while self._ready or self._wake():
                position = min(self._ready)
                parts = self._ready.pop(position)
                self.lanes = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts), kind="stable")
                self._run_lanes(self.program.segments[position])
        except KernelFault as fault:
            if fault.kind == "race" or self.memory.uninitialised is None:
                raise
            raise self.memory.uninitialised from None
        finally:
            self.batch.callers = no_callers  # or a cycle would keep the batch's memory

    def _callers(self, loc: Location, lane: int) -> list[Location]:
        """The calls by which a lane last came to a place, innermost first, as far as the first recursive one."""
        found: dict[int, Location] = {}
        while loc in self.program.calls and self.program.calls[loc][0] not in found:
            slot, sites = self.program.calls[loc]
            if slot in self._loaded:
                self._registers.write(slot, self.lanes, self._values[slot])
            loc = found[slot] = sites[plain(self._registers.read(slot, np.array([lane])))[0]]
        return list(found.values())

    def _wake(self) -> bool:
        """Lets waiting lanes go on, once no others can run."""
        released = self.warps.release()
        if self.memory.uninitialised is not None and not released:
            raise self.memory.uninitialised
        self._ready, self._yielded = self._yielded, {}
        released = released or self.barriers.release()
        self._idle = 0 if released or self.memory.changed or not self._ready else self._idle + 1
        self.memory.changed = False
        self._check_progress()
        for party in released:
            for slot, value in zip(party.wait.outputs, party.values, strict=True):
                self._registers.write(slot, party.lanes, value)
            self._ready.setdefault(party.wait.resume.position, []).append(party.lanes)
        if not self._ready and self.batch.live.any():
            raise deadlock(self.batch, self.warps.parties + self.barriers.stuck())
        return bool(self._ready)

    def _check_progress(self) -> None:
        """Lanes will never stop if a turn leaves everything as it was. That is looked for ever more rarely."""
        if self._idle < 4 or 1 not in (self._idle.bit_count(), (self._idle - 1).bit_count()):
            return
        positions = np.full(self.batch.size, -1)
        for position, parts in self._ready.items():
            positions[np.concatenate(parts)] = position
        state = [array.tobytes() for array in (positions, self._depths, *self._registers.rows())]
        if self._idle & 1 and state == self._snapshot:
            position = min(self._ready)
            what = "loops for ever, since nothing that it reads will change"
            raise self.batch.fault("limit", self.program.segments[position].loc, self._ready[position][0][0], what)
        self._snapshot = state

    def _run_lanes(self, segment: Segment | None) -> None:
        values, loaded = self._values, self._loaded
        while segment is not None:
            for slot in segment.reads:
                if slot not in loaded:
                    values[slot] = self._registers.read(slot, self.lanes)
            loaded.update(segment.reads, segment.writes)
            self._dirty.update(segment.writes)
            self._run_steps(segment.steps)
            self.clock += segment.weight
            if self.clock > self._safe_until:
                self._check_limit(segment.loc)
            finished, segment = segment, self._leave(segment)
            for slot in finished.frees:
                values[slot] = _NOTHING
        self._count()
        for slot in loaded:
            values[slot] = _NOTHING
        loaded.clear()
        self._dirty.clear()

    def _run_steps(self, steps: list[Compute | Act]) -> None:
        values, memory = self._values, self.memory
        for step in steps:
            inputs = [values[slot] for slot in step.inputs]
            careful = bool(memory.origins) and any(isinstance(value, Tainted) for value in inputs)
            if isinstance(step, Compute):
                result = propagate(step.function, inputs, step.monotone) if careful else step.function(*inputs)
                values[step.outputs[0]] = result
            else:
                for index, sink in enumerate(step.sinks if careful else ()):
                    inputs[index] = memory.use(inputs[index], self.lanes, sink, step.loc)
                for slot, output in zip(step.outputs, step.effect(self, *inputs) or (), strict=True):
                    values[slot] = output
            for slot in step.frees:
                values[slot] = _NOTHING

    def _leave(self, segment: Segment) -> Segment | None:
        """Sends the lanes on, and gives their next segment if they all run it at once."""
        if segment.wait is not None:
            return self._wait(segment.wait)
        if not segment.edges:
            self.batch.live[self.lanes] = False
            return None
        if segment.selector is None:
            return self._follow(segment.edges[0])
        selector = self.memory.use(self._values[segment.selector], self.lanes, "a branch", segment.loc)
        if selector.dtype == bool:
            taken = np.count_nonzero(selector)
            if taken in (0, len(selector)):
                return self._follow(segment.edges[segment.cases.get(int(taken > 0), 0)])
            ways = [(0, np.flatnonzero(~selector)), (1, np.flatnonzero(selector))]
        elif (selector == selector[0]).all():
            return self._follow(segment.edges[segment.cases.get(int(selector[0]), 0)])
        else:
            ways = groups(selector)
        self._save()
        for key, chosen in ways:
            edge, lanes = segment.edges[segment.cases.get(key, 0)], self.lanes[chosen]
            for target, source in zip(edge.targets, edge.sources, strict=True):
                self._registers.write(target, lanes, picked(self._values[source], chosen))
            self._queue_for(edge).setdefault(edge.target.position, []).append(lanes)
        return None

    def _follow(self, edge: Edge) -> Segment | None:
        if edge.targets:
            self._assign(edge.targets, [self._values[slot] for slot in edge.sources])
        return self._go_to(edge.target, self._queue_for(edge))

    def _assign(self, slots: list[int], values: list[Held]) -> None:
        for slot, value in zip(slots, values, strict=True):
            self._values[slot] = value
        self._loaded.update(slots)
        self._dirty.update(slots)

    def _go_to(self, target: Segment, queue: _Queue) -> Segment | None:
        if queue is self._ready and (not queue or target.position < min(queue)):
            return target
        self._save()
        queue.setdefault(target.position, []).append(self.lanes)
        return None

    def _queue_for(self, edge: Edge) -> _Queue:
        """Lanes that go round a loop stand back if they seem to be waiting for others, or have run for long."""
        if not edge.loops:
            return self._ready
        self._trips += 1
        spinning, self.polled, self.progressed = self.polled and not self.progressed, False, False
        return self._yielded if spinning or self._trips % _PATIENCE == 0 else self._ready

    def _save(self) -> None:
        for slot in self._dirty:
            self._registers.write(slot, self.lanes, self._values[slot])

    def _wait(self, wait: Wait) -> Segment | None:
        values = [self._values[slot] for slot in wait.inputs]
        known = 2 if wait.name == "treadle.warp.shuffle" else len(values)
        values[:known] = [
            self.memory.use(value, self.lanes, "a warp or block operation", wait.loc) for value in values[:known]
        ]
        party = Party(wait, self.lanes, values)
        if wait.name == "treadle.barrier.arrive":
            self.barriers.arrive_and_go_on(party)
            return self._go_to(wait.resume, self._ready)
        if wait.name.startswith("treadle.barrier"):
            self.barriers.arrive(party)
        elif (results := self.warps.arrive(party)) is not None:
            self._assign(wait.outputs, results)
            return self._go_to(wait.resume, self._ready)
        self._save()
        return None

    def read_clock(self) -> int:
        self.memory.changed = True
        return self.clock

    def _count(self) -> None:
        self._counts[self.lanes] += self.clock - self._counted
        self._counted = self.clock

    def _check_limit(self, loc: Location) -> None:
        self._count()
        counts = self._counts * self.batch.live
        if counts.max() > self._limit:
            what = f"is still running after {self._limit} instructions; if it does end, launch it with a higher limit"
            raise self.batch.fault("limit", loc, int(counts.argmax()), what)
        self._safe_until = self.clock + self._limit - int(counts.max())

    def push(self, loc: Location, slots: list[int], values: tuple[Held, ...]) -> None:
        """Saves what a recursive call would overwrite."""
        depths = self._depths[self.lanes]
        most = max(CALL_DEPTH, CALL_DEPTH * self.memory.stack.size // STACK_BYTES)
        if depths.max() >= most:
            raise self.batch.fault("limit", loc, self.lanes[depths.argmax()], f"is more than {most} calls deep")
        if (depths.max() + 1) * self.batch.size >= self._saved.size:
            self._saved.grow(2 * (int(depths.max()) + 1) * self.batch.size)
        places = depths * self.batch.size + self.lanes
        for slot, value in zip(slots, values, strict=True):
            self._saved.write(slot, places, value)
        self._depths[self.lanes] = depths + 1

    def pop(self, slots: list[int]) -> list[Held]:
        depths = self._depths[self.lanes] = self._depths[self.lanes] - 1
        places = depths * self.batch.size + self.lanes
        return [self._saved.read(slot, places) for slot in slots]
