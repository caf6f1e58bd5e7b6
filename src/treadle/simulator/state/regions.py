"""The address space: a region for each buffer and variable, with an unmapped gap around it.

Shared and local memory each have a window of flat addresses, and an address in those spaces counts from its window's
start. So every block sees its own shared variables at the same addresses, as every thread does its locals.
"""

from __future__ import annotations

import bisect
from typing import Final

import numpy as np

from treadle.errors import LimitError
from treadle.ir.gpu import spaces
from treadle.ir.layout import align_up
from treadle.simulator.numeric.formats import UNSIGNED, Array

FUNCTIONS_START: Final = 0x10_0000
WINDOWS: Final = {
    spaces.CONSTANT: (0x0800_0000, 0x1000_0000),
    spaces.SHARED: (0x1000_0000, 0x2000_0000),
    spaces.LOCAL: (0x2000_0000, 0x6000_0000),
}
_BASES: Final = {space: WINDOWS[space][0] for space in (spaces.SHARED, spaces.LOCAL)}
_NO_BYTES: Final = np.zeros(0, np.uint8)


def base_of(space: int) -> int:
    """What an address in a space lacks of being a flat one."""
    return _BASES.get(space, 0)


class Region:
    """`data` has a copy for each block if the region is shared, and for each lane if it is local, `stride` apart.

    `unknown`, where there is one, has a set bit for each bit of `data` that is uninitialised.
    """

    def __init__(self, label: str, space: int, start: int, size: int) -> None:
        self.label = label
        self.space = space
        self.start = start
        self.size = size
        self.lead = 0  # bytes at the start that are outside it, where it begins at no aligned address
        self.stride = max(align_up(size, 16), 16)
        self.read_only = False
        # Shared memory of CUDA's own, whose headers read it unwritten and have a whole warp write one value to it.
        self.is_reserved = False
        self.data: Array = _NO_BYTES
        self.views: dict[int, Array] = {}
        self.unknown: Array | None = None
        self.origins: Array | None = None  # in local memory, the load that each unknown byte came from

    def hold(self, data: Array = _NO_BYTES) -> None:
        self.data, self.unknown, self.origins = data, None, None
        self.views = {unit: data[: len(data) // unit * unit].view(dtype) for unit, dtype in UNSIGNED.items()}

    def describe(self, offset: int) -> str:
        return f"{self.label} at byte {offset - self.lead}"

    def is_in(self, space: int) -> bool:
        """Whether a pointer of a space may reach it."""
        return space in (spaces.GENERIC, spaces.PARAM) or base_of(space) == base_of(self.space)


class Arena:
    """Hands out addresses from a range."""

    def __init__(self, name: str, start: int, end: int, gap: int) -> None:
        self.name = name
        self.next = start
        self.end = end
        self.gap = gap

    def take(self, size: int, align: int) -> int:
        start = align_up(self.next + self.gap, max(align, 256))
        if start + size + self.gap > self.end:
            raise LimitError(f"the kernel has more {self.name} than the simulator has addresses for")
        self.next = start + size
        return start


class AddressSpace:
    def __init__(self, pointer_bits: int) -> None:
        self.regions: list[Region] = []
        self.starts: list[int] = []
        self.pointer_bits = pointer_bits
        self.allocations: dict[int, Region] = {}  # on the heap
        self.heap_bytes = 0
        self._lent: list[int] = []
        wide = pointer_bits > 32
        self.arenas = {
            space: Arena(f"{spaces.NAMES[space]} memory", start, end, 1 << 16)
            for space, (start, end) in WINDOWS.items()
        }
        globals_at, heap_at, self._buffers_at = (1 << 48, 2 << 48, 3 << 48) if wide else (6 << 28, 7 << 28, 8 << 28)
        self._end, self._gap = (4 << 48, 1 << 36) if wide else (1 << 32, 1 << 18)
        self.arenas[spaces.GLOBAL] = Arena("global memory", globals_at, heap_at, self._gap >> 4)
        self.heap = Arena("heap memory", heap_at, self._buffers_at, 1 << 12)

    def add(self, label: str, space: int, size: int, align: int = 1, arena: Arena | None = None) -> Region:
        return self._insert(Region(label, space, (arena or self.arenas[space]).take(size, align), size))

    def lend(self, label: str, start: int, data: Array) -> None:
        """Maps a buffer for one launch at an address of the caller's, which is in no window or arena."""
        self._insert(Region(label, spaces.GLOBAL, start, len(data))).hold(data)
        self._lent.append(start)

    def _insert(self, region: Region) -> Region:
        position = bisect.bisect(self.starts, region.start)
        self.starts.insert(position, region.start)
        self.regions.insert(position, region)
        return region

    def new_buffers(self) -> Arena:
        """Unmaps the last launch's buffers, and gives the arena for the next one's."""
        while self._lent:
            position = bisect.bisect_left(self.starts, self._lent.pop())
            del self.starts[position], self.regions[position]
        first = bisect.bisect(self.starts, self._buffers_at)
        del self.starts[first:], self.regions[first:]
        return Arena("buffers", self._buffers_at, self._end, self._gap)

    def at(self, address: int) -> Region | None:
        """The last region that starts no later than a flat address."""
        position = bisect.bisect(self.starts, address)
        return self.regions[position - 1] if position else None

    def nearest(self, address: int, space: int) -> Region | None:
        """The region that a stray address was most likely meant for."""

        def distance(region: Region) -> int:
            return max(region.start - address, address - region.start - region.size, 0)

        found = min((region for region in self.regions if region.is_in(space)), key=distance, default=None)
        return (
            found if found is not None and (base_of(space) or distance(found) < min(self._gap, address // 2)) else None
        )
