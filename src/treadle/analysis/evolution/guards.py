"""What is known of expressions in one block, from their ranges and from the branches that lead there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.evolution.ranges import bounds, fits, wrapped
from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, TRUE
from treadle.ir.types import I1
from treadle.ir.values import Block, Instruction, Value

if TYPE_CHECKING:
    from treadle.analysis.evolution import Evolution

_MAX_BLOCKS: Final = 24
_MAX_GUARDS: Final = 16
_MAX_EDGES: Final = 8


class Guard:
    """A comparison that holds. Its predicate is never "greater"."""

    __slots__ = ("left", "predicate", "right")

    def __init__(self, predicate: int, left: Expr, right: Expr) -> None:
        turned = op.is_greater(predicate)
        self.predicate = op.swapped(predicate) if turned else predicate
        self.left = right if turned else left
        self.right = left if turned else right


def conjuncts(condition: Value, truth: bool) -> list[Value]:
    """The two conditions that both have this truth exactly when `condition` has it, or none."""
    operands = condition.operands
    if condition.opcode == (op.AND if truth else op.OR):
        return operands.copy()
    if condition.opcode == op.SELECT and operands[2 if truth else 1] is (FALSE if truth else TRUE):
        return [operands[0], operands[1 if truth else 2]]
    return []


def negated(condition: Value) -> Value | None:
    return condition.operands[0] if condition.opcode == op.XOR and condition.operands[1] is TRUE else None


class Guards:
    """Get one from `Evolution.guards`. A loop's header has those of the edge that enters the loop."""

    def __init__(self, evolution: Evolution, block: Block) -> None:
        self.evolution = evolution
        self.block = block
        self._found: list[Guard] | None = None

    def _guards(self) -> list[Guard]:
        found = self._found
        if found is None:
            found = self._found = []
            dominators, block = dominators_of(self.block.function), self.block
            for _ in range(_MAX_BLOCKS):
                parent = dominators.parent(block)
                if parent is None:
                    break
                branch = parent.terminator
                is_simple = branch.opcode == op.COND_BR and len(block.uses) <= _MAX_EDGES
                if is_simple and dominators.edge_dominates(parent, block, block):
                    self._learn(branch.operands[0], branch.operands[1] is block, found, 0)
                block = parent
        return found

    def _learn(self, condition: Value, truth: bool, found: list[Guard], depth: int) -> None:
        if depth > 3 or len(found) >= _MAX_GUARDS or not isinstance(condition, Instruction):
            return
        evolution, opposite = self.evolution, negated(condition)
        if opposite is not None:
            self._learn(opposite, not truth, found, depth + 1)
        for part in conjuncts(condition, truth):
            self._learn(part, truth, found, depth + 1)
        if condition.opcode == op.ICMP and condition.type is I1 and evolution.describes(condition.operands[0].type):
            left = evolution.as_integer(evolution.of(condition.operands[0]))
            right = evolution.as_integer(evolution.of(condition.operands[1]))
            if left is not None and right is not None:
                found.append(Guard(condition.predicate if truth else op.inverse(condition.predicate), left, right))

    def bounds(self, expr: Expr, signed: bool) -> tuple[int, int]:
        """The least and the greatest value of an integer here."""
        low, high = self._own_bounds(expr, signed)
        if low < high and (expr.kind == kinds.ZEXT or expr.kind == kinds.SEXT):
            least, most = self.bounds(expr.operands[0], expr.kind == kinds.SEXT)
        elif low < high and expr.kind == kinds.SUM and expr.operands[0].kind == kinds.CONSTANT:
            number = expr.operands[0].number
            least, most = self.bounds(self.evolution.offset(expr, -number), signed)
            least, most = least + number, most + number
        else:
            return low, high
        return _meet(low, high, wrapped(least, most, expr.bits, signed))

    def _own_bounds(self, expr: Expr, signed: bool) -> tuple[int, int]:
        evolution = self.evolution
        low, high = bounds(evolution, expr, signed)
        if low == high:
            return low, high
        for guard in self._guards():
            if guard.left is not expr and guard.right is not expr:
                continue
            predicate, other = guard.predicate, guard.right if guard.left is expr else guard.left
            sign = signed if op.is_equality(predicate) else op.is_signed(predicate)
            least, most = bounds(evolution, other, sign)
            if predicate == op.NE:
                if least == most and low < high:
                    low, high = low + (low == least), high - (high == least)
                continue
            if predicate != op.EQ:
                gap = 1 if op.is_strict(predicate) else 0
                bottom, top = wrapped(low, high, expr.bits, sign)
                least, most = (bottom, min(top, most - gap)) if guard.left is expr else (max(bottom, least + gap), top)
            if least <= most:
                low, high = _meet(low, high, wrapped(least, most, expr.bits, signed))
        return low, high

    def implies(self, predicate: int, left: Expr, right: Expr) -> bool:
        """Whether the comparison of two integers is certain to hold."""
        if self._shows(predicate, left, right):
            return True
        if right.rank > left.rank:
            predicate, left, right = op.swapped(predicate), right, left
        loop = left.loop
        if loop is None or not right.is_invariant(loop) or len(loop.latches) > 1:
            return False
        # By induction: it holds on entry, and the latch goes round only if it will hold again.
        branch, evolution = loop.latches[0].terminator, self.evolution
        if branch.opcode != op.COND_BR or branch.operands[1] is branch.operands[2]:
            return False
        back = Guards(evolution, loop.latches[0])
        back._found = []
        back._learn(branch.operands[0], branch.operands[1] is loop.header, back._found, 0)
        is_kept = back._shows(predicate, evolution.next(left), right)
        return is_kept and evolution.guards(loop.header).implies(predicate, left.start, right)

    def _shows(self, predicate: int, left: Expr, right: Expr) -> bool:
        if left is right:
            return predicate == op.EQ or (predicate != op.NE and not op.is_strict(predicate))
        if op.is_equality(predicate):
            return self._decides_equality(predicate, left, right)
        if op.is_greater(predicate):
            left, right = right, left
        return self._is_below(left, right, 1 if op.is_strict(predicate) else 0, op.is_signed(predicate))

    def _decides_equality(self, predicate: int, left: Expr, right: Expr) -> bool:
        apart = self.evolution.subtract(left, right)
        low, high = self.bounds(apart, False)
        if low > 0 or high == 0:
            return (high == 0) == (predicate == op.EQ)
        for guard in self._guards():
            says = guard.predicate == predicate or (predicate == op.NE and op.is_strict(guard.predicate))
            if says and guard.left.bits == apart.bits:
                known = self.evolution.subtract(guard.left, guard.right)
                if known is apart or self.evolution.scale(known, -1) is apart:
                    return True
        return False

    def _is_below(self, left: Expr, right: Expr, gap: int, signed: bool) -> bool:
        """Whether `left + gap <= right`, as whole numbers."""
        if self.bounds(left, signed)[1] + gap <= self.bounds(right, signed)[0]:
            return True
        if gap == 0 and right.kind == (kinds.SMAX if signed else kinds.UMAX) and left in right.operands:
            return True
        if gap == 0 and left.kind == (kinds.SMIN if signed else kinds.UMIN) and right in left.operands:
            return True
        lead = self._lead(right, left, signed)
        if lead is not None:
            return lead >= gap
        for guard in self._guards():
            if (
                not op.is_equality(guard.predicate)
                and (op.is_signed(guard.predicate)) == signed
                and guard.left.bits == left.bits
            ):
                under, over = self._lead(left, guard.left, signed), self._lead(right, guard.right, signed)
                if under is not None and over is not None and under + gap <= over + op.is_strict(guard.predicate):
                    return True
        loop = left.loop
        if loop is not None and left.flags & op.NSW and signed and bounds(self.evolution, left.step, True)[1] <= 0:
            return self._is_below(left.start, right, gap, signed)
        if right.flags & (op.NSW if signed else op.NUW) and bounds(self.evolution, right.step, signed)[0] >= 0:
            return self._is_below(left, right.start, gap, signed)
        return False

    def _lead(self, expr: Expr, other: Expr, signed: bool) -> int | None:
        """`expr - other` as whole numbers, if that is a constant."""
        if expr is other:
            return 0
        if expr.rank != other.rank:
            return None
        apart = self.evolution.subtract(expr, other)
        if apart.kind != kinds.CONSTANT:
            return None
        low, high = self.bounds(other, signed)
        return apart.number if fits(low + apart.number, high + apart.number, expr.bits, signed) else None


def _meet(low: int, high: int, other: tuple[int, int]) -> tuple[int, int]:
    """Bounds that contradict each other are those of a block that never runs, so either will do."""
    least, most = max(low, other[0]), min(high, other[1])
    return (least, most) if least <= most else (low, high)
