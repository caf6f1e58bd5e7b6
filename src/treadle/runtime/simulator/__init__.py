"""A device that runs IR on the host, with many threads as the lanes of NumPy arrays, and reports what they do wrong."""

from __future__ import annotations

import math
import threading
from typing import Final

import numpy as np

from treadle.driver.collector import PausedCollector
from treadle.errors import LaunchError
from treadle.ir import spaces
from treadle.ir.layout import align_up
from treadle.ir.module import Module
from treadle.ir.tables.builtins import WARP_SIZE
from treadle.runtime.device import Launch, LoadedKernel
from treadle.runtime.simulator.arguments import bind
from treadle.runtime.simulator.code.assemble import assemble
from treadle.runtime.simulator.code.prepare import prepare
from treadle.runtime.simulator.code.variables import MAX_SHARED_BYTES, Variables
from treadle.runtime.simulator.machine import Machine
from treadle.runtime.simulator.state.memory import Memory
from treadle.runtime.simulator.state.races import RaceDetector
from treadle.runtime.simulator.state.threads import MAX_LANES, Batch

_BATCH_BYTES: Final = 1 << 27  # of shared and local memory


def load(module: Module, name: str) -> LoadedKernel:
    """Makes a kernel ready to run. The module is left as it is."""
    with PausedCollector(), np.errstate(all="ignore"):
        return _SimulatedKernel(module, name)


class _SimulatedKernel:
    def __init__(self, module: Module, name: str) -> None:
        self._kernel = prepare(module, name)
        self._variables = Variables(self._kernel.module)
        self._program = assemble(self._kernel, self._variables)
        self._lock = threading.Lock()  # launches share the module's variables

    def run(self, launch: Launch) -> None:
        if launch.shared > MAX_SHARED_BYTES or math.prod(launch.block) > MAX_LANES:
            raise LaunchError(
                f"a block may have {MAX_LANES} threads and {MAX_SHARED_BYTES} bytes of dynamic shared memory"
            )
        with self._lock, np.errstate(all="ignore"):
            try:
                self._run_batches(launch)
            finally:
                self._variables.addresses.new_buffers()
                self._release_private()

    def _release_private(self) -> None:
        for region in self._variables.private():
            region.hold()

    def _blocks_in_a_batch(self, launch: Launch) -> int:
        width, variables = align_up(math.prod(launch.block), WARP_SIZE), self._variables
        regions = [region for region in variables.private() if region is not variables.stack]
        size = sum(region.stride * (width if region.space == spaces.LOCAL else 1) for region in regions)
        return max(min(MAX_LANES // width, _BATCH_BYTES // size), 1)

    def _run_batches(self, launch: Launch) -> None:
        variables, races = self._variables, None
        variables.dynamic.size, variables.dynamic.stride = launch.shared, align_up(launch.shared + 1, 16)
        arguments = bind(self._kernel, self._program.parameters, launch.arguments, variables.addresses)
        blocks, step = math.prod(launch.grid), self._blocks_in_a_batch(launch)
        for first in range(0, blocks, step):
            batch = Batch(launch.grid, launch.block, first, min(step, blocks - first))
            if races is not None:
                races.next_batch(batch)
            elif launch.checks:
                races = RaceDetector(batch)
            Machine(self._program, launch, Memory(variables.addresses, variables.stack, batch, races)).run(arguments)
            self._release_private()
