"""A kernel, ready to launch on any device."""

from __future__ import annotations

import importlib
import math
import operator
import re
import sys
from collections.abc import Sequence

from treadle.driver import api, files
from treadle.driver.linking import with_math_library
from treadle.errors import LaunchError, OptionError
from treadle.formats.ptx.reader import parse_kernel_heads
from treadle.ir.module import Function, Module
from treadle.runtime.arguments import Marshaller
from treadle.runtime.device import Extent, Launch, LoadedKernel
from treadle.targets.nvptx.emit.names import legal_name
from treadle.targets.target import Program

DEVICES = {"cuda": "treadle.runtime.cuda", "sim": "treadle.runtime.simulator"}

MAX_GRID = ((1 << 31) - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_SHARED = 227 * 1024


class Kernel:
    """The kernel `name` of a module, a compiled program or a file; `name` may be left out if there is only one.

    `device` is "cuda", "sim", or "auto" for a GPU if there is one and else the simulator. The simulator reports faults
    unless `checks` is false, and stops a thread that has run `limit` instructions.
    """

    def __init__(
        self,
        source: api.Input | Program,
        name: str | None = None,
        device: str = "auto",
        *,
        checks: bool = True,
        limit: int | None = None,
    ) -> None:
        if device == "auto":
            device = "cuda" if importlib.import_module(DEVICES["cuda"]).is_available() else "sim"
        if device not in DEVICES:
            raise OptionError(f"there is no device '{device}': give auto, {', '.join(DEVICES)}")
        if limit is not None and limit < 1:
            raise OptionError(f"the limit must be a positive number of instructions, not {limit}")
        module, ptx = _read(source, device)
        self._function = _find_kernel(module, name)
        self.name = self._function.name
        self.device = device
        self._checks, self._limit = checks, limit
        runtime = importlib.import_module(DEVICES[device])
        self._loaded: LoadedKernel
        if ptx:
            self._loaded = runtime.CudaKernel(ptx, self.name)
        else:
            self._loaded = runtime.load(with_math_library(module) if device == "sim" else module, self.name)

    def launch(self, grid: int | Sequence[int], block: int | Sequence[int], *values: object, shared: int = 0) -> None:
        """Runs `grid` blocks of `block` threads to their end, with `shared` bytes of dynamic shared memory each.

        A value is an array, which changes in place; a NumPy scalar; a Python number, which takes its parameter's type;
        None for a null pointer; or a `Struct`.
        """
        blocks, threads = _extent(grid, "grid", MAX_GRID), _extent(block, "block", MAX_BLOCK)
        self._check_block(threads)
        if not 0 <= shared <= MAX_SHARED:
            raise LaunchError(f"dynamic shared memory must be from 0 to {MAX_SHARED} bytes, not {shared}")
        marshaller = Marshaller(self._function)
        arguments = marshaller.arguments(values)
        self._loaded.run(Launch(blocks, threads, int(shared), arguments, self._checks, self._limit, sys.stdout.write))
        marshaller.check_read_only()

    def _check_block(self, block: Extent) -> None:
        bound, required = (self._declared(key) for key in ("nvvm.maxntid", "nvvm.reqntid"))
        most = min(math.prod(bound), MAX_THREADS) if bound else MAX_THREADS
        if math.prod(block) > most:
            raise LaunchError(f"a block of {self._function} may have {most} threads, not {math.prod(block)}")
        if required and block != required:
            raise LaunchError(f"{self._function} requires a block of {required}, not {block}")

    def _declared(self, key: str) -> tuple[int, ...]:
        sizes = (self._function.attributes.function.string(key) or "").split(",")
        return (*map(int, sizes), 1, 1)[:3] if all(size.isdecimal() for size in sizes) else ()


def _read(source: api.Input | Program, device: str) -> tuple[Module, str]:
    """The module, and any PTX that goes to a GPU as it is. Of that, only the kernels' heads need be understood."""
    if isinstance(source, Module):
        return source, ""
    data, name = (source.data, f"<{source.target}>") if isinstance(source, Program) else api.contents_of(source)
    text = (data if isinstance(data, str) else data.decode(errors="replace")).removeprefix("\ufeff")
    if device == "cuda" and files.is_ptx(text):
        return parse_kernel_heads(text, name), text
    return api.parse(data, name), ""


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


def _extent(given: int | Sequence[int], what: str, limits: Extent) -> Extent:
    try:
        sizes = [operator.index(size) for size in (given if isinstance(given, Sequence) else [given])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3 or not all(0 < size <= most for size, most in zip(sizes, limits, strict=False)):
        raise LaunchError(f"a {what} is one to three whole numbers, from 1 up to {limits}, not {given!r}")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z
