"""The order of a function's blocks, how often each runs, and the jumps that this order makes needless."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import loops_of
from treadle.ir import opcodes as op
from treadle.ir.module import Function
from treadle.ir.values import Block
from treadle.targets.x86_64.machine import MachineBlock, MachineFunction

_FREQUENCIES: Final = [16, 128, 1024, 8192, 65536, 524288]  # by depth of loop
_COLD: Final = 1


def _is_cold(block: Block) -> bool:
    """Whether it is a dead end, or only makes a call that is marked as rare."""
    last = block.terminator
    if last.opcode == op.UNREACHABLE:
        return True
    call = last.previous
    if last.opcode != op.BR or call is None or not call.site.attributes.function.has("cold"):
        return False
    return block.number > 0 and not dominators_of(block.function).children[block.number]


def frequency(block: Block) -> int:
    if _is_cold(block):
        return _COLD
    loop = loops_of(block.function).innermost.get(block)
    if loop is None:
        return _FREQUENCIES[0]
    is_certain = dominators_of(block.function).dominates(block, loop.latches[0])
    return _FREQUENCIES[min(loop.depth, len(_FREQUENCIES) - 1)] // (1 if is_certain else 2)


def block_order(function: Function) -> list[Block]:
    """The reachable blocks, each after those that dominate it. A loop's are together, and cold ones come last."""
    order, innermost = dominators_of(function).order, loops_of(function).innermost
    inside: dict[Block, list[Block]] = {}  # by header: the loop's other blocks, with each inner loop as its header
    outermost: list[Block] = []
    cold: list[Block] = []
    for block in order:
        loop = innermost.get(block)
        if loop is not None and loop.header is block:
            loop = loop.parent
        if _is_cold(block):
            cold.append(block)
        elif loop is not None:
            inside.setdefault(loop.header, []).append(block)
        else:
            outermost.append(block)
    found: list[Block] = []
    work = outermost[::-1]
    while work:
        found.append(work.pop())
        if found[-1] in inside:
            work += inside[found[-1]][::-1]
    return found + cold


def tidy_jumps(function: MachineFunction) -> None:
    """Drops the blocks that only jump, and lets each block fall into the next where it can."""
    blocks, final = function.blocks, function.blocks.copy()
    for block in blocks[1:]:
        target = block.code[0].target
        if target is not None and len(block.code) == 1 and _final(final, target) is not block:
            final[block.number] = target
    for table in function.tables:
        table.targets = [_final(final, target) for target in table.targets]
    function.blocks = kept = [block for block in blocks if final[block.number] is block]
    for index, block in enumerate(kept):
        code = block.code
        for inst in code:
            if inst.target is not None:
                inst.target = _final(final, inst.target)
        following, last = kept[index + 1] if index + 1 < len(kept) else None, code[-1].target
        other = code[-2].target if len(code) > 1 else None
        # The jump that can be left out comes second. Failing that, a jump back to a loop's start comes first.
        goes_back = last is not None and other is not None and last.number <= block.number < other.number
        if last is not None and other is not None and (other is following or goes_back):
            code[-2].immediate ^= 1
            code[-2].target, code[-1].target = last, other
        if following is not None and code[-1].target is following:
            code.pop()


def _final(final: list[MachineBlock], block: MachineBlock) -> MachineBlock:
    while final[block.number] is not block:
        final[block.number] = final[final[block.number].number]
        block = final[block.number]
    return block
