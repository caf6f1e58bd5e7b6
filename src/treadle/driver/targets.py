"""The table of back ends, and how a name or a triple finds one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from treadle.driver.lazy import find
from treadle.errors import OptionError, Place, UnsupportedError
from treadle.ir.module import Module
from treadle.ir.triples import architecture
from treadle.passes.manager import Pass
from treadle.targets.target import MathLibrary, Options, Target


class BackEnd:
    def __init__(
        self,
        package: str,
        processors: str,
        example: str,
        suffix: str,
        triple: str,
        architectures: list[str],
        intrinsics: tuple[str, ...],
        lifts: bool = False,
        lowers: bool = False,
        has_library: bool = False,
    ) -> None:
        self.package = package
        self.processors = processors  # a pattern for what -t takes
        self.example = example
        self.suffix = suffix  # of its files
        self.triple = triple  # for a module that has none
        self.architectures = architectures
        self.intrinsics = intrinsics  # how the names of its own begin, which no other back end takes
        self.lifts = lifts  # whether its package has the module `lift`, which leads to neutral IR
        self.lowers = lowers  # and `lower`, which leads back
        self.has_library = has_library

    def create(self, triple: str, options: Options) -> Target:
        create: Callable[[str, Options], Target] = find(f"targets.{self.package}.target:create")
        return create(triple, options)

    def library(self, options: Options) -> MathLibrary | None:
        if not self.has_library:
            return None
        create: Callable[[Options], MathLibrary] = find(f"targets.{self.package}.library:create")
        return create(options)

    def passes(self) -> list[Pass]:
        return list(find(f"targets.{self.package}.target:PASSES"))


# fmt: off
NVPTX: Final = BackEnd(
    "nvptx", r"sm_\d+[af]?", "sm_90", ".ptx", "nvptx64-nvidia-cuda", ["nvptx64", "nvptx"], ("llvm.nvvm.", "treadle."),
    lifts=True, lowers=True, has_library=True,
)
BACK_ENDS: Final = [
    NVPTX,
    BackEnd(
        "spir", "spirv64", "spirv64", ".spv", "spir64-unknown-unknown", ["spir64", "spirv64", "spirv"], ("llvm.spv.",),
        lifts=True, lowers=True,
    ),
    BackEnd(
        "spir", "spirv32", "spirv32", ".spv", "spir-unknown-unknown", ["spir", "spirv32"], ("llvm.spv.",),
        lifts=True, lowers=True,
    ),
    BackEnd(
        "amdgpu", r"gfx\d{1,2}\d[\da-f]", "gfx90a", ".bc", "amdgcn-amd-amdhsa", ["amdgcn"], ("llvm.amdgcn.",),
        lowers=True,
    ),
    BackEnd(
        "x86_64", "x86[-_]64", "x86-64", ".o", "x86_64-unknown-linux-gnu", ["x86_64"], ("llvm.x86.", "treadle.x86."),
    ),
]
# fmt: on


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


def mismatch(module: Module, processor: str, reason: str = "") -> UnsupportedError:
    wanted = f" for {processor}" if processor else ""
    message = f"a module with the triple '{module.triple}' cannot be compiled{wanted}{reason and ': ' + reason}"
    return UnsupportedError(message, Place(module.name) if module.name else None)


def refuse_foreign_intrinsics(module: Module, back_end: BackEnd) -> None:
    """A module has these if it names the wrong triple or none, and so was not retargeted."""
    for function in module.functions():
        name = function.name
        if function.uses and function.is_declaration and not name.startswith(back_end.intrinsics):
            for owner in reversed(BACK_ENDS):
                if name.startswith(owner.intrinsics):
                    loc = function.users()[0].loc if function.users() else function.loc
                    message = f"{function} is for the triple '{owner.triple}', and this module is for '{module.triple}'"
                    raise UnsupportedError(message, loc.place())


def read_ptx_version(text: str | None) -> int:
    """ "7.8" as `Options` holds it."""
    if text is not None and not (isinstance(text, str) and re.fullmatch(r"[1-9]\d?\.\d", text)):
        raise OptionError(f"a PTX version is written as '8.0', not {text!r}")
    return 0 if text is None else int(text.replace(".", ""))
