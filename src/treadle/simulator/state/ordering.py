"""Which accesses of other threads each lane is known to come after.

Time counts the accesses made so far, by any lanes. What a lane knows of some threads is one time: it comes after all
that they did before then. A barrier of the whole block sets that time for the block, and a warp operation for the warp
or for pairs of its lanes. Those times are kept in arrays, and settle nearly every question.

Fences with atomics, and barriers for a part of a block, pass such times through a `Channel`. A writer *publishes* what
it knew at its fence, and a reader notes in its *view* when it read the channel. Nothing is copied to the reader: the
channels are searched only when the arrays leave two accesses unordered.

An example, with threads A and B in different blocks:

    time 5   A writes x
             A fences                 A's knowledge is saved: all that A did before time 6
    time 6   A sets a flag            the flag's channel gets the fact (A, before 6), published at 7
    time 7   B reads the flag         B's view gets (that channel, read at 8)
    time 8   B reads x                the fact was published by 8 and covers time 5, so B comes after A's write
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

import numpy as np

from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.simulator.numeric.formats import Array
from treadle.simulator.state.threads import Batch, groups

_THREAD: Final = 0
_WARP: Final = 1
_BLOCK: Final = 2
_EVERYWHERE: Final = -1

_Entry = tuple[int, int, int]  # when it was published, the time that it tells of, and the one block that may learn it


@dataclass(eq=False)
class Channel:
    """What has been released through one location or barrier.

    `facts` says, for a thread, warp or block of the grid, up to what time its accesses are covered. `links` makes
    the order transitive: it has the channels that the publishers had read, each with the block that read it, and
    its times say when they did.
    """

    facts: dict[tuple[int, int], list[_Entry]] = field(default_factory=dict)
    links: dict[tuple[Channel, int], list[_Entry]] = field(default_factory=dict)


_View = dict[Channel, int]  # when each channel was last read


def _note(entries: list[_Entry], entry: _Entry) -> None:
    if not entries or entries[-1][1:] != entry[1:]:
        entries.append(entry)


def _told(entries: list[_Entry], read_at: int, block: int) -> int:
    """The time that a reader in a block learnt from these entries, or 0."""
    for published, time, scope in reversed(entries):
        if published <= read_at and scope in (_EVERYWHERE, block):
            return time
    return 0


class Ordering:
    """For one batch. `now` goes on from the last batch's."""

    def __init__(self, batch: Batch, now: int) -> None:
        self.batch = batch
        self.now = self.start = now
        self.quiet_before = now  # every block has passed a barrier since
        self._blocks = np.zeros(batch.blocks, np.int64)
        self._warps = np.zeros(batch.size // WARP_SIZE, np.int64)
        self._pairs: Array | None = None  # [lane, other lane of its warp], once a part of a warp has synchronised
        self._views: list[_View] = [{}]
        self._view_of = np.zeros(batch.size, np.int64)
        # By whether the fence reaches other blocks: what each lane knew at its last one, as `_knowledge` gives it.
        self._fences: dict[bool, Array] = {}
        self._relays: dict[tuple[bool, int, int], Channel] = {}

    def pass_barrier(self, blocks: Array, lanes: Array) -> None:
        """`blocks` says for each block whether it passes, or has ended. `lanes` are those that pass."""
        self._blocks[blocks] = self.now
        self.quiet_before = int(self._blocks.min())
        self._share_views(lanes, self.batch.block_of[lanes])

    def synchronise_warps(self, lanes: Array, members: Array, whole: bool) -> None:
        """`members` has the lanes that each one meets, as bits. `whole` says that those are all the live ones."""
        warps = lanes >> 5
        if whole:
            self._warps[warps] = self.now
        else:
            if self._pairs is None:
                self._pairs = np.zeros((self.batch.size, WARP_SIZE), np.int64)
            keys = warps << 32 | members
            order = np.argsort(keys, kind="stable")
            _, starts, team = np.unique(keys[order], return_index=True, return_inverse=True)
            self._pairs[lanes, lanes & 31] = self.now
            self._pairs[lanes[order]] = np.maximum.reduceat(self._pairs[lanes[order]], starts)[team]
        if len(self._views) > 1:
            self._share_views(lanes, warps << 32 | members)

    def _share_views(self, lanes: Array, teams: Array) -> None:
        """Lanes that meet learn of the channels that any of them has read."""
        if len(self._views) == 1:
            return
        views = self._view_of[lanes]
        for _, positions in groups(teams):
            distinct = set(views[positions].tolist())
            if len(distinct) > 1:
                merged: _View = {}
                for number in sorted(distinct):
                    for channel, time in self._views[number].items():
                        merged[channel] = max(time, merged.get(channel, 0))
                self._adopt(lanes[positions], merged)

    def _adopt(self, lanes: Array, view: _View) -> None:
        self._view_of[lanes] = len(self._views)
        self._views.append(view)

    def _knowledge(self, lanes: Array) -> Array:
        """A row for each lane: its own time, its warp's, its block's, its view, and then its times for other lanes."""
        known = np.zeros((len(lanes), 4 + WARP_SIZE), np.int64)
        known[:, _THREAD], known[:, _WARP] = self.now, self._warps[lanes >> 5]
        known[:, _BLOCK], known[:, 3] = self._blocks[self.batch.block_of[lanes]], self._view_of[lanes]
        if self._pairs is not None:
            known[:, 4:] = self._pairs[lanes]
        return known

    def fence(self, lanes: Array, wide: bool) -> None:
        known = self._knowledge(lanes)
        for reach in {False, wide}:
            if reach not in self._fences:
                self._fences[reach] = np.zeros((self.batch.size, known.shape[1]), np.int64)
            self._fences[reach][lanes] = known

    @property
    def has_fences(self) -> bool:
        return bool(self._fences)

    def _publish(self, channel: Channel, lane: int, known: list[int], wide: bool) -> None:
        """Adds a row of `_knowledge` to a channel. Unless it is `wide`, only the lane's own block may learn it."""
        thread = self.batch.first_thread + lane
        block = thread // self.batch.width
        scope = _EVERYWHERE if wide else block
        told = [((level, key), known[level]) for level, key in enumerate((thread, thread >> 5, block))]
        if self._pairs is not None:
            told += [((_THREAD, thread & ~31 | other), time) for other, time in enumerate(known[4:])]
        for key, time in told:
            entries = channel.facts.setdefault(key, [])
            if time > _told(entries[-2:], self.now, scope):
                entries.append((self.now, time, scope))
        for other, time in self._views[known[3]].items():
            _note(channel.links.setdefault((other, block), []), (self.now, time, scope))

    def release(self, channel: Channel, lanes: Array) -> None:
        """Publishes what was fenced before these lanes' strong write, by them or by threads that they met since."""
        for wide, fences in self._fences.items():
            for lane in lanes[fences[lanes, _THREAD] > 0].tolist():
                self._publish(channel, lane, fences[lane].tolist(), wide)
            met = np.maximum(self._warps[lanes >> 5], self._blocks[self.batch.block_of[lanes]])
            for warp in np.unique(lanes[met >= np.maximum(fences[lanes, _THREAD], 1)] >> 5).tolist():
                block = self.batch.first_block + warp * WARP_SIZE // self.batch.width
                entries = channel.links.setdefault((self._relay(warp, wide), block), [])
                if not entries:
                    entries.append((self.now, self.now, _EVERYWHERE if wide else block))

    def _relay(self, warp: int, wide: bool) -> Channel:
        """A channel with what other threads had fenced before they met this warp, whose writes then release it."""
        block, width = warp * WARP_SIZE // self.batch.width, self.batch.width
        key = (wide, warp, int(max(self._warps[warp], self._blocks[block])))
        if key not in self._relays:
            relay = self._relays[key] = Channel()
            lanes = np.arange(block * width, (block + 1) * width)
            known = self._fences[wide][lanes]
            known[:, _THREAD] = np.minimum(known[:, _THREAD], np.where(lanes >> 5 == warp, key[2], self._blocks[block]))
            for position in np.flatnonzero(known[:, _THREAD]).tolist():
                self._publish(relay, int(lanes[position]), known[position].tolist(), wide)
        return self._relays[key]

    def arrive(self, channel: Channel, lanes: Array) -> None:
        """Publishes all that some lanes know, to their block."""
        for lane, known in zip(lanes.tolist(), self._knowledge(lanes).tolist(), strict=True):
            self._publish(channel, lane, known, False)

    def acquire(self, channel: Channel, lanes: Array) -> None:
        for number, positions in groups(self._view_of[lanes]):
            self._adopt(lanes[positions], {**self._views[number], channel: self.now})

    def barrier_times(self, lanes: Array) -> Array:
        """When each lane's block last passed a barrier. A lane beyond this batch gets its last block's."""
        return self._blocks.take(lanes // self.batch.width, mode="clip")

    def synchronised(self, lanes: Array, others: Array, times: Array) -> Array:
        """Whether barriers and warp operations put each lane after what another of this batch did at a time."""
        block_of = self.batch.block_of
        known = np.where(block_of[others] == block_of[lanes], self._blocks[block_of[lanes]], 0)
        near = self._warps[lanes >> 5]
        if self._pairs is not None:
            near = np.maximum(near, self._pairs[lanes, others & 31])
        ordered: Array = (times < known) | (others >> 5 == lanes >> 5) & (times < near) | (others == lanes)
        return ordered

    def acquired(self, lane: int, thread: int, time: int) -> bool:
        """Whether a lane has learnt, through channels, of what a thread of the grid did at a time."""
        keys = list(enumerate((thread, thread >> 5, thread // self.batch.width)))
        block = self.batch.first_block + lane // self.batch.width
        work = [(channel, block, read_at) for channel, read_at in self._views[self._view_of[lane]].items()]
        seen: dict[tuple[Channel, int], int] = {}
        while work:
            channel, block, read_at = work.pop()
            if read_at <= max(time, seen.get((channel, block), 0)):
                continue
            seen[channel, block] = read_at
            if any(_told(channel.facts.get(key, []), read_at, block) > time for key in keys):
                return True
            work += [(to, by, _told(entries, read_at, block)) for (to, by), entries in channel.links.items()]
        return False
