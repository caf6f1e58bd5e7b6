"""Finds two accesses that conflict and that nothing orders.

Two accesses conflict if different threads make them to the same byte, one of them writes, and they are not both
*strong* (atomic or volatile). That makes four *kinds* of access: read or write, weak or strong.

Every access gets a *stamp*, which packs its time and its lane into one integer; zero means no access. Memory is cut
into *cells*, and for each kind a *history* holds stamps for every cell. A new access is compared with the stamps of the
kinds that it conflicts with, and `ordering` says whether its lane is known to come after each of them. A history is
only a log until something has to be checked against it, so reading what nobody writes costs almost nothing.

An example, in one block, with a shared word x:

    time 1   lane 0 writes x     x's cell in the history of writes gets the stamp (1, lane 0)
             a barrier           the block now knows all that it did before time 2
    time 2   lane 40 reads x     it meets (1, lane 0), and 1 is before 2: ordered. The read is logged
    time 3   lane 0 writes x     the log of reads is folded into stamps. It meets (2, lane 40), and 2 is not before 2,
                                 so this is a race. A second barrier would have moved the block's time to 3
"""

from __future__ import annotations

import bisect
from dataclasses import dataclass
from typing import Final

import numpy as np

from treadle.errors import KernelFault
from treadle.ir.gpu import spaces
from treadle.ir.metadata import NOWHERE, Location
from treadle.simulator.numeric.formats import Array
from treadle.simulator.state.ordering import Channel, Ordering
from treadle.simulator.state.regions import Region
from treadle.simulator.state.threads import LANE_BITS, MAX_LANES, Batch, groups, spread, where

WRITE: Final = 1
STRONG: Final = 2  # atomic or volatile
_CONFLICTS: Final = [
    [other for other in (1, 3, 0, 2) if (kind | other) & WRITE and not kind & other & STRONG] for kind in range(4)
]
_LOG_LIMIT: Final = 1 << 21  # addresses


@dataclass(frozen=True)
class MemoryAccess:
    """An instruction that reaches memory. It moves pieces of `unit` bytes, at `offsets` counted in those."""

    loc: Location
    verb: str
    space: int
    size: int
    align: int
    unit: int
    offsets: tuple[int, ...] = (0,)
    strong: bool = False
    observes: bool = False  # whether its result is used

    @property
    def writes(self) -> bool:
        return self.verb != "reads"


class _History:
    """The accesses of one kind to one region.

    Many threads may read a cell, and there is room for two stamps: `stamps[0]` has the latest, and `stamps[1]` the
    other thread's that a later access is least likely to be ordered after. `log` has what is in neither yet.
    """

    def __init__(self) -> None:
        self.log: list[tuple[int, Array, Array]] = []  # time, lanes, bytes
        self.logged = 0
        self.latest = 0
        self.stamps: list[Array] = []


