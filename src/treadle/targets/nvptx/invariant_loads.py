"""Finds the loads of what never changes while a kernel runs, which may use the read-only cache."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import COPIES
from treadle.ir import opcodes as op
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass


def _is_derived(user: Value) -> bool:
    opcode = user.opcode
    return opcode == op.GEP or opcode == op.ADDRSPACECAST or opcode == op.PHI or opcode == op.SELECT


def _derived_from(root: Value, is_promised: bool) -> list[Value]:
    """The pointers computed from `root`, itself included, or none if anything may be written through them."""
    found, seen = [root], {root}
    for value in found:
        for use in value.uses:
            user = use.user
            if _is_derived(user):
                if user not in seen:
                    seen.add(user)
                    found.append(user)
            elif not (
                is_promised or user.opcode in (op.LOAD, op.ICMP) or (use.index and intrinsic_name(user) in COPIES)
            ):
                return []
    return found


def mark_invariant_loads(function: Function, context: Context) -> bool:
    """A kernel's `noalias` argument that it never writes through points to memory that holds still while it runs."""
    pointers: list[Value] = []
    for argument in function.arguments if function.is_kernel else []:
        attributes = argument.attributes
        if attributes.has("noalias") and not attributes.has("byval"):
            pointers += _derived_from(argument, attributes.has("readonly"))
    still = set(pointers)
    work = [each for each in pointers if _mixes(each, still)]
    while work:
        mixed = work.pop()
        if mixed in still:
            still.remove(mixed)
            work += [use.user for use in mixed.uses]
    changed = False
    for value in pointers:
        for use in value.uses if value in still else []:
            load = use.user
            if isinstance(load, Instruction) and load.opcode == op.LOAD and load.is_plain_access():
                load.attach("invariant.load", MDNode([]))
                changed = True
    return changed


def _mixes(value: Value, still: set[Value]) -> bool:
    if value.opcode != op.PHI and value.opcode != op.SELECT:
        return False
    return any(source not in still for source in value.operands[1 if value.opcode == op.SELECT else 0 :])


MARK_INVARIANT_LOADS: Final = Pass(
    "nvptx-tag-invariant-loads", "mark the loads that may use the read-only cache", mark_invariant_loads
)
