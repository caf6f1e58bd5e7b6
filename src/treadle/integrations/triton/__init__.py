"""Has Triton make its PTX with treadle, and run its kernels on the simulator where there is no GPU."""

from __future__ import annotations

import functools
from typing import Any

from treadle.errors import DeviceError, OptionError
from treadle.integrations.seams import Seams
from treadle.integrations.triton.driver import SimulatorDriver
from treadle.integrations.triton.stages import Stages

_SEAMS = Seams("triton", "3.9", "triton")


def install(device: str = "auto", *, checks: bool = True, limit: int | None = None) -> None:
    """`device` is "cuda", "sim", or "auto" for a GPU if there is one. `checks` and `limit` are those of `Kernel`."""
    if device not in ("auto", "cuda", "sim"):
        raise OptionError(f"Triton's kernels cannot run on '{device}': give auto, cuda or sim")
    with _SEAMS.installing():
        _SEAMS.find("triton.backends.nvidia.compiler:CUDABackend.add_stages", "self stages options language")
        _SEAMS.find("triton.backends.nvidia.compiler:CUDABackend.make_ptx", "self src metadata opt capability")
        has_gpu = device != "sim" and _SEAMS.find("triton.backends.nvidia.driver:CudaDriver.is_active")()
        if device == "cuda" and not has_gpu:
            raise DeviceError("Triton finds no NVIDIA GPU")
        if _SEAMS.find("triton.knobs:runtime.interpret"):
            raise OptionError("TRITON_INTERPRET is set, so Triton would compile nothing: unset it")
        hook = "triton.knobs:runtime.add_stages_inspection_hook"
        _SEAMS.replace(hook, Stages(not has_gpu, _SEAMS.find(hook)))
        if not has_gpu:
            _use_simulator(SimulatorDriver(_SEAMS, checks, limit))


def uninstall() -> None:
    """Gives Triton its own compiler and driver back."""
    _SEAMS.uninstall()


def _use_simulator(driver: SimulatorDriver) -> None:
    _SEAMS.find("triton.backends.nvidia.driver:CudaLauncher.__call__", "self gridX gridY gridZ stream function")
    _SEAMS.replace("triton.runtime.driver:driver._active", driver)
    _SEAMS.replace("triton.testing:do_bench", driver.measure, "fn warmup rep")
    # An autotuner would keep the benchmarker of the first driver that it met.
    remembered = _SEAMS.find("triton.runtime.autotuner:Autotuner.do_bench")
    _SEAMS.replace("triton.runtime.autotuner:Autotuner.do_bench", property(remembered.func))
    # The choices that autotuning saves are named by the back end's hash, and these must never reach a GPU.
    _SEAMS.replace("triton.backends.nvidia.compiler:CUDABackend.hash", lambda self: f"treadle-sim-{self.target.arch}")
    # A kernel that outlives the installation must not ask another driver to unload it.
    _SEAMS.replace("triton.compiler.compiler:CompiledKernel._init_handles", _disowning(driver))


def _disowning(driver: SimulatorDriver) -> Any:
    load = _SEAMS.find("triton.compiler.compiler:CompiledKernel._init_handles")

    @functools.wraps(load)
    def load_and_disown(kernel: Any) -> None:
        try:
            load(kernel)
        finally:
            if kernel.module is driver:
                kernel._module_pid = None

    return load_and_disown
