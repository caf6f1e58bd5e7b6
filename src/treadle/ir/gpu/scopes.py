"""The threads that an atomic access or a fence is ordered for. IR holds a scope as text, which vendors spell apart."""

from __future__ import annotations

from enum import IntEnum
from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir.metadata import Location
from treadle.ir.values import Atomicity


class Scope(IntEnum):
    """Each holds those before it."""

    THREAD = 0
    WARP = 1
    BLOCK = 2
    CLUSTER = 3
    DEVICE = 4
    SYSTEM = 5


# The first spelling is neutral IR's.
_SPELLINGS: Final = {
    Scope.THREAD: ["singlethread", "work_item"],
    Scope.WARP: ["subgroup", "sub_group", "wavefront"],
    Scope.BLOCK: ["block", "workgroup", "work_group"],
    Scope.CLUSTER: ["cluster"],
    Scope.DEVICE: ["device", "agent"],
    Scope.SYSTEM: ["", "system", "all_svm_devices"],
}
_BY_SPELLING: Final = {spelling: scope for scope, spellings in _SPELLINGS.items() for spelling in spellings}
NEUTRAL: Final = {scope: spellings[0] for scope, spellings in _SPELLINGS.items()}


def scope_of(atomic: Atomicity, loc: Location) -> Scope:
    if atomic.scope not in _BY_SPELLING:
        raise UnsupportedError(f"the synchronisation scope '{atomic.scope}' is not supported", loc.place())
    return _BY_SPELLING[atomic.scope]


def ordered(ordering: int, scope: Scope, failure: int = 0) -> Atomicity:
    """In neutral IR's spelling."""
    return Atomicity(ordering, NEUTRAL[scope], failure)
