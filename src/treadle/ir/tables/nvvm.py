"""NVIDIA's intrinsics, each with the PTX that it stands for."""

from __future__ import annotations

from treadle.ir.intrinsics import Intrinsic
from treadle.ir.tables.builtins import SYNCHRONISES


class NvvmIntrinsic(Intrinsic):
    """A row with its PTX, and the least target and PTX version (as 78 for 7.8) that have it.

    `ptx` is an inline-assembly template: `$0`, `$1`, ... are the results, one for each field of a structure, and then
    the arguments. The back end prints it and the simulator has the PTX reader lift it, so both mean the same by it.
    It is empty for an intrinsic that a pass replaces first.
    """

    def __init__(self, name: str, signature: str, ptx: str, effects: int = 0, sm: int = 20, version: int = 32) -> None:
        super().__init__(f"llvm.nvvm.{name}", signature, effects)
        self.ptx = ptx
        self.sm = sm
        self.version = version


def rows() -> list[Intrinsic]:
    found: list[Intrinsic] = [
        NvvmIntrinsic(f"read.ptx.sreg.{register}.{axis}", "i32:", f"mov.u32 $0, %{register}.{axis};")
        for register in ("tid", "ntid", "ctaid", "nctaid")
        for axis in "xyz"
    ]
    found.append(NvvmIntrinsic("barrier.cta.sync.aligned.all", "void: i32", "bar.sync $0;", SYNCHRONISES))
    return found
