"""The order of a function's blocks, and its dominator tree (by Georgiadis's Semi-NCA, in near-linear time)."""

from __future__ import annotations

from typing import final

from treadle.ir import opcodes as op
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction, Value


@final
class Dominators:
    """Get one from `dominators_of`.

    `order` holds the reachable blocks in reverse postorder, and each one's `number` is its index there, so that a
    pass can keep its facts in lists. An unreachable or newer block has the number -1. After the control flow changes,
    the object still answers for the graph as it was, until another is built for the function.
    """

    def __init__(self, function: Function) -> None:
        preorder, parents, postorder = _search(function)
        dominator = _immediate_dominators(preorder, parents) if len(parents) > 2 else parents
        self.order: list[Block] = postorder[::-1]
        for number, block in enumerate(self.order):
            block.number = number
        count = len(preorder)
        self.parents: list[int] = [-1] * count  # the number of each block's immediate dominator
        self.children: list[list[Block]] = [[] for _ in range(count)]  # in reverse postorder
        self.depths: list[int] = [0] * count
        self._starts: list[int] = [0] * count  # a subtree is a range in a preorder of the tree
        self._sizes: list[int] = [1] * count
        for index in range(1, count):
            self.parents[preorder[index].number] = preorder[dominator[index]].number
        for number in range(count - 1, 0, -1):
            self._sizes[self.parents[number]] += self._sizes[number]
        free = [1] * count
        for number in range(1, count):
            parent = self.parents[number]
            self.children[parent].append(self.order[number])
            self.depths[number] = self.depths[parent] + 1
            self._starts[number] = free[parent]
            free[number] = free[parent] + 1
            free[parent] += self._sizes[number]

    def parent(self, block: Block) -> Block | None:
        """The immediate dominator."""
        return self.order[self.parents[block.number]] if block.number > 0 else None

    def preorder(self) -> list[Block]:
        """The reachable blocks, each followed at once by all that it dominates."""
        found = self.order.copy()
        for block in self.order:
            found[self._starts[block.number]] = block
        return found

    def dominates(self, a: Block, b: Block) -> bool:
        """Whether every path to `b` goes through `a`. Everything dominates an unreachable block."""
        if b.number < 0 or a.number < 0:
            return b.number < 0
        return 0 <= self._starts[b.number] - self._starts[a.number] < self._sizes[a.number]

    def edge_dominates(self, source: Block, target: Block, block: Block) -> bool:
        """Whether every path to `block` takes the one edge from `source` to `target`."""
        entries = [each for each in target.predecessors() if not self.dominates(target, each)]
        return len(entries) == 1 and entries[0] is source and self.dominates(target, block)

    def available_at(self, value: Value, at: Instruction) -> bool:
        """Whether `value` is always computed before `at`. For a phi's operand, ask at the end of its block."""
        if not isinstance(value, Instruction) or at.block.number < 0:
            return True
        if value.opcode == op.INVOKE:
            return self.edge_dominates(value.block, value.block.successors()[0], at.block)
        return value.comes_before(at) if value.block is at.block else self.dominates(value.block, at.block)


def _search(function: Function) -> tuple[list[Block], list[int], list[Block]]:
    """A depth-first search: the preorder, each block's parent in it, and the postorder. Numbers blocks in preorder."""
    at = function.first
    while at is not None:
        at.number = -1
        at = at.next
    entry = function.entry
    entry.number = 0
    preorder, parents = [entry], [0]
    postorder: list[Block] = []
    path, remaining = [entry], [len(entry.terminator.operands)]
    while path:
        block, index = path[-1], remaining[-1] - 1  # last successor first, so that reverse postorder reads forwards
        if index < 0:
            postorder.append(path.pop())
            remaining.pop()
            continue
        remaining[-1] = index
        successor = block.terminator.operands[index]
        if isinstance(successor, Block) and successor.number < 0:
            successor.number = len(preorder)
            preorder.append(successor)
            parents.append(block.number)
            path.append(successor)
            remaining.append(len(successor.terminator.operands))
    return preorder, parents, postorder


def _immediate_dominators(preorder: list[Block], parents: list[int]) -> list[int]:
    count = len(preorder)
    semi = list(range(count))
    least = semi.copy()  # the least semidominator on the compressed path from each node up to its ancestor
    ancestors = parents.copy()
    path: list[int] = []
    for node in range(count - 1, 0, -1):
        best = parents[node]
        for predecessor in preorder[node].predecessors():
            at = predecessor.number
            if at > node:
                while ancestors[at] > node:
                    path.append(at)
                    at = ancestors[at]
                while path:
                    below = path.pop()
                    least[below] = min(least[below], least[at])
                    ancestors[below] = ancestors[at]
                    at = below
                best = min(best, least[at])
            elif at >= 0:
                best = min(best, at)
        semi[node] = least[node] = best
    return _nearest_ancestors(parents, semi)


def _nearest_ancestors(parents: list[int], semi: list[int]) -> list[int]:
    """Climbs from each parent to the semidominator or above. Myers's jump pointers make each climb logarithmic."""
    count = len(parents)
    dominator, jumps, depths = [0] * count, [0] * count, [0] * count
    for node in range(1, count):
        at = parents[node]
        while at > semi[node]:
            at = jumps[at] if jumps[at] > semi[node] else dominator[at]
        dominator[node], depths[node], jump = at, depths[at] + 1, jumps[at]
        jumps[node] = jumps[jump] if depths[at] - depths[jump] == depths[jump] - depths[jumps[jump]] else at
    return dominator


def cfg_facts(function: Function) -> dict[str, object]:
    """Where analyses of the control flow keep their results. Changing a block or an edge empties it."""
    facts = function.cfg_facts
    if facts is None:
        facts = function.cfg_facts = {}
    return facts


def dominators_of(function: Function) -> Dominators:
    facts = cfg_facts(function)
    found = facts.get("dominators")
    if not isinstance(found, Dominators):
        found = facts["dominators"] = Dominators(function)
    return found
