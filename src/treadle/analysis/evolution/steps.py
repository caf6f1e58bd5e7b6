"""How a loop's instructions step a counter: from its phi, through additions of invariants, round to the phi again."""

from __future__ import annotations

from typing import Final

from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.layout import DataLayout
from treadle.ir.values import Instruction, Value

MAX_CHAIN: Final = 64
"""How many additions in a row are followed."""


def wrap_flags(value: Value) -> int:
    """How an addition or a subtraction promises not to wrap. Zero for anything else."""
    if value.opcode == op.OR:
        return op.NUW | op.NSW if value.flags & op.DISJOINT else 0
    return value.flags if value.opcode == op.ADD or value.opcode == op.SUB else 0


def sides(phi: Value, loop: Loop) -> tuple[Value, Value] | None:
    """The one value that a header's phi has on entry, and the one that it has from the back edges."""
    if not isinstance(phi, Instruction) or phi.opcode != op.PHI or phi.parent is not loop.header:
        return None
    first: Value | None = None
    later: Value | None = None
    for index in range(len(phi.operands)):
        operand = phi.operands[index]
        if loop.contains(phi.incoming[index]):
            if later is not None and later is not operand:
                return None
            later = operand
        else:
            if first is not None and first is not operand:
                return None
            first = operand
    return None if first is None or later is None else (first, later)


def origin_of(value: Value, signed: bool, layout: DataLayout) -> tuple[Value, int]:
    """A value as another plus a constant, by additions that promise not to wrap in that sense."""
    total = 0
    for _ in range(MAX_CHAIN):
        steps = layout.offsets(value) if value.opcode == op.GEP and value.flags & op.INBOUNDS == op.INBOUNDS else None
        added = value.operands[1] if value.opcode == op.ADD and value.flags & (op.NSW if signed else op.NUW) else None
        if steps is not None and not steps.indices and not signed:
            total += steps.constant
        elif isinstance(added, ConstantInt):
            total += added.value if signed else added.unsigned
        else:
            break
        value = value.operands[0]
    return value, total


def varying_side(inst: Value, loop: Loop) -> int:
    """Which operand of an addition or a subtraction an invariant is added to, or -1."""
    if loop.is_invariant(inst.operands[1]):
        return 0
    return 1 if inst.opcode != op.SUB and loop.is_invariant(inst.operands[0]) else -1
