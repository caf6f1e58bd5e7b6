"""What `Kernel` asks of a device. Arguments are checked and put in one form before a device sees them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Extent = tuple[int, int, int]


@dataclass(frozen=True)
class Buffer:
    """Memory that a kernel may reach: the bytes of a host array, which change in place, or an address on a GPU."""

    label: str  # how a report names it: "argument 2"
    host: NDArray[np.uint8] | None = None
    address: int = 0


@dataclass(frozen=True)
class Argument:
    """A parameter's bytes. The device writes each buffer's address over them, at its offset."""

    data: bytes
    buffers: dict[int, Buffer] = field(default_factory=dict)


@dataclass(frozen=True)
class Launch:
    grid: Extent
    block: Extent
    shared: int  # bytes of dynamic shared memory
    arguments: list[Argument]  # one array given twice is one `Buffer` object; host arrays may also overlap in part
    checks: bool  # the rest is for the simulator
    limit: int | None  # how many instructions a thread may run; None for the simulator's default
    write: Callable[[str], object]  # takes what the kernel prints


class LoadedKernel(Protocol):
    """One kernel, ready on a device. A device's module has `load(module, name) -> LoadedKernel`."""

    def run(self, launch: Launch) -> None:
        """Runs the kernel to its end."""
