"""Maps a launch's buffers into the address space, and gives the kernel's parameters their values."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import as_strided

from treadle.errors import LaunchError
from treadle.ir import spaces
from treadle.ir.module import Function
from treadle.runtime.device import Argument, Buffer
from treadle.runtime.simulator.code.emitter import Emitter
from treadle.runtime.simulator.numeric.formats import Array, from_bits
from treadle.runtime.simulator.state.regions import AddressSpace, Arena


def host_bytes(buffer: Buffer) -> Array:
    if buffer.host is None:
        raise LaunchError(f"{buffer.label} is in a GPU's memory, which the simulator cannot reach")
    return buffer.host


def _start(buffer: Buffer) -> int:
    return int(host_bytes(buffer).ctypes.data)


def _map_buffers(buffers: list[Buffer], addresses: AddressSpace, arena: Arena) -> dict[int, int]:
    """The address of each, by its identity. Arrays that overlap become one region, so that they alias as they do."""
    clusters: list[list[Buffer]] = []
    ends = [0]
    for buffer in sorted(buffers, key=_start):
        if _start(buffer) >= ends[-1]:
            clusters.append([])
            ends.append(0)
        clusters[-1].append(buffer)
        ends[-1] = max(ends[-1], _start(buffer) + len(host_bytes(buffer)))
    found: dict[int, int] = {}
    ranks = {id(buffer): rank for rank, buffer in enumerate(buffers)}
    for cluster, end in sorted(zip(clusters, ends[1:], strict=True), key=lambda each: ranks[id(each[0][0])]):
        first, label = cluster[0], " and ".join(buffer.label for buffer in cluster)
        region = addresses.add(label, spaces.GLOBAL, end - _start(first), 1, arena)
        region.hold(as_strided(host_bytes(first), (region.size,), (1,)))
        found |= {id(buffer): region.start + _start(buffer) - _start(first) for buffer in cluster}
    return found


def bind(
    kernel: Function, slots: list[list[int]], arguments: list[Argument], addresses: AddressSpace
) -> dict[int, Array]:
    """The value of each slot of the parameters."""
    arena, emit, size = addresses.new_buffers(), Emitter(kernel.module.layout), addresses.pointer_bits // 8
    buffers = {id(buffer): buffer for argument in arguments for buffer in argument.buffers.values()}
    mapped = _map_buffers(list(buffers.values()), addresses, arena)
    values = {}
    for parameter, argument, targets in zip(kernel.arguments, arguments, slots, strict=True):
        data = bytearray(argument.data)
        for offset, buffer in argument.buffers.items():
            data[offset : offset + size] = (mapped[id(buffer)] + buffer.offset).to_bytes(size, "little")
        if parameter.attributes.has("byval"):
            region = addresses.add(f"argument {parameter.index + 1}", spaces.GLOBAL, len(data), 1, arena)
            region.hold(np.frombuffer(data, np.uint8))
            region.read_only, bits = True, region.start
        else:
            bits = int.from_bytes(data, "little")
        for slot, (type, start) in zip(targets, emit.leaves(parameter.type), strict=True):
            values[slot] = from_bits(type, bits >> start)
    return values
