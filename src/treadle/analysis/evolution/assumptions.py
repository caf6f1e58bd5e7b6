"""What a program promises of a loop by its flags, attributes and metadata."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treadle.analysis.evolution.ranges import bounds
from treadle.analysis.evolution.steps import MAX_CHAIN, sides, varying_side, wrap_flags
from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.effects import effects_of
from treadle.ir.metadata import MDNode
from treadle.ir.values import Instruction, Value

if TYPE_CHECKING:
    from treadle.analysis.evolution import Evolution


def effects_in(loop: Loop) -> int:
    found = 0
    for block in loop.blocks():
        inst = block.first
        while inst is not None:
            if not op.is_computation(inst.opcode):
                found |= effects_of(inst)
            inst = inst.next
    return found


def must_progress(loop: Loop) -> bool:
    """Whether it is undefined for the loop to run for ever with nothing to show for it."""
    function, hints = loop.header.function, loop.hints()
    if function.has_attribute("mustprogress") or function.has_attribute("willreturn"):
        return True
    for hint in [] if hints is None else hints.operands:
        if isinstance(hint, MDNode) and hint.string_at(0) == "llvm.loop.mustprogress":
            return True
    return False


def is_finite(loop: Loop) -> bool:
    if loop.header.function.has_attribute("willreturn"):
        return True
    return must_progress(loop) and not effects_in(loop) & (op.HIDDEN | op.MAY_STOP)


def may_stop(loop: Loop) -> bool:
    """Whether a call in the loop may throw, exit or never return."""
    return effects_in(loop) & op.MAY_STOP != 0


def promises_order(evolution: Evolution, value: Value, loop: Loop, signed: bool, rises: bool) -> bool:
    """Whether an affine value is poison once it has wrapped, on its way up or down."""
    phi: Value | None = None
    for _ in range(MAX_CHAIN):
        if value is phi:
            return True
        if not isinstance(value, Instruction):
            return False
        opcode = value.opcode
        if opcode == op.PHI:
            both = sides(value, loop) if phi is None else None
            if both is None:
                return False
            phi, value = value, both[1]
        elif opcode == op.SEXT or opcode == op.ZEXT:
            # Where an extension is affine, its values are those of a narrower type, and a step is no longer than that.
            return phi is None and (signed or opcode == op.ZEXT)
        else:
            side = _ordered_side(evolution, value, loop, signed, rises, phi is not None)
            if side < 0:
                return False
            value = value.operands[side]
    return False


def _ordered_side(evolution: Evolution, inst: Value, loop: Loop, signed: bool, rises: bool, is_step: bool) -> int:
    """The operand to which an instruction adds an invariant without wrapping, or -1."""
    if inst.opcode == op.GEP:
        added = evolution.difference(evolution.of(inst), evolution.of(inst.operands[0]))
        if signed or added is None or not added.is_invariant(loop):
            return -1
        is_kept = inst.flags & (op.INBOUNDS | op.NUSW) or (inst.flags & op.NUW and rises)
        return 0 if is_kept and (not is_step or _goes(evolution, inst, 0, rises)) else -1
    if not wrap_flags(inst) & (op.NSW if signed else op.NUW):
        return -1
    side = varying_side(inst, loop)
    if side < 0 or not is_step:
        return side
    if inst.opcode != op.SUB and inst.operands[side].opcode == op.PHI and (signed or rises):
        return side  # the whole step, or its first part
    return side if (signed or rises != (inst.opcode == op.SUB)) and _goes(evolution, inst, side, rises) else -1


def _goes(evolution: Evolution, inst: Value, side: int, rises: bool) -> bool:
    """Whether a part of a step goes the counter's way, and is so small that the parts' sum cannot wrap."""
    added = evolution.difference(evolution.of(inst), evolution.of(inst.operands[side]))
    if added is None:
        return False
    low, high = bounds(evolution, added, True)
    is_small = max(high, -low) * 2 * MAX_CHAIN >> added.bits == 0 or inst.operands[side].opcode == op.PHI
    return is_small and (low >= 0 if rises else high <= 0) and low > -(1 << (added.bits - 1))
