"""SSA construction: turns allocas that are only loaded and stored whole into values.

It also mends SSA for other passes: they send a value through a new alloca with `demote`, store its other definitions
there, and call `promote`.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import Dominators, dominators_of
from treadle.analysis.frontiers import frontiers_of
from treadle.analysis.pointers import LIFETIME_MARKERS
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, Undef
from treadle.ir.metadata import DebugRecord, MDNode, MDValue
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import Type
from treadle.ir.values import Block, Instruction, Use, Value
from treadle.passes.utilities.edits import only_value

_MAX_LIVE_EDGES: Final = 24


def is_promotable(alloca: Instruction) -> bool:
    type = alloca.source_type
    for use in alloca.uses:
        user = use.user
        if not isinstance(user, Instruction):
            return False
        opcode = user.opcode
        if opcode == op.LOAD:
            if user.type is not type or user.flags or user.atomic is not None:
                return False
        elif opcode == op.STORE:
            if use.index == 0 or user.operands[0].type is not type or user.flags or user.atomic is not None:
                return False
        elif intrinsic_name(user) not in LIFETIME_MARKERS:
            return False
    return not alloca.flags


def new_slot(function: Function, type: Type, name: str = "", align: int = 0) -> Instruction:
    """An alloca at the start of the function."""
    return Builder.before(function.entry.first_non_phi()).alloca(type, align, name=name)


def use_point(use: Use) -> Instruction:
    """Where an operand is read: for a phi, at the end of the block that it comes from."""
    user = use.user
    assert isinstance(user, Instruction)
    return user.incoming[use.index].terminator if user.opcode == op.PHI else user


def demote(value: Instruction, uses: list[Use]) -> Instruction:
    """Makes these uses of a value load it from a new alloca, which the caller stores to and then promotes."""
    slot = new_slot(value.block.function, value.type, value.name)
    for use in uses:
        use.user.set_operand(use.index, Builder.before(use_point(use)).load(value.type, slot))
    return slot


def demote_escaping(block: Block, slots: list[Instruction]) -> None:
    """Demotes what other blocks use of this one, so that it can be copied with its stores. Adds to `slots`."""
    for inst in block.instructions():
        outside = [use for use in inst.uses if use_point(use).parent is not block]
        if outside:
            slots.append(demote(inst, outside))
            Builder.before(block.terminator).store(inst, slots[-1])


def promote(function: Function, allocas: list[Instruction]) -> None:
    """Replaces promotable allocas by values and phis. Every block that uses one must be reachable."""
    _Promotion(function, allocas).run()


class _Variable:
    __slots__ = ("alloca", "declarations", "merge", "undefined", "value")

    def __init__(self, alloca: Instruction, undefined: Constant) -> None:
        self.alloca = alloca
        self.undefined = undefined
        self.value: Value = undefined  # what it holds at this point of the walk, unless there is a `merge`
        self.merge: _Merge | None = None
        self.declarations: list[DebugRecord] | None = None


class _Merge:
    """A place where a variable's definitions meet. It becomes a phi only if a load turns out to need it."""

    __slots__ = ("block", "incoming", "phi", "variable")

    def __init__(self, variable: _Variable, block: Block) -> None:
        self.variable = variable
        self.block = block
        self.incoming: list[tuple[Block, Value, _Merge | None]] = []
        self.phi: Instruction | None = None


