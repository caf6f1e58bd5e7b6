"""Edits to the control-flow graph that keep the phis in step."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.types import VOID
from treadle.ir.values import Block, Instruction, Value

_MAX_EDGES: Final = 256


def has_phis(block: Block) -> bool:
    first = block.first
    return first is not None and first.opcode == op.PHI


def is_crowded(block: Block) -> bool:
    """Whether its phis are so long that editing them an edge at a time would take quadratic time."""
    return len(block.uses) > _MAX_EDGES and has_phis(block)


def taken_successor(terminator: Instruction, condition: ConstantInt) -> Block:
    """Where a conditional branch or a switch goes when its condition has this value."""
    operands = terminator.operands
    if terminator.opcode == op.COND_BR:
        target = operands[1 if condition.value else 2]
    else:
        cases = operands[2::2]
        target = operands[2 * cases.index(condition) + 3 if condition in cases else 1]
    assert isinstance(target, Block)
    return target


def is_plain_branch(terminator: Instruction) -> bool:
    """Whether its edges may be split or sent elsewhere."""
    return op.is_branch(terminator.opcode)


def remove_unreachable(function: Function) -> bool:
    """Deletes the blocks that cannot run. Only there can a value depend on itself, so most passes start with this."""
    dominators_of(function)
    dead: list[Block] = []
    block = function.first
    while block is not None:
        if block.number < 0 and not (block.terminator.opcode == op.UNREACHABLE and _is_empty_label(block)):
            dead.append(block)
        block = block.next
    if dead:
        delete_blocks(dead)
    return bool(dead)


def _is_empty_label(block: Block) -> bool:
    return block.first is block.last and block.is_address_taken()


def delete_blocks(dead: list[Block]) -> None:
    """Deletes blocks that only each other branch to. One whose address is taken stays, as a bare `unreachable`."""
    doomed = set(dead)
    survivors = {successor: None for block in dead for successor in block.successors() if successor not in doomed}
    for survivor in survivors:
        for phi in survivor.phis():
            for index in range(len(phi.incoming) - 1, -1, -1):
                if phi.incoming[index] in doomed:
                    phi.remove_incoming(index)
    for block in dead:
        function, following, loc = block.function, block.next, block.terminator.loc
        for inst in block.instructions():
            if inst.uses:
                inst.replace_uses(function.module.constants.poison(inst.type))
        block.erase()
        if block.is_address_taken():
            function.place(block, following)
            block.insert(Instruction(op.UNREACHABLE, VOID, [], loc))


def fold_constant_branches(blocks: list[Block]) -> bool:
    """Makes branches on constants unconditional, in one sweep of each phi however many edges it loses."""
    lost: dict[Block, list[Block]] = {}
    changed = False
    for block in blocks:
        terminator = block.terminator
        if terminator.opcode == op.COND_BR or terminator.opcode == op.SWITCH:
            condition = terminator.operands[0]
            if isinstance(condition, ConstantInt):
                _swap_terminator(block, op.BR, [taken_successor(terminator, condition)], lost)
                changed = True
    _forget_edges(lost)
    return changed


def replace_terminator(block: Block, opcode: int, operands: list[Value]) -> None:
    """Gives a block another terminator. Phis lose the edges that are gone; new edges are the caller's to add."""
    lost: dict[Block, list[Block]] = {}
    _swap_terminator(block, opcode, operands, lost)
    _forget_edges(lost)


def _forget_edges(lost: dict[Block, list[Block]]) -> None:
    for successor, sources in lost.items():
        if len(sources) == 1:
            successor.forget_edge(sources[0])
            continue
        for phi in successor.phis():
            counts = _count(sources)
            for index in range(len(phi.incoming) - 1, -1, -1):
                if counts.get(phi.incoming[index], 0):
                    counts[phi.incoming[index]] -= 1
                    phi.remove_incoming(index)


def _count(blocks: list[Block]) -> dict[Block, int]:
    counts: dict[Block, int] = {}
    for block in blocks:
        counts[block] = counts.get(block, 0) + 1
    return counts


def _swap_terminator(block: Block, opcode: int, operands: list[Value], lost: dict[Block, list[Block]]) -> None:
    """Adds to `lost` the source of each edge that a block with phis loses."""
    old = block.terminator
    kept = _count([target for target in operands if isinstance(target, Block)])
    for target in block.successors():
        if kept.get(target, 0):
            kept[target] -= 1
        elif has_phis(target):
            lost.setdefault(target, []).append(block)
    new = Instruction(opcode, VOID, operands, old.loc)
    new.records = old.records
    hints = old.attachment("llvm.loop")
    if hints is not None and opcode != op.UNREACHABLE:
        new.attach("llvm.loop", hints)
    old.erase()
    block.insert(new)


def redirect(source: Block, old: Block, new: Block) -> int:
    """Sends the edges from `source` to `old` to `new`, and says how many there were. It changes no phi."""
    terminator = source.terminator
    if len(old.uses) < len(terminator.operands):  # a long switch
        edges = [use.index for use in old.uses if use.user is terminator]
    else:
        edges = [index for index, target in enumerate(terminator.operands) if target is old]
    for index in edges:
        terminator.set_operand(index, new)
    return len(edges)


def can_split_predecessors(block: Block, sources: list[Block]) -> bool:
    return not op.is_pad(block.first_non_phi().opcode) and all(is_plain_branch(each.terminator) for each in sources)


def split_predecessors(block: Block, sources: list[Block], name: str = "") -> Block:
    """Makes the edges from `sources` reach a block through a new one, which is returned."""
    middle = block.function.add_block(name, block)
    builder = Builder(middle)
    builder.loc = sources[0].terminator.loc
    moved = set(sources)
    for phi in block.phis():
        entries = [index for index, source in enumerate(phi.incoming) if source in moved]
        value = phi.operands[entries[0]]
        if any(phi.operands[index] is not value for index in entries):
            value = merged = builder.phi(phi.type, phi.name)
            for index in entries:
                merged.add_incoming(phi.operands[index], phi.incoming[index])
        for index in reversed(entries):
            phi.remove_incoming(index)
        phi.add_incoming(value, middle)
    for source in sources:
        redirect(source, block, middle)
    builder.branch(block)
    return middle
