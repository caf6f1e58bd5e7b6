"""NVIDIA's intrinsics that only some processors have: for warp groups, and reductions of floats."""

from __future__ import annotations

from treadle.ir.gpu.builtins import EXCHANGES
from treadle.ir.gpu.nvvm.core import ANY_BLACKWELL, FAMILY_100, NvvmIntrinsic, only_on, ordered
from treadle.ir.intrinsics import Intrinsic


def _warp_groups() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for how, words in (("fence", ""), ("commit_group", ""), ("wait_group", "#i64")):
        name = f"wgmma.{how}.sync.aligned"
        found.append(ordered(name, words, name + " $0" * bool(words), 90, 80, "sm_90a"))
    for how in ("inc", "dec"):
        name = f"setmaxnreg.{how}.sync.aligned.u32"
        found.append(ordered(name, "#i32", f"{name} $0", 90, 80, f"sm_90a {ANY_BLACKWELL}"))
    return found


def _float_reductions() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for how in [f"{name}{mode}" for name in ("min", "max") for mode in ("", ".abs", ".NaN", ".abs.NaN")]:
        ptx = f"redux.sync.{how}.f32 $0, $1, $2;"
        found.append(NvvmIntrinsic(f"redux.sync.f{how}", "f32: f32 i32", ptx, EXCHANGES, 100, 86))
    return only_on(FAMILY_100, found)


def rows() -> list[Intrinsic]:
    return [*_warp_groups(), *_float_reductions()]
