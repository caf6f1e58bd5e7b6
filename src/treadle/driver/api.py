"""The functions that `treadle` offers. This module is never compiled, so its signatures and docstrings can be read."""

from __future__ import annotations

import os
from collections.abc import Iterable

from treadle.driver import files, pipelines
from treadle.driver.collector import PausedCollector
from treadle.driver.linking import link_libraries
from treadle.driver.targets import back_end_named, read_ptx_version
from treadle.errors import OptionError
from treadle.ir.clone import copy_module
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice
from treadle.targets.target import MathOptions, Options, Program

Path = str | os.PathLike[str]
Input = Module | Path | bytes
"""A module; a path; or a file's contents, as bytes or as text that has a line break."""


def parse(data: str | bytes, name: str = "<input>") -> Module:
    """Reads and verifies a module, whose format is told from its content. Messages call it `name`."""
    return files.read_module(data, name)


def load(path: Path) -> Module:
    """Reads and verifies the module in a file."""
    return parse(files.read_file(os.fspath(path)), os.fspath(path))


def to_text(module: Module, *, llvm: int = files.LLVM_VERSION) -> str:
    """The module as text for that version of LLVM: 7, or 14 to 22."""
    return files.serialise(module, ".ll", llvm).decode()


def save(module: Module, path: Path, *, llvm: int = files.LLVM_VERSION) -> None:
    """Writes the module in the format that the suffix names. A failure leaves an existing file whole."""
    files.write_file(os.fspath(path), files.serialise(module, os.path.splitext(path)[1], llvm))


def contents_of(source: Path | bytes) -> tuple[str | bytes, str]:
    """An input's contents and name."""
    if isinstance(source, bytes) or (isinstance(source, str) and "\n" in source):
        return source, "<input>"
    return files.read_file(os.fspath(source)), os.fspath(source)


def _own_module(source: Input, triple: str) -> Module:
    choice = TripleChoice(fallback=triple)
    if not isinstance(source, Module):
        return files.read_module(*contents_of(source), choice)
    module = copy_module(source)
    choice.apply(module, module.triple, "" if module.layout.implied else module.layout.text)
    return module


def _library(source: Input, triple: str) -> Module:
    if isinstance(source, Module):
        return source
    return files.read_module(*contents_of(source), TripleChoice(fallback=triple), lazily=True)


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
) -> Program:
    """Compiles for a target such as "sm_90". A module that is given is left unchanged.

    `link` names libraries, from which what is needed is taken. `fast_math`, `ftz`, `prec_div` and `prec_sqrt` are
    nvcc's options for single precision. `fma` fuses every multiply and add (True), none (False), or those whose flags
    allow it. `line_info` maps code to source lines always, never, or where there is debug info. `ptx_version`, such as
    "8.0", replaces the least version that serves.
    """
    if opt_level not in (0, 1, 2, 3):
        raise OptionError(f"the optimisation level must be 0, 1, 2 or 3, not {opt_level!r}")
    triple = back_end_named(target).triple
    math = MathOptions(fast_math, ftz, prec_div, prec_sqrt)
    options = Options(target, opt_level, fma, line_info, read_ptx_version(ptx_version), math=math)
    libraries = [link] if isinstance(link, (Module, str, bytes, os.PathLike)) else link
    with PausedCollector():
        module = _own_module(source, triple)
        link_libraries(module, [_library(library, triple) for library in libraries])
        return pipelines.generate(module, options, optimising=True)
