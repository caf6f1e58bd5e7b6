"""What the work-items of a sub-group or a work-group do together. A sub-group is a warp."""

from __future__ import annotations

import math
from collections.abc import Callable

from treadle.ir import opcodes as op
from treadle.ir.gpu import spaces
from treadle.ir.gpu.builtins import MAX_THREADS, WARP_SIZE
from treadle.ir.terms import Term, vector_of
from treadle.ir.types import Type
from treadle.targets.neutral.calls import Call, Rule
from treadle.targets.spir.opencl.work_items import barrier, local_count, local_index

_COLLECTIVES = [
    f"{kind}_{how}" for kind in ("reduce", "scan_inclusive", "scan_exclusive") for how in ("add", "min", "max")
]


def _lane(c: Call) -> Term:
    return c.intrinsic("treadle.lane.id", [])


def _group(c: Call) -> Term:
    return local_index(c).binary(op.UDIV, WARP_SIZE)


def _groups(c: Call) -> Term:
    return (local_count(c) + (WARP_SIZE - 1)).binary(op.UDIV, WARP_SIZE)


def _size(c: Call) -> Term:
    return (local_count(c) - _group(c) * WARP_SIZE).call("llvm.umin", WARP_SIZE)


def _members(c: Call) -> Term:
    return c.number(-1) >> c.number(WARP_SIZE) - _size(c)


def _active(c: Call) -> Term:
    return c.intrinsic("treadle.warp.active", [])


def _from_lane(c: Call, x: Term, lane: Term, members: Term | None = None) -> Term:
    return c.intrinsic("treadle.warp.shuffle", [x.type], members or _members(c), x, lane.resized(32))


def _shuffle(c: Call, x: Term, operand: Term) -> Term:
    """A lane that does not take part gives an undefined value, so the work-item keeps its own."""
    lane, members = _lane(c), _active(c)
    opcode = {"xor": op.XOR, "up": op.SUB, "down": op.ADD}.get(c.name.rpartition("_")[2])
    source = (operand if opcode is None else lane.binary(opcode, operand)) & WARP_SIZE - 1
    return _from_lane(c, x, source.where((members >> source & 1).compare(op.NE, 0), lane), members)


def _ballot(c: Call, members: Term, condition: Term) -> Term:
    return c.intrinsic("treadle.warp.ballot", [], members, condition)


def _vote(c: Call, x: Term) -> Term:
    """Whether any is true; or for `all`, whether none is false."""
    is_all = c.name.endswith("all")
    members = _active(c) if "non_uniform" in c.name else _members(c)
    found = _ballot(c, members, x.compare(op.EQ if is_all else op.NE, 0)).compare(op.NE, 0)
    if c.name.startswith("work_group"):
        found = _across_groups(c, found.resized(32), Term.__or__, c.number(0), _groups(c)).compare(op.NE, 0)
    return (~found if is_all else found).resized(c.type.bits)


def _operator(c: Call, x: Term) -> tuple[Callable[[Term, Term], Term], Term]:
    """How values are combined, and the one that changes nothing."""
    how = c.name.rpartition("_")[2]
    if how == "add":
        return Term.__add__, x.like(0)
    if x.type.is_float:
        name, least, most = f"llvm.{how}num", -math.inf, math.inf
    elif c.is_signed:
        name, least, most = f"llvm.s{how}", -(1 << x.bits - 1), (1 << x.bits - 1) - 1
    else:
        name, least, most = f"llvm.u{how}", 0, -1
    return lambda a, b: a.call(name, b), x.like(most if how == "min" else least)


def _collective(c: Call, x: Term) -> Term:
    (combine, identity), lane, members = _operator(c, x), _lane(c), _members(c)

    def from_below(value: Term, step: int) -> Term:
        has_one = lane.compare(op.UGE, step)
        return _from_lane(c, value, (lane - step).where(has_one, lane), members).where(has_one, identity)

    for power in range(WARP_SIZE.bit_length() - 1):
        x = combine(from_below(x, 1 << power), x)
    total = _from_lane(c, x, _size(c) - 1, members)
    if "exclusive" in c.name:
        x = from_below(x, 1)
    if c.name.startswith("sub_group"):
        return total if "reduce" in c.name else x
    if "reduce" in c.name:
        return _across_groups(c, total, combine, identity, _groups(c))
    return combine(_across_groups(c, total, combine, identity, _group(c)), x)


