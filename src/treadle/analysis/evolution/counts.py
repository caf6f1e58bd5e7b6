"""Trip counts: how often a loop's back edge is taken before each of its exits is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.assumptions import is_finite, may_stop, promises_order
from treadle.analysis.evolution.brute_force import count_by_running, most_shifts
from treadle.analysis.evolution.expressions import MAX_SIZE, Expr, highest, lowest
from treadle.analysis.evolution.guards import conjuncts, negated
from treadle.analysis.evolution.ranges import bounds, fits, low_zeros
from treadle.analysis.evolution.steps import origin_of, sides
from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, TRUE, ConstantInt
from treadle.ir.values import Block, Instruction, Value

if TYPE_CHECKING:
    from treadle.analysis.evolution import Evolution

_MAX_EXITS: Final = 32
_MAX_DEPTH: Final = 4


class Count:
    """A number of back edges, without sign: exactly, and at most. Either may be unknown."""

    __slots__ = ("exact", "most")

    def __init__(self, exact: Expr | None, most: int | None) -> None:
        self.exact = exact
        self.most = most


UNCOUNTED: Final = Count(None, None)
_NEVER: Final = Count(None, None)  # of an exit that is not taken


class Counter:
    """Counts one loop. `exits` gets a count for each block that leaves it, which holds if no other leaves first."""

    def __init__(self, evolution: Evolution, loop: Loop) -> None:
        self.evolution = evolution
        self.loop = loop
        self.guards = evolution.guards(loop.header)
        self.exits: dict[Block, Count] = {}
        self.total = UNCOUNTED
        self.is_only_test = False  # whether the test in hand is the loop's one way out

    def run(self) -> None:
        loop, dominators = self.loop, dominators_of(self.evolution.function)
        leaving = {edge[0].number: edge[0] for edge in loop.exit_edges()}
        total = _NEVER
        for number in sorted(leaving):
            block, count = leaving[number], UNCOUNTED
            if len(leaving) <= _MAX_EXITS and all(dominators.dominates(block, latch) for latch in loop.latches):
                self.is_only_test = len(leaving) == 1
                count = self._leave_by(block.terminator)
            self.exits[block] = count
            total = self._first(total, count)
        self.total = total

    def _first(self, one: Count, other: Count) -> Count:
        if one is _NEVER or other is _NEVER:
            return other if one is _NEVER else one
        most = other.most if one.most is None else one.most if other.most is None else min(one.most, other.most)
        left, right = one.exact, other.exact
        if left is None or right is None or left.size + right.size > MAX_SIZE:
            return Count(None, most)
        bits, evolution = max(left.bits, right.bits), self.evolution
        both = [evolution.extend(left, bits, False), evolution.extend(right, bits, False)]
        return Count(evolution.extreme(kinds.UMIN_SEQ, both), most)

    def _exactly(self, count: Expr, most: int | None = None) -> Count:
        bound = self.guards.bounds(count, False)[1]
        return Count(count, bound if most is None else min(most, bound))

    def _leave_by(self, branch: Instruction) -> Count:
        outside = [index for index, block in enumerate(branch.block.successors()) if not self.loop.contains(block)]
        if branch.opcode == op.COND_BR and len(outside) == 1:
            return self._while(branch.operands[0], outside[0] == 1, 0)
        if branch.opcode == op.SWITCH and len(outside) == 1 and outside[0] > 0:
            return self._while_comparing(op.NE, branch.operands[0], branch.operands[2 * outside[0]])
        return UNCOUNTED

    def _while(self, condition: Value, truth: bool, depth: int) -> Count:
        """The count of a loop that goes on while a condition has this truth."""
        if isinstance(condition, ConstantInt):
            return _NEVER if (condition.value != 0) == truth else Count(self.evolution.constant(1, 0), 0)
        if depth >= _MAX_DEPTH or not isinstance(condition, Instruction):
            return UNCOUNTED
        opposite, parts, count = negated(condition), conjuncts(condition, truth), UNCOUNTED
        if opposite is not None:
            return self._while(opposite, not truth, depth + 1)
        for index, operand in enumerate(condition.operands if condition.opcode in (op.AND, op.OR) else []):
            if operand is (TRUE if condition.opcode == op.AND else FALSE):
                return self._while(condition.operands[1 - index], truth, depth + 1)
        if parts:
            self.is_only_test = False
            return self._first(self._while(parts[0], truth, depth + 1), self._while(parts[1], truth, depth + 1))
        if condition.opcode == op.ICMP:
            predicate = condition.predicate if truth else op.inverse(condition.predicate)
            count = self._while_comparing(predicate, condition.operands[0], condition.operands[1])
        if count.exact is not None:
            return count
        number = count_by_running(self.loop, condition, truth)
        if number is not None:
            return Count(self.evolution.constant(32, number), number)
        return count if count.most is not None else Count(None, most_shifts(self.loop, condition, truth))

    def _is_way_out(self) -> bool:
        """Whether only the test in hand can end the loop, which then cannot run on to a wrap that a flag rules out."""
        return self.is_only_test and not may_stop(self.loop)

    def _must_end(self) -> bool:
        return self._is_way_out() and is_finite(self.loop)

    def _must_arrive(self, tested: Value | None, rises: bool) -> bool:
        """Whether a counter that is tested for equality meets its limit before it has gone once round its type."""
        evolution, loop = self.evolution, self.loop
        if tested is None:
            return False
        is_signed = promises_order(evolution, tested, loop, True, rises)
        return (is_signed or promises_order(evolution, tested, loop, False, rises)) and self._is_way_out()

    def _while_comparing(self, predicate: int, first: Value, second: Value) -> Count:
        evolution, loop = self.evolution, self.loop
        if not evolution.describes(first.type):
            return UNCOUNTED
        left, right = evolution.seen_from(evolution.of(first), loop), evolution.seen_from(evolution.of(second), loop)
        if left.is_invariant(loop):
            predicate, first, second, left, right = op.swapped(predicate), second, first, right, left
        counter, limit = evolution.as_integer(left), evolution.as_integer(right)
        if counter is None or limit is None:
            apart = evolution.difference(left, right) if predicate == op.NE else None
            return UNCOUNTED if apart is None else self._until_zero(apart, None)
        if counter.is_invariant(loop):
            fails = self.guards.implies(op.inverse(predicate), counter, limit)
            return Count(evolution.constant(counter.bits, 0), 0) if fails else UNCOUNTED
        tested: Value | None = first if limit.is_invariant(loop) else None
        if (counter.kind == kinds.ZEXT or counter.kind == kinds.SEXT) and tested is not None:
            narrow, signed = counter.operands[0], counter.kind == kinds.SEXT
            low, high = self.guards.bounds(limit, True)
            if fits(low, high, narrow.bits, signed):
                counter, limit, tested = narrow, evolution.truncate(limit, narrow.bits), None
                predicate = predicate if signed else op.as_unsigned(predicate)
        if predicate == op.NE:
            return self._until_zero(evolution.subtract(counter, limit), tested)
        if not counter.is_affine(loop):
            return UNCOUNTED
        if limit.is_invariant(loop) and self.guards.implies(op.inverse(predicate), counter.start, limit):
            return Count(evolution.constant(counter.bits, 0), 0)
        if predicate == op.EQ:
            moves = limit.is_invariant(loop) and bounds(evolution, counter.step, False)[0] > 0
            return Count(None, 1) if moves else UNCOUNTED
        if not limit.is_invariant(loop):
            return UNCOUNTED
        count = self._until_passed(predicate, counter, limit, tested)
        if limit.is_constant or op.is_greater(predicate) or not counter.step.is_constant or counter.step.number <= 0:
            return count
        window = self._window(predicate, counter, limit, tested, second)
        if window.most is None:
            return count
        return window if window.exact is not None else Count(count.exact, self._first(count, window).most)

    def _window(self, predicate: int, counter: Expr, limit: Expr, tested: Value | None, bound: Value) -> Count:
        """For a counter that rises to a constant distance above its start, as in `for (i = n; i < n + 3; i++)`."""
        evolution, loop, signed = self.evolution, self.loop, op.is_signed(predicate)
        apart, stride = evolution.subtract(limit, counter.start), counter.step.number
        if not apart.is_constant or apart.number < 0:
            return UNCOUNTED
        turns = (apart.number - op.is_strict(predicate)) // stride + 1
        meets = op.is_strict(predicate) and apart.number % stride == 0  # whatever wraps, and then the test fails
        if tested is not None and (meets or promises_order(evolution, tested, loop, signed, True)):
            layout = evolution.function.module.layout
            phi, ahead = origin_of(tested, signed, layout)
            both = sides(phi, loop)
            if both is not None:
                (start, first), (end, last) = origin_of(both[0], signed, layout), origin_of(bound, signed, layout)
                if start is end and last - first - ahead == apart.number:
                    return Count(evolution.constant(counter.bits, turns), turns)
        return Count(None, turns if meets else None)

    def _until_zero(self, apart: Expr, tested: Value | None) -> Count:
        """Solves `start + count * step == 0`, modulo the width."""
        evolution = self.evolution
        while apart.kind == kinds.ZEXT or apart.kind == kinds.SEXT:
            apart, tested = apart.operands[0], None
        if apart.equals(0):
            return Count(apart, 0)
        if not apart.is_affine(self.loop):
            return UNCOUNTED
        if apart.step.kind != kinds.CONSTANT:
            low, high = self.guards.bounds(apart.step, True)
            if (low > 0 or high < 0) and self._must_arrive(tested, low > 0):
                sign = 1 if low > 0 else -1
                return self._exactly(
                    evolution.divide(evolution.scale(apart.start, -sign), evolution.scale(apart.step, sign))
                )
            return UNCOUNTED
        bits, step = apart.bits, apart.step.number
        unit = evolution.constant(bits, step & -step)
        distance = evolution.scale(apart.start, -1) if step > 0 else apart.start
        is_power = abs(step) == unit.unsigned
        if is_power and (abs(step) == 1 or low_zeros(distance) >= low_zeros(unit)):
            return self._exactly(evolution.divide(distance, unit))
        if distance.kind != kinds.CONSTANT and (self._must_arrive(tested, step > 0) or (is_power and self._must_end())):
            return self._exactly(evolution.divide(distance, evolution.constant(bits, abs(step))))
        if low_zeros(distance) < low_zeros(unit):
            return UNCOUNTED
        inverse = pow(abs(step) // unit.unsigned, -1, 1 << bits)
        return self._exactly(evolution.divide(evolution.scale(distance, inverse), unit))

    def _until_passed(self, predicate: int, counter: Expr, limit: Expr, tested: Value | None) -> Count:
        """The count of `counter < limit` and its kin, if the counter cannot wrap before it gets there."""
        evolution, bits = self.evolution, counter.bits
        signed, rises = op.is_signed(predicate), not op.is_greater(predicate)
        stride = counter.step if rises else evolution.scale(counter.step, -1)
        shortest, longest = self.guards.bounds(stride, True)
        low, high = self.guards.bounds(limit, signed)
        room = highest(bits, signed) - high if rises else low - lowest(bits, signed)  # beyond the limit
        is_promised = tested is not None and promises_order(evolution, tested, self.loop, signed, rises)
        if not op.is_strict(predicate):
            if room == 0 and not (self._is_way_out() if is_promised and shortest > 0 else self._must_end()):
                return UNCOUNTED
            limit, room = evolution.offset(limit, 1 if rises else -1), max(room - 1, 0)
        if shortest > 0 and longest - 1 <= room:
            if signed or rises:
                counter.flags |= op.NSW if signed else op.NUW
        elif shortest > 0:
            if not (is_promised or (shortest == longest and not longest & (longest - 1) and self._must_end())):
                return UNCOUNTED
        elif is_promised and longest > 0 and self._must_end():  # with another stride it ends at once, or never
            shortest = 0
        else:
            return UNCOUNTED
        start = counter.start
        far = highest(bits, signed) - room if rises else lowest(bits, signed) + room
        first, last = self.guards.bounds(start, signed)
        most = -(-max(far - first if rises else last - far, 0) // max(shortest, 1))
        before = evolution.subtract(start, counter.step)
        if shortest > 0 and longest - 1 <= room and not (start.is_constant and limit.is_constant):
            # A rotated loop has made the same test of the value before the first.
            strict = (op.SLT if signed else op.ULT) if rises else (op.SGT if signed else op.UGT)
            if self.guards.implies(strict, before, limit):
                distance = evolution.subtract(limit, before) if rises else evolution.subtract(before, limit)
                return self._exactly(evolution.divide(evolution.offset(distance, -1), stride), most)
        return self._exactly(self._strides(self._distance(start, limit, signed, rises), stride), most)

    def _distance(self, start: Expr, limit: Expr, signed: bool, rises: bool) -> Expr:
        """How far the limit is ahead of the start, or zero."""
        evolution = self.evolution
        below, above = (start, limit) if rises else (limit, start)
        if not self.guards.implies(op.SLE if signed else op.ULE, below, above):
            if rises:
                above = evolution.extreme(kinds.SMAX if signed else kinds.UMAX, [below, above])
            else:
                below = evolution.extreme(kinds.SMIN if signed else kinds.UMIN, [below, above])
        return evolution.subtract(above, below)

    def _strides(self, distance: Expr, stride: Expr) -> Expr:
        """`distance / stride`, rounded up without overflow."""
        evolution, bits = self.evolution, distance.bits
        shortest, longest = bounds(evolution, stride, False)
        if longest == 1:
            return distance
        if shortest > 0 and self.guards.bounds(distance, False)[1] + longest - 1 <= highest(bits, False):
            return evolution.divide(evolution.add(distance, evolution.offset(stride, -1)), stride)
        some = evolution.extreme(kinds.UMIN, [distance, evolution.constant(bits, 1)])
        return evolution.add(some, evolution.divide(evolution.subtract(distance, some), stride))
