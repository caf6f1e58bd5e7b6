"""In which turn, and at which branch, a loop must end. Scalar evolution does the counting."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import Dominators
from treadle.analysis.evolution import Evolution
from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.values import Instruction

_MAX_TESTS: Final = 4
_MAX_LIMIT: Final = 64  # a greater limit on a count mostly comes from the counter's type, and says little


class Trips:
    """The loop ends at `test` in turn `count`, counting from 1, unless it has ended before."""

    def __init__(self, test: Instruction, count: int, is_exact: bool) -> None:
        self.test = test
        self.count = count
        self.is_exact = is_exact  # whether `test` is certain to pass in all earlier turns


def trips_of(loop: Loop, dominators: Dominators, evolution: Evolution) -> Trips | None:
    """For a loop with one latch: the soonest end that is known."""
    best: Trips | None = None
    for test in _exit_tests(loop, dominators):
        exact, most = evolution.exit_count(loop, test.block), evolution.max_exit_count(loop, test.block)
        if exact is not None and exact.is_constant:
            found = Trips(test, exact.unsigned + 1, True)
        elif most is not None and most <= _MAX_LIMIT:
            found = Trips(test, most + 1, False)
        else:
            continue
        if best is None or found.count < best.count:
            best = found
    return best


def _exit_tests(loop: Loop, dominators: Dominators) -> list[Instruction]:
    """The first few two-way branches out of the loop that every turn comes to."""
    tests: list[Instruction] = []
    for block in loop.own_blocks:
        test = block.terminator
        if test.opcode == op.COND_BR and dominators.dominates(block, loop.latches[0]):
            first, second = block.successors()
            if loop.contains(first) != loop.contains(second):
                tests.append(test)
    return tests[:_MAX_TESTS]
