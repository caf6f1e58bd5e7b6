"""Where values wait while their lanes are not running."""

from __future__ import annotations

import numpy as np

from treadle.simulator.numeric.formats import Array, DType
from treadle.simulator.state.taint import Held, Tainted, tainted


class RegisterFile:
    """For each slot, a row with `size` places. A place that was never written holds zero."""

    def __init__(self, dtypes: list[DType], size: int) -> None:
        self.size = size
        self._dtypes = dtypes
        self._rows: dict[int, Array] = {}
        self._masks: dict[int, Array] = {}
        self._origins: dict[int, Array] = {}

    def read(self, slot: int, places: Array) -> Held:
        row = self._rows.get(slot)
        if row is None:
            return np.zeros(1, self._dtypes[slot])
        value = row.copy() if len(places) == self.size else row.take(places)
        if slot in self._masks:
            return tainted(value, self._masks[slot][places], self._origins[slot][places])
        return value

    def write(self, slot: int, places: Array, held: Held) -> None:
        """`places` are distinct, and in order if they are all there."""
        row = self._rows.get(slot)
        if row is None:
            row = self._rows[slot] = np.zeros(self.size, self._dtypes[slot])
        if isinstance(held, Tainted):
            if slot not in self._masks:
                self._masks[slot], self._origins[slot] = np.zeros(self.size, np.uint64), np.zeros(self.size, np.int32)
            row[places], self._masks[slot][places], self._origins[slot][places] = held.value, held.mask, held.origin
            return
        row[slice(None) if len(places) == self.size else places] = held
        if slot in self._masks:
            self._masks[slot][places] = 0

    def rows(self) -> list[Array]:
        """Every value, in arrays whose bytes are equal only if the values are."""
        return [row.astype(str) if row.dtype == object else row for row in self._rows.values()]

    def grow(self, size: int) -> None:
        for table in (self._rows, self._masks, self._origins):
            for slot, row in table.items():
                table[slot] = np.concatenate([row, np.zeros(size - self.size, row.dtype)])
        self.size = size
