"""What it means for a rewrite, a formula or a fact to be right."""

import z3

from support.prover.encoder import Run, arguments_of
from support.prover.memory import OBJECT_SIZE
from support.prover.solver import PROVED, REFUTED, UNKNOWN, Solver, Verdict
from support.prover.values import NO, any_of, scalars
from treadle.ir import opcodes as op

_LIBERTIES = op.REASSOC | op.ARCP | op.CONTRACT | op.AFN


def _differs(old, new):
    """Anything may replace poison, and one NaN another."""
    same = old.bits == new.bits if old.number is None else old.number == new.number
    return z3.And(z3.Not(old.poison), any_of(new.poison, z3.Not(same)))


def _liberties(function):
    return {bit for inst in function.instructions() for bit in range(32) if (inst.flags & _LIBERTIES) >> bit & 1}


def prove(before, after, solver=None, turns=1, poison=("arguments", "memory"), longest=None):
    """Whether, for all arguments and memory, `after` does only what `before` might, unless that is undefined.

    A block may run `turns` times. `poison` says where there may be some at the start. The object that
    `inbounds` speaks of has at most `longest` bytes.
    """
    solver, arguments = solver or Solver(), arguments_of(before, "arguments" in poison)
    if _liberties(after) - _liberties(before):  # these flags allow results that the encoder does not list
        return Verdict(REFUTED, {"fast-math flags": "gained"})
    is_clean = "memory" not in poison
    old, new = Run(before, arguments, turns, is_clean, True), Run(after, arguments, turns, is_clean)
    pairs = []
    if old.result is not None and new.result is not None:
        pairs += zip(scalars(old.result), scalars(new.result), strict=True)
    written = {(place.base.get_id(), place.offset): place for place in old.memory.places + new.memory.places}
    pairs += [(old.memory.byte(place), new.memory.byte(place)) for place in written.values()]

    def never(fault):
        fault = fault if longest is None else z3.And(z3.ULE(OBJECT_SIZE, longest), fault)
        return solver.refute_for_all(old.choices, z3.And(z3.Not(old.undefined), fault), new.choices)

    unfinished = any_of(old.unfinished, new.unfinished)
    if unfinished is not NO and never(unfinished).outcome != PROVED:
        return Verdict(UNKNOWN)
    return never(any_of(new.undefined, *(_differs(*pair) for pair in pairs)))


def prove_formula(function, formula, solver=None):
    """Whether a function is defined, and gives what `formula` does, for all arguments but poison.

    The formula takes and gives a term for each scalar: a number for a float, and otherwise bits. It may give the bits
    of a float too, which then must all match.
    """
    arguments = arguments_of(function, may_be_poison=False)
    run = Run(function, arguments)
    wanted = formula(*(each.bits if each.number is None else each.number for each in scalars(arguments)))
    faults = [run.undefined, run.unfinished]
    for got, term in zip(scalars(run.result), scalars(wanted), strict=True):
        faults += [got.poison, z3.Not((got.number if z3.is_fp(term) else got.bits) == term)]
    return (solver or Solver()).refute(any_of(*faults))


def prove_fact(function, holds, solver=None):
    """Whether `holds(bits)` of every result that is defined and is not poison."""
    run = Run(function, arguments_of(function))
    fault = z3.And(z3.Not(any_of(run.undefined, run.result.poison)), z3.Not(holds(run.result.bits)))
    return (solver or Solver()).refute(any_of(fault, run.unfinished))
