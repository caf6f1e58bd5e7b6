"""Makes expressions, in a canonical form.

Sums and products are flat and sorted, and a constant is multiplied into a sum. Whatever is settled before a loop is
added and multiplied into that loop's recurrence, so an affine function of a loop's counter is one recurrence.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.expressions import Expr, highest, lowest
from treadle.analysis.loops import Loop
from treadle.errors import InvalidIRError
from treadle.ir.constants import ConstantZero, wrap
from treadle.ir.layout import DataLayout
from treadle.ir.types import Type, integer
from treadle.ir.values import Instruction, Value

_NEVER_SETTLED: Final = 1 << 40  # the rank of what is in an unreachable block


def _id_of(expr: Expr) -> int:
    return -1 if expr.kind == kinds.CONSTANT else expr.id


def _last_loop(parts: list[Expr]) -> Loop | None:
    found: Loop | None = None
    rank = -1
    for part in parts:
        if part.kind == kinds.RECURRENCE and part.rank > rank:
            found, rank = part.loop, part.rank
    return found


def require_integer(expr: Expr, action: str) -> None:
    if expr.is_pointer:
        raise InvalidIRError(f"a pointer cannot be {action}")


class Algebra:
    def __init__(self, layout: DataLayout) -> None:
        self.layout = layout
        self._made: dict[object, Expr] = {}

    def node(self, kind: int, type: Type, operands: list[Expr], loop: Loop | None = None) -> Expr:
        """An expression exactly as given."""
        key = (kind, type, loop, tuple(operands))
        found = self._made.get(key)
        if found is None:
            found = self._made[key] = Expr(len(self._made), kind, type, type.bits or operands[0].bits, operands)
            if loop is not None:
                found.loop, found.rank = loop, loop.header.number
        return found

    def constant(self, bits: int, number: int) -> Expr:
        number = wrap(number, bits)
        key = (bits, number)
        found = self._made.get(key)
        if found is None:
            found = self._made[key] = Expr(len(self._made), kinds.CONSTANT, integer(bits), bits, [])
            found.number = found.low = found.high = number
        return found

    def unknown(self, value: Value) -> Expr:
        found = self._made.get(value)
        if found is None:
            bits = value.type.bits or self.layout.index_type(value.type.space).bits
            found = self._made[value] = Expr(len(self._made), kinds.UNKNOWN, value.type, bits, [])
            found.value = value
            if isinstance(value, Instruction):
                found.rank = value.block.number if value.block.number >= 0 else _NEVER_SETTLED
        return found

    def recurrence(self, start: Expr, step: Expr, loop: Loop) -> Expr:
        """What is `start` in the loop's first iteration, and grows by `step` on each back edge."""
        require_integer(step, "a step")
        return start if step.equals(0) else self.node(kinds.RECURRENCE, start.type, [start, step], loop)

    def add(self, left: Expr, right: Expr) -> Expr:
        if left.kind == kinds.CONSTANT and right.kind == kinds.CONSTANT:
            return self.constant(left.bits, left.number + right.number)
        loop = left.loop
        if loop is not None and right.rank < left.rank:
            return self.recurrence(self.add(left.start, right), left.step, loop)
        return left if right.equals(0) else right if left.equals(0) else self.sum([left, right])

    def offset(self, expr: Expr, number: int) -> Expr:
        return self.add(expr, self.constant(expr.bits, number))

    def subtract(self, left: Expr, right: Expr) -> Expr:
        """`right` is an integer. For two pointers, see `difference`."""
        return self.add(left, self.scale(right, -1))

    def sum(self, terms: list[Expr]) -> Expr:
        bits, number = terms[0].bits, 0
        counts: dict[Expr, int] = {}
        parts: list[Expr] = []
        work = terms.copy()
        while work:
            term = work.pop()
            assert term.bits == bits, "the terms of a sum have one width"
            if term.kind == kinds.SUM:
                work += term.operands
            elif term.kind == kinds.CONSTANT:
                number += term.number
            elif term.kind == kinds.RECURRENCE or term.is_pointer:
                parts.append(term)
            else:
                factor, rest = self.split_factor(term)
                counts[rest] = counts.get(rest, 0) + factor
        for term, count in counts.items():
            if wrap(count, bits):
                parts.append(self.scale(term, count))
        if wrap(number, bits) or not parts:
            parts.append(self.constant(bits, number))
        loop = _last_loop(parts) if len(parts) > 1 else None
        return self._join(parts) if loop is None else self._add_into(loop, parts)

    def _add_into(self, loop: Loop, parts: list[Expr]) -> Expr:
        starts: list[Expr] = []
        steps: list[Expr] = []
        others: list[Expr] = []
        for part in parts:
            if part.loop is loop:
                starts.append(part.start)
                steps.append(part.step)
            elif part.is_invariant(loop):
                starts.append(part)
            else:
                others.append(part)
        merged = self.recurrence(self.sum(starts), steps[0] if len(steps) == 1 else self.sum(steps), loop)
        others.append(merged)
        return self._join(others) if merged.loop is loop else self.sum(others)

    def _join(self, terms: list[Expr]) -> Expr:
        if len(terms) == 1:
            return terms[0]
        type = terms[0].type
        for term in terms[1:]:
            if term.is_pointer:
                if type.is_pointer:
                    raise InvalidIRError("two pointers cannot be added")
                type = term.type
        terms.sort(key=_id_of)
        return self.node(kinds.SUM, type, terms)

    def split_factor(self, expr: Expr) -> tuple[int, Expr]:
        """A product's constant, and the rest of it."""
        if expr.kind != kinds.PRODUCT or expr.operands[0].kind != kinds.CONSTANT:
            return 1, expr
        rest = expr.operands[1:]
        return expr.operands[0].number, rest[0] if len(rest) == 1 else self.node(kinds.PRODUCT, expr.type, rest)

    def constant_term(self, expr: Expr) -> int:
        """The constant that a sum, or the start of a recurrence, adds."""
        while expr.kind == kinds.RECURRENCE:
            expr = expr.start
        return expr.operands[0].number if expr.kind == kinds.SUM else expr.number

    def scale(self, expr: Expr, factor: int) -> Expr:
        if expr.kind == kinds.CONSTANT:
            return self.constant(expr.bits, expr.number * factor)
        if factor == 1:
            return expr
        constant = self.constant(expr.bits, factor)
        if expr.kind < kinds.SUM and not expr.is_pointer and expr.bits > 1 and not 0 <= constant.number <= 1:
            return self.node(kinds.PRODUCT, expr.type, [constant, expr])
        return self.product([constant, expr])

    def multiply(self, left: Expr, right: Expr) -> Expr:
        return self.product([left, right])

    def product(self, factors: list[Expr]) -> Expr:
        bits, number = factors[0].bits, 1
        parts: list[Expr] = []
        work = factors.copy()
        while work:
            factor = work.pop()
            require_integer(factor, "multiplied")
            if factor.kind == kinds.PRODUCT:
                work += factor.operands
            elif factor.kind == kinds.CONSTANT:
                number = wrap(number * factor.number, bits)
            else:
                parts.append(factor)
        if number == 0 or not parts:
            return self.constant(bits, number)
        if number != 1 and bits > 1:
            if len(parts) == 1 and parts[0].kind == kinds.SUM:
                return self.sum([self.scale(term, number) for term in parts[0].operands])
            parts.append(self.constant(bits, number))
        if len(parts) == 1:
            return parts[0]
        parts.sort(key=_id_of)
        loop = _last_loop(parts)
        if loop is not None:
            varying = [part for part in parts if not part.is_invariant(loop)]
            if len(varying) == 1:
                parts.remove(varying[0])
                start, step = varying[0].start, varying[0].step
                return self.recurrence(self.product([*parts, start]), self.product([*parts, step]), loop)
        return self.node(kinds.PRODUCT, parts[0].type, parts)

    def divide(self, dividend: Expr, divisor: Expr) -> Expr:
        """Without sign, and rounding down. To divide by zero is to divide by one."""
        require_integer(dividend, "divided")
        if dividend.equals(0) or (divisor.kind == kinds.CONSTANT and divisor.unsigned <= 1):
            return dividend
        if dividend.kind == kinds.CONSTANT and divisor.kind == kinds.CONSTANT:
            return self.constant(dividend.bits, dividend.unsigned // divisor.unsigned)
        return self.node(kinds.UDIV, dividend.type, [dividend, divisor])

    def extreme(self, kind: int, operands: list[Expr]) -> Expr:
        """A minimum or a maximum, with its constants folded."""
        bits, signed = operands[0].bits, kind == kinds.SMAX or kind == kinds.SMIN
        greatest = kind == kinds.SMAX or kind == kinds.UMAX
        low, high = lowest(bits, signed), highest(bits, signed)
        best = neutral = low if greatest else high
        parts: list[Expr] = []
        for operand in operands:
            require_integer(operand, "a minimum or a maximum")
            for part in operand.operands if operand.kind == kind else [operand]:
                if part.kind == kinds.CONSTANT:
                    number = part.number if signed else part.unsigned
                    best = max(best, number) if greatest else min(best, number)
                elif part not in parts:
                    parts.append(part)
        if not parts or best == (high if greatest else low):
            return self.constant(bits, best)
        if kind != kinds.UMIN_SEQ:
            parts.sort(key=_id_of)
        if best != neutral:
            parts.insert(0, self.constant(bits, best))
        return parts[0] if len(parts) == 1 else self.node(kind, parts[0].type, parts)

    def truncate(self, expr: Expr, bits: int) -> Expr:
        require_integer(expr, "truncated")
        kind, loop = expr.kind, expr.loop
        if expr.bits == bits:
            return expr
        if kind == kinds.CONSTANT:
            return self.constant(bits, expr.number)
        if kinds.TRUNC <= kind <= kinds.SEXT:
            inner = expr.operands[0]
            return self.truncate(inner, bits) if inner.bits >= bits else self.node(kind, integer(bits), [inner])
        if loop is not None:
            return self.recurrence(self.truncate(expr.start, bits), self.truncate(expr.step, bits), loop)
        if kind == kinds.SUM or kind == kinds.PRODUCT:
            parts = [self.truncate(operand, bits) for operand in expr.operands]
            if expr.evolves or len([part for part in parts if part.kind == kinds.TRUNC]) < 2:
                return self.sum(parts) if kind == kinds.SUM else self.product(parts)
        return self.node(kinds.TRUNC, integer(bits), [expr])

    def extension(self, expr: Expr, bits: int, signed: bool) -> Expr:
        """An extension that looks no further into its operand than another extension."""
        require_integer(expr, "extended")
        if expr.kind == kinds.CONSTANT:
            return self.constant(bits, expr.number if signed else expr.unsigned)
        if expr.kind == kinds.ZEXT or (expr.kind == kinds.SEXT and signed):
            return self.node(expr.kind, integer(bits), expr.operands)
        return self.node(kinds.SEXT if signed else kinds.ZEXT, integer(bits), [expr])

    def without_base(self, pointer: Expr) -> Expr:
        """How far a pointer is from its base."""
        loop = pointer.loop
        if loop is not None:
            return self.recurrence(self.without_base(pointer.start), pointer.step, loop)
        if pointer.kind == kinds.SUM:
            return self.sum([self.without_base(term) if term.is_pointer else term for term in pointer.operands])
        return self.constant(pointer.bits, 0)

    def as_integer(self, expr: Expr) -> Expr | None:
        """A pointer's address, if it has one that its offsets add to. An integer is itself."""
        if not expr.is_pointer:
            return expr
        space, base = expr.type.space, expr.base()
        if space in self.layout.non_integral_spaces or self.layout.pointer_bits(space) != expr.bits:
            return None
        if isinstance(base.value, ConstantZero):
            return self.without_base(expr)
        return self.add(self.node(kinds.PTRTOINT, integer(expr.bits), [base]), self.without_base(expr))

    def difference(self, left: Expr, right: Expr) -> Expr | None:
        """`left - right`, for two integers of one width or two pointers with one base."""
        if left.type is not right.type or (left.is_pointer and left.base() is not right.base()):
            return None
        if left.is_pointer:
            return self.subtract(self.without_base(left), self.without_base(right))
        return self.subtract(left, right)

    def next(self, recurrence: Expr) -> Expr:
        """A recurrence one iteration later."""
        return self.add(recurrence, recurrence.step)
