"""NVIDIA's GPUs. A kernel runs on the one that was named, or else where its arrays are."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable

from treadle.driver import api
from treadle.errors import DeviceError, LaunchError
from treadle.ir.clone import copy_module
from treadle.ir.module import Function, Module
from treadle.launching import limits
from treadle.launching.device import Launch, Settings
from treadle.runtime.cuda import memory, streams
from treadle.runtime.cuda.bindings import driver, is_available
from treadle.runtime.cuda.function import GpuFunction
from treadle.targets.nvptx.emit.names import Names

__all__ = ["driver", "is_available", "load", "load_ptx"]


def load(module: Module, name: str, settings: Settings) -> CudaKernel:
    module = copy_module(module)  # it may be compiled later, for another GPU
    kernel = module.function(name)
    assert kernel is not None
    # The name is settled here, since the suffix that avoids a clash depends on what the optimiser keeps.
    module.rename(kernel, Names(module).of(kernel))
    kernel.linkage = "external"

    @functools.cache
    def compiled(processor: str, version: str) -> str:
        return api.compile(module, processor, ptx_version=version, cache=settings.cache).text

    return CudaKernel(lambda device: compiled(*driver().target(device)), kernel, settings)


def load_ptx(text: str, kernel: Function, settings: Settings) -> CudaKernel:
    return CudaKernel(lambda device: text, kernel, settings)


class CudaKernel:
    """Each GPU has its own copy of the module's variables. The host writes to all, and reads those last used."""

    def __init__(self, ptx_for: Callable[[int], str], kernel: Function, settings: Settings) -> None:
        self._cuda = driver()
        self._ptx_for, self._kernel, self._settings = ptx_for, kernel, settings
        self._lock = threading.RLock()
        self._loaded: dict[int, GpuFunction] = {}
        self._written: dict[str, bytes] = {}
        count = self._cuda.call("cuDeviceGetCount")
        if (settings.gpu or 0) >= count:
            raise DeviceError(f"there is no cuda:{settings.gpu or 0}: the driver has {count} GPU{'s' * (count != 1)}")
        self._device = self._cuda.current_device() if settings.gpu is None else settings.gpu
        if settings.gpu is not None or count == 1:  # otherwise it is not yet known which GPU is needed
            self._on(self._device)

    def _on(self, device: int) -> GpuFunction:
        with self._lock:
            if device not in self._loaded:
                name, cluster = self._kernel.name, limits.own_cluster(self._kernel)
                function = GpuFunction(self._cuda, device, self._ptx_for(device), name, cluster, self._settings.stack)
                for variable, data in self._written.items():
                    function.write(variable, data)
                self._loaded[device] = function
            self._device = device
            return self._loaded[device]

    def run(self, launch: Launch) -> None:
        places = memory.devices_of(self._cuda, launch.buffers, self._device)
        if (device := streams.device_of(self._cuda, launch.stream)) is not None:
            places.setdefault(device, "the stream")
        if self._settings.gpu is not None:
            places[self._settings.gpu] = "the kernel"
        if len(places) > 1:
            listed = " and ".join(f"{what} is on cuda:{device}" for device, what in places.items())
            raise LaunchError(f"a launch cannot use several GPUs: {listed}")
        self._on(next(iter(places), self._device)).run(launch)

    def read(self, variable: str) -> bytes:
        return self._on(self._device).read(variable)

    def write(self, variable: str, data: bytes) -> None:
        with self._lock:
            self._on(self._device)
            for function in self._loaded.values():
                function.write(variable, data)
            self._written[variable] = data + self._written.get(variable, b"")[len(data) :]
