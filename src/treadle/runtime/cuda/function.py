"""A kernel's PTX, loaded on one GPU."""

from __future__ import annotations

import contextlib
import ctypes
import math
import threading
import weakref
from collections.abc import Iterator
from typing import Any, Final

from treadle.errors import DeviceError, LaunchError
from treadle.formats.ptx.calls import calls_of
from treadle.launching import limits
from treadle.launching.device import Extent, Launch
from treadle.runtime.cuda import memory, stack, streams
from treadle.runtime.cuda.bindings import Driver
from treadle.targets.nvptx.emit.names import legal_name

_LOG_BYTES: Final = 1 << 16


class GpuFunction:
    """`cluster` is the size that the PTX requires, and `stack_bytes` what the user asked for."""

    def __init__(
        self,
        cuda: Driver,
        device: int,
        ptx: str,
        name: str,
        cluster: Extent | None = None,
        stack_bytes: int | None = None,
    ) -> None:
        self._cuda, self._device, self._name, self._cluster = cuda, device, name, cluster
        self._lock = threading.Lock()
        self._queued: dict[int, object] = {}  # for each stream, an event after the last launch that nothing waited for
        log, option = bytearray(_LOG_BYTES), cuda.api.CUjit_option
        keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        with cuda.on(device):
            text = ptx.encode(errors="replace") + b"\0"
            self._module = cuda.call("cuModuleLoadDataEx", text, len(keys), keys, [log, len(log)], log=log)
            self._unload = weakref.finalize(self, _unload, cuda, device, self._module, self._queued)
            self._unload.atexit = False
            self._function = cuda.call("cuModuleGetFunction", self._module, name.encode())
            self._static_shared = self._get("SHARED_SIZE_BYTES")
            self._dynamic_shared = self._get("MAX_DYNAMIC_SHARED_SIZE_BYTES")
            self._most_threads = self._get("MAX_THREADS_PER_BLOCK")
            self._stack = stack_bytes or stack.default_bytes(calls_of(ptx, name), self._get("NUM_REGS"))

    def _key(self, name: str) -> object:
        return getattr(self._cuda.api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")

    def _get(self, name: str) -> int:
        return int(self._cuda.call("cuFuncGetAttribute", self._key(name), self._function))

    @contextlib.contextmanager
    def _own_stream(self) -> Iterator[int]:
        """One that comes after this kernel's queued launches."""
        with streams.private_stream(self._cuda) as stream:
            with self._lock:
                for event in self._queued.values():
                    self._cuda.call("cuStreamWaitEvent", stream, event, 0)
            yield stream

    def _variable(self, name: str) -> tuple[int, int]:
        status, address, size = self._cuda.api.cuModuleGetGlobal(self._module, legal_name(name).encode())
        if status == self._cuda.api.CUresult.CUDA_ERROR_NOT_FOUND:
            raise LaunchError(f"the module has no variable {name} in global or constant memory")
        if status:
            address, size = self._cuda.call("cuModuleGetGlobal", self._module, legal_name(name).encode())
        return int(address), size

    def read(self, variable: str) -> bytes:
        with self._cuda.on(self._device), self._own_stream() as stream:
            return memory.read_bytes(self._cuda, *self._variable(variable), stream).tobytes()

    def write(self, variable: str, data: bytes) -> None:
        with self._cuda.on(self._device), self._own_stream() as stream:
            self._cuda.call("cuMemcpyHtoDAsync", self._variable(variable)[0], data, len(data), stream)
            self._cuda.call("cuStreamSynchronize", stream)

    def run(self, launch: Launch) -> None:
        cuda, given = self._cuda, launch.stream
        waits = given is None or launch.must_end or any(buffer.host is not None for buffer in launch.buffers)
        with cuda.on(self._device), self._own_stream() if given is None else contextlib.nullcontext(given) as stream:
            is_capturing = given is not None and streams.is_capturing(cuda, given)
            if is_capturing and waits:
                raise LaunchError("a launch on a stream that is being captured can take no host array, nor stdout=")
            self.prepare(launch, is_capturing)
            if not is_capturing:  # a graph cannot wait for work outside it
                streams.wait_for_arrays(cuda, stream, launch.buffers)
            if given is None and not all(buffer.names_stream for buffer in launch.buffers):
                cuda.call("cuCtxSynchronize")
            if waits:
                with memory.staged(cuda, launch, stream) as parameters:
                    self.start(launch, parameters, stream)
                return
            self.start(launch, memory.parameters_of(launch, {}), stream)
            if is_capturing:
                self._unload.detach()  # the graph may outlive the kernel
            else:
                self._note_queued(stream)

    def _note_queued(self, stream: int) -> None:
        cuda = self._cuda
        with self._lock:
            for other, event in list(self._queued.items()):
                if other == stream or not cuda.api.cuEventQuery(event)[0]:
                    cuda.api.cuEventDestroy(self._queued.pop(other))
            self._queued[stream] = streams.event_after(cuda, stream)

    def prepare(self, launch: Launch, is_capturing: bool = False) -> None:
        """Refuses what the GPU cannot do, and asks for what it gives only on request."""
        cuda, device, where = self._cuda, self._device, f"cuda:{self._device}"
        if math.prod(launch.block) > self._most_threads:
            most = f"{self._most_threads} threads on {where}, for the registers that it uses"
            raise LaunchError(f"a block of @{self._name} may have {most}, not {math.prod(launch.block)}")
        if launch.cluster and not cuda.attribute(device, "CLUSTER_LAUNCH"):
            raise LaunchError(f"{where} has no clusters, which need compute capability 9.0")
        if launch.cooperative and not cuda.attribute(device, "COOPERATIVE_LAUNCH"):
            raise LaunchError(f"{where} has no cooperative launches")
        if math.prod(launch.cluster or self._cluster or ()) > limits.PORTABLE_CLUSTER:
            cuda.call("cuFuncSetAttribute", self._function, self._key("NON_PORTABLE_CLUSTER_SIZE_ALLOWED"), 1)
        with self._lock:
            if launch.shared > self._dynamic_shared:  # only ever raised, since another thread may be about to launch
                most_shared = cuda.attribute(device, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
                limits.check_shared(self._name, self._static_shared, launch.shared, most_shared, where)
                key = self._key("MAX_DYNAMIC_SHARED_SIZE_BYTES")
                cuda.call("cuFuncSetAttribute", self._function, key, launch.shared)
                self._dynamic_shared = launch.shared
        if self._stack:
            stack.reserve(cuda, self._stack, self._name, is_capturing)

    def start(self, launch: Launch, parameters: list[bytearray], stream: int) -> None:
        """Queues one run, after `prepare`."""
        cuda = self._cuda
        values = [ctypes.create_string_buffer(bytes(data)) for data in parameters]
        table = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        pointer, attributes = ctypes.addressof(table) if values else 0, self._attributes(launch)
        if not attributes:
            cuda.call("cuLaunchKernel", self._function, *launch.grid, *launch.block, launch.shared, stream, pointer, 0)
            return
        config = cuda.api.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
        config.sharedMemBytes, config.hStream = launch.shared, stream
        config.attrs, config.numAttrs = attributes, len(attributes)
        cuda.call("cuLaunchKernelEx", config, self._function, pointer, 0)

    def _attributes(self, launch: Launch) -> list[Any]:
        api, found = self._cuda.api, []
        if launch.cluster and not self._cluster:
            found.append(api.CUlaunchAttribute())
            found[-1].id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            size = found[-1].value.clusterDim
            size.x, size.y, size.z = launch.cluster
        if launch.cooperative:
            found.append(api.CUlaunchAttribute())
            found[-1].id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
            found[-1].value.cooperative = 1
        return found


def _unload(cuda: Driver, device: int, module: object, queued: dict[int, object]) -> None:
    with contextlib.suppress(DeviceError), cuda.on(device):  # after a kernel's fault, the context refuses everything
        for event in queued.values():
            cuda.call("cuEventSynchronize", event)
            cuda.call("cuEventDestroy", event)
        cuda.call("cuModuleUnload", module)
