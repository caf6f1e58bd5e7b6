"""Finds the uses of a loop's induction variables, in groups that one formula can serve."""

from __future__ import annotations

from typing import Final

from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.values import Instruction, Use, Value
from treadle.passes.utilities.evolution_expander import EvolutionExpander
from treadle.passes.utilities.ssa import use_point

PLAIN: Final = 0
ADDRESS: Final = 1
OUTSIDE: Final = 2  # after the loop, so that computing it costs no iteration anything
EXIT_TEST: Final = 3

_MAX_BITS: Final = 64
_MAX_DERIVED: Final = 1024
_MAX_GROUPS: Final = 48
_MAX_SIZE: Final = 40  # of an expression that is worth computing afresh


class Site:
    """An operand to replace by its group's value plus `offset`, computed just before `at`."""

    __slots__ = ("at", "is_late", "offset", "use", "value")

    def __init__(self, use: Use, at: Instruction, is_late: bool, offset: int) -> None:
        self.use = use
        self.value = use.user.operands[use.index]
        self.at = at
        self.is_late = is_late  # whether the counters have been stepped by then
        self.offset = offset


class Group:
    """Uses whose values differ only by constants. At a late site, `expr` is read with the stepped counters.

    An exit test has one site, the condition of its branch, and its `expr` is the exit's count.
    """

    __slots__ = ("expr", "is_fixed", "kind", "reach", "sites")

    def __init__(self, kind: int, expr: Expr) -> None:
        self.kind = kind
        self.expr = expr
        self.sites: list[Site] = []
        self.reach = 0  # the greatest offset; the least is zero
        self.is_fixed = False  # whether it must stay as it is


class LoopUses:
    """`collect` fills it in. The loop has a preheader and one latch."""

    def __init__(self, expander: EvolutionExpander, loop: Loop, preheader_end: Instruction) -> None:
        self.expander = expander
        self.evolution = expander.evolution
        self.loop = loop
        self.entry = preheader_end
        self.latch = loop.latches[0]
        self.counters: dict[Expr, Instruction] = {}  # the header's phis that can serve as registers
        self.derived: dict[Value, None] = {}  # the affine values, and the exit tests on them
        self.groups: list[Group] = []
        self._by_key: dict[tuple[int, Expr], Group] = {}
        self.step_point = self.latch.terminator  # new counters are stepped just before it
        if self.step_point.opcode == op.COND_BR:
            test = self.step_point.operands[0]
            is_own = test.opcode == op.ICMP and len(test.uses) == 1
            if is_own and isinstance(test, Instruction) and test.block is self.latch:
                self.step_point = test

    def collect(self) -> bool:
        """Whether there are uses, and few enough."""
        work = [phi for phi in self.loop.header.phis() if self._is_affine(phi)]
        for phi in work:
            self.derived[phi] = None
            if self._has_plain_step(phi) and self.expander.can_reuse(phi):
                self.counters.setdefault(self.evolution.of(phi), phi)
        while work and len(self.derived) <= _MAX_DERIVED and len(self.groups) <= _MAX_GROUPS:
            inst = work.pop()
            for use in inst.uses:
                user = use.user
                assert isinstance(user, Instruction)
                if user in self.derived:
                    continue
                if user.opcode != op.PHI and self.loop.contains(user.block) and self._is_affine(user):
                    self.derived[user] = None
                    work.append(user)
                elif not self._add_exit_test(user, use.index):
                    self._add(use, user, self.evolution.of(inst))
        for group in self.groups:
            self._finish(group)
        return bool(self.groups) and not work and len(self.groups) <= _MAX_GROUPS

    def _is_affine(self, inst: Instruction) -> bool:
        evolution, type = self.evolution, inst.type
        if type.is_pointer and type.space in evolution.layout.non_integral_spaces:
            return False
        if not (type.is_pointer or (type.is_int and 1 < type.bits <= _MAX_BITS)):
            return False
        return evolution.of(inst).is_affine(self.loop)

    def _has_plain_step(self, phi: Instruction) -> bool:
        """Whether one addition steps it, as it would a new counter."""
        later = phi.value_from(self.latch)
        if later.opcode == op.GEP:
            offsets = self.evolution.layout.offsets(later)
            if offsets is None or sum(offsets.scales) > 1:
                return False
        elif later.opcode != op.ADD and later.opcode != op.SUB:
            return False
        return all(operand is phi or self.loop.is_invariant(operand) for operand in later.operands)

    def _is_late(self, at: Instruction) -> bool:
        if self.loop.contains(at.block):
            return at is self.step_point or at is self.latch.terminator
        return self.expander.dominators.dominates(self.latch, at.block)

    def _add_exit_test(self, test: Instruction, index: int) -> bool:
        loop = self.loop
        if test.opcode != op.ICMP or len(test.uses) != 1 or not loop.contains(test.block):
            return False
        branch = test.users()[0]
        if branch.opcode != op.COND_BR or not loop.is_invariant(test.operands[1 - index]):
            return False
        count = self.evolution.exit_count(loop, branch.block)
        if count is None:
            return False
        group = Group(EXIT_TEST, count)
        group.sites.append(Site(test.uses[0], branch, self._is_late(branch), 0))
        self.groups.append(group)
        self.derived[test] = None
        return True

    def _add(self, use: Use, user: Instruction, expr: Expr) -> None:
        evolution, at = self.evolution, use_point(use)
        if user.opcode == op.PHI and len(user.operands) == 1 and not self.loop.contains(user.block):
            at = user.block.first_non_phi()  # the phi itself is replaced
        is_late, kind, offset = self._is_late(at), PLAIN if self.loop.contains(at.block) else OUTSIDE, 0
        if is_late:
            expr = evolution.subtract(expr, expr.step)
        if kind == PLAIN and use.is_address():
            kind, offset = ADDRESS, evolution.constant_term(expr)
            expr = evolution.offset(expr, -offset)
        group = self._by_key.get((kind, expr))
        if group is None:
            group = self._by_key[kind, expr] = Group(kind, expr)
            self.groups.append(group)
        group.sites.append(Site(use, at, is_late, offset))
        group.is_fixed |= op.is_pad(at.opcode)

    def _finish(self, group: Group) -> None:
        least = min([site.offset for site in group.sites])
        for site in group.sites:
            site.offset -= least
            group.reach = max(group.reach, site.offset)
        expr = group.expr = self.evolution.offset(group.expr, least)
        group.is_fixed |= expr.size > _MAX_SIZE or not self.expander.can_expand(expr, self.latch.terminator)
