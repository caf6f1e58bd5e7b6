"""The table of back ends, and how a name or a triple finds one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from treadle.analysis.target_info import TargetInfo
from treadle.driver.lazy import find
from treadle.errors import OptionError, Place, UnsupportedError
from treadle.ir.module import Module
from treadle.ir.triples import architecture
from treadle.passes.manager import Pass
from treadle.targets.target import MathLibrary, Options, Target


class BackEnd:
    def __init__(self, package: str, processors: str, example: str, triple: str, architectures: list[str]) -> None:
        self.package = package
        self.processors = processors  # a pattern for what -t takes
        self.example = example
        self.triple = triple  # for a module that has none
        self.architectures = architectures

    def create(self, triple: str, options: Options) -> Target:
        create: Callable[[str, Options], Target] = find(f"targets.{self.package}.target:create")
        return create(triple, options)

    def library(self, options: Options) -> MathLibrary:
        create: Callable[[Options], MathLibrary] = find(f"targets.{self.package}.library:create")
        return create(options)

    def passes(self) -> list[Pass]:
        return list(find(f"targets.{self.package}.target:PASSES"))


BACK_ENDS: Final = [BackEnd("nvptx", r"sm_\d+[af]?", "sm_90", "nvptx64-nvidia-cuda", ["nvptx64", "nvptx"])]


_ONLY_OPTIMISED: Final = {"amdgcn": "amdgpu", "x86_64": "x86_64"}
"""Architectures with no back end, whose package has only a module `info` with `create() -> TargetInfo`."""


def info_without_back_end(triple: str) -> TargetInfo:
    package = _ONLY_OPTIMISED.get(architecture(triple))
    create: Callable[[], TargetInfo] = TargetInfo if package is None else find(f"targets.{package}.info:create")
    return create()


def back_end_named(processor: str) -> BackEnd:
    for back_end in BACK_ENDS:
        if re.fullmatch(back_end.processors, processor):
            return back_end
    examples = ", ".join([back_end.example for back_end in BACK_ENDS])
    raise OptionError(f"there is no target '{processor}': give one such as {examples}")


def back_end_for(triple: str) -> BackEnd | None:
    for back_end in BACK_ENDS:
        if architecture(triple) in back_end.architectures:
            return back_end
    return None


def back_end_of(module: Module, options: Options) -> BackEnd:
    """The back end that compiles this module, which must be the one that `options.processor` belongs to."""
    back_end = back_end_for(module.triple)
    if back_end is None or (options.processor and back_end_named(options.processor) is not back_end):
        wanted = f" for {options.processor}" if options.processor else ""
        message = f"a module with the triple '{module.triple}' cannot be compiled{wanted}"
        raise UnsupportedError(message, Place(module.name) if module.name else None)
    return back_end


def read_ptx_version(text: str | None) -> int:
    """ "7.8" as `Options` holds it."""
    if text is not None and not (isinstance(text, str) and re.fullmatch(r"[1-9]\d?\.\d", text)):
        raise OptionError(f"a PTX version is written as '8.0', not {text!r}")
    return 0 if text is None else int(text.replace(".", ""))
