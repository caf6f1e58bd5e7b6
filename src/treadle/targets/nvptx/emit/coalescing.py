"""Lets a phi share a register with the values that it takes, wherever their lives do not overlap.

Within a block, instruction `n` reads at point `2n + 2` and writes at `2n + 3`. Phis are written at 0, and read their
operands at the very end of the block that each comes from.
"""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.nvvm.core import NvvmIntrinsic
from treadle.ir.module import intrinsic_of
from treadle.ir.values import Argument, Block, InlineAsm, Instruction, Value
from treadle.targets.nvptx.emit.folding import is_widening

_END: Final = 1 << 30
# Past this budget, what is left keeps its copies. Real kernels take two steps an instruction, and deep nests far more.
_STEPS_PER_INSTRUCTION: Final = 10


class _Group:
    """Values with one register. `spans` has, for each block's number, the starts and ends of their lives in turn."""

    __slots__ = ("members", "spans")

    def __init__(self, value: Value, spans: dict[int, list[int]]) -> None:
        self.members = [value]
        self.spans = spans


def coalesce(order: list[Block], folded: set[Value]) -> list[list[Value]]:
    """The groups of values that may each share a register."""
    phis: list[Instruction] = []
    for block in reversed(order):
        phis += block.phis()
    return _Coalescer(order, folded).run(phis) if phis else []


def _writes_early(value: Instruction) -> bool:
    """Whether its PTX may write the result before it has read all the operands."""
    if value.opcode != op.CALL:
        return False
    row = intrinsic_of(value)
    return isinstance(value.callee, InlineAsm) or (isinstance(row, NvvmIntrinsic) and row.ptx.count(";") > 1)


class _Coalescer:
    def __init__(self, order: list[Block], folded: set[Value]) -> None:
        self.folded = folded
        self.groups: dict[Value, _Group] = {}
        self.points: dict[Value, int] = {}
        self.predecessors: list[list[int]] = [[] for _ in order]
        for block in order:
            inst, point = block.first, 2
            while inst is not None:
                self.points[inst] = point
                inst, point = inst.next, point + 2
            for successor in block.successors():
                self.predecessors[successor.number].append(block.number)
        self.budget = _STEPS_PER_INSTRUCTION * len(self.points)

    def run(self, phis: list[Instruction]) -> list[list[Value]]:
        for on_back_edges in (True, False):  # a copy costs most there
            for phi in phis:
                for index, source in enumerate(phi.incoming):
                    if source.number >= 0 and (source.number >= phi.block.number) == on_back_edges:
                        self._try(phi, phi.operands[index])
        return [group.members for value, group in self.groups.items() if group.members[0] is value]

    def _try(self, phi: Instruction, value: Value) -> None:
        if self.budget < 0 or not isinstance(value, (Instruction, Argument)) or value in self.folded:
            return
        if value.opcode == op.ALLOCA or (isinstance(value, Argument) and value.attributes.has("byval")):
            return
        large, small = self._group(phi), self._group(value)
        if len(large.spans) + len(large.members) < len(small.spans) + len(small.members):
            large, small = small, large
        if large is small or self._overlap(large, small):
            return
        for number, spans in small.spans.items():
            large.spans.setdefault(number, []).extend(spans)
        for member in small.members:
            self.groups[member] = large
        large.members += small.members

    def _overlap(self, large: _Group, small: _Group) -> bool:
        for number, ours in small.spans.items():
            theirs = large.spans.get(number)
            self.budget -= 1
            if theirs is not None:
                self.budget -= len(ours) * len(theirs) // 4
                for i in range(0, len(ours), 2):
                    for j in range(0, len(theirs), 2):
                        if ours[i] <= theirs[j + 1] and theirs[j] <= ours[i + 1]:
                            return True
        return False

    def _group(self, value: Value) -> _Group:
        group = self.groups.get(value)
        if group is None:
            group = self.groups[value] = _Group(value, self._life(value))
        return group

    def _life(self, value: Value) -> dict[int, list[int]]:
        home, start = 0, 0
        if isinstance(value, Instruction):
            home = value.block.number
            if value.opcode != op.PHI:
                start = self.points[value] + (0 if _writes_early(value) else 1)
        spans = {home: [start, start]}
        reads = self._reads(value)
        while reads:
            point, number = reads.pop(), reads.pop()
            self.budget -= 1
            span = spans.get(number)
            if span is None:
                spans[number] = [0, point]
                for predecessor in self.predecessors[number]:
                    reads.append(predecessor)
                    reads.append(_END)
            elif span[1] < point:
                span[1] = point
        return spans

    def _reads(self, value: Value) -> list[int]:
        """The blocks and points, in turn, where the value's register is read, if only on behalf of a folded user."""
        found: list[int] = []
        work, seen = [value], {value}
        while work:
            for use in work.pop().uses:
                user = use.user
                self.budget -= 1
                if not isinstance(user, Instruction) or user.block.number < 0:
                    continue
                is_phi = user.opcode == op.PHI
                number = user.incoming[use.index].number if is_phi else user.block.number
                if number >= 0:
                    found.append(number)
                    found.append(_END if is_phi else self.points[user])
                if (user in self.folded or is_widening(user)) and user not in seen:
                    seen.add(user)
                    work.append(user)
        return found
