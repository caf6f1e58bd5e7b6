"""Lanes that wait for each other, at warp operations and at barriers."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Final

import numpy as np

from treadle.errors import KernelFault
from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.ir.types import I32
from treadle.simulator.numeric.formats import Array
from treadle.simulator.numeric.functions import combiner
from treadle.simulator.program import WHOLE_WARP, Wait
from treadle.simulator.state.ordering import Channel, Ordering
from treadle.simulator.state.taint import Held, joined, picked, plain, rearranged
from treadle.simulator.state.threads import Batch, groups, spread, where

BARRIERS: Final = 16
_EVERY_LANE: Final = 0xFFFFFFFF


@dataclass
class Party:
    """Lanes at one wait, with its operands on arrival and its results on release."""

    wait: Wait
    lanes: Array
    values: list[Held]

    def part(self, chosen: Array) -> Party:
        return Party(self.wait, self.lanes[chosen], [picked(value, chosen) for value in self.values])


def _by_lane(batch: Batch, lanes: Array, values: Array) -> Array:
    table = np.zeros(batch.size, values.dtype)
    table[lanes] = values
    return table


def _as_words(flags: Array) -> Array:
    """A word for each warp, with a bit for each of its lanes."""
    return np.packbits(flags, bitorder="little").view("<u4").astype(np.int64)


def lane_bits(batch: Batch, lanes: Array, flags: Array | None = None) -> Array:
    """For each lane, which lanes of its warp are among these and have their flag set."""
    words: Array = _as_words(_by_lane(batch, lanes, np.ones(1, bool) if flags is None else flags))[lanes >> 5]
    return words


class Warps:
    """A lane waits until the live lanes of its mask have come to the same kind of operation, with the same mask."""

    def __init__(self, batch: Batch, ordering: Ordering | None) -> None:
        self.batch = batch
        self.ordering = ordering
        self.parties: list[Party] = []

    def arrive(self, party: Party) -> list[Held] | None:
        """The results, if the party need wait for nobody else."""
        lanes, mask = party.lanes, plain(party.values[0]).astype(np.int64)
        outside = mask >> (lanes & 31) & 1 == 0
        if outside.any():
            first = int(outside.argmax())
            what = f"is not in the mask {int(spread(mask, len(lanes))[first]):#010x} of its warp operation"
            raise self.batch.fault("barrier", party.wait.loc, lanes[first], what)
        if self._complete(lanes, mask).all():
            return self._exchange(party)
        self.parties.append(party)
        return None

    def _members(self, lanes: Array, mask: Array) -> Array:
        members: Array = mask & _as_words(self.batch.live)[lanes >> 5]
        return members

    def _complete(self, lanes: Array, mask: Array) -> Array:
        members = self._members(lanes, mask)
        if (mask == mask[0]).all():
            present = lane_bits(self.batch, lanes)
        else:
            team = np.unique(lanes >> 5 << 32 | members, return_inverse=True)[1]
            present = np.bincount(team, 1 << (lanes & 31)).astype(np.int64)[team]
        complete: Array = members & ~present == 0
        return complete

    def release(self) -> list[Party]:
        parties, self.parties, released = self.parties, [], []
        for key in dict.fromkeys(party.wait.key for party in parties):
            alike = [party for party in parties if party.wait.key == key]
            counts = [len(party.lanes) for party in alike]
            values = [joined(column, counts) for column in zip(*(party.values for party in alike), strict=True)]
            everyone = Party(alike[0].wait, np.concatenate([party.lanes for party in alike]), values)
            source = np.arange(len(alike)).repeat(counts)
            ready = self._complete(everyone.lanes, plain(values[0]).astype(np.int64))
            if ready.any():
                results = self._exchange(everyone.part(ready))
                for number, chosen in groups(source[ready]):
                    released.append(Party(alike[number].wait, everyone.lanes[ready], results).part(chosen))
            late = [party.part(~ready[source == number]) for number, party in enumerate(alike)]
            self.parties += [party for party in late if len(party.lanes)]
        return released

    def _exchange(self, party: Party) -> list[Held]:
        batch, lanes, name = self.batch, party.lanes, party.wait.name.removeprefix("treadle.warp.")
        mask = plain(party.values[0]).astype(np.int64)
        members = self._members(lanes, mask)
        if name == WHOLE_WARP:
            if (members != _EVERY_LANE).any():
                what = "is at a matrix operation, which needs all 32 threads of its warp"
                raise batch.fault("barrier", party.wait.loc, lanes[np.argmax(members != _EVERY_LANE)], what)
            return []
        if self.ordering is not None:
            whole = bool((members == self._members(lanes, np.array([_EVERY_LANE]))).all())
            self.ordering.synchronise_warps(lanes, members, whole)
        if name == "sync":
            return []
        if name == "shuffle":
            wanted = plain(party.values[1]).astype(np.int64) & 31
            source = np.where(members >> wanted & 1, lanes & ~31 | wanted, lanes)
            return [rearranged(value, lambda x: _by_lane(batch, lanes, x)[source]) for value in party.values[2:]]
        value = plain(party.values[1])
        if name == "ballot":
            return [(lane_bits(batch, lanes, value) & members).astype(np.uint32)]
        rows = _by_lane(batch, lanes, value).reshape(-1, WARP_SIZE)[lanes >> 5]
        if name == "match":
            return [(_as_words((rows == value[:, None]).ravel()) & members).astype(np.uint32)]
        others, combine = members & ~(1 << (lanes & 31)), combiner(name, I32)

        def include(total: Array, lane: int) -> Array:
            return np.where(others >> lane & 1, combine(total, rows[:, lane]), total)

        return [functools.reduce(include, range(WARP_SIZE), value)]


class Barriers:
    """Threads that have ended are not waited for. A barrier for a number of threads counts whole warps."""

    def __init__(self, batch: Batch, ordering: Ordering | None) -> None:
        self.batch = batch
        self.ordering = ordering
        self.waits: dict[Wait, int] = {}
        self._at = np.full(batch.size, -1)  # the number of each lane's wait
        self._barrier = np.zeros(batch.size, np.int64)
        self._wanted = np.zeros(batch.size, np.int64)
        self._aligned = np.zeros(batch.size, bool)
        self._vote = np.zeros(batch.size, bool)
        self._arrivals: dict[tuple[int, int], list[Channel]] = {}  # of warps that did not wait, by block and barrier

    def _check_number(self, party: Party) -> Array:
        numbers = plain(party.values[0])
        if numbers.max() >= BARRIERS:
            what = f"names barrier {numbers.max()}, and a block has only {BARRIERS}"
            raise self.batch.fault("barrier", party.wait.loc, party.lanes[numbers.argmax()], what)
        return numbers

    def arrive(self, party: Party) -> None:
        lanes = party.lanes
        self._at[lanes] = self.waits.setdefault(party.wait, len(self.waits))
        self._barrier[lanes] = self._check_number(party)
        for table, value in zip((self._wanted, self._aligned, self._vote), party.values[1:], strict=False):
            table[lanes] = plain(value)

    def arrive_and_go_on(self, party: Party) -> None:
        numbers = spread(self._check_number(party), len(party.lanes))
        for warp, chosen in groups(party.lanes >> 5):
            key = (warp * WARP_SIZE // self.batch.width, int(numbers[chosen[0]]))
            self._arrivals.setdefault(key, []).append(self._announce(party.lanes[chosen]))

    def _announce(self, lanes: Array) -> Channel:
        channel = Channel()
        if self.ordering is not None:
            self.ordering.arrive(channel, lanes)
        return channel

    def release(self) -> list[Party]:
        batch, waiting, released = self.batch, self._at >= 0, list[Party]()
        if not waiting.any():
            return released
        if self.ordering is not None:
            self._check_alignment(waiting)
        live = batch.live.reshape(batch.blocks, -1).sum(1)
        for number in np.flatnonzero(np.bincount(self._barrier[waiting])).tolist():
            here = (waiting & (self._barrier == number)).reshape(batch.blocks, -1)
            wanted = (self._wanted.reshape(here.shape) * here).max(1)
            whole = (here.sum(1) == live) & ((wanted == 0) | (wanted >= live))
            whole[[block for (block, at), warps in self._arrivals.items() if warps and at == number]] = False
            lanes = np.flatnonzero(here & whole[:, None])
            if len(lanes):
                if self.ordering is not None:
                    self.ordering.pass_barrier(whole, lanes)
                released += self._let_go(lanes, (self._vote.reshape(here.shape) & here).sum(1)[batch.block_of[lanes]])
            for block in np.flatnonzero(~whole & (wanted > 0)).tolist():
                released += self._release_part(block, number, here[block], int(wanted[block]) // WARP_SIZE)
        return released

    def _release_part(self, block: int, number: int, here: Array, wanted: int) -> list[Party]:
        first, rows = block * self.batch.width, here.reshape(-1, WARP_SIZE)
        live = self.batch.live[first : first + len(here)].reshape(rows.shape)
        warps = np.flatnonzero(rows.any(1) & (rows == live).all(1))
        queue = self._arrivals.setdefault((block, number), [])
        if not len(warps) or (len(warps) + len(queue) < wanted and (rows != live).any()):
            return []
        warps = warps[: max(wanted, 1)]
        lanes = (first + warps[:, None] * WARP_SIZE + np.arange(WARP_SIZE))[rows[warps]]
        channels = [self._announce(lanes), *queue[: max(wanted - len(warps), 0)]]
        del queue[: len(channels) - 1]
        if self.ordering is not None:
            for channel in channels:
                self.ordering.acquire(channel, lanes)
        return self._let_go(lanes, self._vote[lanes].sum(keepdims=True))

    def _let_go(self, lanes: Array, votes: Array) -> list[Party]:
        waits, at = list(self.waits), self._at[lanes]
        self._at[lanes] = -1
        return [
            Party(waits[number], lanes, [votes.astype(np.uint32)] * len(waits[number].outputs)).part(at == number)
            for number in np.flatnonzero(np.bincount(at)).tolist()
        ]

    def _check_alignment(self, waiting: Array) -> None:
        rows = self._at.reshape(-1, WARP_SIZE)
        leaders = np.where(self._aligned.reshape(rows.shape), rows, -1).max(1, keepdims=True)
        astray = np.flatnonzero(waiting & ((rows != leaders) & (leaders >= 0)).ravel())
        if len(astray):
            lane = int(astray[0])
            other = lane & ~31 | int(np.argmax(rows[lane >> 5] == leaders[lane >> 5]))
            mine, theirs = (list(self.waits)[self._at[each]] for each in (lane, other))
            what = f"waits at this barrier, and {self.batch.name(other)} of its warp at another: {where(theirs.loc)}"
            raise self.batch.fault("barrier", mine.loc, lane, what)

    def stuck(self) -> list[Party]:
        return [Party(wait, np.flatnonzero(self._at == n), []) for wait, n in self.waits.items() if n in self._at]


def deadlock(batch: Batch, parties: list[Party]) -> KernelFault:
    """The report for lanes that can never go on."""
    first = parties[0]
    lane = int(first.lanes[0])
    what = f"waits for ever at this {'warp operation' if 'warp' in first.wait.name else 'barrier'}"
    for party in parties[1:]:
        neighbours = party.lanes[batch.block_of[party.lanes] == batch.block_of[lane]]
        if len(neighbours):
            what += f", while {batch.name(neighbours[0])} waits at {where(party.wait.loc)}"
            break
    return batch.fault("barrier", first.wait.loc, lane, what)
