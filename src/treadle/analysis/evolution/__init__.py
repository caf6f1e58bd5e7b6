"""Scalar evolution: integers and pointers as expressions in the iterations of loops, and trip counts.

    evolution = Evolution(function)             # costs nothing until it is asked
    evolution.of(value)                         # {%a,+,4}<%loop>: see `expressions`, and `algebra` to make more
    evolution.backedge_count(loop)              # an expression or None; `is_constant`, `unsigned`
    evolution.max_backedge_count(loop)          # a number or None

A value equals its expression *unless the value is poison*. So a flag such as `nsw` shapes the expressions of the
values that depend on it, and never becomes a fact about an expression that another value shares.

The answers hold until a block or an edge changes, or an instruction that it has read is erased or changes its value:
then make another.
"""

from __future__ import annotations

from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.algebra import Algebra
from treadle.analysis.evolution.counts import UNCOUNTED, Counter
from treadle.analysis.evolution.expressions import MAX_BITS, MAX_SIZE, Expr
from treadle.analysis.evolution.extensions import extend
from treadle.analysis.evolution.guards import Guards
from treadle.analysis.evolution.ranges import bounds
from treadle.analysis.evolution.reading import MAX_DEPTH, read
from treadle.analysis.loops import Loop, loops_of
from treadle.ir.module import Function
from treadle.ir.types import Type
from treadle.ir.values import Block, Value


class Evolution(Algebra):
    def __init__(self, function: Function) -> None:
        super().__init__(function.module.layout)
        self.function = function
        self.known: dict[Value, Expr] = {}
        self.history: list[Value] = []  # the values that have been read, in order
        self.trusting: set[Value] = set()  # those whose expressions would be wrong without their operands' flags
        self.depth = 0  # how many phis and trip counts are waiting for an answer
        self._counting = 0  # how many of those are trip counts
        self._counters: dict[Loop, Counter] = {}
        self._guards: dict[Block, Guards] = {}

    def describes(self, type: Type) -> bool:
        """Whether values of this type have expressions."""
        return type.is_pointer or (type.is_int and type.bits <= MAX_BITS)

    def of(self, value: Value) -> Expr:
        found = self.known.get(value)
        if found is None:
            loops_of(self.function)  # numbers the blocks
            found = read(self, value)
        return found

    def record(self, value: Value, expr: Expr) -> None:
        self.known[value] = expr
        self.history.append(value)
        expr.values.append(value)

    def extend(self, expr: Expr, bits: int, signed: bool) -> Expr:
        return extend(self, expr, bits, signed)

    def resize(self, expr: Expr, bits: int, signed: bool) -> Expr:
        return self.truncate(expr, bits) if bits < expr.bits else extend(self, expr, bits, signed)

    def bounds(self, expr: Expr, signed: bool) -> tuple[int, int]:
        """The least and the greatest value anywhere. `guards` knows more of one block."""
        return bounds(self, expr, signed)

    def guards(self, block: Block) -> Guards:
        found = self._guards.get(block)
        if found is None:
            loops_of(self.function)
            found = Guards(self, block)
            if self.depth == self._counting:  # or it would remember a phi that stands for itself
                self._guards[block] = found
        return found

    def _counter(self, loop: Loop) -> Counter | None:
        found = self._counters.get(loop)
        if found is None and self.depth == self._counting and self.depth < MAX_DEPTH // 2:
            found = self._counters[loop] = Counter(self, loop)
            self.depth, self._counting = self.depth + 1, self._counting + 1
            found.run()
            self.depth, self._counting = self.depth - 1, self._counting - 1
        return found

    def backedge_count(self, loop: Loop) -> Expr | None:
        """How often the back edge is taken, unless a call never returns: one less than the header runs.

        It is invariant, has no sign, and has the width of what the loop tests, so adding one may wrap to zero.
        """
        counter = self._counter(loop)
        return None if counter is None else counter.total.exact

    def max_backedge_count(self, loop: Loop) -> int | None:
        counter = self._counter(loop)
        return None if counter is None else counter.total.most

    def exit_count(self, loop: Loop, block: Block) -> Expr | None:
        """How often the back edge is taken before this block leaves the loop, if no other does first."""
        counter = self._counter(loop)
        return None if counter is None else counter.exits.get(block, UNCOUNTED).exact

    def max_exit_count(self, loop: Loop, block: Block) -> int | None:
        counter = self._counter(loop)
        return None if counter is None else counter.exits.get(block, UNCOUNTED).most

    def at_iteration(self, recurrence: Expr, count: Expr) -> Expr | None:
        """A recurrence of the first or second degree after `count` back edges."""
        loop, bits, step = recurrence.loop, recurrence.bits, recurrence.step
        assert loop is not None
        times = self.resize(count, bits, False)
        if step.loop is not loop:
            return self.add(recurrence.start, self.multiply(step, times))
        if not step.is_affine(loop):
            return None
        # Of count and count - 1, halve the even one: count * (count - 1) / 2 then needs no wider type.
        wide = self.resize(count, max(bits, count.bits), False)
        half = self.divide(wide, self.constant(wide.bits, 2))
        odd = self.offset(self.scale(self.subtract(wide, half), 2), -1)
        pairs = self.truncate(self.multiply(half, odd), bits)
        return self.sum([recurrence.start, self.multiply(step.start, times), self.multiply(step.step, pairs)])

    def seen_from(self, expr: Expr, scope: Loop | None) -> Expr:
        """An expression with each counted loop that does not hold `scope` run to its end: its exit value."""
        found = self._seen_from(expr, scope, 0)
        return found if found.size <= MAX_SIZE else expr

    def _seen_from(self, expr: Expr, scope: Loop | None, depth: int) -> Expr:
        if not expr.evolves:
            return expr
        loop = expr.loop
        if loop is not None and (scope is None or not loop.contains(scope.header)):
            count = self.backedge_count(loop) if depth < MAX_DEPTH // 2 else None
            last = None if count is None else self.at_iteration(expr, count)
            return expr if last is None or last.size > MAX_SIZE else self._seen_from(last, scope, depth + 1)
        operands = [self._seen_from(operand, scope, depth) for operand in expr.operands]
        return expr if operands == expr.operands else self.rebuild(expr, operands)

    def rebuild(self, expr: Expr, operands: list[Expr]) -> Expr:
        """The same operation on other operands."""
        kind, loop = expr.kind, expr.loop
        if loop is not None:
            return self.recurrence(operands[0], operands[1], loop)
        if kind == kinds.SUM:
            return self.sum(operands)
        if kind == kinds.PRODUCT:
            return self.product(operands)
        if kind == kinds.UDIV:
            return self.divide(operands[0], operands[1])
        if kinds.TRUNC <= kind <= kinds.SEXT:
            return self.resize(operands[0], expr.bits, kind == kinds.SEXT)
        return self.extreme(kind, operands) if kind >= kinds.SMAX else expr
