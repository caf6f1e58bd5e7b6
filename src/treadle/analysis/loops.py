"""The natural loops of a function, as a forest. A cycle with several entries is not a loop."""

from __future__ import annotations

from treadle.analysis.dominators import Dominators, cfg_facts, dominators_of
from treadle.ir import opcodes as op
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction, Value


class Loop:
    """A header, and the blocks that reach one of its `latches` without passing it."""

    def __init__(self, forest: Loops, header: Block, latches: list[Block]) -> None:
        self.forest = forest
        self.header = header
        self.latches = latches
        self.parent: Loop | None = None
        self.children: list[Loop] = []
        self.own_blocks: list[Block] = []  # those in no inner loop, in reverse postorder
        self.depth = 1
        self.index = 0  # this loop and those inside it are `forest.loops[index : index + size]`
        self.size = 1

    def contains(self, block: Block) -> bool:
        inner = self.forest.innermost.get(block)
        return inner is not None and 0 <= inner.index - self.index < self.size

    def is_invariant(self, value: Value) -> bool:
        """Whether the value is defined outside the loop."""
        return not isinstance(value, Instruction) or not self.contains(value.block)

    def blocks(self) -> list[Block]:
        """The header, and then all the other blocks, inner loops' last."""
        found: list[Block] = []
        for loop in self.forest.loops[self.index : self.index + self.size]:
            found += loop.own_blocks
        return found

    def entries(self) -> list[Block]:
        """The blocks outside that branch to the header."""
        return [block for block in dict.fromkeys(self.header.predecessors()) if not self.contains(block)]

    def preheader(self) -> Block | None:
        """The only entry, if it branches nowhere else."""
        entries = self.entries()
        return entries[0] if len(entries) == 1 and entries[0].terminator.opcode == op.BR else None

    def exit_edges(self) -> list[tuple[Block, Block]]:
        found: list[tuple[Block, Block]] = []
        for block in self.blocks():
            for successor in block.successors():
                if not self.contains(successor):
                    found.append((block, successor))
        return found

    def exits(self) -> list[Block]:
        """The blocks outside that the loop branches to."""
        return list(dict.fromkeys([edge[1] for edge in self.exit_edges()]))

    def hints(self) -> MDNode | None:
        """The `llvm.loop` node."""
        return self.latches[0].terminator.attachment("llvm.loop")


class Loops:
    """Get one from `loops_of`. In `loops`, each loop is followed at once by those inside it."""

    def __init__(self, dominators: Dominators) -> None:
        self.innermost: dict[Block, Loop] = {}
        self.loops: list[Loop] = []
        self.is_reducible = True  # whether every cycle is a loop
        found: list[Loop] = []
        enclosing: dict[Loop, Loop] = {}
        for header in reversed(dominators.order):
            latches = self._latches(header, dominators)
            if latches:
                found.append(Loop(self, header, latches))
                self._claim_body(found[-1], enclosing)
        if found:
            self._arrange(found)
            for block in dominators.order:
                loop = self.innermost.get(block)
                if loop is not None:
                    loop.own_blocks.append(block)

    def _latches(self, header: Block, dominators: Dominators) -> list[Block]:
        latches: dict[Block, None] = {}
        for block in header.predecessors():
            if block.number >= header.number:
                if dominators.dominates(header, block):
                    latches[block] = None
                else:
                    self.is_reducible = False
        return list(latches)

    def _claim_body(self, loop: Loop, enclosing: dict[Loop, Loop]) -> None:
        """Walks back from the latches. Inner loops were found first, and are crossed in one step."""
        self.innermost[loop.header] = loop
        work = loop.latches.copy()
        while work:
            block = work.pop()
            inner = self.innermost.get(block)
            if inner is None:
                if block.number >= 0:
                    self.innermost[block] = loop
                    work += block.predecessors()
                continue
            while inner is not loop:
                outer = enclosing.get(inner)
                enclosing[inner] = loop
                if outer is None:
                    inner.parent = loop
                    loop.size += inner.size
                    work += inner.header.predecessors()
                    break
                inner = outer

    def _arrange(self, inner_first: list[Loop]) -> None:
        work: list[Loop] = []
        for loop in reversed(inner_first):
            if loop.parent is None:
                work.append(loop)
            else:
                loop.parent.children.append(loop)
                loop.depth = loop.parent.depth + 1
        work.reverse()
        while work:
            loop = work.pop()
            loop.index = len(self.loops)
            self.loops.append(loop)
            work += loop.children[::-1]


def loops_of(function: Function) -> Loops:
    facts = cfg_facts(function)
    found = facts.get("loops")
    if not isinstance(found, Loops):
        found = facts["loops"] = Loops(dominators_of(function))
    return found


def cycle_heads(function: Function) -> set[Block]:
    """Blocks that an edge goes back to. Every cycle, loop or not, has one."""
    heads: set[Block] = set()
    for block in dominators_of(function).order:
        for target in block.terminator.operands:
            if isinstance(target, Block) and target.number <= block.number:
                heads.add(target)
    return heads
