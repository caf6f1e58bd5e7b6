"""Turns short conditional code into straight code. Only what has no effect at all is made unconditional."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, TRUE, ConstantInt
from treadle.ir.effects import is_speculatable
from treadle.ir.intrinsics import DEAR
from treadle.ir.module import intrinsic_of
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.utilities.cfg import is_crowded, replace_terminator
from treadle.passes.utilities.edits import merge_into, speculate

# Budgets, in simple instructions, selects included. A divergent branch makes a warp run both sides anyway.
_BUDGET: Final = 4
_GPU_BUDGET: Final = 10
_CONDITION_BUDGET: Final = 4


def _cost_of_running(block: Block) -> int:
    """What it costs to run all but the terminator needlessly."""
    inst, cost = block.first, 0
    while inst is not None and inst.next is not None and cost <= _GPU_BUDGET:
        opcode = inst.opcode
        if not is_speculatable(inst) or opcode == op.FDIV or opcode == op.FREM:
            return DEAR
        lanes = max(inst.type.count, 1)
        if opcode == op.CALL:
            row = intrinsic_of(inst)
            cost += DEAR if row is None else row.cost * lanes
        else:
            cost += 3 if op.is_division(opcode) else lanes
        inst = inst.next
    return cost


def _hoist_body(block: Block, before: Instruction) -> None:
    for inst in block.instructions()[:-1]:
        speculate(inst, before)


def _arm_target(arm: Block) -> Value | None:
    """Where a block goes that has one way in and one way out."""
    terminator = arm.terminator
    is_arm = len(arm.uses) == 1 and terminator.opcode == op.BR and terminator.metadata is None
    return terminator.operands[0] if is_arm else None


def convert_to_selects(head: Block, heads: set[Block], is_gpu: bool) -> bool:
    """if (c) a; else b;  becomes  a; b;  with a select for each phi where they meet. Either arm may be missing."""
    branch = head.terminator
    first, second = head.successors()
    after_first, after_second = _arm_target(first), _arm_target(second)
    join = second if after_first is second else first if after_second is first else after_first
    if not isinstance(join, Block) or join in heads or join is head or is_crowded(join):
        return False
    if join is not first and join is not second and after_second is not join:
        return False
    arms = [arm for arm in (first, second) if arm is not join]
    cost = sum([_cost_of_running(arm) for arm in arms])
    if cost >= DEAR or head in arms:
        return False
    choices: list[tuple[Instruction, Value, Value]] = []
    for phi in join.phis():
        if_true = phi.value_from(head if first is join else first)
        if_false = phi.value_from(head if second is join else second)
        choices.append((phi, if_true, if_false))
        if if_true is not if_false:
            cost += DEAR if phi.type.kind > types.VECTOR else 1
    if cost > (_GPU_BUDGET if is_gpu else _BUDGET):
        return False
    for arm in arms:
        _hoist_body(arm, branch)
    builder, condition = Builder.before(branch), branch.operands[0]
    values = [a if a is b else builder.select(condition, a, b, phi.flags, phi.name) for phi, a, b in choices]
    replace_terminator(head, op.UNREACHABLE, [])
    for arm in arms:
        join.forget_edge(arm)
        arm.erase()
    replace_terminator(head, op.BR, [join])
    for index, value in enumerate(values):
        choices[index][0].add_incoming(value, head)
    return True


def hoist_common_start(head: Block) -> bool:
    """if (c) { a; b; } else { a; d; }  becomes  a; if (c) b; else d;  where `a` only computes or loads."""
    branch, changed = head.terminator, False
    first, second = branch.operands[1], branch.operands[2]
    if len(first.uses) != 1 or len(second.uses) != 1:
        return False
    assert isinstance(first, Block) and isinstance(second, Block)
    while first.first is not None and second.first is not None and _are_twins(first.first, second.first):
        kept, twin = first.first, second.first
        kept.move_before(branch)
        kept.align = min(kept.align, twin.align)
        if kept.metadata is not None:
            kept.metadata = {kind: node for kind, node in kept.metadata.items() if twin.attachment(kind) is node}
        merge_into(kept, twin)
        changed = True
    return changed


def _are_twins(one: Instruction, other: Instruction) -> bool:
    opcode = one.opcode
    if opcode != other.opcode or one.operands != other.operands or one.type is not other.type or opcode == op.PHI:
        return False
    if opcode == op.LOAD:
        return one.is_plain_access() and other.is_plain_access()
    return op.is_computation(opcode) and one.predicate == other.predicate and one.source_type is other.source_type


def merge_conditions(head: Block, heads: set[Block]) -> bool:
    """if (a) goto x; if (b) goto x;  becomes  if (a || b) goto x;  and likewise for `&&`."""
    branch = head.terminator
    for side in (1, 2):
        inner, shared = branch.operands[side], branch.operands[3 - side]
        assert isinstance(inner, Block) and isinstance(shared, Block)
        second = inner.terminator
        if len(inner.uses) != 1 or second.opcode != op.COND_BR or inner is head or shared in heads:
            continue
        other = second.operands[2 if second.operands[1] is shared else 1]
        assert isinstance(other, Block)
        if (
            shared not in second.operands
            or other is shared
            or other in heads
            or isinstance(second.operands[0], ConstantInt)
        ):
            continue
        if is_crowded(shared) or is_crowded(other) or _cost_of_running(inner) > _CONDITION_BUDGET:
            continue
        if any(phi.value_from(head) is not phi.value_from(inner) for phi in shared.phis()):
            continue
        _hoist_body(inner, branch)
        # A select, unlike `or`, keeps poison in a condition that would not have been tested from spreading.
        decided = TRUE if second.operands[1] is shared else FALSE
        values: list[Value] = [second.operands[0], decided] if side == 1 else [decided, second.operands[0]]
        branch.set_operand(0, Builder.before(branch).select(branch.operands[0], values[0], values[1]))
        branch.set_operand(1, second.operands[1])
        branch.set_operand(2, second.operands[2])
        branch.metadata = None
        shared.forget_edge(inner)
        other.rename_predecessor(inner, head)
        inner.erase()
        return True
    return False
