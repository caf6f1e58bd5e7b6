"""NVIDIA's driver, through cuda-bindings. Work is done in a GPU's primary context, which CuPy and PyTorch also use."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, Final

from treadle.errors import DeviceError
from treadle.targets.nvptx.subtarget import first_version, processor_for, spell_version

_LIBRARY: Final = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_NO_GPU: Final = (34, 100)  # the statuses for a toolkit's stub in place of the driver, and for no device
_LAST_PTX: Final = 94

_FATAL: Final = (
    "CONTAINED ILLEGAL_ADDRESS LAUNCH_TIMEOUT ASSERT HARDWARE_STACK_ERROR ILLEGAL_INSTRUCTION MISALIGNED_ADDRESS "
    "INVALID_ADDRESS_SPACE INVALID_PC LAUNCH_FAILED TENSOR_MEMORY_LEAK MPS_CLIENT_TERMINATED EXTERNAL_DEVICE"
).split()
_ADVICE: Final = dict.fromkeys(
    _FATAL,
    "After a kernel's fault the process must be restarted: until then this GPU refuses all work, PyTorch's and CuPy's "
    'too. The simulator (device="sim") can often say where the fault is.',
) | {
    "NOT_INITIALIZED": "A process that was forked after CUDA was first used cannot use it: start it with 'spawn'.",
    "SYSTEM_DRIVER_MISMATCH": "The driver's library and its kernel module differ, as after an upgrade with no reboot.",
    "UNSUPPORTED_PTX_VERSION": "The PTX is newer than the driver: update the driver, or compile for an older version.",
    "COOPERATIVE_LAUNCH_TOO_LARGE": "All the blocks of a cooperative launch must fit on the GPU at once.",
}


class Driver:
    """cuda-bindings, with failures as exceptions."""

    def __init__(self) -> None:
        try:
            self.api = importlib.import_module("cuda.bindings.driver")
        except ImportError:
            advice = "pip install '.[cuda]' in treadle's folder, or choose the device 'sim'"
            raise DeviceError(f"the CUDA device needs the extra 'cuda': {advice}") from None
        if _library() is None:
            raise DeviceError(f"there is no NVIDIA driver: {_LIBRARY} cannot be loaded")
        self.call("cuInit", 0)
        self.lock = threading.RLock()  # for what belongs to a whole context
        self._contexts: dict[int, object] = {}

    def call(self, name: str, *arguments: object, log: bytearray | None = None) -> Any:
        """The result, or a list if there are several."""
        try:
            status, *results = getattr(self.api, name)(*arguments)
        except RuntimeError as error:  # how the bindings say that the driver lacks a function
            advice = "cuda-bindings 13 is for driver 580 or later: pip install 'cuda-bindings<13' for an older one"
            raise DeviceError(f"{name} cannot be called: {error}\n{advice}") from None
        if status:
            explanation = (self.api.cuGetErrorString(status)[1] or b"").decode()
            details = bytes(log or b"").partition(b"\0")[0].decode(errors="replace").strip()
            advice = _ADVICE.get(status.name.removeprefix("CUDA_ERROR_"), "")
            lines = [f"{name} failed with {status.name}: {explanation}", details, advice]
            raise DeviceError("\n".join(line for line in lines if line))
        return results[0] if len(results) == 1 else results

    def current_device(self) -> int:
        """The device that the thread is using already, or else the first."""
        return int(self.call("cuCtxGetDevice")) if int(self.call("cuCtxGetCurrent")) else 0

    def attribute(self, device: int, name: str) -> int:
        key = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", key, device))

    def target(self, device: int) -> tuple[str, str]:
        """The processor and the PTX version to compile for."""
        major, minor = (self.attribute(device, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        return choose_target(10 * major + minor, self.call("cuDriverGetVersion"))

    def context(self, device: int) -> Any:
        with self.lock:
            if device not in self._contexts:
                self._contexts[device] = self.call("cuDevicePrimaryCtxRetain", device)
            return self._contexts[device]

    @contextlib.contextmanager
    def within(self, context: object) -> Iterator[None]:
        self.call("cuCtxPushCurrent", context)
        try:
            yield
        finally:
            self.api.cuCtxPopCurrent()

    @contextlib.contextmanager
    def on(self, device: int) -> Iterator[None]:
        """Nothing that is done here is part of a graph unless it is queued on its stream, so no capture forbids it."""
        relaxed = self.api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        with self.within(self.context(device)):
            mode = self.call("cuThreadExchangeStreamCaptureMode", relaxed)
            try:
                yield
            finally:
                self.api.cuThreadExchangeStreamCaptureMode(mode)


def choose_target(capability: int, driver_version: int) -> tuple[str, str]:
    """The newest processor that both a GPU and its driver know, and the driver's PTX. CUDA 12.8 is given as 12080."""
    major, minor = driver_version // 1000, driver_version % 1000 // 10
    version = 10 * (major - 4) + min(minor, 9) - (major == 12 and minor >= 6)  # CUDA 12.6 brought no new PTX
    version = min(version, _LAST_PTX if capability >= 75 else 88)  # CUDA 13 has no older processors
    choices = [processor_for(capability), *(processor_for(each).rstrip("a") for each in range(capability, 19, -1))]
    return next((each for each in choices if first_version(each) <= version), choices[-1]), spell_version(version)


def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(_LIBRARY)
    except OSError as error:
        # Linux names the file that it found and could not load, or the other one that it needs.
        if sys.platform == "linux" and (str(error).startswith("/") or _LIBRARY not in str(error)):
            raise DeviceError(f"NVIDIA's driver is there, and cannot be loaded: {error}") from None
        return None


@functools.cache
def driver() -> Driver:
    return Driver()


def is_available() -> bool:
    """False if there is no driver or no GPU. A driver that fails, or that treadle cannot call, is a `DeviceError`."""
    library = _library()
    if library is None or library.cuInit(0) in _NO_GPU:
        return False
    return bool(driver().call("cuDeviceGetCount"))
