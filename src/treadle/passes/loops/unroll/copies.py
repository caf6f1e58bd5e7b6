"""Copies a loop's body a turn at a time. What is constant or repeated is never made, nor is a block that cannot run."""

from __future__ import annotations

from treadle.analysis.dominators import Dominators
from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.clone import Cloner
from treadle.ir.constants import FALSE, TRUE, Constant, ConstantInt
from treadle.ir.fold import fold, fold_binary
from treadle.ir.metadata import DebugRecord
from treadle.ir.module import Module
from treadle.ir.types import VOID
from treadle.ir.values import Block, Instruction, MetadataOperand, Use, Value
from treadle.passes.utilities.cfg import taken_successor
from treadle.passes.utilities.ssa import demote, use_point


class Edge:
    """An edge with no target yet: operand `index` of a block's terminator, or its open end if that is -1."""

    __slots__ = ("block", "index", "model", "values")

    def __init__(self, block: Block, index: int, model: Instruction, values: list[Value]) -> None:
        self.block = block
        self.index = index
        self.model = model  # the branch that it is a copy of
        self.values = values  # for the target's phis

    def connect(self, target: Block, phis: list[Instruction]) -> None:
        if self.index >= 0:
            self.block.terminator.set_operand(self.index, target)
        else:
            self.block.insert(Instruction(op.BR, VOID, [target], self.model.loc))
        for position in range(len(phis)):
            phis[position].add_incoming(self.values[position], self.block)


class Copier(Cloner):
    """For a reducible loop with one latch. Later loops may be copied before the analyses are renewed."""

    def __init__(self, loop: Loop, blocks: list[Block], dominators: Dominators) -> None:
        super().__init__()
        self.loop = loop
        self.function = loop.header.function
        self.heads = {each.header for each in loop.forest.loops[loop.index + 1 : loop.index + loop.size]}
        self.spine = {block for block in loop.own_blocks if dominators.dominates(block, loop.latches[0])}
        self.blocks = _along_spine(blocks, self.spine, dominators)
        self.known: dict[object, Instruction] = {}  # what the spine's copies compute: it dominates all that follows
        self.pending: dict[Block, list[Edge]] = {}
        self.opened: dict[Block, Block] = {}  # this turn's copies of the inner headers
        self.records: list[DebugRecord] = []
        self.escaping: list[tuple[Instruction, list[Use]]] = []
        self.departures: list[tuple[Block, list[Value]]] = []  # where the copies are left, and with what escaping
        for block in blocks:
            for inst in block.instructions():
                outside = [use for use in inst.uses if not loop.contains(use_point(use).block)]
                if outside:
                    self.escaping.append((inst, outside))

    def entries(self) -> list[Edge]:
        """The edges into the loop, which its phis forget."""
        header, edges = self.loop.header, []
        for use in header.uses:
            branch = use.user
            if isinstance(branch, Instruction) and branch.parent is not self.loop.latches[0]:
                values = [phi.value_from(branch.block) for phi in header.phis()]
                edges.append(Edge(branch.block, use.index, branch, values))
                header.forget_edge(branch.block)
        return edges

    def enter(self, block: Block, edges: list[Edge], may_be_reentered: bool) -> Block:
        """Where a block's copy goes, with its phis settled."""
        phis, first = block.phis(), edges[0]
        is_alone = len(edges) == 1 and not may_be_reentered
        copy = first.block
        made: list[Instruction] = []
        if not is_alone or first.index >= 0:
            copy = self.function.add_block(block.name, self.loop.header)
        for position in range(len(phis)):
            if is_alone:
                self.values[phis[position]] = first.values[position]
            else:
                made.append(phis[position].copy([]))
                made[-1].incoming = []
                copy.insert(made[-1])
                self.values[phis[position]] = made[-1]
        for edge in edges if copy is not first.block else []:
            edge.connect(copy, made)
        return copy

    def turn(self, start: Block, test: Instruction | None, stays: bool) -> list[Edge]:
        """Copies one turn from `start` on, and gives its back edges. The branch `test` is known to stay or to leave."""
        header = self.loop.header
        self.opened.clear()
        for block in self.blocks:
            copy = start
            if block is not header:
                edges = self.pending.pop(block, None)
                if edges is None:
                    continue
                copy = self.enter(block, edges, block in self.heads)
                if block in self.heads:
                    self.opened[block] = copy
            self._fill(block, copy)
            branch, taken = block.terminator, None
            if branch is test:
                first, second = block.successors()
                taken = first if self.loop.contains(first) == stays else second
            self._leave(branch, copy, taken)
        return self.pending.pop(header, [])

    def _fill(self, block: Block, copy: Block) -> None:
        values, known, module, is_spine = self.values, self.known, self.function.module, block in self.spine
        inst = block.first_non_phi()
        while inst.next is not None:
            opcode, operands = inst.opcode, [values.get(each, each) if each.tracked else each for each in inst.operands]
            if inst.records is not None:
                self._keep(inst.records)
            if opcode == op.CALL:
                operands = [self.value(each) if isinstance(each, MetadataOperand) else each for each in operands]
            found = _simplified(module, inst, operands)
            key: object = None
            if found is None and op.is_computation(opcode):
                key = (opcode, inst.flags, inst.predicate, inst.type, inst.source_type, tuple(operands))
                found = known.get(key) if inst.metadata is None else None
            if found is None:
                found = made = inst.copy(operands)
                copy.insert(made)
                if self.records:
                    made.records, self.records = self.records, []
                if is_spine and key is not None and inst.metadata is None:
                    known[key] = made
            values[inst] = found
            inst = inst.next
        self.records = []

    def _keep(self, records: list[DebugRecord]) -> None:
        for record in records:
            operands = [self.metadata(item) for item in record.operands]
            self.records.append(DebugRecord(record.kind, operands, record.location))

    def _leave(self, branch: Instruction, copy: Block, taken: Block | None) -> None:
        first = self.value(branch.operands[0])
        if isinstance(first, Block):
            taken = first
        elif taken is None and isinstance(first, ConstantInt):
            taken = taken_successor(branch, first)
        if taken is not None:
            self._follow(branch, copy, -1, taken)
            return
        made = branch.copy([first, *branch.operands[1:]])
        made.drop_attachment("llvm.loop")
        copy.insert(made)
        for index in range(1, len(branch.operands)):
            target = branch.operands[index]
            if isinstance(target, Block):
                self._follow(branch, copy, index, target)

    def _follow(self, branch: Instruction, copy: Block, index: int, target: Block) -> None:
        phis = target.phis()
        edge = Edge(copy, index, branch, [self.value(phi.value_from(branch.block)) for phi in phis])
        if target in self.opened:
            edge.connect(self.opened[target], self.opened[target].phis())
            hints = branch.attachment("llvm.loop")
            if hints is not None:
                copy.terminator.attach("llvm.loop", hints)
        elif self.loop.contains(target):
            self.pending.setdefault(target, []).append(edge)
        else:
            edge.connect(target, phis)
            self.departures.append((copy, [self.value(each[0]) for each in self.escaping]))

    def keep_exit(self, block: Block) -> None:
        """Notes that the original loop stays, and is still left from this block."""
        self.departures.append((block, [each[0] for each in self.escaping]))

    def mend_uses(self, slots: list[Instruction]) -> None:
        """Gives the code after the loop the values of the copies. Adds to `slots` what the caller must promote."""
        for position, (inst, uses) in enumerate(self.escaping):
            if len(self.departures) == 1:
                for use in uses:
                    use.user.set_operand(use.index, self.departures[0][1][position])
                continue
            slots.append(demote(inst, uses))
            for block, values in self.departures:  # a value that this exit does not come after reaches no load
                Builder.before(block.terminator).store(values[position], slots[-1])


