"""Where a work-item is, its barriers and fences, and the copies that a work-group makes together."""

from __future__ import annotations

from collections.abc import Callable

from treadle.ir import opcodes as op
from treadle.ir.gpu import spaces
from treadle.ir.gpu.mangling import pointee_of
from treadle.ir.gpu.opencl import ORDERS, SCOPES
from treadle.ir.gpu.scopes import Scope, ordered
from treadle.ir.terms import Term
from treadle.ir.types import I1, I32, Type, pointer
from treadle.targets.neutral.calls import Call, Formula, Rule


def ordering_given(order: Term | None = None) -> int:
    """Of a memory_order. One that is only known at run time is taken for the strongest, as is such a scope."""
    return op.SEQ_CST if order is None or order.known is None else ORDERS.get(order.known, op.SEQ_CST)


def scope_given(scope: Term | None = None) -> Scope:
    if scope is None:
        return Scope.DEVICE
    return Scope.SYSTEM if scope.known is None else max(SCOPES.get(scope.known, Scope.SYSTEM), Scope.BLOCK)


def _read(c: Call, builtin: str, axis: int, type: Type = I32) -> Term:
    return c.intrinsic(f"treadle.{builtin}", [], axis).resized(type.bits)


def _global_id(c: Call, axis: int) -> Term:
    block, size, thread = (_read(c, name, axis, c.type) for name in ("block.id", "block.size", "thread.id"))
    return block * size + thread


def _global_size(c: Call, axis: int) -> Term:
    return _read(c, "grid.size", axis, c.type) * _read(c, "block.size", axis, c.type)


def _by_axis(read: Callable[[Call, int], Term], beyond: int) -> Formula:
    def rule(c: Call, axis: Term) -> Term:
        found = c.number(beyond, c.type)
        for number in range(3):
            if axis.known in (None, number):
                found = read(c, number).where(axis.compare(op.EQ, number), found)
        return found

    return rule


def _register(builtin: str, beyond: int) -> Formula:
    return _by_axis(lambda c, axis: _read(c, builtin, axis, c.type), beyond)


def local_index(c: Call) -> Term:
    x, y, z = (_read(c, "thread.id", axis) for axis in range(3))
    return (z * _read(c, "block.size", 1) + y) * _read(c, "block.size", 0) + x


def local_count(c: Call) -> Term:
    return _read(c, "block.size", 0) * _read(c, "block.size", 1) * _read(c, "block.size", 2)


def _global_index(c: Call) -> Term:
    return (_global_id(c, 2) * _global_size(c, 1) + _global_id(c, 1)) * _global_size(c, 0) + _global_id(c, 0)


def _dimensions(c: Call) -> Term:
    """A launch always has three, so those at the end that hold one work-item are not counted."""
    has_y, has_z = ((_read(c, "grid.size", n) | _read(c, "block.size", n)).compare(op.UGT, 1) for n in (1, 2))
    return c.number(3).where(has_z, c.number(2).where(has_y, 1))


def barrier(c: Call) -> None:
    c.intrinsic("treadle.barrier", [], 0, 0, c.number(1, I1))


def _scoped_barrier(c: Call, flags: Term, scope: Term) -> None:
    wider = scope_given(scope)
    if wider > Scope.BLOCK:
        c.builder.fence(ordered(op.RELEASE, wider))
    barrier(c)
    if wider > Scope.BLOCK:
        c.builder.fence(ordered(op.ACQUIRE, wider))


def _fence(c: Call, flags: Term, order: Term | None = None, scope: Term | None = None) -> None:
    if ordering_given(order) != op.MONOTONIC:
        c.builder.fence(ordered(ordering_given(order), Scope.BLOCK if flags.known == 1 else scope_given(scope)))


def _narrowed(space: int) -> Formula:
    def rule(c: Call, address: Term) -> Term:
        is_there = c.intrinsic("treadle.is.space", [], address, space)
        return address.cast(op.ADDRSPACECAST, c.type).where(is_there, address.of(c.module.constants.zero(c.type)))

    return rule


def _copy(c: Call, target: Term, source: Term, count: Term, *rest: Term) -> Term | None:
    """Each work-item copies its share at once, and the wait is a barrier."""
    type, make = pointee_of(c.codes), c.builder
    if type is None:
        return None
    first, step = (each(c).resized(count.bits) for each in (local_index, local_count))
    phis = make.begin_loop([first.value], first.compare(op.ULT, count).value)
    at = count.of(phis[0])
    spread = at * rest[0] if len(rest) == 2 else at
    to, origin = (at, spread) if target.type is pointer(spaces.SHARED) else (spread, at)
    c.store(c.load(type, c.element(type, source, origin)), c.element(type, target, to))
    following = at + step
    make.end_loop(phis, [following.value], following.compare(op.ULT, count).value)
    return rest[-1]


RULES = [
    Rule("get_local_id", "I: i32", _register("thread.id", 0)),
    Rule("get_group_id", "I: i32", _register("block.id", 0)),
    Rule("get_local_size get_enqueued_local_size", "I: i32", _register("block.size", 1)),
    Rule("get_num_groups", "I: i32", _register("grid.size", 1)),
    Rule("get_global_id", "I: i32", _by_axis(_global_id, 0)),
    Rule("get_global_size", "I: i32", _by_axis(_global_size, 1)),
    Rule("get_global_offset", "I: i32", lambda c, axis: c.number(0, c.type)),
    Rule("get_local_linear_id", "I:", lambda c: local_index(c).resized(c.type.bits)),
    Rule("get_global_linear_id", "I:", _global_index),
    Rule("get_work_dim", "i32:", _dimensions),
    Rule("barrier work_group_barrier", "void: i32", lambda c, flags: barrier(c)),
    Rule("work_group_barrier", "void: i32 i32", _scoped_barrier),
    Rule("mem_fence read_mem_fence write_mem_fence", "void: i32", _fence),
    Rule("atomic_work_item_fence", "void: i32 i32 i32", _fence),
    Rule("__to_global", "P: p0", _narrowed(spaces.GLOBAL)),
    Rule("__to_local", "P: p0", _narrowed(spaces.SHARED)),
    Rule("__to_private", "P: p0", _narrowed(spaces.LOCAL)),
    Rule("async_work_group_copy", "T: P P2 I T", _copy),
    Rule("async_work_group_strided_copy", "T: P P2 I I T", _copy),
    Rule("wait_group_events", "void: i32 P", lambda c, count, events: barrier(c)),
    Rule("prefetch", "void: P I", lambda c, address, count: None),
]
