"""The simulated device's memory: allocations, each at an address of its own for as long as it lives."""

from __future__ import annotations

import itertools
import mmap

import numpy as np
from numpy.typing import NDArray

from treadle.errors import DeviceError

Bytes = NDArray[np.uint8]

# Above every address that the simulator gives out, and so far apart that a stray index reaches no neighbour.
_FIRST, _SPACING = 4 << 48, 1 << 38
_MARGIN = 1 << 20  # on each side of memory that has one address for the host and the device
CAPACITY = 16 << 30
UNWRITTEN = 0xFF  # NaN or -1, so that a program that counts on zeros, which a GPU does not promise, is seen to fail


class Memory:
    def __init__(self) -> None:
        self.allocations: dict[int, Bytes] = {}
        self._addresses = itertools.count(_FIRST, _SPACING)

    def available(self) -> int:
        return max(CAPACITY - sum(map(len, list(self.allocations.values()))), 0)

    def add(self, data: Bytes) -> int:
        address = next(self._addresses)
        self.allocations[address] = data
        return address

    def add_unified(self, size: int) -> int:
        """The host can use the address too."""
        data = np.frombuffer(mmap.mmap(-1, size + 2 * _MARGIN), np.uint8, size, _MARGIN)
        data[:] = UNWRITTEN
        self.allocations[data.ctypes.data] = data
        return int(data.ctypes.data)

    def free(self, address: int) -> None:
        self.allocations.pop(int(address), None)

    def start_of(self, address: int) -> int | None:
        """Of the allocation that holds an address."""
        if (start := address - address % _SPACING) in self.allocations:
            return start
        return next((at for at, data in list(self.allocations.items()) if at <= address < at + len(data)), None)

    def view(self, address: int, size: int) -> Bytes:
        address, start = int(address), self.start_of(int(address))
        found = np.zeros(0, np.uint8) if start is None else self.allocations[start][address - start :]
        if len(found) < size:
            raise DeviceError(f"the simulated device has no allocation that holds {size} bytes at {address:#x}")
        return found[:size]
