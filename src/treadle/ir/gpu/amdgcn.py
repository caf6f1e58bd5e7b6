"""AMDGPU's intrinsics, as far as the neutral builtins are lowered to them."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.builtins import EXCHANGES, MAX_THREADS, SYNCHRONISES
from treadle.ir.intrinsics import Intrinsic, rows_of

_FAMILIES: Final = [
    ("i32:", 0, "workgroup.id.x workgroup.id.y workgroup.id.z"),
    ("i32: i32 i32", 0, "mbcnt.lo mbcnt.hi"),
    ("i1: p0", 0, "is.shared is.private"),
    ("void:", SYNCHRONISES, "s.barrier wave.barrier"),
    ("void:", op.ANYTHING | op.CONVERGENT, "endpgm"),
    ("i32: i32 i32", EXCHANGES, "ds.bpermute"),
    ("I: i1", EXCHANGES, "ballot"),
]


def rows() -> list[Intrinsic]:
    threads = [Intrinsic(f"llvm.amdgcn.workitem.id.{axis}", "i32:", results=range(MAX_THREADS)) for axis in "xyz"]
    return threads + rows_of("llvm.amdgcn.", _FAMILIES)
