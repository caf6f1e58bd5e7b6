"""Which thread each lane is, and reports that name one.

A batch is some whole blocks that run together. Each block is padded to whole warps, so `lane >> 5` is a warp.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from treadle.errors import KernelFault, Place
from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.ir.layout import align_up
from treadle.ir.limits import MAX_NESTING
from treadle.ir.metadata import Location
from treadle.launching.device import Extent
from treadle.simulator.numeric.formats import Array

LANE_BITS: Final = 14
MAX_LANES: Final = 1 << LANE_BITS

_TOOLKIT: Final = re.compile(
    r"(^|/)(usr|cuda[-\d.]*|cu\d+|nvidia/\w+|clang/[\d.]+|targets/[\w-]+)/(bin/+\.\./+)?include/"
    r"|/triton/language/|/treadle/driver/cuda_prelude\.h$"
)


def is_toolkits(path: str) -> bool:
    """Whether a source file is a compiler's or a library's, and not the user's own."""
    return _TOOLKIT.search(path) is not None


def _debug_places(loc: Location) -> list[Place]:
    """Where debug info says that an instruction was written, and then each call that it was inlined at."""
    found, debug = list[Place | None](), loc.debug
    while debug is not None and len(found) < MAX_NESTING:
        found.append(loc.with_debug(debug).user_place() if debug.number("line") else None)
        debug = debug.node("inlinedAt")
    return [place for place in found if place is not None]


def source_places(locs: list[Location]) -> list[Place]:
    """The user's own lines among an instruction and the calls around it, or else their lines in the input."""
    places = [place for loc in locs for place in _debug_places(loc)]
    own = [place for place in places if not is_toolkits(place.file)]
    return own or places[:1] or [place for loc in locs if (place := loc.place()) is not None]


def where(loc: Location) -> str:
    return next((f"{place.file}:{place.line}" for place in source_places([loc])), "an unknown line")


def no_callers(loc: Location, lane: int) -> list[Location]:
    return []


def _coordinates(index: int, extent: Extent) -> Extent:
    return index % extent[0], index // extent[0] % extent[1], index // (extent[0] * extent[1])


@dataclass
class Batch:
    grid: Extent
    block: Extent
    first_block: int
    blocks: int

    def __post_init__(self) -> None:
        self.width = align_up(math.prod(self.block), WARP_SIZE)  # lanes for each block
        self.size = self.blocks * self.width
        self.first_thread = self.first_block * self.width
        self.block_of, within = np.divmod(np.arange(self.size), self.width)
        self.live = within < math.prod(self.block)
        self.callers: Callable[[Location, int], list[Location]] = no_callers  # set while a machine runs it
        self._within = within

    def thread_ids(self, lanes: Array, axis: int) -> Array:
        ids: Array = self._within[lanes] // math.prod(self.block[:axis]) % self.block[axis]
        return ids.astype(np.uint32)

    def block_ids(self, lanes: Array, axis: int) -> Array:
        ids: Array = (self.block_of[lanes] + self.first_block) // math.prod(self.grid[:axis]) % self.grid[axis]
        return ids.astype(np.uint32)

    def name(self, lane: int) -> str:
        """Names a lane. A thread of an earlier batch has a negative one."""
        block, thread = divmod(self.first_thread + int(lane), self.width)
        return f"thread {_coordinates(thread, self.block)} of block {_coordinates(block, self.grid)}"

    def fault(self, kind: str, loc: Location, lane: int, what: str) -> KernelFault:
        places = source_places([loc, *self.callers(loc, int(lane))])
        calls = "".join(f"; called from {place.file}:{place.line}" for place in places[1:])
        return KernelFault(f"{self.name(lane)} {what}{calls}", places[0] if places else None, kind)


def spread(x: Array, count: int) -> Array:
    """A value with an entry for each of `count` lanes."""
    return x if len(x) == count else x.repeat(count)


def groups(keys: Array) -> list[tuple[int, Array]]:
    """Each distinct key, with the positions that have it."""
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    starts = [0, *(np.flatnonzero(ranked[1:] != ranked[:-1]) + 1).tolist()]
    ends = [*starts[1:], len(keys)]
    return [(int(ranked[start]), order[start:end]) for start, end in zip(starts, ends, strict=True) if end]
