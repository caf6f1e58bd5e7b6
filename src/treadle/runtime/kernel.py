"""A kernel, ready to launch on any device."""

from __future__ import annotations

import contextlib
import importlib
import re
import sys
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from treadle.driver import files
from treadle.driver.jobs import Contents, Defines, Folders, Input, Recipe, contents_of, place_in_source
from treadle.driver.kernel_names import find_kernel
from treadle.driver.targets import NVPTX, back_end_for, back_end_named
from treadle.errors import LaunchError, OptionError, TreadleError, UnsupportedError
from treadle.formats.ptx.heads import parse_kernel_heads
from treadle.formats.table import PTX, SPIRV, format_of
from treadle.ir.clone import copy_module
from treadle.ir.module import Function, Module
from treadle.ir.triples import TripleChoice
from treadle.launching import limits
from treadle.launching.device import Buffer, Launch, LoadedKernel, Settings
from treadle.launching.spans import protecting_read_only
from treadle.passes.modules.aliases import resolve_aliases
from treadle.runtime.arguments import Marshaller
from treadle.runtime.output import native_output_to
from treadle.targets.nvptx.symbols import CONSTRUCTING_KERNEL
from treadle.targets.target import Program

DEVICES = {"cuda": "treadle.runtime.cuda", "opencl": "treadle.runtime.opencl", "sim": "treadle.simulator"}


class Kernel:
    """The kernel `name` of a module, a compiled program or a file; `name` may be left out if there is only one.

    `device` is "cuda", "cuda:N", "opencl", "sim", or "auto" for an NVIDIA GPU if there is one and else the simulator.
    The simulator reports faults unless `checks` is false, and stops a thread that has run `limit` instructions. `stack`
    is the bytes of stack for each thread. `cache` is that of `compile`, for a device that needs the module compiled.
    A kernel in C++ answers to its plain name too. `include_dirs`, `defines` and `std` are those of `compile`.
    """

    def __init__(
        self,
        source: Input | Program,
        name: str | None = None,
        device: str = "auto",
        *,
        checks: bool = True,
        limit: int | None = None,
        stack: int | None = None,
        cache: bool = False,
        include_dirs: Folders = (),
        defines: Defines = (),
        std: str | None = None,
    ) -> None:
        if device == "auto":
            device = "cuda" if importlib.import_module(DEVICES["cuda"]).is_available() else "sim"
        numbered = re.fullmatch(r"cuda:([0-9]{1,4})", str(device))
        if device not in DEVICES and not numbered:
            raise OptionError(f"there is no device '{device}': give auto, {', '.join(DEVICES)}, or cuda:N")
        if limit is not None and limit < 1:
            raise OptionError(f"the limit must be a positive number of instructions, not {limit}")
        if stack is not None and not (isinstance(stack, int | np.integer) and 0 < stack <= limits.MAX_STACK_BYTES):
            raise OptionError(f"the stack must be from 1 to {limits.MAX_STACK_BYTES} bytes, not {stack!r}")
        settings = Settings(cache, stack and int(stack), int(numbered[1]) if numbered else None)
        dialect = {"include_dirs": include_dirs, "defines": defines, "std": std}
        self._function, self._loaded = _load(source, name, "cuda" if numbered else device, settings, dialect)
        self._folded = {each.name for each in self._function.module.variables() if each.known_contents() is not None}
        self.name = self._function.name
        self.device = str(device)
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
        stream: object = None,
        cluster: int | Sequence[int] | None = None,
        cooperative: bool = False,
        stdout: TextIO | None = None,
    ) -> None:
        """Runs `grid` blocks of `block` threads to their end, with `shared` bytes of dynamic shared memory each.

        A value is an array, which changes in place; a NumPy scalar; a Python number, which takes its parameter's type;
        None for a null pointer; a `Struct`; or a `Local`. What the kernel prints goes to `stdout`, if that is given.
        `cluster` is the blocks in a cluster, and in a `cooperative` launch all blocks run at once. With a CUDA `stream`
        and only arrays on the GPU, the launch is queued there, and is not waited for.
        """
        blocks, threads = limits.extent(grid, "grid", limits.MAX_GRID), limits.extent(block, "block", limits.MAX_BLOCK)
        together = None if cluster is None else limits.extent(cluster, "cluster", (limits.MAX_CLUSTER,) * 3)
        limits.check_block(self._function, threads)
        limits.check_cluster(self._function, blocks, together)
        if not self.device.startswith("cuda"):
            if stream is not None:
                raise LaunchError(f"the device '{self.device}' has no streams")
            blocks = limits.grid_in_blocks(self._function, blocks)
        marshaller = Marshaller(self._function, limits.shared_bytes(shared))
        arguments, write = marshaller.arguments(values), (stdout or sys.stdout).write
        launch = Launch(
            blocks, threads, marshaller.shared, arguments, together, bool(cooperative), _handle_of(stream),
            stdout is not None, self._checks, self._limit, write, self.resident, self.replicas,
        )  # fmt: skip
        printing = contextlib.nullcontext() if stdout is None or self.device == "sim" else native_output_to(write)
        with protecting_read_only(launch.buffers), printing:
            self._loaded.run(launch)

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
        if name in self._folded:
            advice = "to set it from the host, declare it externally_initialized"
            raise LaunchError(f"{name} is a constant, whose value the compiler may put into the code: {advice}")
        size = len(self._loaded.read(name))
        if value.nbytes > size:
            raise LaunchError(f"{name} has {size} bytes, and was given {value.nbytes}")
        self._loaded.write(name, np.asarray(value, value.dtype.newbyteorder("=")).tobytes())


