"""Unrolls in rounds, and goes round again while unrolling, folding and `sroa` feed each other."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import loops_of
from treadle.ir.module import Function
from treadle.ir.values import Instruction
from treadle.passes.control.simplifycfg import SIMPLIFYCFG
from treadle.passes.loops.forms import MAX_NEST, merge_latches
from treadle.passes.loops.licm import LICM
from treadle.passes.loops.unroll.choose import Plan, Planner
from treadle.passes.loops.unroll.copies import Copier
from treadle.passes.loops.unroll.hints import Hints
from treadle.passes.loops.unroll.partial import counter_of, lengthen, run_ahead
from treadle.passes.loops.unroll.trips import Trips
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.field_forwarding import FORWARD_FIELDS
from treadle.passes.memory.sroa import SROA, entry_allocas
from treadle.passes.scalar.gvn import GVN
from treadle.passes.scalar.instcombine.worklist import INSTCOMBINE
from treadle.passes.scalar.sccp import SCCP
from treadle.passes.utilities.cfg import delete_blocks, remove_unreachable
from treadle.passes.utilities.ssa import promote

_MAX_CYCLES: Final = 8
_MANY_LOOPS: Final = 4
_EARLY_GROWTH: Final = 2000


def unroll_fully(function: Function, context: Context) -> bool:
    """A cycle frees the allocas whose indices have become constants. What they held may be more indices, or a count."""
    changed = remove_unreachable(function)
    planner = Planner(function, context.target.is_gpu, False)
    if context.target.is_gpu and _count_hinted(function) >= _MANY_LOOPS:
        changed |= context.run_on(function, [LICM, GVN])  # what no loop changes is then not copied
    for cycle in range(_MAX_CYCLES):
        planner.is_patient, planner.has_waited = cycle == 0 and context.target.is_gpu, False
        is_fed = _unroll(planner, context) or planner.has_waited
        if entry_allocas(function):
            is_fed |= context.run_on(function, [SROA])
            if context.run_on(function, [FORWARD_FIELDS]):
                context.run_on(function, [SCCP])  # an index that wraps round is the same in every turn
                is_fed = True
        changed |= is_fed
        if not is_fed:
            break
        context.run_on(function, [INSTCOMBINE])
        if not entry_allocas(function) and not _count_hinted(function):
            break
        context.run_on(function, [SIMPLIFYCFG])
    return changed


def unroll_early(function: Function, context: Context) -> bool:
    """For a function that is about to be inlined: the short loops that have a hint, once for all its copies."""
    planner = Planner(function, context.target.is_gpu, False)
    planner.budgets = {False: 0, True: _EARLY_GROWTH}
    if not _count_hinted(function) or not _unroll(planner, context):
        return False
    context.run_on(function, [SROA, INSTCOMBINE, SIMPLIFYCFG])
    return True


def _count_hinted(function: Function) -> int:
    return sum([Hints(loop.hints()).is_wanted for loop in loops_of(function).loops])


def unroll_partly(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    return _unroll(Planner(function, context.target.is_gpu, True), context) or changed


def unroll(function: Function, context: Context) -> bool:
    return context.run_on(function, [UNROLL_FULL, UNROLL_PARTIAL])


def _unroll(planner: Planner, context: Context) -> bool:
    function, changed = planner.function, False
    for _ in range(2 * MAX_NEST):
        changed |= merge_latches(function)
        plans = planner.round()
        for loop, reason in planner.unmet.items() if planner.is_partial else []:
            context.remark(f"a loop in {function} is not unrolled as asked: {reason}", loop.latches[0].terminator.loc)
        if not plans:
            break
        changed, dominators = True, dominators_of(function)
        slots: list[Instruction] = []
        for plan in plans:
            _carry_out(plan, Copier(plan.loop, plan.blocks, dominators), planner.is_partial, slots)
        remove_unreachable(function)
        if slots:
            promote(function, slots)
    return changed


def _carry_out(plan: Plan, copier: Copier, is_partial: bool, slots: list[Instruction]) -> None:
    counter, trips = counter_of(plan.loop) if plan.has_remainder else None, plan.trips
    if counter is not None:
        run_ahead(copier, plan.count, counter)
    elif plan.has_remainder:  # an earlier loop held its bound
        return
    elif trips is None:
        lengthen(copier, plan.count, None, 0)
    elif is_partial:
        lengthen(copier, plan.count, trips.test, (trips.count - 1) % plan.count)
    else:
        _lay_out(copier, trips)
    copier.mend_uses(slots)
    if counter is None:
        delete_blocks(plan.blocks)


def _lay_out(copier: Copier, trips: Trips) -> None:
    edges = copier.entries()
    for turn in range(1, trips.count + 1):
        if edges:
            test = trips.test if trips.is_exact or turn == trips.count else None
            edges = copier.turn(copier.enter(copier.loop.header, edges, False), test, turn < trips.count)


UNROLL_FULL: Final = Pass("loop-unroll-full", "replace short counted loops by their turns", unroll_fully)
UNROLL_EARLY: Final = Pass("loop-unroll-early", "unroll short loops that have a hint", unroll_early)
UNROLL_PARTIAL: Final = Pass("loop-unroll-partial", "put several turns in one, where a hint asks", unroll_partly)
UNROLL: Final = Pass("loop-unroll", "unroll loops, fully or else partly", unroll)
