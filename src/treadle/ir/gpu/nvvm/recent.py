"""NVIDIA's rarer intrinsics from sm_80 on: clusters, proxy fences, cache control, tensor memory and small floats."""

from __future__ import annotations

from treadle.ir.gpu.builtins import EXCHANGES, SYNCHRONISES
from treadle.ir.gpu.nvvm.core import BLACKWELL, KEPT, ORDERS, NvvmIntrinsic
from treadle.ir.intrinsics import Intrinsic


def _ordered(name: str, words: str, ptx: str, sm: int = 90, version: int = 80, only: str = "") -> NvvmIntrinsic:
    row = NvvmIntrinsic(name, f"void: {words}", f"{ptx};", SYNCHRONISES, sm, version)
    row.processors = only
    return row


def _clusters() -> list[NvvmIntrinsic]:
    found = [
        NvvmIntrinsic("is_explicit_cluster", "i1:", "mov.pred $0, %is_explicit_cluster;", 0, 90, 78),
        NvvmIntrinsic("isspacep.shared.cluster", "i1: p0", "isspacep.shared::cluster $0, $1;", 0, 90, 78),
        NvvmIntrinsic("mapa", "p0: p0 i32", "mapa.u<1#> $0, $1, $2;", 0, 90, 78),
        NvvmIntrinsic("mapa.shared.cluster", "p7: p3 i32", "mapa.shared::cluster.u<1#> $0, $1, $2;", 0, 90, 78),
        NvvmIntrinsic("getctarank", "i32: p0", "getctarank.u<1#> $0, $1;", 0, 90, 78),
        NvvmIntrinsic("getctarank.shared.cluster", "i32: p3", "getctarank.shared::cluster.u<1#> $0, $1;", 0, 90, 78),
        NvvmIntrinsic("read.ptx.sreg.aggr_smem_size", "i32:", "mov.u32 $0, %aggr_smem_size;", 0, 90, 81),
        _ordered("griddepcontrol.wait", "", "griddepcontrol.wait", 90, 78),
        _ordered("griddepcontrol.launch.dependents", "", "griddepcontrol.launch_dependents", 90, 78),
    ]
    for how, version in (("arrive", 78), ("arrive.relaxed", 80), ("wait", 78)):
        for name in (f"barrier.cluster.{how}", f"barrier.cluster.{how}.aligned"):
            found.append(_ordered(name, "", name, 90, version))
    cancel = "clusterlaunchcontrol.try_cancel.async"
    for name, how, only in (("", "", ""), (".multicast", ".multicast::cluster::all", BLACKWELL)):
        ptx = f"{cancel}.shared::cta.mbarrier::complete_tx::bytes{how}.b128 [$0], [$1]"
        found.append(_ordered(f"{cancel}{name}.shared", "p3 p3", ptx, 100, 86, only))
    return found


def _fences() -> list[NvvmIntrinsic]:
    found = [
        _ordered("fence.proxy.alias", "", "fence.proxy.alias", 70, 75),
        _ordered("fence.mbarrier_init.release.cluster", "", "fence.mbarrier_init.release.cluster"),
    ]
    for space in ("", ".global", ".shared_cta", ".shared_cluster"):
        found.append(_ordered(f"fence.proxy.async{space}", "", f"fence.proxy.async{space.replace('_', '::')}"))
    for proxy in ("", ".proxy.async_generic"):
        for order, space in (("acquire", "cluster"), ("release", "cta")):
            ptx = f"fence{proxy.replace('_', '::')}.{order}.sync_restrict::shared::{space}.cluster"
            found.append(_ordered(f"fence{proxy}.{order}.sync_restrict.space.{space}.scope.cluster", "", ptx, 90, 86))
    for scope in ("cta", "cluster", "gpu", "sys"):
        for order, words, operands in (("release", "", ""), ("acquire", "p0 #i32", " [$0], $1")):
            name = f"fence.proxy.tensormap_generic.{order}.{scope}"
            found.append(_ordered(name, words, name.replace("_", "::") + operands, 90, 83))
    return found


def _caches() -> list[NvvmIntrinsic]:
    found = [NvvmIntrinsic("prefetch.tensormap", "void: P", "prefetch<0>.tensormap [$0];", KEPT, 90, 80)]
    for when in ("normal", "last"):
        ptx = f"prefetch.global.L2::evict_{when} [$0];"
        found.append(NvvmIntrinsic(f"prefetch.global.L2.evict.{when}", "void: p1", ptx, KEPT, 80, 74))
    for space, word in (("", "p0"), (".global", "p1")):
        for name in (f"applypriority{space}.L2::evict_normal", f"discard{space}.L2"):
            dotted = name.replace("::", ".").replace("_", ".")
            found.append(NvvmIntrinsic(dotted, f"void: {word} #i64", f"{name} [$0], $1;", ORDERS, 80, 74))
    for name, word in (("st.bulk", "p0"), ("st.bulk.shared::cta", "p3")):
        found.append(_ordered(name.replace("::", "."), f"{word} i64 #i64", f"{name} [$0], $1, $2", 100, 86))
    return found


def _warp_groups() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for how, words in (("fence", ""), ("commit_group", ""), ("wait_group", "#i64")):
        name = f"wgmma.{how}.sync.aligned"
        found.append(_ordered(name, words, name + " $0" * bool(words), 90, 80, "sm_90a"))
    for how in ("inc", "dec"):
        name = f"setmaxnreg.{how}.sync.aligned.u32"
        found.append(
            _ordered(name, "#i32", f"{name} $0", 90, 80, f"sm_90a {BLACKWELL} sm_120a sm_120f sm_121a sm_121f")
        )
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
    return [_ordered(f"tcgen05.{name}", words, f"tcgen05.{ptx}", 100, 86, BLACKWELL) for name, words, ptx in forms]


def _convert(name: str, signature: str, how: str, sm: int, version: int) -> NvvmIntrinsic:
    return NvvmIntrinsic(name, signature, f"cvt.{how} $0, $1{', $2' * (signature.count(' ') - 1)};", 0, sm, version)


def _conversions() -> list[NvvmIntrinsic]:
    found = [_convert("f2tf32.rna.satfinite", "i32: f32", "rna.satfinite.tf32.f32", 80, 81)]
    for mode in ("rn", "rn.relu"):
        for kind in ("e4m3x2", "e5m2x2"):
            found.append(_convert(f"ff.to.{kind}.{mode}", "i16: f32 f32", f"{mode}.satfinite.{kind}.f32", 89, 81))
            found.append(_convert(f"f16x2.to.{kind}.{mode}", "i16: v2f16", f"{mode}.satfinite.{kind}.f16x2", 89, 81))
            found.append(_convert(f"{kind}.to.f16x2.{mode}", "v2f16: i16", f"{mode}.f16x2.{kind}", 89, 81))
    for mode in ("rn.satfinite", "rz.satfinite", "rn.relu.satfinite", "rz.relu.satfinite"):
        found.append(_convert(f"f2tf32.{mode}", "i32: f32", f"{mode}.tf32.f32", 100, 86))
        for kind in ("f16", "bf16"):
            found.append(_convert(f"f2{kind}.{mode}", f"{kind}: f32", f"{mode}.{kind}.f32", 80, 81))
            found.append(_convert(f"ff2{kind}x2.{mode}", f"v2{kind}: f32 f32", f"{mode}.{kind}x2.f32", 80, 81))
    return found


def rows() -> list[Intrinsic]:
    return [
        *_clusters(), *_fences(), *_caches(), *_warp_groups(), *_float_reductions(), *_tensor_memory(), *_conversions(),
    ]  # fmt: skip
