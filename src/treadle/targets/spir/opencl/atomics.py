"""The atomic functions of OpenCL 1, which order nothing, and those of OpenCL 2, which are C11's."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir.gpu import spaces
from treadle.ir.gpu.scopes import Scope, ordered
from treadle.ir.terms import Term
from treadle.ir.types import I32
from treadle.ir.values import Atomicity
from treadle.targets.neutral.calls import Call, Formula, Rule
from treadle.targets.spir.opencl.work_items import ordering_given, scope_given

_OPERATIONS = "add sub min max and or xor"


def _old(names: str) -> str:
    return " ".join(f"{prefix}_{name}" for prefix in ("atomic", "atom") for name in names.split())


def _relaxed(address: Term) -> Atomicity:
    return ordered(op.MONOTONIC, Scope.BLOCK if address.type.space == spaces.SHARED else Scope.DEVICE, op.MONOTONIC)


def _change(c: Call, how: str, address: Term, x: Term, atomic: Atomicity) -> Term:
    if how != "xchg" and x.type.is_float:
        how = f"f{how}"
    elif how in ("min", "max") and not c.is_signed:
        how = f"u{how}"
    if how not in op.RMW_OPERATIONS:
        raise c.refusal(f"is not supported on {x.type}")
    return x.of(c.builder.atomic_rmw(how, address.value, x.value, Atomicity(atomic.ordering, atomic.scope)))


def _swap(c: Call, address: Term, expected: Term, new: Term, atomic: Atomicity) -> list[Term]:
    """What was there, and whether it was replaced."""
    pair = c.builder.cmpxchg(address.value, expected.as_integer().value, new.as_integer().value, atomic)
    return [new.of(c.builder.extract_value(pair, [0])).viewed(new.type), new.of(c.builder.extract_value(pair, [1]))]


def _step(c: Call, address: Term) -> Term:
    return _change(c, "add" if c.name.endswith("inc") else "sub", address, c.number(1, c.type), _relaxed(address))


def _given(options: tuple[Term, ...]) -> Atomicity:
    return ordered(ordering_given(*options[:1]), scope_given(*options[1:2]))


def _fetch(c: Call, address: Term, x: Term, *options: Term) -> Term:
    how = c.name.removesuffix("_explicit").rpartition("_")[2]
    return _change(c, "xchg" if how == "exchange" else how, address, x, _given(options))


def _load(c: Call, address: Term, *options: Term) -> Term:
    atomic = _given(options)
    return c.load(c.type, address, atomic=Atomicity(op.failure_ordering(atomic.ordering), atomic.scope))


def _store(c: Call, address: Term, x: Term, *options: Term) -> None:
    atomic = _given(options)
    ordering = {op.ACQUIRE: op.MONOTONIC, op.ACQ_REL: op.RELEASE}.get(atomic.ordering, atomic.ordering)
    c.store(x, address, atomic=Atomicity(ordering, atomic.scope))


def _compare_exchange(c: Call, address: Term, expected: Term, new: Term, *options: Term) -> Term:
    success, failure = _given(options[:1] + options[2:]), _given(options[1:2])
    atomic = Atomicity(success.ordering, success.scope, op.failure_ordering(failure.ordering))
    old, replaced = _swap(c, address, c.load(new.type, expected), new, atomic)
    with c.only_if(~replaced):
        c.store(old, expected)
    return replaced.resized(c.type.bits)


def _test_and_set(c: Call, address: Term, *options: Term) -> Term:
    return _change(c, "xchg", address, c.number(1), _given(options)).compare(op.NE, 0).resized(c.type.bits)


def _with_options(names: str, signature: str, rule: Formula, orders: int = 1) -> list[Rule]:
    explicit = " ".join(f"{name}_explicit" for name in names.split())
    counts = (orders, orders + 1)
    return [Rule(names, signature, rule), *(Rule(explicit, signature + " i32" * count, rule) for count in counts)]


RULES = [
    Rule(
        _old(f"{_OPERATIONS} xchg"), "T: P T", lambda c, p, x: _change(c, c.name.partition("_")[2], p, x, _relaxed(p))
    ),
    Rule(_old("inc dec"), "I: P", _step),
    Rule(_old("cmpxchg"), "T: P T T", lambda c, p, expected, new: _swap(c, p, expected, new, _relaxed(p))[0]),
    Rule("atomic_init", "void: P T", lambda c, address, x: c.store(x, address)),
    *_with_options(" ".join(f"atomic_fetch_{name}" for name in _OPERATIONS.split()), "T: P T", _fetch),
    *_with_options("atomic_exchange", "T: P T", _fetch),
    *_with_options("atomic_load", "T: P", _load),
    *_with_options("atomic_store", "void: P T", _store),
    *_with_options("atomic_compare_exchange_strong atomic_compare_exchange_weak", "I: P P2 T", _compare_exchange, 2),
    *_with_options("atomic_flag_test_and_set", "I: P", _test_and_set),
    *_with_options("atomic_flag_clear", "void: P", lambda c, p, *options: _store(c, p, c.number(0, I32), *options)),
]
