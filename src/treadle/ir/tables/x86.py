"""The instructions of x86-64 that its lowering asks for by name."""

from __future__ import annotations

from treadle.ir.intrinsics import Intrinsic


def rows() -> list[Intrinsic]:
    """The upper half of an unsigned product, and of a signed one."""
    return [Intrinsic(f"treadle.x86.{name}.high", "i64: i64 i64") for name in ("mul", "imul")]
