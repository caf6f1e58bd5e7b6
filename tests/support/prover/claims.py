"""Claims about what treadle has made, and the groups in which they are tested."""

import math
import os
from collections.abc import Callable
from typing import NamedTuple

import pytest

from support.optimising import parsed
from support.prover.refinement import prove
from support.prover.solver import PROVED, Solver
from treadle.analysis.target_info import TargetInfo
from treadle.formats.llvm.printer import print_function
from treadle.passes.manager import Context, Instruments

SWEEP = math.ceil(int(os.environ.get("TREADLE_FUZZ_CASES", "0")) / 500)
"""How many more cases each group of random ones takes. Any at all bring in the slow claims too."""


class Claim(NamedTuple):
    """What treadle has just made. `decide(solver)` gives the verdict on it.

    A `reduced` claim is exhaustive only for a smaller problem: a narrower width, few turns, or a fixed operand.
    """

    text: str
    decide: Callable
    reduced: bool = False


class Proofs:
    """A group is a function that runs treadle and yields a claim, or None, after each run.

    Each group is a test. It is run again, without the solver, to find the rules that each claim rests on.
    """

    def __init__(self):
        self.groups = {}

    def group(self, *rows):
        """Adds a function as a group for each row of arguments, or as one if it takes none."""

        def add(function):
            for row in rows if function.__code__.co_argcount else [()]:
                given = row if isinstance(row, tuple) else (row,)
                self.groups[" ".join([function.__name__, *map(str, given)])] = lambda given=given: function(*given)
            return function

        return add

    def as_test(self):
        @pytest.mark.fuzz
        @pytest.mark.parametrize("group", self.groups)
        def test(group):
            solver, claims = Solver(), [claim for claim in self.groups[group]() if claim]
            assert claims, "nothing was rewritten"
            for claim in claims:
                verdict = claim.decide(solver)
                assert verdict.outcome == PROVED, f"{verdict.outcome}: {verdict.counterexample or ''}\n{claim.text}"

        return test


def rewritten(text, step, target=None, reduced=False, **options):
    """The claim that a pass keeps the meaning of the last function, or None if it leaves that alone."""
    before, after = (parsed(text).definitions()[-1] for _ in range(2))
    Context(after.module, target or TargetInfo(), 3, Instruments(verify_each=True)).run_on(after, [step])
    old, new = print_function(before), print_function(after)
    return None if old == new else Claim(old + new, lambda solver: prove(before, after, solver, **options), reduced)


def changed(text, step, target=None, **options):
    claim = rewritten(text, step, target, **options)
    assert claim, f"nothing was rewritten in\n{text}"
    return claim