class _Promotion:
    def __init__(self, function: Function, allocas: list[Instruction]) -> None:
        self.function = function
        self.dominators: Dominators = dominators_of(function)
        self.variables: dict[Value, _Variable] = {}
        self.merges: dict[Block, list[_Merge]] = {}
        self.needed: list[_Merge] = []
        self.undo: list[tuple[_Variable, Value, _Merge | None]] = []
        for alloca in allocas:
            self.variables[alloca] = _Variable(alloca, function.module.constants.undef(alloca.source_type))

    def run(self) -> None:
        described = False
        for variable in self.variables.values():
            described = described or variable.alloca.handles is not None
            if len(self.dominators.order) > 1:
                self._place_merges(variable)
        if described:
            self._take_declarations()
        marks: list[int] = []  # the length of `undo` when each block on the path from the entry was entered
        for block in self.dominators.preorder():
            depth = self.dominators.depths[block.number]
            if depth < len(marks):
                while len(self.undo) > marks[depth]:
                    variable, value, merge = self.undo.pop()
                    variable.value, variable.merge = value, merge
                del marks[depth:]
            marks.append(len(self.undo))
            self._rename(block)
        self._finish_phis()
        for variable in self.variables.values():
            variable.alloca.erase()
            variable.merge = None
        for merges in self.merges.values():  # so that no cycle is left for the collector
            for merge in merges:
                merge.incoming.clear()

    def _place_merges(self, variable: _Variable) -> None:
        loads: list[Instruction] = []
        stores: list[Instruction] = []
        for user in variable.alloca.users():
            if user.opcode != op.CALL:
                (loads if user.opcode == op.LOAD else stores).append(user)
        if loads and stores and not self._is_settled(loads, stores):
            live = _live_blocks(loads, stores)
            for block in frontiers_of(self.function).iterated([store.block for store in stores], live):
                self.merges.setdefault(block, []).append(_Merge(variable, block))

    def _is_settled(self, loads: list[Instruction], stores: list[Instruction]) -> bool:
        """Whether, as for most variables, all stores are in one block, and one comes before every load."""
        first = stores[0]
        for store in stores:
            if store.parent is not first.parent:
                return False
            if store is not first and store.comes_before(first):
                first = store
        if first.block.number > 0:
            for load in loads:
                if load.parent is first.parent:
                    if load.comes_before(first):
                        return False
                elif not self.dominators.dominates(first.block, load.block):
                    return False
        return True

    def _rename(self, block: Block) -> None:
        variables, undo = self.variables, self.undo
        if block in self.merges:
            for merge in self.merges[block]:
                undo.append((merge.variable, merge.variable.value, merge.variable.merge))
                merge.variable.merge = merge
        following = block.first
        while following is not None:
            inst, following = following, following.next
            opcode = inst.opcode
            if opcode != op.LOAD and opcode != op.STORE and opcode != op.CALL:
                continue
            variable = variables.get(inst.operands[1 if opcode == op.STORE else 0])
            if variable is None:
                continue
            if opcode == op.LOAD:
                inst.replace_uses(variable.value if variable.merge is None else self._phi(variable.merge))
            else:  # a lifetime marker leaves the variable undefined, which spares a phi around an enclosing loop
                undo.append((variable, variable.value, variable.merge))
                variable.value = inst.operands[0] if opcode == op.STORE else variable.undefined
                variable.merge = None
                if variable.declarations is not None and opcode == op.STORE:
                    _describe(variable.declarations, variable.value, inst)
            inst.erase()
        for target in block.terminator.operands:
            if isinstance(target, Block) and target in self.merges:
                for merge in self.merges[target]:
                    merge.incoming.append((block, merge.variable.value, merge.variable.merge))

    def _phi(self, merge: _Merge) -> Instruction:
        phi = merge.phi
        if phi is None:
            alloca, first = merge.variable.alloca, merge.block.first
            assert first is not None
            phi = merge.phi = Instruction(op.PHI, alloca.source_type, [], first.loc)
            phi.name = alloca.name
            merge.block.insert(phi, first)
            self.needed.append(merge)
        return phi

    def _finish_phis(self) -> None:
        phis: list[Instruction] = []
        while self.needed:
            merge = self.needed.pop()
            phi = self._phi(merge)
            for source, value, earlier in merge.incoming:
                phi.add_incoming(value if earlier is None else self._phi(earlier), source)
            phis.append(phi)
            if merge.variable.declarations is not None:
                _describe(merge.variable.declarations, phi, merge.block.first_non_phi())
        _remove_trivial_phis(phis)

    def _take_declarations(self) -> None:
        """Removes the records that say where these variables live. Those of whole variables become values."""
        for inst in self.function.instructions():
            if inst.records is None:
                continue
            kept: list[DebugRecord] = []
            for record in inst.records:
                place = record.operands[0]
                address = place.value if record.kind == "declare" and isinstance(place, MDValue) else None
                variable = None if address is None else self.variables.get(address)
                if variable is None:
                    kept.append(record)
                    continue
                expression = record.operands[2]
                if isinstance(expression, MDNode) and not expression.operands:
                    variable.declarations = [*(variable.declarations or []), record]
            inst.records = kept or None


def _live_blocks(loads: list[Instruction], stores: list[Instruction]) -> set[Block] | None:
    """The blocks that a variable is needed on entry to, if they are few. Its frontiers may still span the function."""
    firsts: dict[Block, Instruction] = {}
    for store in stores:
        first = firsts.get(store.block)
        if first is None or store.comes_before(first):
            firsts[store.block] = store
    work: list[Block] = []
    for load in loads:
        first = firsts.get(load.block)
        if first is None or load.comes_before(first):
            work.append(load.block)
    live: set[Block] = set()
    budget = _MAX_LIVE_EDGES
    while work:
        block = work.pop()
        if block not in live:
            live.add(block)
            budget -= len(block.uses)
            if budget < 0:
                return None
            work += [each for each in block.predecessors() if each not in firsts]
    return live


def _describe(declarations: list[DebugRecord], value: Value, before: Instruction) -> None:
    if not op.is_pad(before.opcode):
        made = [DebugRecord("value", [MDValue(value), *each.operands[1:]], each.location) for each in declarations]
        before.records = (before.records or []) + made


def _remove_trivial_phis(phis: list[Instruction]) -> None:
    """Replaces those of these new phis that take only one value, or one constant and `undef`."""
    ours = set(phis)
    work = phis.copy()
    while work:
        phi = work.pop()
        if phi.parent is None:
            continue
        value = only_value(phi) or _only_defined_value(phi)
        if value is not None:
            work += [user for user in phi.users() if user in ours]
            phi.replace_uses(value)
            phi.erase()


def _only_defined_value(phi: Instruction) -> Value | None:
    """Only a constant may stand for `undef`: any other value might be poison."""
    found: Value | None = None
    for operand in phi.operands:
        if operand is not found and operand is not phi and not isinstance(operand, Undef):
            if found is not None or not isinstance(operand, Constant) or operand.operands:
                return None
            found = operand
    return found
