"""Comparisons, selections and moves."""

from __future__ import annotations

from typing import Final

from treadle.formats.ptx.instructions.bits import LOGIC
from treadle.formats.ptx.instructions.integers import INTEGERS
from treadle.formats.ptx.instructions.reals import HALVES, REALS, flushed
from treadle.formats.ptx.operation import Lifting, Operation
from treadle.formats.ptx.syntax import SIGNED, TYPES, VECTORS
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.terms import Term, vector_of, width_of
from treadle.ir.types import I1

_SIGNED: Final = {"eq": op.EQ, "ne": op.NE, "lt": op.SLT, "le": op.SLE, "gt": op.SGT, "ge": op.SGE}
_UNSIGNED: Final = {
    "eq": op.EQ, "ne": op.NE, "lt": op.ULT, "le": op.ULE, "gt": op.UGT, "ge": op.UGE,
    "lo": op.ULT, "ls": op.ULE, "hi": op.UGT, "hs": op.UGE,
}  # fmt: skip
_FLOATING: Final = {
    "eq": op.OEQ, "ne": op.ONE, "lt": op.OLT, "le": op.OLE, "gt": op.OGT, "ge": op.OGE, "num": op.ORD, "nan": op.UNO,
    "equ": op.F_UEQ, "neu": op.F_UNE, "ltu": op.F_ULT, "leu": op.F_ULE, "gtu": op.F_UGT, "geu": op.F_UGE,
}  # fmt: skip
_TESTS: Final = " ".join([*_UNSIGNED, *_FLOATING, *LOGIC, "ftz"])
_ANY: Final = f"b16|b32|b64|{INTEGERS}|{REALS}"


def _compared(o: Operation) -> list[Term]:
    """The outcome for each lane of the operands."""
    kind = o.kinds[-1]
    a, b = o.get(1, TYPES[kind]), o.get(2, TYPES[kind])
    if not a.type.scalar.is_float:
        return [a.compare(o.choose(_SIGNED if kind in SIGNED else _UNSIGNED), b)]
    if o.has("ftz"):
        a, b = flushed(a), flushed(b)
    outcome = a.compare(o.choose(_FLOATING), b)
    return [outcome.lane(0), outcome.lane(1)] if a.type.is_vector else [outcome]


def _combined(o: Operation, outcome: Term) -> Term:
    if len(o.operands) == 3 and not o.choose(LOGIC, op.NONE):
        return outcome
    return outcome.binary(o.choose(LOGIC), o.get(3, I1))


def _set_predicates(o: Operation) -> None:
    first, *rest = _compared(o)
    o.put(_combined(o, first), lambda: _combined(o, rest[0] if rest else ~first))


def _set(o: Operation) -> Term:
    outcomes = [_combined(o, outcome) for outcome in _compared(o)]
    if o.type.scalar.is_float:
        lanes = [outcome.cast(op.UITOFP, o.type.scalar) for outcome in outcomes]
    else:
        lanes = [outcome.resized(o.type.bits // len(outcomes), True) for outcome in outcomes]
    return vector_of(lanes) if len(lanes) > 1 else lanes[0]


def _select_by_sign(o: Operation) -> Term:
    sign = o.get(3, TYPES[o.kinds[1]])
    if sign.type.is_int:
        return o.get(1).where(sign.compare(op.SGE, 0), o.get(2))
    return o.get(1).where((flushed(sign) if o.has("ftz") else sign).compare(op.OGE, 0), o.get(2))


def _move(o: Operation) -> None:
    """Copies a value or a vector, or packs or unpacks one."""
    count = o.choose(VECTORS, 0)
    targets, sources = (o.lanes(operand, count) for operand in o.operands)
    parts = max(len(targets), len(sources))
    if count or parts == 1:
        values = [o.read(source, o.type) for source in sources]
    elif min(len(targets), len(sources)) > 1 or parts not in (2, 4) or width_of(o.type) < 8 * parts:
        raise o.error(f"{o.spelling} cannot move {len(sources)} values to {len(targets)}")
    elif len(sources) > 1:
        values = [vector_of([o.read(source, types.integer(width_of(o.type) // parts)) for source in sources])]
    else:
        whole = o.read(sources[0], types.vector(types.integer(width_of(o.type) // parts), parts))
        values = [whole.lane(index) for index in range(parts)]
    for target, value in zip(targets, values, strict=True):
        o.write(target, value)


ROWS: Final = [
    Lifting("setp", _ANY, _TESTS, range(3, 5), _set_predicates),
    Lifting("set", f"u16|s16|u32|s32|f32|{HALVES} {_ANY}", _TESTS, range(3, 5), _set),
    Lifting("selp", _ANY, "", 4, lambda o: o.get(1).where(o.get(3, I1), o.get(2))),
    Lifting("slct", f"{_ANY} s32|f32", "ftz", 4, _select_by_sign),
    Lifting("mov", f"pred|b128|{_ANY}", "v2 v4", 2, _move),
]
