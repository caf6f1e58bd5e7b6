"""Value numbering, down the dominator tree: an instruction that repeats an earlier one is replaced by it.

A load is replaced by what was last loaded from or stored to its address, if nothing on any path between can have
changed that. A branch's condition is known in the blocks that only one of its edges reaches.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.aliasing import Aliasing, Region, writes_in
from treadle.analysis.dominators import dominators_of
from treadle.analysis.evolution.guards import conjuncts
from treadle.analysis.loops import loops_of
from treadle.ir import opcodes as op
from treadle.ir import typing_rules
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, TRUE, Constant
from treadle.ir.effects import effects_of
from treadle.ir.module import Function
from treadle.ir.types import I1, TOKEN, VOID
from treadle.ir.values import Block, InlineAsm, Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.edits import merge_into, speculate

_MAX_SEARCH: Final = 128  # blocks and writes between two accesses
_ADDRESS_ARITHMETIC: Final = (op.ADD, op.MUL, op.SHL, op.SEXT, op.ZEXT, op.GEP)


def number_values(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    return _Numbering(function, context).run() or changed


class _Content:
    """`value` was in memory after the first `position` writes of `block`."""

    __slots__ = ("block", "is_loaded", "position", "value")

    def __init__(self, value: Value, is_loaded: bool, block: Block, position: int) -> None:
        self.value = value
        self.is_loaded = is_loaded
        self.block = block
        self.position = position


class _Numbering:
    """In a preorder of the tree, an entry that does not dominate this block dominates no later one either."""

    def __init__(self, function: Function, context: Context) -> None:
        self.dominators = dominators_of(function)
        self.aliasing = Aliasing(function.module.layout, context.target)
        self.expressions: dict[object, Instruction] = {}
        self.conditions: dict[object, tuple[Block, Constant]] = {}  # by value, and by a comparison's key
        self.contents: dict[object, list[_Content]] = {}
        self.writes: list[list[Instruction]] = [writes_in(block) for block in self.dominators.order]
        self.changed = False

    def run(self) -> bool:
        for block in self.dominators.preorder():
            if len(block.uses) == 1:
                self._learn_from_edge(block)
            writes, position = self.writes[block.number], 0
            following = block.first
            while following is not None:
                inst, following = following, following.next
                opcode = inst.opcode
                is_write = position < len(writes) and writes[position] is inst
                if opcode == op.LOAD or opcode == op.STORE:
                    if inst.is_plain_access():
                        self._access(inst, block, position)
                elif opcode == op.CALL or op.is_computation(opcode) or op.is_member_access(opcode):
                    self._expression(inst, block)
                elif opcode == op.COND_BR:
                    self._use_known_condition(inst, block)
                if is_write:
                    position += 1
        return self.changed

    # Conditions.

    def _learn_from_edge(self, block: Block) -> None:
        branch = block.uses[0].user
        if branch.opcode != op.COND_BR:
            return
        holds = branch.operands[1] is block
        truth, falsehood = (TRUE, FALSE) if holds else (FALSE, TRUE)
        condition = branch.operands[0]
        for test in [condition, *conjuncts(condition, holds)]:
            if not isinstance(test, Constant) and self._known(test, block) is None:
                self.conditions[test] = (block, truth)
            if isinstance(test, Instruction) and test.opcode == op.ICMP:
                left, right = test.operands
                self.conditions[test.predicate, left, right] = (block, truth)
                self.conditions[op.inverse(test.predicate), left, right] = (block, falsehood)

    def _known(self, key: object, block: Block) -> Constant | None:
        found = self.conditions.get(key)
        return found[1] if found is not None and self.dominators.dominates(found[0], block) else None

    def _use_known_condition(self, inst: Instruction, block: Block) -> None:
        known = self._known(inst.operands[0], block)
        if known is not None:
            inst.set_operand(0, known)
            self.changed = True

    # Expressions.

    def _expression(self, inst: Instruction, block: Block) -> None:
        opcode, operands = inst.opcode, inst.operands
        if opcode == op.ICMP and inst.type is I1:
            known = self._known((inst.predicate, operands[0], operands[1]), block)
            if known is not None:
                inst.replace_with(known)
                self.changed = True
                return
        elif opcode == op.SELECT:
            self._use_known_condition(inst, block)
        key = _key(inst)
        if key is None:
            return
        earlier = self.expressions.get(key)
        if earlier is not None and (self.dominators.dominates(earlier.block, block) or self._hoist(earlier, block)):
            merge_into(earlier, inst)
            self.changed = True
            return
        self.expressions[key] = inst
        if op.TABLE[opcode].commutative:
            self.expressions[opcode, operands[1], operands[0]] = inst

    def _hoist(self, inst: Instruction, block: Block) -> bool:
        """Moves an address's arithmetic above the one branch that guards it, if it then reaches `block` too."""
        home = inst.block
        if inst.opcode not in _ADDRESS_ARITHMETIC or len(home.uses) != 1:
            return False
        branch = home.uses[0].user
        if not isinstance(branch, Instruction) or branch.opcode != op.COND_BR:
            return False
        if not self.dominators.dominates(branch.block, block):
            return False
        if any(isinstance(each, Instruction) and each.parent is home for each in inst.operands):
            return False
        loops = loops_of(home.function).innermost
        if loops.get(home) is not loops.get(branch.block):
            return False
        speculate(inst, branch)
        return True

    # Memory.

    def _access(self, inst: Instruction, block: Block, position: int) -> None:
        region = self.aliasing.region_of(inst)
        address = region.address
        history = self.contents.setdefault((address.base, address.offset, region.size, tuple(address.terms)), [])
        while history and not self.dominators.dominates(history[-1].block, block):
            history.pop()
        if inst.opcode == op.STORE:
            value = inst.operands[0]
            if history and history[-1].value is value and self._is_intact(history[-1], region, block, position):
                inst.erase()
                self.changed = True
            history.append(_Content(value, False, block, position + 1))
            return
        content = _Content(inst, True, block, position)
        if history and _can_stand_for(history[-1].value, inst):
            last = history[-1]
            if self.aliasing.is_constant(region) or self._is_intact(last, region, block, position):
                content.value, content.is_loaded = last.value, last.is_loaded
                _forward(last, inst)
                self.changed = True
        history.append(content)

    def _is_intact(self, content: _Content, region: Region, block: Block, position: int) -> bool:
        """Whether no path from `content` to this position, without passing `content` again, may write the region."""
        source = content.block
        if source is block:
            return self._spend(block, content.position, position, region, _MAX_SEARCH) >= 0
        budget = self._spend(block, 0, position, region, _MAX_SEARCH)
        work, seen = [block], {block}
        revisited = False
        while work and budget >= 0:
            at = work.pop()
            budget -= len(at.uses)
            for before in at.predecessors() if budget >= 0 else []:
                if before not in seen or (before is block and not revisited):
                    start = content.position if before is source else position if before is block else 0
                    budget = self._spend(before, start, len(self.writes[before.number]), region, budget)
                    if before is block:
                        revisited = True
                    elif before is not source:
                        work.append(before)
                    seen.add(before)
        return budget >= 0

    def _spend(self, block: Block, start: int, end: int, region: Region, budget: int) -> int:
        """The budget that is left after looking at these writes, or -1 if one of them may write the region."""
        if end - start > budget or block.number < 0:
            return -1
        writes = self.writes[block.number]
        for index in range(start, end):
            if writes[index].parent is not None and self.aliasing.may_write(writes[index], region):
                return -1
        return budget - (end - start)


