"""Any OpenCL device that takes SPIR-V, through pyopencl. PYOPENCL_CTX chooses among them."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadle.driver import api
from treadle.errors import DeviceError, LaunchError
from treadle.ir.module import Module
from treadle.runtime.device import Argument, Buffer, Launch


@contextlib.contextmanager
def _pyopencl() -> Iterator[Any]:
    """The library, with its failures as treadle's."""
    try:
        cl = importlib.import_module("pyopencl")
    except ImportError:
        advice = "pip install '.[opencl]' in treadle's folder"
        raise DeviceError(f"the OpenCL device needs the extra 'opencl': {advice}") from None
    try:
        yield cl
    except cl.Error as error:
        raise DeviceError(f"OpenCL failed: {error}") from None


@functools.cache
def _queue() -> Any:
    with _pyopencl() as cl:
        if "PYOPENCL_CTX" in os.environ:
            devices = cl.choose_devices(interactive=False)
        else:
            devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        able = [device for device in devices if "cl_khr_il_program" in device.extensions]
        if not able:
            raise DeviceError(f"no OpenCL device takes SPIR-V: there is {', '.join(d.name for d in devices) or 'none'}")
        return cl.CommandQueue(cl.Context([max(able, key=lambda device: bool(device.type & cl.device_type.GPU))]))


def load(module: Module, name: str, cache: bool) -> OpenclKernel:
    return OpenclKernel(api.compile(module, f"spirv{_queue().device.address_bits}", cache=cache).data, name)


class OpenclKernel:
    def __init__(self, spirv: bytes, name: str) -> None:
        self._queue = _queue()
        self._lock = threading.Lock()  # a kernel object holds its arguments
        with _pyopencl() as cl, warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            self._kernel = cl.Kernel(cl.Program(self._queue.context, spirv).build(), name)

    def read(self, variable: str) -> bytes:
        raise DeviceError(f"OpenCL gives the host no way to reach the variable {variable}")

    def write(self, variable: str, data: bytes) -> None:
        self.read(variable)

    def run(self, launch: Launch) -> None:
        hosts = {id(buffer): _host(buffer) for each in launch.arguments for buffer in each.buffers.values()}
        arrays = list(hosts.values())
        if any(np.shares_memory(array, other) for at, array in enumerate(arrays) for other in arrays[:at]):
            raise LaunchError("two arrays overlap in part, which OpenCL's buffers cannot")
        with _pyopencl() as cl, self._lock:
            flags, context = cl.mem_flags.COPY_HOST_PTR, self._queue.context
            copies = {key: cl.Buffer(context, flags, hostbuf=host) for key, host in hosts.items() if host.size}
            values = [_value(cl, argument, copies) for argument in launch.arguments]
            if self._kernel.num_args > len(values):  # a CUDA kernel's dynamic shared memory
                values.append(cl.LocalMemory(max(launch.shared, 1)))
            for index, value in enumerate(values):
                self._kernel.set_arg(index, value)
            threads = tuple(blocks * size for blocks, size in zip(launch.grid, launch.block, strict=True))
            used = 3 if threads[2] > 1 else 2 if threads[1] > 1 else 1
            cl.enqueue_nd_range_kernel(self._queue, self._kernel, threads[:used], launch.block[:used]).wait()
            for key, copy in copies.items():
                cl.enqueue_copy(self._queue, hosts[key], copy)


def _host(buffer: Buffer) -> NDArray[np.uint8]:
    if buffer.host is None:
        raise LaunchError(f"{buffer.label} is in CUDA's memory, which OpenCL cannot reach")
    if buffer.offset:
        raise LaunchError(f"{buffer.label} points into the middle of an array, which OpenCL cannot pass")
    return buffer.host


def _value(cl: Any, argument: Argument, copies: dict[int, object]) -> object:
    if argument.local:
        return cl.LocalMemory(argument.local)
    if not argument.buffers:
        return np.frombuffer(argument.data, np.uint8)
    if argument.is_structure:
        raise LaunchError("OpenCL cannot pass a buffer inside a structure")
    return copies.get(id(argument.buffers[0]))
