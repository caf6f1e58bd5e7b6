"""NVIDIA's intrinsics for fences between proxies and clusters, for the caches, and for clearing shared memory."""

from __future__ import annotations

from treadle.ir.gpu.nvvm.core import KEPT, ORDERS, NvvmIntrinsic, ordered
from treadle.ir.intrinsics import Intrinsic


def _fences() -> list[NvvmIntrinsic]:
    found = [
        NvvmIntrinsic("fence.sc.cluster", "void:", "fence.sc.cluster;", ORDERS, 90, 78),
        ordered("fence.proxy.alias", "", "fence.proxy.alias", 70, 75),
        ordered("fence.mbarrier_init.release.cluster", "", "fence.mbarrier_init.release.cluster"),
    ]
    for space in ("", ".global", ".shared_cta", ".shared_cluster"):
        found.append(ordered(f"fence.proxy.async{space}", "", f"fence.proxy.async{space.replace('_', '::')}"))
    for proxy in ("", ".proxy.async_generic"):
        for order, space in (("acquire", "cluster"), ("release", "cta")):
            ptx = f"fence{proxy.replace('_', '::')}.{order}.sync_restrict::shared::{space}.cluster"
            found.append(ordered(f"fence{proxy}.{order}.sync_restrict.space.{space}.scope.cluster", "", ptx, 90, 86))
    for scope in ("cta", "cluster", "gpu", "sys"):
        for order, words, operands in (("release", "", ""), ("acquire", "p0 #i32", " [$0], $1")):
            name = f"fence.proxy.tensormap_generic.{order}.{scope}"
            found.append(ordered(name, words, name.replace("_", "::") + operands, 90, 83))
    return found


def _caches() -> list[NvvmIntrinsic]:
    found = [NvvmIntrinsic("prefetch.tensormap", "void: P", "prefetch<0>.tensormap [$0];", KEPT, 90, 80)]
    for space, word in (("", "p0"), (".global", "p1"), (".local", "p5")):
        for name in (f"prefetch{space}.L1", f"prefetch{space}.L2"):
            found.append(NvvmIntrinsic(name, f"void: {word}", f"{name} [$0];", KEPT))
    found.append(NvvmIntrinsic("prefetchu.L1", "void: p0", "prefetchu.L1 [$0];", KEPT))
    for when in ("normal", "last"):
        ptx = f"prefetch.global.L2::evict_{when} [$0];"
        found.append(NvvmIntrinsic(f"prefetch.global.L2.evict.{when}", "void: p1", ptx, KEPT, 80, 74))
    for space, word in (("", "p0"), (".global", "p1")):
        for name in (f"applypriority{space}.L2::evict_normal", f"discard{space}.L2"):
            dotted = name.replace("::", ".").replace("_", ".")
            found.append(NvvmIntrinsic(dotted, f"void: {word} #i64", f"{name} [$0], $1;", ORDERS, 80, 74))
    for name, word in (("st.bulk", "p0"), ("st.bulk.shared::cta", "p3")):
        found.append(ordered(name.replace("::", "."), f"{word} i64 #i64", f"{name} [$0], $1, $2", 100, 86))
    return found


def rows() -> list[Intrinsic]:
    return [*_fences(), *_caches()]
