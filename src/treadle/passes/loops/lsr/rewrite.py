"""Makes the code for the chosen formulae. What it leaves unused is the caller's to delete."""

from __future__ import annotations

from treadle.analysis.evolution.expressions import Expr
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.types import integer
from treadle.ir.values import Instruction, Value
from treadle.passes.loops.lsr.formulae import Formula
from treadle.passes.loops.lsr.uses import EXIT_TEST, OUTSIDE, Group, LoopUses, Site
from treadle.passes.utilities.evolution_expander import add, scaled


class Rewriter:
    def __init__(self, uses: LoopUses) -> None:
        self.uses = uses
        self.expander = uses.expander
        self._phis: dict[Expr, Instruction] = {}
        self._made: dict[object, Value] = {}

    def run(self, chosen: list[tuple[Group, Formula]]) -> None:
        uses = self.uses
        if uses.step_point is not uses.latch.terminator:
            uses.step_point.move_before(uses.latch.terminator)
        for _, formula in chosen:
            self._make_register(formula.register)
        for group, formula in chosen:
            for site in sorted(group.sites, key=lambda each: each.at.block.number):
                if group.kind == EXIT_TEST:
                    self._rewrite_test(site, formula)
                else:
                    self._rewrite(group, site, formula)

    def _make_register(self, register: Expr) -> None:
        if register not in self._phis:
            phi = self.uses.counters.get(register)
            if phi is None or not self.expander.reuse(phi):
                phi = self.expander.counter(register, self.uses.step_point)
            self._phis[register] = phi

    def _read(self, register: Expr, site: Site) -> Value:
        phi, expander = self._phis[register], self.expander
        if not site.is_late:
            return phi
        later = phi.value_from(self.uses.latch)
        if expander.dominators.available_at(later, site.at) and expander.reuse(later):
            return later
        return add(Builder.before(site.at), phi, expander.expand(register.step, self.uses.entry))

    def _rewrite_test(self, site: Site, formula: Formula) -> None:
        branch, limit = site.at, formula.base
        assert limit is not None
        predicate = op.NE if self.uses.loop.contains(branch.block.successors()[0]) else op.EQ
        counter, end = self._read(formula.register, site), self.expander.expand(limit, self.uses.entry)
        branch.set_operand(0, Builder.before(branch).compare(predicate, counter, end, name=site.value.name))

    def _rewrite(self, group: Group, site: Site, formula: Formula) -> None:
        user, key = site.use.user, (group, site.is_late, site.offset)
        value = self._recall(key, site)
        if value is None:
            value, offset = self._sum(group, site, formula), formula.offset + site.offset
            if offset:
                builder = Builder.before(site.at)
                value = add(builder, value, builder.integer(integer(group.expr.bits), offset))
            self._made[key] = value
        if user.opcode == op.PHI and group.kind == OUTSIDE and len(user.operands) == 1:
            user.replace_uses(value)
        elif user.opcode == op.PHI and isinstance(user, Instruction):
            source = user.incoming[site.use.index]
            for index, block in enumerate(user.incoming):
                if block is source:  # edges from one block bring one value
                    user.set_operand(index, value)
        else:
            user.set_operand(site.use.index, value)

    def _recall(self, key: object, site: Site) -> Value | None:
        found = self._made.get(key)
        return found if found is not None and self.expander.dominators.available_at(found, site.at) else None

    def _sum(self, group: Group, site: Site, formula: Formula) -> Value:
        """All of a formula but its offset."""
        register, base, symbol, bits = formula.register, formula.base, formula.symbol, group.expr.bits
        key = (register, bits, site.is_late, formula.scale, base, symbol)
        value = self._recall(key, site)
        if value is not None:
            return value
        builder, subtracts = Builder.before(site.at), formula.scale == -1 and base is not None and not base.is_pointer
        value = self._term(register, bits, 1 if subtracts else formula.scale, site)
        for part in (base, symbol):
            if part is not None:
                other = self.expander.expand(part, self.uses.entry)
                if subtracts and part is base:
                    value = builder.binary(op.SUB, other, value)
                else:
                    value = add(builder, other, value) if part.is_pointer else add(builder, value, other)
        self._made[key] = value
        return value

    def _term(self, register: Expr, bits: int, scale: int, site: Site) -> Value:
        key = (register, bits, site.is_late, scale)
        value = self._recall(key, site)
        if value is None:
            value = self._read(register, site)
            if not register.is_pointer:
                builder = Builder.before(site.at)
                value = scaled(builder, builder.resize(value, integer(bits)), scale)
            self._made[key] = value
        return value