def _handle_of(stream: Any) -> int | None:
    if stream is None:
        return None
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(handle, bool) or not isinstance(handle, int | np.integer) or not 0 <= int(handle) < 1 << 64:
        raise LaunchError(f"a stream is an integer handle, or has __cuda_stream__, cuda_stream or ptr: not {stream!r}")
    return int(handle)


def _load(
    source: Input | Program, name: str | None, device: str, settings: Settings, dialect: dict[str, Any]
) -> tuple[Function, LoadedKernel]:
    """Code in a device's own format goes to it as it is. Of PTX, only the kernels' heads then need be understood."""
    runtime = importlib.import_module(DEVICES[device])
    choice = TripleChoice(fallback=back_end_named("spirv64").triple if device == "opencl" else NVPTX.triple)
    if isinstance(source, Module):
        files.verify_if_touched(source)
        module = source
        if source.aliases() or back_end_for(source.triple) is None:
            module = copy_module(source)
            choice.settle(module)
    else:
        data, label = (source.data, f"<{source.target}>") if isinstance(source, Program) else contents_of(source)
        if files.is_cuda(data, label):
            return _load_cuda((data, label), name, device, settings, dialect)
        if device == "cuda" and format_of(data) is PTX:
            text = data.removeprefix("\ufeff") if isinstance(data, str) else data.decode("utf-8-sig", "replace")
            kernel = _find_kernel(parse_kernel_heads(text, label), name)
            return kernel, runtime.load_ptx(text, kernel, settings)
        module = files.read_module(data, label, choice)
        if device == "opencl" and isinstance(data, bytes) and format_of(data) is SPIRV:
            kernel = _find_kernel(module, name)
            return kernel, runtime.OpenclKernel(data, kernel, settings)
    own = module.function(name or "")  # a kernel that takes its alias's name answers to its own too
    resolve_aliases(module)
    kernel = _find_kernel(module, own.name if name and own else name)
    return kernel, runtime.load(module, kernel.name, settings)


def _load_cuda(
    source: Contents, name: str | None, device: str, settings: Settings, dialect: dict[str, Any]
) -> tuple[Function, LoadedKernel]:
    from treadle.runtime import cuda_source

    recipe = Recipe(cuda_source.target_for(device, settings.gpu), **dialect)
    parsed = recipe.parsed(source)
    try:
        return _load(cuda_source.read(parsed, recipe, device == "sim"), name, device, settings, dialect)
    except TreadleError as error:
        place_in_source(error, [parsed])
        raise


def _find_kernel(module: Module, name: str | None) -> Function:
    listed = module.symbols.get("llvm.global_ctors")
    if listed is not None and not (listed.operands and listed.operands[0].operands):
        listed = None
    constructor = listed or module.symbols.get(CONSTRUCTING_KERNEL)
    if constructor is not None and name != CONSTRUCTING_KERNEL:
        raise UnsupportedError("the module has constructors, which a Kernel does not run", constructor.loc.place())
    return find_kernel(module, name)
