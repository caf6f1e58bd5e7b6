"""Jump threading: an edge on which a block's branch is already decided gets its own copy of the block.

It undoes the flags that front ends make of `&&`, `break` and early returns, such as clang's cleanup destinations.
"""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.clone import Cloner
from treadle.ir.constants import ConstantInt
from treadle.ir.effects import effects_of
from treadle.ir.fold import fold
from treadle.ir.module import intrinsic_of
from treadle.ir.types import TOKEN
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.utilities.cfg import is_crowded, is_plain_branch, split_predecessors, taken_successor
from treadle.passes.utilities.ssa import demote_escaping

_MAX_COPIED: Final = 8  # instructions, besides phis
_MAX_CASES: Final = 256


def thread_edges(block: Block, heads: set[Block], slots: list[Instruction]) -> bool:
    """Threads the edges that decide on one target. Adds to `slots` the allocas that the caller must promote."""
    terminator = block.terminator
    phi = _deciding_phi(terminator.operands[0], block)
    if phi is None or is_crowded(block) or len(terminator.operands) > 2 * _MAX_CASES:
        return False
    target: Block | None = None
    sources: dict[Block, None] = {}
    for value, source in zip(phi.operands, phi.incoming, strict=True):
        taken = _decided_target(terminator, phi, value)
        if taken is None or taken is block or is_crowded(taken) or not is_plain_branch(source.terminator):
            continue
        if (target is None and taken not in heads) or taken is target:
            target = taken
            sources[source] = None
    if target is None or not _is_worth_copying(block):
        return False
    _copy_for(block, list(sources), target, slots)
    return True


def _deciding_phi(condition: Value, block: Block) -> Instruction | None:
    if condition.opcode == op.ICMP and isinstance(condition.operands[1], ConstantInt):
        if not isinstance(condition, Instruction) or condition.parent is not block:
            return None
        condition = condition.operands[0]
    if isinstance(condition, Instruction) and condition.opcode == op.PHI and condition.parent is block:
        return condition
    return None


def _decided_target(terminator: Instruction, phi: Instruction, value: Value) -> Block | None:
    condition = terminator.operands[0]
    decided: Value | None = value
    if condition is not phi and isinstance(condition, Instruction):
        decided = fold(terminator.block.function.module, condition, [value, condition.operands[1]])
    return taken_successor(terminator, decided) if isinstance(decided, ConstantInt) else None


def _is_worth_copying(block: Block) -> bool:
    """A convergent operation is never copied: threads that ran it together would then run it apart."""
    inst, room = block.first_non_phi(), _MAX_COPIED
    while inst.next is not None:
        opcode = inst.opcode
        if room == 0 or opcode == op.ALLOCA or op.is_pad(opcode) or inst.type is TOKEN:
            return False
        if opcode == op.CALL and (intrinsic_of(inst) is None or effects_of(inst) & (op.CONVERGENT | op.HIDDEN)):
            return False
        inst, room = inst.next, room - 1
    return True


def _copy_for(block: Block, sources: list[Block], target: Block, slots: list[Instruction]) -> None:
    terminator = block.terminator
    demote_escaping(block, slots)
    copy = split_predecessors(block, sources)
    cloner = Cloner()
    for phi in block.phis():
        cloner.values[phi] = phi.value_from(copy)
    block.forget_edge(copy)
    branch = copy.terminator
    builder = Builder.before(branch)
    for inst in block.instructions():
        if inst.opcode != op.PHI and inst is not terminator:
            cloner.values[inst] = builder.fold_or_insert(inst.copy([cloner.value(each) for each in inst.operands]))
    branch.set_operand(0, target)
    for phi in target.phis():
        phi.add_incoming(cloner.value(phi.value_from(block)), copy)
