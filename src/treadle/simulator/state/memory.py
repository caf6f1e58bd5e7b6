"""Loads and stores by many lanes at once, with their checks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from treadle.errors import KernelFault
from treadle.ir.gpu import spaces
from treadle.ir.layout import power_of_two_above
from treadle.ir.metadata import Location
from treadle.simulator.numeric.formats import UNSIGNED, Array
from treadle.simulator.state.copies import Copies
from treadle.simulator.state.races import MemoryAccess, RaceDetector
from treadle.simulator.state.regions import AddressSpace, Region, base_of
from treadle.simulator.state.taint import Held, Tainted, joined, picked, plain, tainted
from treadle.simulator.state.threads import Batch, groups, spread, where

Part = tuple[Region, Array | None, Array, Array]
"""A region, which of the lanes reach it (None for all), those lanes, and where in its data each one's access starts."""


class DeviceMemory:
    """For one batch. Without a race detector, nothing is checked but bounds and alignment."""

    def __init__(self, addresses: AddressSpace, stack: Region, batch: Batch, races: RaceDetector | None) -> None:
        self.addresses = addresses
        self.stack = stack
        self.batch = batch
        self.races = races
        self.copies = None if races is None else Copies(batch, races)
        self.tops = np.zeros(batch.size, np.int64)  # of each lane's stack
        self.origins: dict[tuple[Location, str], int] = {}  # the loads that have given uninitialised values
        self.uninitialised: KernelFault | None = None
        self.changed = False  # whether anything but a register may have changed since the machine last looked
        stack.stride = 16

    def locate(self, access: MemoryAccess, lanes: Array, address: Array) -> list[Part]:
        flat = address.view(np.int64) if address.itemsize == 8 else address.astype(np.int64)
        base = base_of(access.space)
        if len(flat) == 1:
            low = high = bits = int(flat[0])
        else:
            low, high, bits = int(flat.min()), int(flat.max()), int(np.bitwise_or.reduce(flat))
        if bits & access.align - 1:
            first = int(np.argmax(flat & access.align - 1 != 0))
            if self._holder(int(flat[first]) + base, 1) is not None:  # otherwise it is out of bounds, which says more
                what = (
                    f"{self._describe(access, int(flat[first]) + base)}, which is not aligned to {access.align} bytes"
                )
                raise self.batch.fault("misaligned", access.loc, lanes[first], what)
        region = self._holder(low + base, high - low + access.size)
        if region is None:
            return self._scattered(access, lanes, spread(flat + base, len(lanes)))
        return [(region, None, lanes, self._index(access, region, lanes, flat + (base - region.start)))]

    def _holder(self, address: int, size: int) -> Region | None:
        region = self.addresses.at(address)
        return region if region is not None and region.lead <= address - region.start <= region.size - size else None

    def _scattered(self, access: MemoryAccess, lanes: Array, flat: Array) -> list[Part]:
        parts: list[Part] = []
        for number, chosen in groups(np.searchsorted(self.addresses.starts, flat, "right")):
            region = self.addresses.regions[number - 1]
            offset = flat[chosen] - region.start
            inside = (offset >= region.lead) & (offset <= region.size - access.size)
            self._require(access, lanes[chosen], flat[chosen], inside)
            parts.append((region, chosen, lanes[chosen], self._index(access, region, lanes[chosen], offset)))
        return parts

    def _index(self, access: MemoryAccess, region: Region, lanes: Array, offset: Array) -> Array:
        if not region.is_in(access.space):
            what = f"{access.verb} {region.label} through a {spaces.NAMES.get(access.space, 'global')} address"
            raise self.batch.fault("out-of-bounds", access.loc, lanes[0], what)
        if region.space != spaces.SHARED and region.space != spaces.LOCAL:
            return offset
        if region is self.stack:
            self._require(
                access, lanes, spread(offset + region.start, len(lanes)), offset + access.size <= self.tops[lanes]
            )
        shared = region.space == spaces.SHARED
        if not len(region.data):
            region.hold(np.zeros(region.stride * (self.batch.blocks if shared else self.batch.size), np.uint8))
            if shared and self.races is not None and not region.is_reserved:
                region.unknown = np.full(len(region.data), 255, np.uint8)
        index: Array = (self.batch.block_of.take(lanes) if shared else lanes) * region.stride + offset
        if self.copies is not None and region in self.copies.marks:
            self.copies.check(access, region, lanes, index)
        return index

    def _require(self, access: MemoryAccess, lanes: Array, flat: Array, inside: Array) -> None:
        if not inside.all():
            first = int(np.argmin(inside))
            address, lane = int(flat[first]), int(lanes[first])
            region = self.addresses.nearest(address, access.space)
            size = 0 if region is None else self.tops[lane] if region is self.stack else region.size - region.lead
            outside = "which is in no buffer" if region is None else f"outside its {size} bytes"
            raise self.batch.fault("out-of-bounds", access.loc, lane, f"{self._describe(access, address)}, {outside}")

    def _describe(self, access: MemoryAccess, address: int) -> str:
        region = self.addresses.nearest(address, access.space)
        amount = f"{access.verb} {access.size} byte{'s' * (access.size != 1)}"
        if region is None:
            return f"{amount} at address {(address - base_of(access.space)) % (1 << 64):#x}"
        return f"{amount} of {region.describe(address - region.start)}"

    def watcher(self, region: Region) -> RaceDetector | None:
        """The race detector, if a race is possible there."""
        return None if region.space == spaces.LOCAL or region.read_only else self.races

    def load(self, access: MemoryAccess, lanes: Array, address: Array) -> list[Held]:
        parts = self.locate(access, lanes, address)
        loaded = [self._load_part(access, part) for part in parts]
        return loaded[0] if len(parts) == 1 else [reassembled(parts, pieces) for pieces in zip(*loaded, strict=True)]

    def _load_part(self, access: MemoryAccess, part: Part) -> list[Held]:
        region, _, lanes, index = part
        if races := self.watcher(region):
            races.check(access, region, lanes, index)
            if access.strong:
                races.acquire(region, lanes, index)
        view, first = region.views[access.unit], index >> access.unit.bit_length() - 1
        values = [view[offset:].take(first) for offset in access.offsets]
        if region.unknown is None:
            return list(values)
        return [
            self.marked(access, region, first + o if o else first, x)
            for o, x in zip(access.offsets, values, strict=True)
        ]

    def marked(self, access: MemoryAccess, region: Region, cells: Array, value: Array) -> Held:
        """A value from these units of a region, with the bits of it that are uninitialised."""
        mask = None if region.unknown is None else region.unknown.view(UNSIGNED[access.unit]).take(cells)
        if mask is None or not mask.any():
            return value
        if region.origins is None:
            origin = np.array([self.origins.setdefault((access.loc, region.label), len(self.origins))], np.int32)
        else:
            origin = region.origins.reshape(-1, access.unit)[cells].max(1)
        return tainted(value, mask.astype(np.uint64), origin)

    def require_writable(self, access: MemoryAccess, part: Part) -> None:
        if part[0].read_only:
            what = f"{access.verb} {part[0].label}, which is read-only"
            raise self.batch.fault("out-of-bounds", access.loc, part[2][0], what)

    def store(
        self, access: MemoryAccess, lanes: Array, address: Array, pieces: Sequence[Held], copying: bool = False
    ) -> None:
        """A copy may hold padding, so it draws a report only for a lane whose every piece is uninitialised."""
        self.changed = True
        for part in self.locate(access, lanes, address):
            region, chosen, lanes, index = part
            self.require_writable(access, part)
            if races := self.watcher(region):
                if (
                    (races.allows_replicas or region.is_reserved)
                    and region.space == spaces.SHARED
                    and not access.strong
                ):
                    values = [plain(piece if chosen is None else picked(piece, chosen)) for piece in pieces]
                    races.check_replicated(access, region, lanes, index, values)
                else:
                    races.check(access, region, lanes, index)
                if access.strong:
                    races.release(region, lanes, index)
            first = spread(index >> access.unit.bit_length() - 1, len(lanes))
            for offset, whole in zip(access.offsets, pieces, strict=True):
                piece, cells = whole if chosen is None else picked(whole, chosen), first + offset if offset else first
                region.views[access.unit][cells] = plain(piece)
                if isinstance(piece, Tainted) and region.space == spaces.LOCAL:
                    self._keep_taint(region, access.unit, cells, piece)
                    continue
                if isinstance(piece, Tainted):
                    self.use(_without_padding(piece, lanes) if copying else piece, lanes, "a store", access.loc)
                if region.unknown is not None:
                    region.unknown.view(UNSIGNED[access.unit])[cells] = 0

    @staticmethod
    def _keep_taint(region: Region, unit: int, cells: Array, piece: Tainted) -> None:
        """A thread's own memory stands in for registers, so a value may pass through it as through those."""
        if region.unknown is None or region.origins is None:
            region.unknown, region.origins = np.zeros_like(region.data), np.zeros(len(region.data), np.int32)
        region.unknown.view(UNSIGNED[unit])[cells] = piece.mask
        region.origins.reshape(-1, unit)[cells] = piece.origin[:, None]

    def use(self, held: Held, lanes: Array, sink: str, loc: Location) -> Array:
        """A value that has to be known. The report waits in `uninitialised`, since a race may yet explain it."""
        if isinstance(held, Tainted) and self.uninitialised is None:
            first = int(np.argmax(held.mask != 0))
            load, label = list(self.origins)[held.origin[first]]
            what = f"reads a part of {label} that nothing has written, and the value reaches {sink} at {where(loc)}"
            self.uninitialised = self.batch.fault("uninitialised", load, lanes[first], what)
        return plain(held)

    def allocate(self, loc: Location, lanes: Array, size: Array, align: int) -> Array:
        """Takes bytes from each lane's stack, and gives their flat address."""
        start, stack = (self.tops[lanes] + align - 1) & -align, self.stack
        tops = self.tops[lanes] = start + np.minimum(size, stack.size + 1).astype(np.int64)
        if tops.max() > stack.size:
            raise self.batch.fault("limit", loc, lanes[tops.argmax()], f"needs more than {stack.size} bytes of stack")
        if tops.max() > stack.stride:
            old, stack.stride = stack.stride, power_of_two_above(int(tops.max()))

            def widened(rows: Array) -> Array:
                return np.pad(rows.reshape(-1, old), ((0, 0), (0, stack.stride - old))).ravel()

            unknown, origins = stack.unknown, stack.origins
            stack.hold(widened(stack.data))
            if unknown is not None and origins is not None:
                stack.unknown, stack.origins = widened(unknown), widened(origins)
        flat: Array = start + stack.start
        return flat


def reassembled(parts: list[Part], values: Sequence[Held]) -> Held:
    """One value for all the lanes, from a value for each part."""
    positions = [part[1] for part in parts if part[1] is not None]
    if len(parts) == 1:
        return values[0]
    return picked(joined(values, [len(each) for each in positions]), np.argsort(np.concatenate(positions)))


def _without_padding(piece: Tainted, lanes: Array) -> Held:
    mask = spread(piece.mask, len(lanes))
    return tainted(piece.value, np.where(np.bincount(lanes, mask == 0)[lanes] == 0, mask, 0), piece.origin)