def _along_spine(blocks: list[Block], spine: set[Block], dominators: Dominators) -> list[Block]:
    """An order in which each block of the spine dominates all that follow.

    Reverse postorder, which they are given in, may put what follows an inner loop before that loop's body.
    """
    stages: dict[int, int] = {}  # by each block's number, that of the last block of the spine that dominates it
    for block in blocks:
        stages[block.number] = block.number if block in spine else stages[dominators.parents[block.number]]
    return sorted(blocks, key=lambda block: stages[block.number])


def _simplified(module: Module, inst: Instruction, operands: list[Value]) -> Value | None:
    """What an instruction would be on these operands, if that is a constant or one of them."""
    opcode = inst.opcode
    if not operands:
        return None
    first = operands[0]
    if isinstance(first, Constant):
        last = operands[-1]
        if op.is_integer_binary(opcode) and isinstance(first, ConstantInt) and isinstance(last, ConstantInt):
            return fold_binary(module, opcode, first, last, inst.flags)
        if opcode == op.SELECT and (first is TRUE or first is FALSE):
            return operands[1 if first is TRUE else 2]
        folded = fold(module, inst, operands)
        if folded is not None:
            return folded
    if opcode == op.SELECT:
        return operands[1] if operands[1] is operands[2] else None
    if not op.is_integer_binary(opcode):
        return None
    second = operands[1]
    if isinstance(first, ConstantInt) and op.TABLE[opcode].commutative:
        first, second = second, first
    if not isinstance(second, ConstantInt):
        return None
    if second.value == 0 and not op.is_division(opcode):
        return second if opcode == op.MUL or opcode == op.AND else first
    if second.value == -1 and (opcode == op.AND or opcode == op.OR):
        return first if opcode == op.AND else second
    return first if opcode == op.MUL and second.value == 1 else None
