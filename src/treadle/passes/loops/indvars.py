"""Simplifies induction variables, and deletes the loops that are then good for nothing."""

from __future__ import annotations

from typing import Final

from treadle.analysis.evolution import Evolution
from treadle.analysis.evolution.assumptions import effects_in, must_progress
from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.evolution.extensions import extend_value
from treadle.analysis.loops import Loop, loops_of
from treadle.analysis.target_info import TargetInfo
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, TRUE
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction, Use, Value
from treadle.passes.loops.forms import add_preheaders, shallow_loops
from treadle.passes.manager import Context
from treadle.passes.scalar.dce import remove_dead_code
from treadle.passes.utilities.cfg import redirect, remove_unreachable
from treadle.passes.utilities.evolution_expander import EvolutionExpander, add
from treadle.passes.utilities.ssa import use_point

# The instructions that an exit value may take, if it frees the loop of a counter, or the function of the loop.
_COST_OF_COUNTER: Final = 4
_COST_OF_LOOP: Final = 32
_MAX_WIDENED: Final = 16


def simplify_induction_variables(function: Function, context: Context) -> bool:
    if not loops_of(function).loops:
        return False
    changed = remove_unreachable(function)
    changed |= add_preheaders(function)
    simplifier = _Simplifier(function, context.target)
    loops = shallow_loops(function)
    for loop in loops:
        simplifier.run(loop)
    idle = [loop for loop in reversed(loops) if simplifier.is_idle(loop)]
    if simplifier.changed:
        remove_dead_code(function, context)
    return _delete_unused(function, idle) or simplifier.changed or changed


class _Simplifier:
    """It erases nothing, so that what scalar evolution has read stays there."""

    def __init__(self, function: Function, target: TargetInfo) -> None:
        self.evolution = Evolution(function)
        self.expander = EvolutionExpander(self.evolution, "indvars.iv", adds_counters=False)
        self.target = target
        self.changed = False
        self._idle: dict[Loop, bool] = {}

    def run(self, loop: Loop) -> None:
        evolution = self.evolution
        counters = [phi for phi in loop.header.phis() if evolution.describes(phi.type)]
        counters = [phi for phi in counters if evolution.of(phi).loop is loop]
        if not counters:
            return
        for block in loop.own_blocks:
            for inst in block.instructions():
                opcode = inst.opcode
                if opcode == op.ICMP or opcode == op.UREM or opcode == op.SREM:
                    self._decide(inst)
                if inst.uses and evolution.describes(inst.type):
                    self._replace_exit_value(inst, loop)
        if len(loop.latches) == 1:
            self._merge(counters, loop)
            for phi in counters[:_MAX_WIDENED]:
                if phi.uses and phi.type.is_int:
                    self._widen(phi, loop)

    def _replace(self, old: Value, new: Value) -> None:
        old.replace_uses(new)
        self.changed = True

    def is_idle(self, loop: Loop) -> bool:
        """Whether it ends, and does nothing but compute."""
        found = self._idle.get(loop)
        if found is None:
            found = not effects_in(loop) & (op.WRITES | op.HIDDEN | op.MAY_STOP) and len(loop.exits()) == 1
            if found and not must_progress(loop):
                found = loop.forest.is_reducible and self.evolution.max_backedge_count(loop) is not None
            found = self._idle[loop] = found and all(self.is_idle(child) for child in loop.children)
        return found

    def _decide(self, inst: Instruction) -> None:
        """Folds a comparison that ranges decide, and `i % n` where `0 <= i < n`."""
        evolution, first = self.evolution, inst.operands[0]
        if not first.type.is_int or not evolution.describes(first.type):
            return
        left, right = evolution.of(first), evolution.of(inst.operands[1])
        if not (left.evolves or right.evolves):
            return
        guards = evolution.guards(inst.block)
        if inst.opcode == op.ICMP:
            if guards.implies(inst.predicate, left, right):
                self._replace(inst, TRUE)
            elif guards.implies(op.inverse(inst.predicate), left, right):
                self._replace(inst, FALSE)
        elif guards.bounds(left, True)[0] >= 0 and guards.implies(op.SLT, left, right):
            self._replace(inst, first)

    def _replace_exit_value(self, inst: Instruction, loop: Loop) -> None:
        outside: list[Use] = []
        for use in inst.uses:
            user = use.user
            if isinstance(user, Instruction) and not loop.contains(user.block):
                outside.append(use)
        if not outside:
            return
        last = self.evolution.seen_from(self.evolution.of(inst), loop.parent)
        if not last.is_invariant(loop):
            return
        budget = _COST_OF_LOOP if self.is_idle(loop) else _COST_OF_COUNTER if _only_counts(inst, loop) else 0
        expander = self.expander
        made: dict[Instruction, Value] = {}
        for use in outside:
            at = use_point(use)
            if at not in made and expander.can_expand(last, at) and expander.cost(last, at) <= budget:
                made[at] = expander.expand(last, at)
            if at in made and made[at] is not inst:
                use.user.set_operand(use.index, made[at])
                self.changed = True

    def _merge(self, counters: list[Instruction], loop: Loop) -> None:
        """Replaces a counter that repeats another, or the low bits of another where those are free."""
        evolution = self.evolution
        kept: dict[Expr, Instruction] = {}
        widths = sorted({phi.type.bits for phi in counters}, reverse=True)
        for phi in [phi for bits in widths for phi in counters if phi.type.bits == bits]:
            expr = evolution.of(phi)
            same = kept.get(expr)
            if same is not None and self.expander.reuse(same):
                self._replace_counter(phi, same, loop)
                continue
            kept[expr] = phi
            for bits in widths:
                if 0 < bits < phi.type.bits:
                    narrow = evolution.truncate(expr, bits)
                    if self.target.is_truncation_free(phi.type, narrow.type):
                        kept.setdefault(narrow, phi)

    def _replace_counter(self, phi: Instruction, other: Instruction, loop: Loop) -> None:
        """`other` is the same counter, or a wider one."""
        later, other_later = phi.value_from(loop.latches[0]), other.value_from(loop.latches[0])
        self._replace(phi, Builder.before(loop.header.first_non_phi()).cast(op.TRUNC, other, phi.type))
        if not isinstance(later, Instruction) or later.opcode == op.PHI or later is other_later:
            return
        if self.expander.dominators.available_at(other_later, later) and self.expander.reuse(other_later):
            self._replace(later, Builder.before(later).cast(op.TRUNC, other_later, phi.type))

    def _widen(self, phi: Instruction, loop: Loop) -> None:
        """Counts in the type that a counter is extended to, if that takes no more registers and narrowing is free."""
        evolution, expander, target = self.evolution, self.expander, self.target
        later = phi.value_from(loop.latches[0])
        if later.opcode != op.ADD or not isinstance(later, Instruction) or later.operands[0] is not phi:
            return
        own = _extensions_of(phi, loop)
        if not own or not evolution.describes(own[0].type) or not target.is_truncation_free(own[0].type, phi.type):
            return
        bits = own[0].type.bits
        if target.registers_for(bits) > target.registers_for(phi.type.bits):
            return
        wide = extend_value(evolution, phi, bits, own[0].opcode == op.SEXT or own[0].flags & op.NNEG != 0)
        if not wide.is_affine(loop) or not expander.can_expand(wide, later):
            return
        counter: Instruction | None = None
        for extension in own:
            apart = evolution.difference(evolution.of(extension), wide) if extension.type.bits == bits else None
            if apart is not None and apart.is_invariant(loop) and expander.can_expand(apart, extension):
                counter = counter or expander.counter(wide, later)
                value: Value = counter
                if not apart.equals(0):
                    value = add(Builder.before(extension), counter, expander.expand(apart, extension))
                self._replace(extension, value)
        if counter is not None:
            self._replace_counter(phi, counter, loop)