class _Shadow:
    """A region's histories, by kind. A cell has `1 << shift` bytes: 16 at first, and fewer once an access needs it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.shift = 4
        self.histories: dict[int, _History] = {}
        self.channels: dict[int, Channel] = {}

    def refine(self, access: MemoryAccess) -> None:
        shift = min(access.align, access.size & -access.size).bit_length() - 1
        if shift < self.shift:
            for history in self.histories.values():
                history.stamps = [row.repeat(1 << self.shift - shift) for row in history.stamps]
            self.shift = shift

    def cells(self, lanes: Array, index: Array, size: int) -> tuple[Array, Array]:
        """Each cell that is touched, and its lane."""
        first, count = spread(index >> self.shift, len(lanes)), size >> self.shift
        return (first, lanes) if count == 1 else ((first[:, None] + np.arange(count)).ravel(), lanes.repeat(count))

    def blank(self) -> Array:
        return np.zeros((self.size + 15 & ~15) >> self.shift, np.int64)


class RaceDetector:
    """For one launch."""

    def __init__(self, batch: Batch, allows_replicas: bool) -> None:
        self.allows_replicas = allows_replicas
        self._accesses = [MemoryAccess(NOWHERE, "reads", 0, 0, 0, 0)]  # by time, which starts at 1
        self._starts: list[tuple[int, int]] = [(1, 0)]  # each batch's first time and first thread
        self._shadows: dict[Region, _Shadow] = {}
        self.ordering = Ordering(batch, 1)

    def next_batch(self, batch: Batch) -> None:
        self._shadows = {region: shadow for region, shadow in self._shadows.items() if region.space != spaces.SHARED}
        self.ordering = Ordering(batch, self.ordering.now)
        self._starts.append((self.ordering.now, batch.first_thread))

    def check(self, access: MemoryAccess, region: Region, lanes: Array, index: Array) -> None:
        """Checks and records an access. `index` is where each lane's starts in the region's data."""
        ordering, kind = self.ordering, access.writes | STRONG * access.strong
        shadow = self._shadows.get(region) or self._shadows.setdefault(region, _Shadow(len(region.data)))
        shadow.refine(access)
        time = ordering.now
        self._tick(access)
        if region.space == spaces.SHARED:  # only its own block reaches it, so what a barrier has ordered can go
            shadow.histories = {k: h for k, h in shadow.histories.items() if h.latest >= ordering.quiet_before}
        rivals = [shadow.histories[other] for other in _CONFLICTS[kind] if other in shadow.histories]
        own = shadow.histories.get(kind) or shadow.histories.setdefault(kind, _History())
        own.latest = time
        if rivals or kind == WRITE:
            cells, owners = shadow.cells(lanes, index, access.size)
            for rival in rivals:
                self._fold(shadow, rival)
                for row in rival.stamps:
                    self._compare(access, region, cells << shadow.shift, owners, row.take(cells))
        if kind == WRITE:
            own.stamps = own.stamps or [shadow.blank()]
            stamps = own.stamps[0][cells] = owners + (time << LANE_BITS)
            winners = own.stamps[0].take(cells)
            if (winners != stamps).any():  # two lanes of this one instruction wrote the same cell
                self._compare(access, region, cells << shadow.shift, owners, winners)
        else:
            own.log.append((time, lanes, index))
            own.logged += len(lanes) + 64
            if own.logged > _LOG_LIMIT:
                self._fold(shadow, own)

    def check_replicated(
        self, access: MemoryAccess, region: Region, lanes: Array, index: Array, values: list[Array]
    ) -> None:
        """Checks a write, but for the places to which several of its lanes write one value."""
        order = np.argsort(index, kind="stable")
        pairs = np.flatnonzero(index[order[1:]] == index[order[:-1]])
        first, second = order[pairs], order[pairs + 1]
        if len(pairs) and all(len(value) == 1 or (value[first] == value[second]).all() for value in values):
            alone = np.ones(len(lanes), bool)
            alone[first] = alone[second] = False
            lanes, index = lanes[alone], index[alone]
        if len(lanes):
            self.check(access, region, lanes, index)

    def _fold(self, shadow: _Shadow, history: _History) -> None:
        """Turns a log into stamps. One stamp wins each cell, and those that it displaces compete for second place."""
        for time, lanes, index in history.log:
            access = self._accesses[time]
            cells, owners = shadow.cells(lanes, index, access.size)
            history.stamps = history.stamps or [shadow.blank()]
            latest, stamps = history.stamps[0], owners + (time << LANE_BITS)
            displaced = latest.take(cells)
            latest[cells] = stamps
            winners = latest.take(cells)
            for losers in (displaced, stamps):
                self._keep_farthest(shadow, history, cells, winners, losers)
        history.log, history.logged = [], 0

    def _keep_farthest(self, shadow: _Shadow, history: _History, cells: Array, winners: Array, losers: Array) -> None:
        """Gives second place to a loser that is farther from the winner than the stamp which has it now.

        NumPy keeps the last of several stores to a cell, so the winner is the highest lane. The losers are reversed
        so that the lowest lane, which is the farthest from it, is stored last.
        """
        apart = np.flatnonzero(self._suspects(winners & MAX_LANES - 1, losers, self._start_of(int(winners[0]))))[::-1]
        if len(apart):
            if len(history.stamps) == 1:
                history.stamps.append(shadow.blank())
            cells, winners, losers, kept = cells[apart], winners[apart], losers[apart], history.stamps[1]
            better = self._distance(winners, losers) >= self._distance(winners, kept.take(cells))
            kept[cells[better]] = losers[better]

    def _start_of(self, stamp: int) -> int:
        return self._batch_at(stamp >> LANE_BITS)[0]

    def _batch_at(self, time: int) -> tuple[int, int]:
        return self._starts[bisect.bisect_right(self._starts, time, key=lambda start: start[0]) - 1]

    def _distance(self, winners: Array, stamps: Array) -> Array:
        """A number that grows as an access that follows a winner is less sure to follow the other stamp too.

        Another block's ranks 3, another warp's 2 and another lane's 1, but within a block 0 if a barrier has passed
        since. Among equal ranks, the more recent is the farther.
        """
        width, lanes, others = self.ordering.batch.width, winners & MAX_LANES - 1, stamps & MAX_LANES - 1
        foreign = (others // width != lanes // width) | (stamps < self._start_of(int(winners[0])) << LANE_BITS)
        times = stamps >> LANE_BITS
        pending = times >= self.ordering.barrier_times(lanes)
        rank = np.where(foreign, 3, np.where(others >> 5 != lanes >> 5, 2, others != lanes) * pending)
        return np.where(stamps == 0, 0, rank << 40 | times)

    @staticmethod
    def _suspects(lanes: Array, stamps: Array, start: int) -> Array:
        """Which stamps are of other threads than these lanes, of the batch that began at `start`."""
        other: Array = stamps & MAX_LANES - 1 != lanes
        if start > 1:
            other |= stamps < start << LANE_BITS
        other &= stamps != 0
        return other

    def _compare(self, access: MemoryAccess, region: Region, places: Array, lanes: Array, stamps: Array) -> None:
        """Raises unless each lane follows its stamp. Barriers settle most at once, and the rest go one by one."""
        ordering = self.ordering
        suspects = np.flatnonzero(self._suspects(lanes, stamps, ordering.start))
        if not len(suspects):
            return
        times, others = stamps[suspects] >> LANE_BITS, stamps[suspects] & MAX_LANES - 1
        recent = times >= ordering.start
        ordered = recent & ordering.synchronised(lanes[suspects], others * recent, times)
        for position in suspects[~ordered].tolist():
            lane, stamp, place = int(lanes[position]), int(stamps[position]), int(places[position])
            if not ordering.acquired(lane, *self._author(stamp)) and not self._has_seen(region, place, lane, stamp):
                raise self._report(access, region.describe(place % region.stride), lane, *self._author(stamp))

    def _author(self, stamp: int) -> tuple[int, int]:
        """The thread of the grid, and the time."""
        time, lane = divmod(stamp, MAX_LANES)
        return self._batch_at(time)[1] + lane, time

    def _has_seen(self, region: Region, place: int, lane: int, stamp: int) -> bool:
        """Whether a lane follows a strong read that saw this strong write, as one does that drew the last ticket."""
        shadow, ordering, earlier = self._shadows[region], self.ordering, self._accesses[stamp >> LANE_BITS]
        if not earlier.strong or not earlier.writes:
            return False
        for history in [history for kind, history in shadow.histories.items() if kind & STRONG]:
            self._fold(shadow, history)
            for later in [int(row[place >> shadow.shift]) for row in history.stamps]:
                thread, time = self._author(max(later, stamp))
                if later > stamp and self._accesses[time].observes:
                    near = [np.array([each]) for each in (lane, later % MAX_LANES, time)]
                    has_met = time >= ordering.start and ordering.synchronised(*near)[0]
                    if has_met or ordering.acquired(lane, thread, time):
                        return True
        return False

    def _report(self, access: MemoryAccess, what: str, lane: int, thread: int, time: int) -> KernelFault:
        batch, earlier = self.ordering.batch, self._accesses[time]
        other = f"{batch.name(thread - batch.first_thread)} {earlier.verb} it at {where(earlier.loc)}"
        return batch.fault(
            "race", access.loc, lane, f"{access.verb} {what}, and {other}, with nothing to order the two"
        )

    def release(self, region: Region, lanes: Array, index: Array) -> None:
        """After a strong write: what its threads have fenced can now be learnt by reading that place."""
        if self.ordering.has_fences:
            channels = self._shadows[region].channels
            for place, positions in groups(spread(index, len(lanes))):
                self.ordering.release(channels.setdefault(place, Channel()), lanes[positions])

    def exchange(self, region: Region, lanes: Array, index: Array, wrote: Array) -> None:
        """After an atomic operation, in which a block learns nothing from those whose turn came later."""
        fenced = self.ordering.has_fences and wrote.any()
        for _, turn in groups(self.ordering.batch.block_of[lanes]) if fenced else [(0, np.arange(len(lanes)))]:
            self.release(region, lanes[turn[wrote[turn]]], index[turn[wrote[turn]]])
            self.acquire(region, lanes[turn], index[turn])
            self._tick(self._accesses[-1])

    def _tick(self, access: MemoryAccess) -> None:
        self._accesses.append(access)
        self.ordering.now += 1

    def acquire(self, region: Region, lanes: Array, index: Array) -> None:
        """After a strong read: its threads learn what has been released at that place."""
        channels = self._shadows[region].channels
        for place, positions in groups(spread(index, len(lanes))) if channels else []:
            if place in channels:
                self.ordering.acquire(channels[place], lanes[positions])
