"""Control-flow simplification: folds branches, merges and bypasses blocks, and drives threading and if-conversion.

A loop keeps its header and its preheader, and gains no latch, so that it stays one loop, with its hints.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.loops import cycle_heads
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.control.if_conversion import convert_to_selects, hoist_common_start, merge_conditions
from treadle.passes.control.jump_threading import thread_edges
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities import cfg
from treadle.passes.utilities.edits import erase_if_unused
from treadle.passes.utilities.ssa import promote

_MAX_ROUNDS: Final = 6
_MAX_RETRIES: Final = 8  # of one block in one round
_MAX_SHORT_JOIN: Final = 8  # instructions in a block that is merged out of turn, and so may move again


def simplify_cfg(function: Function, context: Context) -> bool:
    if function.first is function.last:
        return False
    changed = cfg.fold_constant_branches(function.blocks())
    changed |= cfg.remove_unreachable(function)
    for _ in range(_MAX_ROUNDS):
        if not _Round(function, context).run():
            break
        changed = True
    return changed


class _Round:
    def __init__(self, function: Function, context: Context) -> None:
        self.function = function
        self.is_gpu = context.target.is_gpu
        self.heads = cycle_heads(function)
        self.slots: list[Instruction] = []  # values that threading has sent through memory

    def run(self) -> bool:
        """Says whether it changed anything. Merging goes forwards, so that no instruction moves twice."""
        changed = False
        blocks = self.function.blocks()
        for block in blocks:
            if block.placed and (self._remove_if_dead(block) or self._shorten(block)):
                changed = True
        for block in reversed(blocks):  # the inner of two nested conditionals first
            for _ in range(_MAX_RETRIES):
                if not block.placed or not self._restructure(block):
                    break
                changed = True
        if changed:
            cfg.remove_unreachable(self.function)
            if self.slots:
                promote(self.function, self.slots)
        return changed

    def _remove_if_dead(self, block: Block) -> bool:
        if block.uses or block is self.function.first or any(cfg.is_crowded(each) for each in block.successors()):
            return False
        cfg.delete_blocks([block])
        return True

    def _shorten(self, block: Block) -> bool:
        changed = _fold_terminator(block)
        while self._absorb_successor(block):
            _fold_terminator(block)
            changed = True
        return changed

    def _restructure(self, block: Block) -> bool:
        opcode = block.terminator.opcode
        if opcode == op.BR:
            return self._bypass(block) or self._bypass_latch(block)
        if opcode != op.COND_BR and opcode != op.SWITCH:
            return False
        if _fold_terminator(block) or (block not in self.heads and thread_edges(block, self.heads, self.slots)):
            return True
        if opcode == op.COND_BR and convert_to_selects(block, self.heads, self.is_gpu):
            self._absorb_successor(block, _MAX_SHORT_JOIN)
            return True
        return opcode == op.COND_BR and (merge_conditions(block, self.heads) or hoist_common_start(block))

    def _absorb_successor(self, block: Block, limit: int = -1) -> bool:
        """Appends the one successor, if only this block leads to it and it has at most `limit` instructions."""
        branch = block.terminator
        successor = branch.operands[0] if branch.opcode == op.BR else None
        if not isinstance(successor, Block) or len(successor.uses) != 1 or successor is block:
            return False
        if limit >= 0 and _is_longer(successor, limit):
            return False
        targets = dict.fromkeys(successor.successors())
        for target in targets:
            if cfg.is_crowded(target):
                return False
        for phi in successor.phis():
            value = phi.operands[0]
            phi.replace_with(self.function.module.constants.poison(phi.type) if value is phi else value)
        first = successor.first_non_phi()
        if branch.records is not None:
            first.records = branch.records + (first.records or [])
        branch.erase()
        block.take_from(first)
        successor.erase()
        for target in targets:
            target.rename_predecessor(successor, block)
        if successor in self.heads:
            self.heads.add(block)
        return True

    def _bypass(self, block: Block) -> bool:
        """Sends the edges into a block that only branches on to its target."""
        branch = block.terminator
        target = branch.operands[0]
        if block.first_non_phi() is not branch or not block.uses or not isinstance(target, Block):
            return False
        if target is block or any(each in self.heads or cfg.is_crowded(each) for each in [block, target]):
            return False
        if block.is_address_taken() or not _phis_only_pass_through(block, target):
            return False
        sources = dict.fromkeys(block.predecessors())
        if not all(cfg.is_plain_branch(source.terminator) for source in sources):
            return False
        phis = target.phis()
        arriving = {source: [_value_through(phi, block, source) for phi in phis] for source in sources}
        movable = [source for source in sources if _agrees(phis, source, arriving[source])]
        if len(movable) < len(sources) and (cfg.has_phis(block) or not movable):
            return False
        for source in movable:
            for _ in range(cfg.redirect(source, block, target)):
                for phi, value in zip(phis, arriving[source], strict=True):
                    phi.add_incoming(value, source)
        self._remove_if_dead(block)
        return True

    def _bypass_latch(self, block: Block) -> bool:
        """A test that leads to the head of its loop through an empty block becomes the latch itself."""
        branch = block.terminator
        head = branch.operands[0]
        if block.first is not branch or len(block.uses) != 1 or head not in self.heads or block in self.heads:
            return False
        test = block.uses[0].user
        if test.opcode != op.COND_BR or not isinstance(test, Instruction) or not isinstance(head, Block):
            return False
        if not 0 <= head.number <= block.number or any(each in self.heads for each in test.block.successors()):
            return False
        if cfg.is_crowded(head):
            return False
        hints = branch.attachment("llvm.loop")
        if hints is not None:
            test.attach("llvm.loop", hints)
        cfg.redirect(test.block, block, head)
        head.rename_predecessor(block, test.block)
        block.erase()
        return True


def _is_longer(block: Block, limit: int) -> bool:
    inst = block.first
    while inst is not None and limit > 0:
        inst, limit = inst.next, limit - 1
    return inst is not None


def _phis_only_pass_through(block: Block, target: Block) -> bool:
    for phi in block.phis():
        for use in phi.uses:
            user = use.user
            if not isinstance(user, Instruction) or user.opcode != op.PHI or user.parent is not target:
                return False
            if user.incoming[use.index] is not block:
                return False
    return True


def _value_through(phi: Instruction, block: Block, source: Block) -> Value:
    value = phi.value_from(block)
    return value.value_from(source) if isinstance(value, Instruction) and value.parent is block else value


def _agrees(phis: list[Instruction], source: Block, values: list[Value]) -> bool:
    """A phi takes the same value on every edge from one block."""
    if not phis or source not in phis[0].incoming:
        return True
    return all(phi.value_from(source) is value for phi, value in zip(phis, values, strict=True))


def _never_runs(block: Value) -> bool:
    return isinstance(block, Block) and block.first is block.last and block.terminator.opcode == op.UNREACHABLE


def _fold_terminator(block: Block) -> bool:
    terminator = block.terminator
    if terminator.opcode != op.COND_BR and terminator.opcode != op.SWITCH:
        return False
    condition, operands = terminator.operands[0], terminator.operands
    if isinstance(condition, ConstantInt):
        cfg.replace_terminator(block, op.BR, [cfg.taken_successor(terminator, condition)])
    elif terminator.opcode == op.SWITCH:
        if not _simplify_switch(block, terminator):
            return False
    elif operands[1] is operands[2] or _never_runs(operands[2]):
        cfg.replace_terminator(block, op.BR, [operands[1]])
    elif _never_runs(operands[1]):
        cfg.replace_terminator(block, op.BR, [operands[2]])
    else:
        return False
    erase_if_unused(condition)
    return True


def _simplify_switch(block: Block, switch: Instruction) -> bool:
    operands = switch.operands
    condition, default = operands[0], operands[1]
    if condition.opcode == op.SELECT:
        test, first, second = condition.operands
        if isinstance(first, ConstantInt) and isinstance(second, ConstantInt):
            targets = cfg.taken_successor(switch, first), cfg.taken_successor(switch, second)
            if targets[0] is targets[1]:
                cfg.replace_terminator(block, op.BR, [targets[0]])
            else:
                cfg.replace_terminator(block, op.COND_BR, [test, targets[0], targets[1]])
            return True
    if _never_runs(default):
        default = next((target for target in operands[:2:-2] if not _never_runs(target)), default)
    cases: list[Value] = []
    for index in range(2, len(operands), 2):
        target = operands[index + 1]
        if target is not default and not _never_runs(target):
            cases += operands[index : index + 2]
    if not cases:
        cfg.replace_terminator(block, op.BR, [default])
    elif len(cases) == 2:
        equal = Builder.before(switch).compare(op.EQ, condition, cases[0])
        cfg.replace_terminator(block, op.COND_BR, [equal, cases[1], default])
    elif len(cases) < len(operands) - 2:
        cfg.replace_terminator(block, op.SWITCH, [condition, default, *cases])
    else:
        return False
    return True


SIMPLIFYCFG: Final = Pass("simplifycfg", "simplify the control flow", simplify_cfg, aliases=("jump-threading",))