def _extensions_of(phi: Instruction, loop: Loop) -> list[Instruction]:
    """The loop's extensions of a counter, and of sums with it."""
    found: list[Instruction] = []
    for narrow in dict.fromkeys([phi, *[user for user in phi.users() if user.opcode == op.ADD]]):
        for user in narrow.users():
            if (user.opcode == op.SEXT or user.opcode == op.ZEXT) and user.uses and loop.contains(user.block):
                found.append(user)
    return found


def _only_counts(inst: Instruction, loop: Loop) -> bool:
    """Whether it is a counter or its increment, and the loop uses neither for anything else."""
    inside = [user for user in inst.users() if loop.contains(user.block)]
    return not inside or (len(inside) == 1 and len(inside[0].uses) == 1 and inside[0].uses[0].user is inst)


def _delete_unused(function: Function, idle: list[Loop]) -> bool:
    """Bypasses the idle loops whose values nothing uses. Outer loops come first in the list."""
    doomed: dict[Loop, Block] = {}
    covered: set[Loop] = set()
    for loop in idle:
        preheader = loop.preheader()
        if loop.parent in covered:
            covered.add(loop)
        elif preheader is not None and _is_unused(loop):
            doomed[loop] = preheader
            covered.add(loop)
    for loop, preheader in doomed.items():
        source, exit = loop.exit_edges()[0]
        for phi in exit.phis():
            phi.add_incoming(phi.value_from(source), preheader)
        redirect(preheader, loop.header, exit)
    return bool(doomed) and remove_unreachable(function)


def _is_unused(loop: Loop) -> bool:
    """Whether nothing after it can tell how it ran."""
    for block in loop.blocks():
        for inst in block.instructions():
            if not all(loop.contains(user.block) for user in inst.users()):
                return False
    for phi in loop.exits()[0].phis():
        if len({phi.operands[index] for index, source in enumerate(phi.incoming) if loop.contains(source)}) > 1:
            return False
    return True
