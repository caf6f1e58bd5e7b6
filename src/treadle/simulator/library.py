"""What the device's run time gives a kernel: copying memory, the heap, and the table of its routines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Final

import numpy as np

from treadle.ir.gpu import spaces
from treadle.ir.metadata import Location
from treadle.simulator import printing
from treadle.simulator.machine import Machine
from treadle.simulator.numeric.formats import UNSIGNED, Array
from treadle.simulator.state.races import MemoryAccess
from treadle.simulator.state.threads import spread

HEAP_BYTES: Final = 8 << 20  # as CUDA's default
BAD_CALL: Final = "simulator.bad.call"
_CHUNK: Final = 1 << 20  # pieces that are moved at once


def _pieces(machine: Machine, access: MemoryAccess, size: Array) -> Iterator[tuple[MemoryAccess, Array, Array]]:
    """Cuts each lane's bytes into pieces. Gives their access, and for each its lane's position and its offset."""
    size = spread(np.minimum(size.astype(np.uint64), 1 << 48).astype(np.int64), len(machine.lanes))
    bits = int(np.bitwise_or.reduce(size)) | access.align | 8
    unit, step = bits & -bits, max(_CHUNK // len(size), 1)
    for start in range(0, int(size.max()) // unit, step):
        counts = np.clip(size // unit - start, 0, step)
        owners = np.arange(len(size)).repeat(counts)
        offsets = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners] + start) * unit
        yield replace(access, size=unit, unit=unit, align=unit), owners, offsets


def _stepped(machine: Machine, address: Array, owners: Array, offsets: Array) -> Array:
    stepped: Array = spread(address, len(machine.lanes))[owners] + offsets.astype(address.dtype)
    return stepped


def copy(
    machine: Machine, writing: MemoryAccess, reading: MemoryAccess, target: Array, source: Array, size: Array
) -> None:
    """All is read before anything is written, so the two may overlap."""
    memory, align = machine.memory, min(writing.align, reading.align)
    reads, writes = (_pieces(machine, replace(access, align=align), size) for access in (reading, writing))
    loaded = [
        memory.load(access, machine.lanes[owners], _stepped(machine, source, owners, offsets))
        for access, owners, offsets in reads
    ]
    for (access, owners, offsets), values in zip(writes, loaded, strict=True):
        memory.store(access, machine.lanes[owners], _stepped(machine, target, owners, offsets), values, copying=True)


def fill(machine: Machine, writing: MemoryAccess, target: Array, byte: Array, size: Array) -> None:
    for access, owners, offsets in _pieces(machine, writing, size):
        word = spread(byte, len(machine.lanes))[owners].repeat(access.unit).view(UNSIGNED[access.unit])
        machine.memory.store(access, machine.lanes[owners], _stepped(machine, target, owners, offsets), [word])


def _allocate(machine: Machine, loc: Location, sizes: Array) -> list[Array]:
    addresses, found, machine.memory.changed = machine.memory.addresses, [], True
    for lane, size in zip(machine.lanes.tolist(), spread(sizes, len(machine.lanes)).tolist(), strict=True):
        if addresses.heap_bytes + size > HEAP_BYTES:
            found.append(0)
            continue
        label = f"memory that {machine.batch.name(lane)} allocated"
        region = addresses.add(label, spaces.GLOBAL, size, 1, addresses.heap)
        region.hold(np.zeros(size, np.uint8))
        addresses.heap_bytes += size
        addresses.allocations[region.start] = region
        found.append(region.start)
    return [np.array(found, UNSIGNED[addresses.pointer_bits // 8])]


def _free(machine: Machine, loc: Location, pointers: Array) -> None:
    addresses, machine.memory.changed = machine.memory.addresses, True
    for lane, pointer in zip(machine.lanes.tolist(), spread(pointers, len(machine.lanes)).tolist(), strict=True):
        region = addresses.allocations.pop(pointer, None)
        if region is not None:
            addresses.heap_bytes -= region.size
            region.label, region.size = f"freed {region.label}", 0
            region.hold()
        elif pointer:
            what = f"frees address {pointer:#x}, which malloc did not give or which is already freed"
            raise machine.batch.fault("out-of-bounds", loc, lane, what)


def trap(what: str) -> Callable[..., None]:
    def stop(machine: Machine, loc: Location, *ignored: Array) -> None:
        raise machine.batch.fault("trap", loc, machine.lanes[0], what)

    return stop


ROUTINES: Final[dict[str, tuple[str, Callable[..., list[Array] | None]]]] = {
    "vprintf": ("i: p p", printing.print_formatted),
    "printf": ("i: p p", printing.print_formatted),
    "__assertfail": (": p p i p p", printing.fail_assertion),
    "__assert_fail": (": p p i p", printing.fail_assertion),
    "malloc": ("p: p", _allocate),
    "free": (": p", _free),
    "abort": (":", trap("calls abort")),
    "__cxa_pure_virtual": (":", trap("calls a pure virtual function")),
    BAD_CALL: (":", trap("calls through a pointer to no function of the call's type")),
}
"""Each has its signature, in which "i" is 32 bits and "p" as wide as a pointer. It takes the machine and the place."""
