"""The asynchronous copies that their threads have not waited for. The bytes move at once, and are marked till then."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from treadle.simulator.numeric.formats import Array
from treadle.simulator.state.races import MemoryAccess, RaceDetector
from treadle.simulator.state.regions import Region
from treadle.simulator.state.threads import Batch, spread, where


@dataclass
class _Copy:
    """One instruction's, for some lanes: where each writes in the region's data, and the number of its group."""

    access: MemoryAccess
    region: Region
    lanes: Array
    index: Array
    groups: Array


def _words(index: Array, size: int) -> Array:
    words: Array = (index >> 2)[:, None] + np.arange((size + 3) // 4)
    return words


class Copies:
    def __init__(self, batch: Batch, races: RaceDetector) -> None:
        self.batch = batch
        self.races = races
        self.marks: dict[Region, Array] = {}  # for each word, the number of the copy that is writing it, or 0
        self._pending: dict[int, _Copy] = {}
        self._started = 0
        self._committed = np.zeros(batch.size, np.int64)  # how many groups each lane has closed

    def start(self, access: MemoryAccess, region: Region, lanes: Array, index: Array) -> None:
        self._started += 1
        index = spread(index, len(lanes))
        self._pending[self._started] = _Copy(access, region, lanes, index, self._committed[lanes])
        if region not in self.marks:
            self.marks[region] = np.zeros(len(region.data) // 4, np.int32)
        self.marks[region][_words(index, access.size)] = self._started

    def commit(self, lanes: Array) -> None:
        self._committed[lanes] += 1

    def wait(self, lanes: Array, spare: int) -> None:
        """Ends all but the newest `spare` closed groups of these lanes, or with -1 the open one too."""
        limits = np.zeros(self.batch.size, np.int64)
        limits[lanes] = self._committed[lanes] - spare
        for number, copy in list(self._pending.items()):
            done = copy.groups < limits[copy.lanes]
            if done.any():
                marks, words = self.marks[copy.region], _words(copy.index[done], copy.access.size)
                marks[words[marks[words] == number]] = 0
                # It may have written as late as this, so other threads need a barrier after the wait.
                self.races.check(copy.access, copy.region, copy.lanes[done], copy.index[done])
                copy.lanes, copy.index, copy.groups = copy.lanes[~done], copy.index[~done], copy.groups[~done]
                if done.all():
                    del self._pending[number]

    def check(self, access: MemoryAccess, region: Region, lanes: Array, index: Array) -> None:
        """Reports an access of what a copy may still be writing."""
        found = self.marks[region].take(_words(index, access.size), mode="clip").max(1)
        if found.any():
            first = int(np.argmax(found != 0))
            place, copy = region.describe(int(index[first]) % region.stride), self._pending[int(found[first])]
            what = f"{access.verb} {place}, and the asynchronous copy to it at {where(copy.access.loc)}"
            raise self.batch.fault("race", access.loc, lanes[first], f"{what} has not been waited for")
