"""Lets a phi share a register with the values that it takes, and an output of inline assembly with its tied input,
wherever their lives do not overlap.

Within a block, instruction `n` reads at point `2n + 2` and writes at `2n + 3`. A tied input is read at `2n + 1`, by the
copy that it would need. Phis are written at 0, and read each operand at the very end of the block that it comes from.
"""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.nvvm.core import NvvmIntrinsic
from treadle.ir.module import intrinsic_of
from treadle.ir.values import Argument, Block, InlineAsm, Instruction, Value
from treadle.targets.nvptx.assembly import ties_of
from treadle.targets.nvptx.emit.folding import is_widening

_END: Final = 1 << 30
# Past this budget, what is left keeps its copies. Real kernels take two steps an operand, and deep nests far more.
_STEPS_PER_OPERAND: Final = 10


class Group:
    """Values with one register. `spans` has, for each block's number, the starts and ends of their lives in turn."""

    __slots__ = ("members", "spans")

    def __init__(self, value: Value, spans: dict[int, list[int]]) -> None:
        self.members = [value]
        self.spans = spans

    def is_live_into(self, block: Block) -> bool:
        return 0 in self.spans.get(block.number, [])


def coalesce(order: list[Block], folded: set[Value], assembly: list[Instruction]) -> list[Group]:
    """The groups of values that may each share a register."""
    pairs: list[tuple[Value, Value]] = []
    for call in assembly:  # these go first: ptxas serialises an asynchronous product whose accumulator is copied
        ties = ties_of(call)
        outputs = outputs_of(call) if ties else {}
        pairs += [(outputs[output], call.operands[index]) for index, output in ties.items() if output in outputs]
    forward: list[tuple[Value, Value]] = []
    for block in reversed(order):
        for phi in block.phis():
            for index, source in enumerate(phi.incoming):
                if source.number >= 0:  # a copy costs most on a back edge
                    (pairs if source.number >= block.number else forward).append((phi, phi.operands[index]))
    return _Coalescer(order, folded).run(pairs + forward) if pairs or forward else []


def outputs_of(call: Instruction) -> dict[int, Value]:
    """The value that stands for each result of a call, where just one does."""
    if not call.type.is_aggregate:
        return {0: call}
    found: dict[int, Value] = {}
    for user in call.users():
        if user.opcode != op.EXTRACT_VALUE or user.indices[0] in found:
            return {}
        found[user.indices[0]] = user
    return found


def _writes_early(value: Instruction) -> bool:
    """Whether its PTX may write the result before it has read all the operands."""
    if value.opcode != op.CALL:
        return False
    row = intrinsic_of(value)
    return isinstance(value.callee, InlineAsm) or (isinstance(row, NvvmIntrinsic) and row.ptx.count(";") > 1)


class _Coalescer:
    def __init__(self, order: list[Block], folded: set[Value]) -> None:
        self.folded = folded
        self.groups: dict[Value, Group] = {}
        self.points: dict[Value, int] = {}
        self.predecessors: list[list[int]] = [[] for _ in order]
        self.outputs: dict[Value, dict[int, Value]] = {}
        self.budget = 0
        for block in order:
            inst, point = block.first, 2
            while inst is not None:
                self.points[inst] = point
                self.budget += _STEPS_PER_OPERAND * len(inst.operands)
                inst, point = inst.next, point + 2
            for successor in block.successors():
                self.predecessors[successor.number].append(block.number)

    def run(self, pairs: list[tuple[Value, Value]]) -> list[Group]:
        for target, source in pairs:
            if self.budget >= 0:
                self._try(target, self._owner(source) or target)
        return [group for value, group in self.groups.items() if group.members[0] is value]

    def _owner(self, value: Value) -> Value | None:
        """The value whose register this one is in, if that register may be chosen here."""
        while value in self.folded and (value.opcode == op.BITCAST or value.opcode == op.FREEZE):
            value = value.operands[0]
        if isinstance(value, Argument):
            return None if value.attributes.has("byval") else value
        if not isinstance(value, Instruction) or value.opcode == op.ALLOCA:
            return None
        if value not in self.folded:
            return value
        call = value.operands[0]
        if value.opcode != op.EXTRACT_VALUE or call.opcode != op.CALL or not isinstance(call, Instruction):
            return None
        if call not in self.outputs:
            self.outputs[call] = outputs_of(call)
        return value if self.outputs[call] else None

    def _try(self, target: Value, value: Value) -> None:
        large, small = self._group(target), self._group(value)
        if len(large.spans) + len(large.members) < len(small.spans) + len(small.members):
            large, small = small, large
        if large is small or self._overlap(large, small):
            return
        for number, spans in small.spans.items():
            large.spans.setdefault(number, []).extend(spans)
        for member in small.members:
            self.groups[member] = large
        large.members += small.members

    def _overlap(self, large: Group, small: Group) -> bool:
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

    def _group(self, value: Value) -> Group:
        group = self.groups.get(value)
        if group is None:
            group = self.groups[value] = Group(value, self._life(value))
        return group

    def _life(self, value: Value) -> dict[int, list[int]]:
        home, start = 0, 0
        writer = value.operands[0] if value in self.folded else value
        if isinstance(writer, Instruction):
            home = writer.block.number
            if writer.opcode != op.PHI:
                start = self.points[writer] + (0 if _writes_early(writer) else 1)
        spans = {home: [start, start | 1 if start else 0]}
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
                    found.append(_END if is_phi else self.points[user] - (use.index in ties_of(user)))
                if (user in self.folded or is_widening(user)) and user not in seen:
                    seen.add(user)
                    work.append(user)
        return found
