"""Turns the expressions of scalar evolution back into instructions.

    expander = EvolutionExpander(evolution)
    if expander.can_expand(count, preheader.terminator):
        value = expander.expand(count, preheader.terminator)

It reuses what the function computes already, and puts each part outside the loops that do not change it. What it
adds has no flags and cannot trap. It changes no block or edge, so expand before you do. It does not keep LCSSA.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.evolution import Evolution
from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.loops import Loop, loops_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.types import I8
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.utilities.cfg import is_plain_branch

_CASTS: Final = {kinds.PTRTOINT: op.PTRTOINT, kinds.TRUNC: op.TRUNC, kinds.ZEXT: op.ZEXT, kinds.SEXT: op.SEXT}
_EXTREMES: Final = {
    kinds.SMAX: "llvm.smax",
    kinds.SMIN: "llvm.smin",
    kinds.UMAX: "llvm.umax",
    kinds.UMIN: "llvm.umin",
    kinds.UMIN_SEQ: "llvm.umin",
}
_MAX_CANDIDATES: Final = 8
_MAX_REUSED: Final = 32  # instructions behind a value that is reused
_DIVISION_COST: Final = 8


class EvolutionExpander:
    def __init__(self, evolution: Evolution, name: str = "iv", adds_counters: bool = True) -> None:
        self.evolution = evolution
        self.adds_counters = adds_counters  # or a recurrence is computed from its loop's counter, where it can be
        self.name = name  # of the phis that it makes
        self.dominators = dominators_of(evolution.function)
        self.innermost = loops_of(evolution.function).innermost
        self._preheaders: dict[Loop, Block | None] = {}
        self._made: set[Value] = set()

    def preheader(self, loop: Loop) -> Block | None:
        if loop not in self._preheaders:
            self._preheaders[loop] = loop.preheader()
        return self._preheaders[loop]

    def can_expand(self, expr: Expr, before: Instruction) -> bool:
        """Whether all its values are known there, and the loops of its recurrences have a preheader and one latch."""
        value, loop = expr.value, expr.loop
        if before.opcode == op.PHI or op.is_pad(before.opcode):
            return False
        if value is not None:
            return not _is_erased(value) and self.dominators.available_at(value, before)
        if loop is None:
            return all(self.can_expand(operand, before) for operand in expr.operands)
        preheader, back = self.preheader(loop), loop.latches[0].terminator
        if preheader is None or len(loop.latches) > 1 or not is_plain_branch(back):
            return False
        is_reached = self.dominators.dominates(loop.header, before.block)
        return is_reached and self.can_expand(expr.start, preheader.terminator) and self.can_expand(expr.step, back)

    def cost(self, expr: Expr, before: Instruction) -> int:
        """About how many new instructions it takes. A division by other than a power of two counts as several."""
        return self._cost(expr, before, set())

    def _cost(self, expr: Expr, before: Instruction, counted: set[Expr]) -> int:
        if expr.kind <= kinds.UNKNOWN or expr in counted or self._existing(expr, before, []) is not None:
            return 0
        counted.add(expr)
        total = max(len(expr.operands) - 1, 1)
        if expr.kind == kinds.UDIV and _shift_for(expr.operands[1]) < 0:
            total = _DIVISION_COST
        for operand in expr.operands:
            total += self._cost(operand, before, counted)
        return total

    def expand(self, expr: Expr, before: Instruction) -> Value:
        """The value of an expression just before an instruction, where `can_expand` says that it has one."""
        value = expr.value
        if value is not None:
            return value
        if expr.kind == kinds.CONSTANT:
            return self.evolution.function.module.constants.scalar_integer(expr.type, expr.number)
        flagged: list[Instruction] = []
        value = self._existing(expr, before, flagged)
        if value is not None:
            _drop_flags(flagged)
            return value
        if expr.loop is not None:
            return self._recurrence(expr, before)
        return self._remember(expr, self._compute(expr, self._hoisted(expr, before)))

    def can_reuse(self, value: Value) -> bool:
        return self._is_faithful(value, self.evolution.of(value), [])

    def reuse(self, value: Value) -> bool:
        """Makes a value fit to stand for its expression anywhere, if dropping flags is enough for that."""
        flagged: list[Instruction] = []
        if not self._is_faithful(value, self.evolution.of(value), flagged):
            return False
        _drop_flags(flagged)
        return True

    def new_counters(self, expr: Expr, before: Instruction) -> list[Expr]:
        """The recurrences for which expanding adds a phi to a loop around this place."""
        loop = expr.loop
        if not expr.evolves or self._existing(expr, before, []) is not None:
            return []
        found = [each for operand in expr.operands for each in self.new_counters(operand, before)]
        if loop is not None and loop.contains(before.block) and self._source_of(expr, before) is None:
            found.append(expr)
        return found

    def _source_of(self, recurrence: Expr, before: Instruction) -> Instruction | None:
        """A phi that counts the iterations of a recurrence's loop, if the recurrence is to be computed from one."""
        evolution, loop = self.evolution, recurrence.loop
        assert loop is not None
        if not recurrence.is_affine(loop) or (self.adds_counters and loop.contains(before.block)):
            return None
        for phi in loop.header.phis()[:_MAX_CANDIDATES]:
            own = evolution.of(phi) if phi.type.is_int and evolution.describes(phi.type) and phi.uses else None
            if own is None or own.loop is not loop or not (own.step.equals(1) or own.step.equals(-1)):
                continue
            most = None if own.bits >= recurrence.bits else evolution.max_backedge_count(loop)
            is_wide = own.bits >= recurrence.bits or (most is not None and most >> own.bits == 0)
            if is_wide and self.can_expand(own.start, before) and self.can_reuse(phi):
                return phi
        return None

    def _recurrence(self, recurrence: Expr, before: Instruction) -> Value:
        evolution, phi = self.evolution, self._source_of(recurrence, before)
        if phi is None:
            return self.counter(recurrence)
        self.reuse(phi)
        own = evolution.of(phi)
        count = evolution.scale(evolution.subtract(evolution.unknown(phi), own.start), own.step.number)
        steps = evolution.multiply(recurrence.step, evolution.resize(count, recurrence.bits, False))
        return self.expand(evolution.add(recurrence.start, steps), before)

    def counter(self, recurrence: Expr, step_before: Instruction | None = None) -> Instruction:
        """A new phi for a recurrence. Its step is added at the end of the latch, or at a place that dominates it."""
        loop = recurrence.loop
        assert loop is not None
        preheader, latch = self.preheader(loop), loop.latches[0]
        assert preheader is not None
        at = latch.terminator if step_before is None else step_before
        start, step = self.expand(recurrence.start, preheader.terminator), self.expand(recurrence.step, at)
        phi = Builder.before(loop.header.first_non_phi()).phi(recurrence.type, self.name)
        later = add(Builder.before(at), phi, step)
        later.name = self.name + ".next"
        for source in loop.header.predecessors():
            phi.add_incoming(later if source is latch else start, source)
        self._remember(recurrence, phi)
        self._remember(self.evolution.next(recurrence), later)
        return phi

    def _remember(self, expr: Expr, value: Value) -> Value:
        if isinstance(value, Instruction) and value not in self.evolution.known:
            self.evolution.record(value, expr)
            self._made.add(value)
        return value

    def _hoisted(self, expr: Expr, before: Instruction) -> Instruction:
        loop = self.innermost.get(before.block)
        while loop is not None and expr.is_invariant(loop):
            preheader = self.preheader(loop)
            if preheader is None:
                break
            before, loop = preheader.terminator, loop.parent
        return before

    def _existing(self, expr: Expr, before: Instruction, flagged: list[Instruction]) -> Value | None:
        """A value that equals the expression here, once the instructions put in `flagged` have lost their flags."""
        values = expr.values
        for index in range(len(values) - 1, max(len(values) - _MAX_CANDIDATES, 0) - 1, -1):
            value = values[index]
            if _is_erased(value) or not self.dominators.available_at(value, before):
                continue
            home = self.innermost.get(value.block) if isinstance(value, Instruction) else None
            if home is not None and expr.is_invariant(home) and value not in self._made:
                continue  # it would tie to a loop what does not need it
            flagged.clear()
            if self._is_faithful(value, expr, flagged):
                return value
        return None

    def _is_faithful(self, root: Value, expr: Expr, flagged: list[Instruction]) -> bool:
        """Whether only flags can make the value poison where the expression is not."""
        evolution, work, seen = self.evolution, [root], {root}
        while work:
            value = work.pop()
            if isinstance(value, ConstantInt) or value in self._made:
                continue
            own = evolution.known.get(value)
            if own is None or value in evolution.trusting or len(seen) > _MAX_REUSED:
                return False
            if own.value is value:
                if not expr.holds(own):
                    return False
                continue
            inputs = value.operands[:-1] if value.opcode == op.CALL else value.operands
            if value.opcode == op.PHI and own.flags:
                inputs = _beyond_safe_step(value, own.flags)
            elif value.opcode == op.SELECT and not inputs[0].flags:
                inputs = inputs[1:] + inputs[0].operands
            elif value.flags & op.POISON_FLAGS and isinstance(value, Instruction):
                flagged.append(value)
            for operand in inputs:
                if operand not in seen:
                    seen.add(operand)
                    work.append(operand)
        return True

    def _compute(self, expr: Expr, before: Instruction) -> Value:
        kind, builder = expr.kind, Builder.before(before)
        if kind == kinds.SUM:
            return self._sum(expr, before)
        if kind == kinds.PRODUCT:
            return self._product(expr, before)
        value = self.expand(expr.operands[0], before)
        if kind in _CASTS:
            return builder.cast(_CASTS[kind], value, expr.type)
        if kind == kinds.UDIV:
            return self._quotient(value, expr.operands[1], before)
        for operand in expr.operands[1:]:
            other = self.expand(operand, before)
            if kind == kinds.UMIN_SEQ:
                other = builder.unary(op.FREEZE, other)
            pair = [other, value] if isinstance(value, ConstantInt) else [value, other]
            value = builder.intrinsic(_EXTREMES[kind], [expr.type], pair)
        return value

    def _quotient(self, dividend: Value, divisor: Expr, before: Instruction) -> Value:
        builder, shift = Builder.before(before), _shift_for(divisor)
        if shift >= 0:
            return builder.immediate(op.LSHR, dividend, shift)
        value = self.expand(divisor, before)
        if divisor.kind != kinds.CONSTANT:
            one = builder.integer(value.type, 1)
            value = builder.intrinsic("llvm.umax", [value.type], [builder.unary(op.FREEZE, value), one])
        return builder.binary(op.UDIV, dividend, value)

    def _sum(self, expr: Expr, before: Instruction) -> Value:
        """Adds a constant last, where an access can take it in, and otherwise the term that is settled last."""
        evolution, builder, last = self.evolution, Builder.before(before), expr.operands[0]
        if last.kind != kinds.CONSTANT:
            for term in expr.operands:
                if not term.is_pointer and (last.is_pointer or self._lateness(term) >= self._lateness(last)):
                    last = term
        rest = self.expand(evolution.sum([term for term in expr.operands if term is not last]), before)
        factor = evolution.split_factor(last)[0]
        if factor < 0 and not expr.is_pointer:
            return builder.binary(op.SUB, rest, self.expand(evolution.scale(last, -1), before))
        return add(builder, rest, self.expand(last, before))

    def _lateness(self, term: Expr) -> int:
        return 2 * term.rank + (self.evolution.split_factor(term)[0] < 0)

    def _product(self, expr: Expr, before: Instruction) -> Value:
        evolution, builder = self.evolution, Builder.before(before)
        factor, rest = evolution.split_factor(expr)
        if rest is expr:
            factors = expr.operands.copy()
            ranks = [each.rank for each in factors]
            last = factors.pop(ranks.index(max(ranks)))
            return builder.binary(op.MUL, self.expand(evolution.product(factors), before), self.expand(last, before))
        return scaled(builder, self.expand(rest, before), factor)