def _key(inst: Instruction) -> object:
    """What two instructions share exactly if they give the same value. None if that takes more than their operands."""
    opcode, operands = inst.opcode, inst.operands
    if op.is_binary(opcode):
        return opcode, operands[0], operands[1]
    if op.is_unary(opcode):
        return opcode, operands[0], inst.type
    if opcode == op.PHI:
        return opcode, inst.parent, tuple(operands), tuple(inst.incoming)
    if opcode != op.CALL:
        return opcode, inst.predicate, inst.source_type, tuple(operands), tuple(inst.indices)
    effects = effects_of(inst)
    if effects & (op.READS | op.WRITES | op.HIDDEN) or inst.type is VOID or inst.type is TOKEN:
        return None
    if inst.flags & op.MUSTTAIL or any(each.has("byval") for each in inst.site.attributes.parameters):
        return None
    callee = operands[-1]
    what = (callee.template, callee.constraints) if isinstance(callee, InlineAsm) else callee
    # The same threads run all of a block.
    return what, inst.source_type, tuple(operands[:-1]), inst.parent if effects & op.CONVERGENT else None


def _can_stand_for(value: Value, load: Instruction) -> bool:
    """An integer's poison would spread to all of a vector's lanes, and a lane's to all of an integer."""
    have, want = value.type, load.type
    return have is want or (have.count == want.count and typing_rules.can_cast(op.BITCAST, have, want))


def _forward(content: _Content, load: Instruction) -> None:
    value = content.value
    if content.is_loaded and isinstance(value, Instruction):
        if value.type is load.type:
            merge_into(value, load)
            return
        value.metadata = None
    load.replace_uses(Builder.before(load).cast(op.BITCAST, value, load.type))
    load.erase()


GVN: Final = Pass("gvn", "reuse values and loads", number_values, aliases=("early-cse", "newgvn"))
