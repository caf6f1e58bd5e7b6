"""NVIDIA GPUs, through the driver. Kernels run in the primary context, which CuPy and PyTorch also use."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import weakref
from collections.abc import Iterator
from typing import Any

from treadle.driver import api
from treadle.errors import DeviceError, LaunchError
from treadle.ir.clone import copy_module
from treadle.ir.module import Module
from treadle.runtime.device import Buffer, Launch
from treadle.targets.nvptx.emit.names import Names, legal_name

_LOG_BYTES = 1 << 16


class Driver:
    """cuda-bindings, with failures as exceptions."""

    def __init__(self) -> None:
        try:
            self.api = importlib.import_module("cuda.bindings.driver")
        except ImportError:
            raise DeviceError(
                "the CUDA device needs the extra 'cuda': pip install '.[cuda]' in treadle's folder"
            ) from None
        try:
            self.call("cuInit", 0)
        except RuntimeError as error:  # how the bindings say that there is no libcuda
            raise DeviceError(f"there is no NVIDIA driver: {error}") from None
        self._contexts: dict[int, object] = {}

    def call(self, name: str, *arguments: object, log: bytearray | None = None) -> Any:
        status, *results = getattr(self.api, name)(*arguments)
        if status:
            explanation = self.api.cuGetErrorString(status)[1] or b""
            details = bytes(log or b"").partition(b"\0")[0].decode(errors="replace")
            raise DeviceError(f"{name} failed with {status.name}: {explanation.decode()}\n{details}".strip())
        return results[0] if results else None

    def current_device(self) -> int:
        """The device that the thread is using already, or else the first."""
        return int(self.call("cuCtxGetDevice")) if int(self.call("cuCtxGetCurrent")) else 0

    def target(self, device: int) -> str:
        names = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
        attributes = (getattr(self.api.CUdevice_attribute, name) for name in names)
        major, minor = (self.call("cuDeviceGetAttribute", attribute, device) for attribute in attributes)
        return f"sm_{major}{minor}"

    @contextlib.contextmanager
    def on(self, device: int) -> Iterator[None]:
        if device not in self._contexts:
            self._contexts[device] = self.call("cuDevicePrimaryCtxRetain", device)
        self.call("cuCtxPushCurrent", self._contexts[device])
        try:
            yield
        finally:
            self.api.cuCtxPopCurrent()


@functools.cache
def driver() -> Driver:
    return Driver()


def is_available() -> bool:
    try:
        return bool(driver().call("cuDeviceGetCount"))
    except DeviceError:
        return False


def load(module: Module, name: str, cache: bool) -> CudaKernel:
    spelt = Names(module).of(module.symbols[name])
    if spelt != name:  # settled here, since the suffix that avoids a clash depends on what the optimiser keeps
        module = copy_module(module)
        module.rename(module.symbols[name], spelt)
    return CudaKernel(api.compile(module, driver().target(driver().current_device()), cache=cache).text, spelt)


class CudaKernel:
    def __init__(self, ptx: str, name: str) -> None:
        cuda = self._cuda = driver()
        self._device = cuda.current_device()
        log, option = bytearray(_LOG_BYTES), cuda.api.CUjit_option
        keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        with cuda.on(self._device):
            module = cuda.call("cuModuleLoadDataEx", ptx.encode() + b"\0", len(keys), keys, [log, len(log)], log=log)
            weakref.finalize(self, _unload, cuda, self._device, module).atexit = False
            self._function = cuda.call("cuModuleGetFunction", module, name.encode())
        self._module = module

    def _variable(self, name: str) -> tuple[object, int]:
        status, address, size = self._cuda.api.cuModuleGetGlobal(self._module, legal_name(name).encode())
        if status:
            raise LaunchError(f"the module has no variable {name} in global or constant memory ({status.name})")
        return address, size

    def read(self, variable: str) -> bytes:
        with self._cuda.on(self._device):
            address, size = self._variable(variable)
            data = ctypes.create_string_buffer(size)
            self._cuda.call("cuMemcpyDtoH", ctypes.addressof(data), address, size)
        return data.raw

    def write(self, variable: str, data: bytes) -> None:
        with self._cuda.on(self._device):
            self._cuda.call("cuMemcpyHtoD", self._variable(variable)[0], data, len(data))

    def run(self, launch: Launch) -> None:
        with self.staged(launch) as parameters:
            self.start(launch, parameters)

    @contextlib.contextmanager
    def staged(self, launch: Launch) -> Iterator[list[bytearray]]:
        """Copies host arrays to the device and gives the parameters' bytes; then waits, and copies the arrays back."""
        cuda = self._cuda
        buffers = [buffer for argument in launch.arguments for buffer in argument.buffers.values()]
        with cuda.on(self._device), contextlib.ExitStack() as cleanup:
            cuda.call("cuCtxSynchronize")  # other streams may still be writing the arrays that are on the device
            copies = []
            for start, size in _host_spans(buffers):
                allocation = cuda.call("cuMemAlloc", size)
                cleanup.callback(cuda.api.cuMemFree, allocation)
                cuda.call("cuMemcpyHtoD", allocation, start, size)
                copies.append((start, size, int(allocation)))
            parameters = [bytearray(argument.data) for argument in launch.arguments]
            for data, argument in zip(parameters, launch.arguments, strict=True):
                for offset, buffer in argument.buffers.items():
                    data[offset : offset + 8] = _device_address(buffer, copies).to_bytes(8, "little")
            yield parameters
            cuda.call("cuCtxSynchronize")
            for start, size, address in copies:
                cuda.call("cuMemcpyDtoH", start, address, size)

    def start(self, launch: Launch, parameters: list[bytearray]) -> None:
        """Queues one run, inside `staged`."""
        cuda = self._cuda
        if launch.shared:  # past 48 kB in all, a kernel must ask
            limit = cuda.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            cuda.call("cuFuncSetAttribute", self._function, limit, launch.shared)
        values = [ctypes.create_string_buffer(bytes(data)) for data in parameters]
        table = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        pointer = ctypes.addressof(table) if values else 0
        cuda.call("cuLaunchKernel", self._function, *launch.grid, *launch.block, launch.shared, 0, pointer, 0)


def _unload(cuda: Driver, device: int, module: object) -> None:
    with contextlib.suppress(DeviceError), cuda.on(device):  # after a kernel's fault, the context refuses everything
        cuda.call("cuModuleUnload", module)


def _host_spans(buffers: list[Buffer]) -> list[tuple[int, int]]:
    """The (address, size) of each stretch of host memory. Arrays that overlap share one, and so overlap on the GPU."""
    spans: list[tuple[int, int]] = []
    for start, size in sorted((each.host.ctypes.data, each.host.size) for each in buffers if each.host is not None):
        if spans and start < sum(spans[-1]):
            spans[-1] = spans[-1][0], max(spans[-1][1], start + size - spans[-1][0])
        elif size:
            spans.append((start, size))
    return spans


def _device_address(buffer: Buffer, copies: list[tuple[int, int, int]]) -> int:
    if buffer.host is None:
        return buffer.address
    at = buffer.host.ctypes.data
    return next(
        (address + at + buffer.offset - start for start, size, address in copies if start <= at < start + size), 0
    )