def _scratch(c: Call, type: Type, index: Term) -> Term:
    module, name = c.module, f"treadle.scratch.{type}"
    if name not in module.symbols:
        array = module.types.array(type, MAX_THREADS // WARP_SIZE)
        module.add_variable(name, array, spaces.SHARED, module.constants.undef(array)).linkage = "internal"
    return c.element(type, index.of(module.symbols[name]), index)


def _publish(c: Call, x: Term, index: Term, is_writer: Term) -> None:
    barrier(c)  # the last use of the scratch memory is over
    with c.only_if(is_writer):
        c.store(x, _scratch(c, x.type, index))
    barrier(c)


def _across_groups(c: Call, x: Term, combine: Callable[[Term, Term], Term], identity: Term, count: Term) -> Term:
    """Combines a value from each of the first `count` sub-groups."""
    _publish(c, x, _group(c), _lane(c).compare(op.EQ, 0))
    phis = c.builder.begin_loop([c.number(0).value, identity.value])
    at, total = (x.of(phi) for phi in phis)
    total = combine(total, c.load(x.type, _scratch(c, x.type, at))).where(at.compare(op.ULT, count), total)
    following = at + 1
    c.builder.end_loop(phis, [following.value, total.value], following.compare(op.ULT, count).value)
    return total


def _broadcast(c: Call, x: Term, *place: Term) -> Term:
    is_chosen = c.number(1).compare(op.NE, 0)
    for axis in range(3):
        wanted = place[axis].resized(32) if axis < len(place) else c.number(0)
        is_chosen &= c.intrinsic("treadle.thread.id", [], axis).compare(op.EQ, wanted)
    _publish(c, x, c.number(0), is_chosen)
    return c.load(x.type, _scratch(c, x.type, c.number(0)))


def _first(c: Call) -> Term:
    return _active(c).call("llvm.cttz", c.number(0).compare(op.NE, 0))


def _in_both(names: list[str]) -> str:
    return " ".join(f"{group}_{name}" for group in ("sub_group", "work_group") for name in names)


RULES = [
    Rule("get_sub_group_size", "i32:", _size),
    Rule("get_max_sub_group_size", "i32:", lambda c: local_count(c).call("llvm.umin", WARP_SIZE)),
    Rule("get_num_sub_groups get_enqueued_num_sub_groups", "i32:", _groups),
    Rule("get_sub_group_id", "i32:", _group),
    Rule("get_sub_group_local_id", "i32:", _lane),
    Rule("sub_group_barrier", "", lambda c, *flags: c.intrinsic("treadle.warp.sync", [], _members(c))),
    Rule("sub_group_broadcast", "T: T I", _from_lane),
    Rule("sub_group_shuffle sub_group_non_uniform_broadcast", "T: T i32", _shuffle),
    Rule("sub_group_shuffle_xor sub_group_shuffle_up sub_group_shuffle_down", "T: T i32", _shuffle),
    Rule("sub_group_broadcast_first", "T: T", lambda c, x: _from_lane(c, x, _first(c), _active(c))),
    Rule("sub_group_elect", "I:", lambda c: _first(c).compare(op.EQ, _lane(c)).resized(c.type.bits)),
    Rule(
        "sub_group_ballot",
        "v4i32: I",
        lambda c, x: vector_of([_ballot(c, _active(c), x.compare(op.NE, 0))] + [c.number(0)] * 3),
    ),
    Rule(_in_both(["any", "all"]) + " sub_group_non_uniform_any sub_group_non_uniform_all", "I2: I", _vote),
    Rule(_in_both(_COLLECTIVES), "T: T", _collective),
    *(Rule("work_group_broadcast", "T: T" + " I" * count, _broadcast) for count in (1, 2, 3)),
]
