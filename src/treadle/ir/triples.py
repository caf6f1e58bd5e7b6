"""Target triples, and the data layouts that they imply."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Final

from treadle.ir.layout import DataLayout

if TYPE_CHECKING:
    from treadle.ir.module import Module

PNACL: Final = "le32-unknown-nacl"
_PNACL_IN_FILES: Final = "unknown-unknown-nacl"  # LLVM has dropped le32, and opt refuses a module that names it

_SPIR: Final = "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"
_NVPTX: Final = "i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
_DEFAULTS: Final = {
    "nvptx64": f"e-p6:32:32-{_NVPTX}",
    "nvptx": f"e-p:32:32-p6:32:32-p7:32:32-{_NVPTX}",
    "spir64": f"e-{_SPIR}-G1",
    "spir": f"e-p:32:32-{_SPIR}-G1",
    "spirv64": f"e-{_SPIR}-n8:16:32:64-G1",
    "spirv": f"e-{_SPIR}-n8:16:32:64-G10",
    "spirv32": f"e-p:32:32-{_SPIR}-n8:16:32:64-G1",
    "amdgcn": (
        "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-"
        f"p9:192:256:256:32-{_SPIR}-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
    ),
    "x86_64": "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    "le32": "e-p:32:32-i64:64",
}
"""LLVM's own strings, for the architectures that treadle has a target for."""

_FOREIGN: Final = {
    "x86_64": "i64:64-i128:128-f80:128",
    "i386 i486 i586 i686": "p:32:32-i128:128-f64:32:64-f80:32",
    "aarch64 arm64": "i8:8:32-i16:16:32-i64:64-i128:128",
    "arm thumb": "p:32:32-i64:64-v128:64:128-a:0:32",
    "powerpc64le ppc64le riscv64 loongarch64 bpf wasm64": "i64:64-i128:128",
    "powerpc64 ppc64 mips64 sparcv9": "E-i64:64-i128:128",
    "powerpc ppc": "E-p:32:32-i64:64",
    "riscv32 hexagon": "p:32:32-i64:64",
    "wasm32": "p:32:32-i64:64-i128:128",
}
"""The sizes and alignments of other architectures, by the start of their names. LLVM's strings say more."""

COMMON_LAYOUT: Final = "i64:64-i128:128"
"""Where treadle's targets differ from LLVM's defaults, which align an i64 to 4 bytes."""


def architecture(triple: str) -> str:
    """Without the version that SPIR-V's may end in, as `spirv64v1.2` and `spirv1.5` do."""
    name = triple.partition("-")[0]
    return re.sub(r"(?<=\d)v1\.\d$|1\.\d$", "", name) if spirv_version(triple) >= 0 else name


def spirv_version(triple: str) -> int:
    """The minor version that a triple names, or -1."""
    found = re.match(r"spirv(?:32v|64v)?1\.(\d)(?:-|$)", triple) if triple.startswith("spirv") else None
    return -1 if found is None else int(found[1])


def written_triple(triple: str) -> str:
    """A triple as it goes into LLVM's text or bitcode."""
    return _PNACL_IN_FILES if triple == PNACL else triple


def default_layout(triple: str) -> DataLayout:
    name = architecture(triple)
    is_elf = not any(word in triple for word in ("apple", "darwin", "macos", "windows", "win32", "mingw", "cygwin"))
    if name in _DEFAULTS and (name != "x86_64" or (is_elf and not triple.endswith("x32"))):
        return DataLayout(_DEFAULTS[name])
    for starts, text in _FOREIGN.items():
        if name.startswith(tuple(starts.split())):
            return DataLayout(text + ("-p:32:32" if triple.endswith("x32") else ""), implied=True)
    return DataLayout()


class TripleChoice:
    """How a module's triple is settled while it is read, since default alignments depend on it.

    `triple` and `architecture` replace what the file says, as -mtriple and -march do, and its layout too unless
    `keeps_layout`. `fallback` serves a file that names no triple.
    """

    def __init__(
        self, triple: str = "", architecture: str = "", fallback: str = "", keeps_layout: bool = False
    ) -> None:
        self.keeps_layout = keeps_layout
        self.triple = triple
        self.architecture = architecture
        self.fallback = fallback

    def apply(self, module: Module, triple: str, layout: str) -> None:
        """Sets a module's target, given the triple and the layout that its file states."""
        if triple == _PNACL_IN_FILES:
            triple = PNACL
        if self.triple or self.architecture:
            DataLayout(layout)  # a malformed one is an error all the same
            triple, layout = self.triple or triple, layout if self.keeps_layout else ""
        if self.architecture:
            triple = self.architecture + triple[len(triple.partition("-")[0]) :]
        if self.fallback and architecture(triple) in ("", "unknown"):
            triple = self.fallback
        module.set_target(triple, layout)

    def settle(self, module: Module) -> None:
        """The same for a module that has been read or built already."""
        self.apply(module, module.triple, "" if module.layout.implied else module.layout.text)
