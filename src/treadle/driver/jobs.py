"""One compile, from its inputs to its program. A job holds plain data, so it can be cached or sent to a worker."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from treadle.driver import files, pipelines, saving
from treadle.driver.collector import PausedCollector
from treadle.driver.lazy import find
from treadle.driver.linking import link_libraries
from treadle.driver.targets import NVPTX, back_end_for, back_end_named, read_ptx_version
from treadle.errors import OptionError, Place, TreadleError
from treadle.ir.clone import copy_module
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice
from treadle.passes.manager import Instruments, Pass
from treadle.targets.nvptx.cuda_atomics import relax_all
from treadle.targets.target import MathOptions, Options, Program

if TYPE_CHECKING:
    from treadle.driver.cuda_source import Dialect


class LlvmliteModule(Protocol):
    """An `llvmlite.ir.Module`, which prints as its text."""

    name: str
    triple: str


Path = str | os.PathLike[str]
Input = Module | Path | bytes | LlvmliteModule
"""A module, treadle's or llvmlite's; a path; or a file's contents, as bytes or as text that has a line break."""
Contents = tuple[str | bytes, str]
"""What a file holds, and what messages call it."""
Folders = Path | Iterable[Path]
Defines = str | Iterable[str] | Mapping[str, object]


class ParsedCuda(NamedTuple):
    """The contents that clang makes of CUDA C++. They need no other file."""

    bitcode: bytes
    name: str


def contents_of(source: Input) -> Contents:
    if isinstance(source, Module):
        files.verify_if_touched(source)
        return saving.serialise(source, ".bc"), source.name
    if isinstance(source, bytes) or (isinstance(source, str) and "\n" in source):
        return source, "<input>"
    if isinstance(source, str | os.PathLike):
        return files.read_file(os.fspath(source)), os.fspath(source)
    if not any(kind.__module__.startswith("llvmlite.") for kind in type(source).__mro__):
        raise OptionError(f"an input is a module, a path, text or bytes, and not a {type(source).__name__}")
    return str(source), source.name or "<llvmlite>"


def place_in_source(error: TreadleError, inputs: list[Module | Contents]) -> None:
    """An error about what clang made gets its place in the CUDA C++."""
    for each in inputs:
        if isinstance(each, ParsedCuda):
            find("driver.cuda_source:place_in_source")(error, *each)


class Recipe:
    """All that says how to compile, but for the input. The arguments are `treadle.compile`'s, and llc's features."""

    def __init__(
        self,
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
        features: Iterable[str] = (),
    ) -> None:
        pipelines.check_level(opt_level)
        self.triple = back_end_named(str(target)).triple
        self._settings = (target, opt_level, fma, line_info, read_ptx_version(ptx_version), list(features))
        self._math = (bool(fast_math), ftz, prec_div, prec_sqrt)
        self._cuda_atomics = bool(cuda_atomics)
        self.spares_ordered = False  # whether `cuda_atomics` leaves the atomics that ask for an ordering
        self._dialect: Dialect | None = None
        if include_dirs or defines or std is not None:
            self._dialect = find("driver.cuda_source:Dialect")(include_dirs, defines, std)
        given = link if isinstance(link, Iterable) and not isinstance(link, str | bytes) else [link]
        self.libraries = [each if isinstance(each, Module) else self.parsed(contents_of(each)) for each in given]
        self.passes = passes if passes is None or isinstance(passes, str) else list(passes)
        self.cache = cache and all(isinstance(step, str) for step in self.passes or [])  # code cannot be hashed

    def options(self) -> Options:
        return Options(*self._settings, math=MathOptions(*self._math))

    def compile(self, source: Module | Contents, instruments: Instruments | None = None) -> Program:
        """A module that is given is left unchanged."""
        source = source if isinstance(source, Module) else self.parsed(source)
        try:
            return self._fetch(source, instruments)
        except TreadleError as error:
            place_in_source(error, [source, *self.libraries])
            raise

    def parsed(self, source: Contents) -> Contents:
        """clang's bitcode for CUDA C++, and any other input as it is.

        clang runs every time, and the cache is keyed by what it makes, so no change to a header goes unseen.
        """
        if not files.is_cuda(*source):
            return source
        from treadle.driver import cuda_source

        options, dialect = self.options(), self._dialect or cuda_source.Dialect((), (), None)
        if back_end_for(self.triple) is NVPTX:
            NVPTX.create(self.triple, options)  # which refuses a processor that does not exist, before clang does
        return ParsedCuda(cuda_source.device_code(*source, dialect, options.processor, options.math), source[1])

    def host_object(self, source: Contents, program: Program) -> bytes:
        """An object with the host code of CUDA C++, and this program as its device code."""
        from treadle.driver import assembling, cuda_source

        dialect, fatbin = self._dialect or cuda_source.Dialect((), (), None), assembling.assemble(program, True)
        return cuda_source.host_object(*source, dialect, program.target, self.options().level, fatbin)

    def _fetch(self, source: Module | Contents, instruments: Instruments | None) -> Program:
        inputs, options = [source, *self.libraries], self.options()
        if options.line_info is None and isinstance(source, ParsedCuda):  # its line tables were not asked for
            options.line_info = False
        if not self.cache or (options.line_info and any(isinstance(each, Module) for each in inputs)):
            return self._compile(source, options, instruments)  # bitcode lacks the lines of a module's own file
        library = NVPTX.library(options)
        libdevice = "" if library is None else library.path()
        atomics = (self._cuda_atomics, self.spares_ordered)
        ingredients: list[str | bytes] = [repr((self._settings, options.line_info, self._math, atomics, self.passes))]
        ingredients.append(libdevice and files.read_file(libdevice))
        for each in inputs:
            ingredients += contents_of(each) if isinstance(each, Module) else each
        from treadle.driver.cache import fetch

        return Program(options.processor, fetch(ingredients, lambda: self._compile(source, options, instruments).data))

    def read(self, source: Module | Contents, instruments: Instruments | None = None, lazily: bool = False) -> Module:
        """A module of the job's own, with what it needs from the libraries. `lazily` may leave bodies unread."""
        choice = TripleChoice(fallback=self.triple)
        if isinstance(source, Module):
            files.verify_if_touched(source)
            module = copy_module(source)
            choice.settle(module)
        else:
            lazily = lazily and not self.libraries and not self._cuda_atomics
            module = files.read_module(*self.parsed(source), choice, lazily, instruments)
        opened = [
            each if isinstance(each, Module) else files.read_module(*each, choice, True) for each in self.libraries
        ]
        link_libraries(module, opened)
        if self._cuda_atomics:
            if back_end_for(module.triple) is not NVPTX:
                message = f"a module for '{module.triple}' is not CUDA's, and so has none of CUDA's atomics"
                raise OptionError(message, Place(module.name))
            relax_all(module, self.spares_ordered)
        return module

    def _compile(self, source: Module | Contents, options: Options, instruments: Instruments | None) -> Program:
        with PausedCollector():
            return pipelines.generate(self.read(source, instruments, True), options, True, instruments, self.passes)
