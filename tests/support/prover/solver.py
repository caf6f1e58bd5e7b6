"""Decides formulas with z3. Effort is bounded by z3's count of its own steps, so a slow machine answers the same."""

import itertools
import re
from typing import NamedTuple

import z3

from support.prover.unbounded import NotArithmeticError, on_integers
from support.prover.values import subterms

PROVED, REFUTED, UNKNOWN = "proved", "refuted", "unknown"
EFFORT = 100_000_000  # about half a minute
_SHORTCUT = 5_000_000  # for each weaker or simpler formula that is tried first
_COSTLY = ("bvmul", "bvudiv", "bvsdiv", "bvurem", "bvsrem", "fp.add", "fp.mul", "fp.div", "fp.fma", "fp.sqrt")
_COMMUTATIVE = ("bvmul", "fp.add", "fp.mul")
_IS_COSTLY = re.compile("|".join(_COSTLY))

z3.set_param("rewriter.hi_fp_unspecified", True)  # the encoder never uses the bits of a NaN, or of an overflow


class Verdict(NamedTuple):
    outcome: str
    counterexample: dict | None = None


def _abstracted(formula):
    """A weaker formula, which knows of each costly operation little but that equal operands give equal results."""
    costly = [term for term in subterms(formula) if term.decl().name() in _COSTLY]
    facts = [formula]
    for term in costly:
        if term.decl().name() in ("bvsdiv", "bvsrem"):
            facts.append(z3.Implies(term.arg(1) == 1, term == (term.arg(0) if term.decl().name() == "bvsdiv" else 0)))
    for a, b in itertools.combinations(costly, 2):
        if a.decl().eq(b.decl()):
            orders = [b.children()]
            if a.decl().name() in _COMMUTATIVE:
                orders.append([*b.children()[:-2], *b.children()[:-3:-1]])
            for order in orders:
                facts.append(z3.Implies(z3.And([x == y for x, y in zip(a.children(), order, strict=True)]), a == b))
    return z3.substitute(z3.And(facts), *[(term, z3.FreshConst(term.sort())) for term in costly])


def _paired(choices, guesses):
    """Each choice with the next guess of its sort, or else with any value."""
    for choice in choices:
        guess = next((each for each in guesses if each.sort() == choice.sort()), None)
        guesses = [each for each in guesses if each is not guess]
        yield choice, z3.FreshConst(choice.sort()) if guess is None else guess


class Solver:
    """Has a context of its own, so that what was solved elsewhere does not steer its search."""

    def __init__(self, effort=EFFORT):
        self.effort, self.context = effort, z3.Context()
        steps = {"ctx": self.context}
        blast = z3.Cond(z3.Probe("is-qfbv", **steps), z3.Then("bit-blast", "aig", "sat", **steps), "smt", **steps)
        self._by_bits = z3.Then("simplify", "propagate-values", "fpa2bv", "simplify", "ackermannize_bv", blast, **steps)

    def _check(self, solver, formula, effort):
        solver.set("rlimit", min(effort, self.effort))
        solver.add(formula.translate(self.context))
        answer = solver.check()
        if answer != z3.sat:
            return Verdict(PROVED if answer == z3.unsat else UNKNOWN)
        model = solver.model()
        return Verdict(REFUTED, {each.name(): model[each] for each in model.decls() if not each.arity()})

    def refute(self, fault):
        """Looks for values that make `fault` true. "Proved" says that there are none."""
        if _IS_COSTLY.search(fault.sexpr()):
            try:
                linear, is_equivalent = on_integers(fault)
                verdict = self._check(z3.SimpleSolver(ctx=self.context), linear, _SHORTCUT)
                if verdict.outcome == PROVED or (verdict.outcome == REFUTED and is_equivalent):
                    return verdict
            except NotArithmeticError:
                pass
            if self._check(self._by_bits.solver(), _abstracted(fault), _SHORTCUT).outcome == PROVED:
                return Verdict(PROVED)
        return self._check(self._by_bits.solver(), fault, self.effort)

    def refute_for_all(self, choices, fault, guesses):
        """Looks for values that make `fault` true whatever the `choices` are. The `guesses` may be good ones."""
        present = set(re.findall(r"choice!\d+", fault.sexpr())) if choices else set()
        choices, guesses = ([each for each in group if str(each) in present] for group in (choices, guesses))
        if not choices:
            return self.refute(fault)
        if len(choices) <= 6 and all(map(z3.is_bool, choices)):
            ways = itertools.product(*([(each, z3.BoolVal(way)) for way in (False, True)] for each in choices))
            return self.refute(z3.And([z3.substitute(fault, *way) for way in ways]))
        if self.refute(z3.substitute(fault, *_paired(choices, guesses))).outcome == PROVED:
            return Verdict(PROVED)
        return self._check(z3.Solver(ctx=self.context), z3.ForAll(choices, fault), self.effort)
