"""The functions that `treadle` offers. This module is never compiled, so its signatures and docstrings can be read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from treadle.driver import files, saving
from treadle.driver.jobs import Defines, Folders, Input, Path, Recipe, contents_of
from treadle.errors import OptionError
from treadle.formats.table import LLVM_VERSION
from treadle.ir.module import Module
from treadle.passes.manager import Pass
from treadle.targets.target import Program

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from treadle.driver.batches import Outcome


def parse(data: str | bytes, name: str = "<input>") -> Module:
    """Reads and verifies a module, whose format is told from its content. Messages call it `name`."""
    return files.read_module(data, name)


def load(path: Path) -> Module:
    """Reads and verifies the module in a file."""
    return parse(files.read_file(os.fspath(path)), os.fspath(path))


def to_text(module: Module, *, llvm: int = LLVM_VERSION) -> str:
    """The module as text for that version of LLVM: 7, or 14 to 22."""
    if llvm != LLVM_VERSION:  # today's text shows even a module that is half built
        files.verify_if_touched(module)
    return saving.serialise(module, ".ll", llvm).decode(errors="surrogateescape")


def save(module: Module | Program, path: Path, *, llvm: int = LLVM_VERSION) -> None:
    """Writes a module or a program in the format that the suffix names. A failure leaves an existing file whole."""
    suffix = os.path.splitext(path)[1]
    if isinstance(module, Program):
        if llvm != LLVM_VERSION:
            raise OptionError("a program is for no version of LLVM")
        files.write_file(os.fspath(path), saving.file_for(module, suffix))
    else:
        files.verify_if_touched(module)
        files.write_file(os.fspath(path), saving.serialise(module, suffix, llvm))


def assemble(program: Program, *, fatbin: bool = False) -> bytes:
    """The cubin that NVIDIA's ptxas makes of a program's PTX, or a fatbin that holds both."""
    from treadle.driver import assembling

    if not isinstance(program, Program):
        raise OptionError(f"assemble takes what compile gives, and not a {type(program).__name__}")
    return assembling.assemble(program, fatbin)


def compile(
    source: Input,
    target: str,
    *,
    opt_level: int = 3,
    link: Input | Iterable[Input] = (),
    fast_math: bool = False,
    ftz: bool | None = None,
    prec_div: bool | None = None,
    prec_sqrt: bool | None = None,
    fma: bool | None = None,
    line_info: bool | None = None,
    ptx_version: str | None = None,
    cuda_atomics: bool = False,
    include_dirs: Folders = (),
    defines: Defines = (),
    std: str | None = None,
    passes: Iterable[Pass | str] | None = None,
    cache: bool = False,
) -> Program:
    """Compiles for a target such as "sm_90", "spirv64", "gfx90a" or "x86-64". A module is left unchanged.

    `link` names libraries, from which what is needed is taken. `fast_math`, `ftz`, `prec_div` and `prec_sqrt` are
    nvcc's options for single precision. `fma` fuses every multiply and add (True), none (False), or those whose flags
    allow it. `line_info` maps code to source lines always, never, or where there is debug info. `ptx_version`, such as
    "8.0", replaces the least version that serves. `cuda_atomics` takes every system-wide `atomicrmw` and `cmpxchg` for
    CUDA's, which is relaxed and device-wide. `passes` replaces the optimiser's pipeline. `cache` keeps the program in
    the user's cache folder, and looks there first.

    An installed clang parses a source in CUDA C++. `include_dirs`, `defines` and `std` are its -I, -D and -std;
    `defines` is a list such as ["N=4"], or a mapping.
    """
    recipe = Recipe(
        target, opt_level=opt_level, link=link, fast_math=fast_math, ftz=ftz, prec_div=prec_div, prec_sqrt=prec_sqrt,
        fma=fma, line_info=line_info, ptx_version=ptx_version, cuda_atomics=cuda_atomics, include_dirs=include_dirs,
        defines=defines, std=std, passes=passes, cache=cache,
    )  # fmt: skip
    return recipe.compile(source if isinstance(source, Module) else contents_of(source))


def compile_many(
    sources: Iterable[Input], target: str, *, executor: Executor | None = None, **options: Any
) -> list[Outcome]:
    """Compiles each source with the options of `compile`, on an executor or else on a pool of local processes.

    The list has, in the sources' order, each one's `Program` or the error that `compile` would have raised. Work that
    is lost with a worker is done again, in local processes.
    """
    from treadle.driver.batches import outcomes

    if isinstance(sources, str | bytes):
        raise OptionError("compile_many takes a list of sources, and compile takes one")
    finished = dict(outcomes(list(sources), Recipe(target, **options), executor))
    return [finished[index] for index in range(len(finished))]
