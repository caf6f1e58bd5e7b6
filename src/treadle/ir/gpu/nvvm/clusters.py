"""NVIDIA's intrinsics for clusters of blocks, and for grids that depend on each other."""

from __future__ import annotations

from typing import Final

from treadle.ir.gpu.nvvm.core import ANY_BLACKWELL, NvvmIntrinsic, ordered
from treadle.ir.intrinsics import Intrinsic

# A layout from before LLVM 21 may have short pointers to shared memory, and say nothing of a cluster's.
_MAP_SHARED: Final = "{ .reg .u<1#> %u; mapa.shared::cluster.u<1#> %u, $1, $2; cvt.u<0#>.u<1#> $0, %u; }"


def rows() -> list[Intrinsic]:
    found: list[Intrinsic] = [
        NvvmIntrinsic("is_explicit_cluster", "i1:", "mov.pred $0, %is_explicit_cluster;", 0, 90, 78),
        NvvmIntrinsic("isspacep.shared.cluster", "i1: p0", "isspacep.shared::cluster $0, $1;", 0, 90, 78),
        NvvmIntrinsic("mapa", "p0: p0 i32", "mapa.u<1#> $0, $1, $2;", 0, 90, 78),
        NvvmIntrinsic("mapa.shared.cluster", "p7: p3 i32", _MAP_SHARED, 0, 90, 78),
        NvvmIntrinsic("getctarank", "i32: p0", "getctarank.u<1#> $0, $1;", 0, 90, 78),
        NvvmIntrinsic("getctarank.shared.cluster", "i32: p3", "getctarank.shared::cluster.u<1#> $0, $1;", 0, 90, 78),
        NvvmIntrinsic("read.ptx.sreg.aggr_smem_size", "i32:", "mov.u32 $0, %aggr_smem_size;", 0, 90, 81),
        ordered("griddepcontrol.wait", "", "griddepcontrol.wait", 90, 78),
        ordered("griddepcontrol.launch.dependents", "", "griddepcontrol.launch_dependents", 90, 78),
    ]
    for how, version in (("arrive", 78), ("arrive.relaxed", 80), ("wait", 78)):
        for name in (f"barrier.cluster.{how}", f"barrier.cluster.{how}.aligned"):
            found.append(ordered(name, "", name, 90, version))
    cancel = "clusterlaunchcontrol.try_cancel.async"
    for name, how, only in (("", "", ""), (".multicast", ".multicast::cluster::all", ANY_BLACKWELL)):
        ptx = f"{cancel}.shared::cta.mbarrier::complete_tx::bytes{how}.b128 [$0], [$1]"
        found.append(ordered(f"{cancel}{name}.shared", "p3 p3", ptx, 100, 86, only))
    query = "clusterlaunchcontrol.query_cancel"
    found.append(
        NvvmIntrinsic(f"{query}.is_canceled", "i1: i128", f"{query}.is_canceled.pred.b128 $0, $1;", 0, 100, 86)
    )
    for axis in "xyz":
        ptx = f"{query}.get_first_ctaid::{axis}.b32.b128 $0, $1;"
        found.append(NvvmIntrinsic(f"{query}.get_first_ctaid.{axis}", "i32: i128", ptx, 0, 100, 86))
    return found
