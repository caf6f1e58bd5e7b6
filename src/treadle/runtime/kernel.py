"""A kernel, ready to launch on any device."""

from __future__ import annotations

import contextlib
import importlib
import math
import operator
import re
import sys
from collections.abc import Sequence
from typing import Any, SupportsIndex, TextIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from treadle.driver import api, files
from treadle.driver.jobs import Input, contents_of
from treadle.errors import LaunchError, OptionError
from treadle.formats.ptx.heads import parse_kernel_heads
from treadle.ir.bounds import most_threads, required_threads
from treadle.ir.module import Function, Module
from treadle.ir.tables.builtins import MAX_THREADS
from treadle.runtime.arguments import Marshaller
from treadle.runtime.device import Buffer, Extent, Launch, LoadedKernel
from treadle.runtime.output import native_output_to
from treadle.targets.nvptx.emit.names import legal_name
from treadle.targets.target import Program

DEVICES = {"cuda": "treadle.runtime.cuda", "opencl": "treadle.runtime.opencl", "sim": "treadle.runtime.simulator"}

MAX_GRID = ((1 << 31) - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_SHARED = 227 * 1024


class Kernel:
    """The kernel `name` of a module, a compiled program or a file; `name` may be left out if there is only one.

    `device` is "cuda", "opencl", "sim", or "auto" for an NVIDIA GPU if there is one and else the simulator. The
    simulator reports faults unless `checks` is false, and stops a thread that has run `limit` instructions. `cache` is
    that of `compile`, for a device that needs the module compiled.
    """

    def __init__(
        self,
        source: Input | Program,
        name: str | None = None,
        device: str = "auto",
        *,
        checks: bool = True,
        limit: int | None = None,
        cache: bool = False,
    ) -> None:
        if device == "auto":
            device = "cuda" if importlib.import_module(DEVICES["cuda"]).is_available() else "sim"
        if device not in DEVICES:
            raise OptionError(f"there is no device '{device}': give auto, {', '.join(DEVICES)}")
        if limit is not None and limit < 1:
            raise OptionError(f"the limit must be a positive number of instructions, not {limit}")
        self._function, self._loaded = _load(source, name, device, cache)
        self.name = self._function.name
        self.device = device
        self._checks, self._limit = checks, limit
        self.replicas = False  # whether threads that store one value to shared memory together are no race
        # For an integration that stands in for a GPU's memory: what a launch on the simulator may reach by address.
        self.resident: Sequence[Buffer] = ()

    def launch(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        *values: object,
        shared: int = 0,
        stdout: TextIO | None = None,
    ) -> None:
        """Runs `grid` blocks of `block` threads to their end, with `shared` bytes of dynamic shared memory each.

        A value is an array, which changes in place; a NumPy scalar; a Python number, which takes its parameter's type;
        None for a null pointer; a `Struct`; or a `Local`. What the kernel prints goes to `stdout`, if that is given.
        """
        blocks, threads = _extent(grid, "grid", MAX_GRID), _extent(block, "block", MAX_BLOCK)
        self._check_block(threads)
        marshaller = Marshaller(self._function, _shared_bytes(shared))
        arguments = marshaller.arguments(values)
        write = (stdout or sys.stdout).write
        launch = Launch(
            blocks,
            threads,
            _shared_bytes(marshaller.shared),
            arguments,
            self._checks,
            self._limit,
            write,
            self.resident,
            self.replicas,
        )
        with contextlib.nullcontext() if stdout is None or self.device == "sim" else native_output_to(write):
            self._loaded.run(launch)
        marshaller.check_read_only()

    def read_global(self, name: str, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """A copy of a variable in global or constant memory, as a flat array."""
        data, size = self._loaded.read(name), np.dtype(dtype).itemsize
        if len(data) % size:
            raise LaunchError(f"{name} has {len(data)} bytes, which is no whole number of {np.dtype(dtype)}")
        return np.frombuffer(bytearray(data), dtype)

    def write_global(self, name: str, value: NDArray[Any] | np.generic) -> None:
        """Sets a variable, or the start of it, for this kernel's later launches."""
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.hasobject:
            raise LaunchError(f"the value for {name} must be a NumPy array or scalar, such as np.int32(3)")
        size = len(self._loaded.read(name))
        if value.nbytes > size:
            raise LaunchError(f"{name} has {size} bytes, and was given {value.nbytes}")
        self._loaded.write(name, value.tobytes())

    def _check_block(self, block: Extent) -> None:
        bound, required = most_threads(self._function), required_threads(self._function)
        most = min(math.prod(bound), MAX_THREADS) if bound else MAX_THREADS
        if math.prod(block) > most:
            raise LaunchError(f"a block of {self._function} may have {most} threads, not {math.prod(block)}")
        if required and list(block) != required:
            raise LaunchError(f"{self._function} requires a block of {tuple(required)}, not {block}")


def _load(source: Input | Program, name: str | None, device: str, cache: bool) -> tuple[Function, LoadedKernel]:
    """Code in a device's own format goes to it as it is. Of PTX, only the kernels' heads then need be understood."""
    runtime = importlib.import_module(DEVICES[device])
    if isinstance(source, Module):
        files.verify_if_touched(source)
    else:
        data, label = (source.data, f"<{source.target}>") if isinstance(source, Program) else contents_of(source)
        text = (data if isinstance(data, str) else data.decode(errors="replace")).removeprefix("\ufeff")
        if device == "cuda" and files.is_ptx(text):
            kernel = _find_kernel(parse_kernel_heads(text, label), name)
            return kernel, runtime.CudaKernel(text, kernel.name)
        source = api.parse(data, label)
        if device == "opencl" and isinstance(data, bytes) and data.startswith(files.SPIRV):
            kernel = _find_kernel(source, name)
            return kernel, runtime.OpenclKernel(data, kernel.name)
    kernel = _find_kernel(source, name)
    return kernel, runtime.load(source, kernel.name, cache)


def _find_kernel(module: Module, name: str | None) -> Function:
    kernels = {each.name: each for each in module.functions() if each.is_kernel and not each.is_declaration}
    if name is None and len(kernels) == 1:
        return next(iter(kernels.values()))
    if name is not None and name not in kernels and legal_name(name) in kernels:
        name = legal_name(name)
        if clashes := [other for other in kernels if re.fullmatch(rf"{re.escape(name)}\$\d+", other)]:
            raise LaunchError(f"several kernels' names are spelt alike in PTX: give {name} or {' or '.join(clashes)}")
    if name is None or name not in kernels:
        problem = "the kernel must be named" if name is None and kernels else f"there is no kernel {name or ''}".strip()
        raise LaunchError(f"{problem}: the module has {', '.join(kernels) or 'none'}")
    return kernels[name]


def _shared_bytes(given: object) -> int:
    if not isinstance(given, SupportsIndex) or not 0 <= operator.index(given) <= MAX_SHARED:
        raise LaunchError(f"dynamic shared memory must be from 0 to {MAX_SHARED} bytes, not {given!r}")
    return operator.index(given)


def _extent(given: int | Sequence[int], what: str, limits: Extent) -> Extent:
    try:
        sizes = [operator.index(size) for size in (given if isinstance(given, Sequence) else [given])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3 or not all(0 < size <= most for size, most in zip(sizes, limits, strict=False)):
        raise LaunchError(f"a {what} is one to three whole numbers, from 1 up to {limits}, not {given!r}")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z
