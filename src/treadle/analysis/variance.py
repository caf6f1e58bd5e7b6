"""How deep in loops each value really varies, wherever it happens to be computed."""

from __future__ import annotations

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import loops_of
from treadle.ir import opcodes as op
from treadle.ir.effects import is_speculatable
from treadle.ir.module import Function
from treadle.ir.values import Value


def loop_depths(function: Function) -> dict[Value, int]:
    """The depth of the innermost loop that each instruction could not be hoisted from. Those of 0 are left out."""
    innermost = loops_of(function).innermost
    depths: dict[Value, int] = {}
    for block in dominators_of(function).order if innermost else []:
        loop = innermost.get(block)
        inst = None if loop is None else block.first
        while inst is not None and loop is not None:
            depth = loop.depth
            if op.is_computation(inst.opcode) or (inst.opcode == op.CALL and is_speculatable(inst)):
                depth = 0
                for operand in inst.operands if inst.opcode != op.PHI else []:
                    depth = max(depth, depths.get(operand, 0))
                depth = loop.depth if inst.opcode == op.PHI else min(depth, loop.depth)
            if depth:
                depths[inst] = depth
            inst = inst.next
    return depths
