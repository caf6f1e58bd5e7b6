"""Proposes registers for a loop, and the ways to write each use with them."""

from __future__ import annotations

from typing import Final

from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.assumptions import may_stop
from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.evolution.ranges import low_zeros
from treadle.analysis.target_info import TargetInfo
from treadle.ir import opcodes as op
from treadle.ir.module import GlobalValue
from treadle.ir.types import integer
from treadle.passes.loops.lsr.uses import ADDRESS, EXIT_TEST, OUTSIDE, Group, LoopUses

_MAX_PAIRS: Final = 160  # of a group and a register
_MIN_REGISTERS: Final = 4
_MAX_TERMS: Final = 6
_MAX_LIMIT_COST: Final = 7  # less than a division


class Formula:
    """`symbol + base + scale * register + offset`, where the register is a recurrence and all else is invariant.

    A wider integer register is truncated. Nothing is ever extended, and only a scale of one goes with a pointer.
    In an exit test, `base` is what the register equals when the loop is left.
    """

    __slots__ = ("base", "offset", "register", "scale", "symbol")

    def __init__(self, register: Expr, scale: int, base: Expr | None, offset: int, symbol: Expr | None = None) -> None:
        self.register = register
        self.scale = scale
        self.base = base
        self.offset = offset
        self.symbol = symbol


class Formulae:
    def __init__(self, uses: LoopUses, target: TargetInfo) -> None:
        self.uses = uses
        self.evolution = uses.evolution
        self.target = target
        self.registers = self._propose()

    def _propose(self) -> list[Expr]:
        """The counters that exist, each use itself, and what reassociation leaves of it; those most wanted first."""
        evolution, uses = self.evolution, self.uses
        votes: dict[Expr, int] = {}
        for register in list(uses.counters)[:_MAX_PAIRS]:
            if uses.expander.can_expand(register.start, uses.entry):
                votes[register] = _MAX_PAIRS
        for group in uses.groups:
            if group.is_fixed or group.kind == OUTSIDE:
                continue
            if group.kind != EXIT_TEST:
                for register in self._reassociate(group.expr):
                    votes[register] = votes.get(register, 0) + (3 if register is group.expr else 2)
            elif group.expr.bits > 1:  # a counter that runs down to zero
                start = evolution.offset(group.expr, 1 if group.sites[0].is_late else 0)
                votes.setdefault(evolution.recurrence(start, evolution.constant(start.bits, -1), uses.loop), 5)
        ranked = sorted(set(votes.values()), reverse=True)
        most = max(_MAX_PAIRS // len(uses.groups), _MIN_REGISTERS)
        return [register for count in ranked for register in votes if votes[register] == count][:most]

    def _reassociate(self, expr: Expr) -> list[Expr]:
        """The recurrence with none, one or all of the terms of its start left to a base register or an offset."""
        evolution, start = self.evolution, expr.start
        starts = [start, evolution.offset(start, -evolution.constant_term(start)), evolution.constant(expr.bits, 0)]
        if start.is_pointer:
            starts.append(evolution.without_base(start))
        if start.kind == kinds.SUM and len(start.operands) <= _MAX_TERMS:
            for left_out in start.operands:
                starts.append(evolution.sum([term for term in start.operands if term is not left_out]))
        return [evolution.recurrence(each, expr.step, self.uses.loop) for each in dict.fromkeys(starts)]

    def of(self, group: Group) -> list[Formula]:
        found: list[Formula] = []
        if group.is_fixed:
            return found
        if group.kind == EXIT_TEST:
            return self._tests(group)
        for register in self.registers:
            self._express(group, register, found)
        if group.expr not in self.registers:
            self._express(group, group.expr, found)
        return found

    def _express(self, group: Group, register: Expr, found: list[Formula]) -> None:
        evolution, expr, narrow = self.evolution, group.expr, register
        if register.is_pointer:
            rest = evolution.difference(expr.start, register.start) if expr.step is register.step else None
            scale = 1
        else:
            if register.bits != expr.bits:
                if register.bits < expr.bits or not self.target.is_truncation_free(register.type, integer(expr.bits)):
                    return
                narrow = evolution.truncate(register, expr.bits)
            scale = self._ratio(expr.step, narrow.step) if narrow.loop is register.loop else 0
            rest = evolution.subtract(expr.start, evolution.scale(narrow.start, scale)) if scale else None
        if rest is None:
            return
        offset = evolution.constant_term(rest)
        base = evolution.offset(rest, -offset)
        found.append(Formula(register, scale, None if base.equals(0) else base, offset))
        if offset:
            found.append(Formula(register, scale, rest, 0))
        if group.kind == ADDRESS and base.is_pointer and isinstance(base.base().value, GlobalValue):
            beyond = evolution.without_base(base)
            found.append(Formula(register, scale, None if beyond.equals(0) else beyond, offset, base.base()))

    def _ratio(self, step: Expr, unit: Expr) -> int:
        """The constant by which one step is a multiple of another, or zero."""
        if step is unit:
            return 1
        ours, theirs = self._leading_factor(step), self._leading_factor(unit)
        if ours % theirs:
            return 0
        return ours // theirs if self.evolution.scale(unit, ours // theirs) is step else 0

    def _leading_factor(self, step: Expr) -> int:
        term = step.operands[0] if step.kind == kinds.SUM else step
        return term.number if term.is_constant else self.evolution.split_factor(term)[0]

    def _tests(self, group: Group) -> list[Formula]:
        """A test for equality on each register that cannot come back to a value before the loop ends."""
        evolution, uses, count = self.evolution, self.uses, group.expr
        found: list[Formula] = []
        most = evolution.guards(uses.loop.header).bounds(count, False)[1]
        if most == 0 or uses.expander.cost(count, uses.entry) > _MAX_LIMIT_COST:
            return found
        for register in self.registers:
            step = register.step
            if step.is_constant and (most >> (step.bits - low_zeros(step)) == 0 or self._walks_an_object(step)):
                limit = evolution.at_iteration(evolution.next(register) if group.sites[0].is_late else register, count)
                if limit is not None:
                    found.append(Formula(register, 1, limit, 0))
        return found

    def _walks_an_object(self, step: Expr) -> bool:
        """Whether each of the counted iterations accesses one object this far beyond the last, and so cannot wrap."""
        uses, loop = self.uses, self.uses.loop
        for group in uses.groups:
            if group.kind == ADDRESS and group.expr.step is step:
                address, block = group.sites[0].value, group.sites[0].at.block
                is_bounded = address.flags & op.INBOUNDS and loop.is_invariant(address.operands[0])
                if is_bounded and uses.expander.dominators.dominates(block, uses.latch):
                    return len(loop.exit_edges()) == 1 and not may_stop(loop)
        return False
