"""Iterated dominance frontiers: where definitions in different blocks meet.

A block's frontier is the targets of the edges that leave its subtree of the dominator tree for a block no deeper than
itself. With the edges listed in the tree's preorder, a subtree's edges are one range of the list, so no frontier is
ever stored: together they can be quadratic in size.
"""

from __future__ import annotations

from heapq import heappop, heappush

from treadle.analysis.dominators import Dominators, cfg_facts, dominators_of
from treadle.ir.module import Function
from treadle.ir.values import Block


class Frontiers:
    """Get one from `frontiers_of`."""

    def __init__(self, dominators: Dominators) -> None:
        self._order, self._depths = dominators.order, dominators.depths
        count = len(self._order)
        self._targets: list[int] = []  # of the edges that are not in the tree
        self._starts, self._ends = [0] * count, [0] * count
        for block in dominators.preorder():
            self._starts[block.number] = len(self._targets)
            for target in block.terminator.operands:
                if isinstance(target, Block) and dominators.parents[target.number] != block.number:
                    self._targets.append(target.number)
            self._ends[block.number] = len(self._targets)
        for number in range(count - 1, 0, -1):
            parent = dominators.parents[number]
            self._ends[parent] = max(self._ends[parent], self._ends[number])
        edges = len(self._targets)
        self._shallower = [edges] * edges  # the next edge whose target is less deep
        for edge in range(edges - 2, -1, -1):
            at, depth = edge + 1, self._depths[self._targets[edge]]
            while at < edges and self._depths[self._targets[at]] >= depth:
                at = self._shallower[at]
            self._shallower[edge] = at

    def iterated(self, blocks: list[Block], live: set[Block] | None = None) -> list[Block]:
        """The blocks that need a phi for a variable that these reachable blocks assign, and only `live` ones need."""
        depths, count = self._depths, len(self._order)
        deepest_first: list[int] = []
        for block in blocks:
            heappush(deepest_first, block.number - depths[block.number] * count)
        found: dict[Block, None] = {}
        skips: dict[int, int] = {}  # what a deeper block has searched holds nothing new for a shallower one
        while deepest_first:
            number = heappop(deepest_first) % count
            edge, end = self._starts[number], self._ends[number]
            passed: list[int] = []
            while edge < end:
                passed.append(edge)
                target = self._targets[edge]
                if edge in skips:
                    edge = skips[edge]
                elif depths[target] > depths[number]:
                    edge = self._shallower[edge]
                else:
                    edge += 1
                    if self._order[target] not in found and (live is None or self._order[target] in live):
                        found[self._order[target]] = None
                        heappush(deepest_first, target - depths[target] * count)
            for start in passed:
                skips[start] = edge
        return list(found)


def frontiers_of(function: Function) -> Frontiers:
    facts = cfg_facts(function)
    found = facts.get("frontiers")
    if not isinstance(found, Frontiers):
        found = facts["frontiers"] = Frontiers(dominators_of(function))
    return found