def _drop_flags(flagged: list[Instruction]) -> None:
    for inst in flagged:
        inst.flags &= ~op.POISON_FLAGS


def _is_erased(value: Value) -> bool:
    return isinstance(value, Instruction) and value.parent is None


def _beyond_safe_step(phi: Value, proved: int) -> list[Value]:
    """A counter's inputs, looking through an increment whose flags are proved of every value that the phi takes."""
    found: list[Value] = []
    for operand in phi.operands:
        is_safe = operand.opcode == op.ADD and operand.operands[0] is phi and not operand.flags & ~proved
        found.append(operand.operands[1] if is_safe else operand)
    return found


def _shift_for(expr: Expr) -> int:
    """The exponent of a constant power of two, or -1."""
    number = expr.unsigned
    return number.bit_length() - 1 if expr.kind == kinds.CONSTANT and not number & (number - 1) else -1


def add(builder: Builder, left: Value, right: Value) -> Value:
    """An integer, or a pointer, plus an integer."""
    return builder.gep(I8, left, [right]) if left.type.is_pointer else builder.binary(op.ADD, left, right)


def scaled(builder: Builder, value: Value, factor: int) -> Value:
    if factor == 1 or factor == -1:
        return value if factor == 1 else builder.binary(op.SUB, builder.integer(value.type, 0), value)
    if factor & (factor - 1) or factor >> value.type.bits:
        return builder.immediate(op.MUL, value, factor)
    return builder.immediate(op.SHL, value, factor.bit_length() - 1)
