"""NVIDIA's intrinsics for asynchronous copies to shared memory, and for the barriers that live there."""

from __future__ import annotations

from typing import Final

from treadle.ir.gpu.builtins import SYNCHRONISES
from treadle.ir.gpu.nvvm.core import ORDERS, NvvmIntrinsic
from treadle.ir.intrinsics import Intrinsic

_SPACES: Final = [("", "p0"), (".shared", "p3")]


def _primitive(name: str, signature: str, ptx: str, effects: int = SYNCHRONISES, version: int = 70) -> NvvmIntrinsic:
    row = NvvmIntrinsic(name, signature, ptx, effects, 80, version)
    row.is_primitive = True
    return row


def _copies() -> list[NvvmIntrinsic]:
    found = [
        _primitive("cp.async.commit.group", "void:", "cp.async.commit_group;", ORDERS),
        _primitive("cp.async.wait.group", "void: #i32", "cp.async.wait_group $0;", ORDERS),
        _primitive("cp.async.wait.all", "void:", "cp.async.wait_all;", ORDERS),
    ]
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        name = f"cp.async.{cache}.shared.global"
        found.append(_primitive(f"{name}.{size}", "void: p3 p1", f"{name} [$0], [$1], {size};", ORDERS))
        found.append(_primitive(f"{name}.{size}.s", "void: p3 p1 i32", f"{name} [$0], [$1], {size}, $2;", ORDERS))
    for space, word in _SPACES:
        for name in (f"cp.async.mbarrier.arrive{space}", f"cp.async.mbarrier.arrive.noinc{space}"):
            found.append(_primitive(name, f"void: {word}", f"{name}.b64 [$0];"))
    return found


def _barriers() -> list[NvvmIntrinsic]:
    found = [_primitive("mbarrier.pending.count", "i32: i64", "mbarrier.pending_count.b64 $0, $1;", 0)]
    for space, word in _SPACES:
        forms = [
            ("init", f"void: {word} i32", "[$0], $1"),
            ("inval", f"void: {word}", "[$0]"),
            ("test_wait", f"i1: {word} i64", "$0, [$1], $2"),
        ]
        for how in ("arrive", "arrive_drop"):
            forms += [(how, f"i64: {word}", "$0, [$1]"), (f"{how}.noComplete", f"i64: {word} i32", "$0, [$1], $2")]
        for how, signature, operands in forms:
            name = f"mbarrier.{how}{space}"
            found.append(_primitive(name.replace("_", "."), signature, f"{name}.b64 {operands};"))
    return found


def _recent(name: str, signature: str, ptx: str) -> NvvmIntrinsic:
    return NvvmIntrinsic(name.replace("_", "."), signature, ptx, SYNCHRONISES, 90, 86 if "relaxed" in name else 80)


def _scoped_waits(scope: str) -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for how in ("test_wait", "test_wait.parity", "try_wait", "try_wait.parity", "try_wait.tl", "try_wait.parity.tl"):
        timed = how.endswith(".tl")
        signature = f"i1: p3 {'i32' if 'parity' in how else 'i64'}{' i32' * timed}"
        operands = f"$0, [$1], $2{', $3' * timed};"
        for order in ("", ".relaxed"):
            name, start = f"mbarrier.{how}{order}.scope.{scope}.space.cta", f"mbarrier.{how.removesuffix('.tl')}"
            if how.startswith("test") and scope == "cta" and not order:
                version = 71 if "parity" in how else 70
                ptx = f"{start}.shared.b64 {operands}"
                found.append(_primitive(name.replace("_", "."), signature, ptx, SYNCHRONISES, version))
            else:
                found.append(_recent(name, signature, f"{start}{order or '.acquire'}.{scope}.shared.b64 {operands}"))
    return found


def _scoped_arrivals(scope: str) -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for space, word, result, operands in (
        ("cta", "p3", "i64", "$0, [$1], $2"),
        ("cluster", "p7", "void", "_, [$0], $1"),
    ):
        suffix, where = f"scope.{scope}.space.{space}", f"{scope}.shared::{space}.b64"
        for how in ("expect_tx", "complete_tx"):
            ptx = f"mbarrier.{how}.relaxed.{where} [$0], $1;"
            found.append(_recent(f"mbarrier.{how}.{suffix}", f"void: {word} i32", ptx))
        for how in ("arrive", "arrive.expect_tx", "arrive_drop", "arrive_drop.expect_tx"):
            for order in ("", ".relaxed"):
                ptx = f"mbarrier.{how}{order or '.release'}.{where} {operands};"
                found.append(_recent(f"mbarrier.{how}{order}.{suffix}", f"{result}: {word} i32", ptx))
    return found


def rows() -> list[Intrinsic]:
    found: list[Intrinsic] = [*_copies(), *_barriers()]
    for scope in ("cta", "cluster"):
        found += [*_scoped_waits(scope), *_scoped_arrivals(scope)]
    return found
