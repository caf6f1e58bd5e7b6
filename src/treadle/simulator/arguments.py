"""Maps a launch's buffers into the address space, and gives the kernel's parameters their values."""

from __future__ import annotations

import numpy as np

from treadle.errors import LaunchError
from treadle.ir.gpu import spaces
from treadle.ir.module import Function
from treadle.launching.device import Buffer, Launch
from treadle.launching.spans import spans_of
from treadle.simulator.code.emitter import Emitter
from treadle.simulator.numeric.formats import Array, from_bits
from treadle.simulator.state.regions import AddressSpace, Arena


def host_bytes(buffer: Buffer) -> Array:
    if buffer.host is None:
        raise LaunchError(f"{buffer.label} is in a GPU's memory, which the simulator cannot reach")
    return buffer.host


def _map_buffers(buffers: list[Buffer], addresses: AddressSpace, arena: Arena) -> dict[Buffer, int]:
    """The address of each. Arrays that overlap become one region, so that they alias as they do."""
    for buffer in buffers:
        host_bytes(buffer)
    found: dict[Buffer, int] = {}
    for span in spans_of(buffers):
        region = addresses.add(span.label, spaces.GLOBAL, span.lead + span.size, 1, arena)
        region.lead = span.lead
        region.hold(span.host_bytes(span.lead))
        found |= {buffer: region.start + span.lead + buffer.start - span.start for buffer in span.buffers}
    return found


def bind(kernel: Function, slots: list[list[int]], launch: Launch, addresses: AddressSpace) -> dict[int, Array]:
    """The value of each slot of the parameters."""
    arena, emit, size = addresses.new_buffers(), Emitter(kernel.module.layout), addresses.pointer_bits // 8
    mapped = _map_buffers(launch.buffers, addresses, arena)
    values = {}
    for parameter, argument, targets in zip(kernel.arguments, launch.arguments, slots, strict=True):
        data = bytearray(argument.data)
        for offset, buffer in argument.buffers.items():
            data[offset : offset + size] = (mapped[buffer] + buffer.offset).to_bytes(size, "little")
        if parameter.attributes.has("byval"):
            region = addresses.add(f"argument {parameter.index + 1}", spaces.GLOBAL, len(data), 1, arena)
            region.hold(np.frombuffer(data, np.uint8))
            region.read_only, bits = True, region.start
        else:
            bits = int.from_bytes(data, "little")
        for slot, (type, start) in zip(targets, emit.leaves(parameter.type), strict=True):
            values[slot] = from_bits(type, bits >> start)
    return values
