"""NVIDIA's intrinsics that only some processors have: for warp groups, tensor memory and reductions of floats."""

from __future__ import annotations

from treadle.ir.gpu.builtins import EXCHANGES
from treadle.ir.gpu.nvvm.core import BLACKWELL, NvvmIntrinsic, ordered
from treadle.ir.intrinsics import Intrinsic


def _warp_groups() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for how, words in (("fence", ""), ("commit_group", ""), ("wait_group", "#i64")):
        name = f"wgmma.{how}.sync.aligned"
        found.append(ordered(name, words, name + " $0" * bool(words), 90, 80, "sm_90a"))
    for how in ("inc", "dec"):
        name = f"setmaxnreg.{how}.sync.aligned.u32"
        found.append(ordered(name, "#i32", f"{name} $0", 90, 80, f"sm_90a {BLACKWELL} sm_120a sm_120f sm_121a sm_121f"))
    return found


def _float_reductions() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for how in [f"{name}{mode}" for name in ("min", "max") for mode in ("", ".abs", ".NaN", ".abs.NaN")]:
        ptx = f"redux.sync.{how}.f32 $0, $1, $2;"
        found.append(NvvmIntrinsic(f"redux.sync.f{how}", "f32: f32 i32", ptx, EXCHANGES, 100, 86))
        found[-1].processors = "sm_100a sm_100f sm_103a sm_103f sm_107a sm_107f"
    return found


def _tensor_memory() -> list[NvvmIntrinsic]:
    forms = [(f"wait.{how}", "", f"wait::{how}.sync.aligned") for how in ("ld", "st")]
    forms += [(f"fence.{when}.thread.sync", "", f"fence::{when}_thread_sync") for when in ("before", "after")]
    for number in (1, 2):
        end, group = f"cg{number}", f"cta_group::{number}"
        commit = f"commit.{group}.mbarrier::arrive::one"
        for name, space, word in (("", "", "p0"), (".shared", ".shared::cluster", "p3")):
            own = space.replace("cluster", "cta")
            forms.append((f"alloc{name}.{end}", f"{word} i32", f"alloc.{group}.sync.aligned{own}.b32 [$0], $1"))
            forms.append((f"commit{name}.{end}", word, f"{commit}{space}.b64 [$0]"))
            forms.append((f"commit.mc{name}.{end}", f"{word} i16", f"{commit}{space}.multicast::cluster.b64 [$0], $1"))
        forms.append((f"relinq.alloc.permit.{end}", "", f"relinquish_alloc_permit.{group}.sync.aligned"))
    return [ordered(f"tcgen05.{name}", words, f"tcgen05.{ptx}", 100, 86, BLACKWELL) for name, words, ptx in forms]


def rows() -> list[Intrinsic]:
    return [*_warp_groups(), *_float_reductions(), *_tensor_memory()]
