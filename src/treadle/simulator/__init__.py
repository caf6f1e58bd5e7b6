"""A device that runs IR on the host, with many threads as the lanes of NumPy arrays, and reports what they do wrong."""

from __future__ import annotations

import math
import threading
from typing import Final

import numpy as np

from treadle.driver.collector import PausedCollector
from treadle.driver.linking import with_math_library
from treadle.driver.retargeting import to_neutral
from treadle.errors import LaunchError
from treadle.ir.clone import copy_module
from treadle.ir.gpu import spaces
from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.ir.layout import align_up
from treadle.ir.module import Module
from treadle.ir.triples import architecture
from treadle.launching import limits
from treadle.launching.device import Launch, LoadedKernel, Settings
from treadle.simulator.arguments import bind, host_bytes
from treadle.simulator.code.assemble import assemble
from treadle.simulator.code.prepare import prepare
from treadle.simulator.code.variables import Variables
from treadle.simulator.machine import Machine
from treadle.simulator.state.memory import DeviceMemory
from treadle.simulator.state.races import RaceDetector
from treadle.simulator.state.threads import MAX_LANES, Batch
from treadle.targets.nvptx import limits as nvptx
from treadle.targets.target import MathOptions

_BATCH_BYTES: Final = 1 << 27  # of shared and local memory
_DEVICE: Final = "the simulator, as on the largest GPU"


def load(module: Module, name: str, settings: Settings) -> LoadedKernel:
    """Makes a kernel ready to run. The module is left as it is, and nothing is compiled that could be cached."""
    with PausedCollector(), np.errstate(all="ignore"):
        if architecture(module.triple).startswith("spir"):
            module = to_neutral(copy_module(module), MathOptions()) or module
        return _SimulatedKernel(with_math_library(module), name, settings.stack or limits.STACK_BYTES)


def _width(launch: Launch) -> int:
    return align_up(math.prod(launch.block), WARP_SIZE)


class _SimulatedKernel:
    def __init__(self, module: Module, name: str, stack_bytes: int) -> None:
        kernel = self._kernel = prepare(module, name)
        self._variables = Variables(kernel.module, stack_bytes)
        self._static_shared = nvptx.static_shared_bytes(kernel)
        limits.check_size(kernel, self._static_shared, "static shared memory", nvptx.MAX_SHARED_BYTES, _DEVICE)
        limits.check_size(kernel, nvptx.constant_bytes(kernel.module), "constants", nvptx.MAX_CONSTANT_BYTES, _DEVICE)
        limits.check_size(kernel, limits.parameter_bytes(kernel), "parameters", nvptx.MAX_PARAMETER_BYTES, _DEVICE)
        self._program = assemble(self._kernel, self._variables)
        self._lock = threading.Lock()  # launches share the module's variables

    def run(self, launch: Launch) -> None:
        limits.check_shared(self._kernel.name, self._static_shared, launch.shared, nvptx.MAX_SHARED_BYTES, _DEVICE)
        if launch.cooperative and math.prod(launch.grid) > (most := MAX_LANES // _width(launch)):
            raise LaunchError(
                f"the simulator runs {most} such blocks at once, so a cooperative launch can have no more"
            )
        with self._lock, np.errstate(all="ignore"):
            try:
                self._run_batches(launch)
            finally:
                self._variables.addresses.new_buffers()
                self._release_private()

    def read(self, variable: str) -> bytes:
        with self._lock:
            return self._variables.named(variable).data.tobytes()

    def write(self, variable: str, data: bytes) -> None:
        with self._lock:
            region = self._variables.named(variable)
            region.data[: len(data)] = np.frombuffer(data, np.uint8)
            if region.unknown is not None:
                region.unknown[: len(data)] = 0

    def _release_private(self) -> None:
        for region in self._variables.private():
            region.hold()

    def _blocks_in_a_batch(self, launch: Launch) -> int:
        if launch.cooperative:
            return math.prod(launch.grid)
        width, variables = _width(launch), self._variables
        regions = [region for region in variables.private() if region is not variables.stack]
        size = sum(region.stride * (width if region.space == spaces.LOCAL else 1) for region in regions)
        return max(min(MAX_LANES // width, _BATCH_BYTES // size), 1)

    def _run_batches(self, launch: Launch) -> None:
        variables, races = self._variables, None
        variables.dynamic.size, variables.dynamic.stride = launch.shared, align_up(launch.shared + 1, 16)
        arguments = bind(self._kernel, self._program.parameters, launch, variables.addresses)
        for buffer in launch.resident:
            variables.addresses.lend(buffer.label, buffer.address, host_bytes(buffer))
        blocks, step = math.prod(launch.grid), self._blocks_in_a_batch(launch)
        for first in range(0, blocks, step):
            batch = Batch(launch.grid, launch.block, first, min(step, blocks - first))
            if races is not None:
                races.next_batch(batch)
            elif launch.checks:
                races = RaceDetector(batch, launch.replicas)
            memory = DeviceMemory(variables.addresses, variables.stack, batch, races)
            Machine(self._program, launch, memory).run(arguments)
            self._release_private()
