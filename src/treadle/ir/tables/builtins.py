"""The neutral GPU builtins: one spelling for what every vendor has. The simulator runs these, and no vendor's own.

Neutral IR numbers its address spaces as `treadle.ir.spaces` does. A `mask` names the lanes of the warp that take part.
"""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.intrinsics import Intrinsic

SYNCHRONISES: Final = op.READS | op.WRITES | op.HIDDEN | op.UNSAFE | op.CONVERGENT
EXCHANGES: Final = op.HIDDEN | op.UNSAFE | op.CONVERGENT

_FAMILIES: Final = [
    # (axis): 0, 1 or 2
    ("i32: #i32", 0, "thread.id block.id block.size grid.size"),
    ("i32:", 0, "lane.id"),
    # (barrier's number, how many threads or 0 for the whole block)
    ("void: i32 i32", SYNCHRONISES, "barrier barrier.arrive"),
    # (barrier's number, threads, predicate): a barrier that gives the number of true predicates
    ("i32: i32 i32 i1", SYNCHRONISES, "barrier.count"),
    # (mask)
    ("void: i32", SYNCHRONISES, "warp.sync"),
    # (mask, value, lane): that lane's value
    ("T: i32 T i32", EXCHANGES, "warp.shuffle"),
    # (mask, predicate): a bit for each lane whose predicate is true
    ("i32: i32 i1", EXCHANGES, "warp.ballot"),
    # the lanes that run this instruction together
    ("i32:", EXCHANGES, "warp.active"),
]


def rows() -> list[Intrinsic]:
    return [
        Intrinsic(f"treadle.{name}", signature, effects)
        for signature, effects, names in _FAMILIES
        for name in names.split()
    ]
