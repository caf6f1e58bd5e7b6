"""PNaCl's own intrinsics. `treadle.ir.intrinsics` explains the signatures."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.intrinsics import Intrinsic

_SIGNATURES: Final = {
    "read.tp": "p0:",
    "setjmp": "i32: p0",
    "longjmp": "void: p0 i32",
    "atomic.load": "I: p0 i32",
    "atomic.store": "void: I p0 i32",
    "atomic.rmw": "I: i32 p0 I i32",
    "atomic.cmpxchg": "I: p0 I I i32 i32",
    "atomic.fence": "void: i32",
    "atomic.fence.all": "void:",
    "atomic.is.lock.free": "i1: i32 p0",
}


def rows() -> list[Intrinsic]:
    return [Intrinsic(f"llvm.nacl.{name}", signature, op.ANYTHING) for name, signature in _SIGNATURES.items()]
