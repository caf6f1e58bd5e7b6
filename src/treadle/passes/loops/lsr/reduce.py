"""Takes each innermost loop through the steps of strength reduction."""

from __future__ import annotations

from treadle.analysis.evolution import Evolution
from treadle.analysis.loops import Loop, loops_of
from treadle.analysis.target_info import TargetInfo
from treadle.ir.module import Function
from treadle.passes.loops.forms import add_preheaders, merge_latches
from treadle.passes.loops.lsr.costs import Costs, Option
from treadle.passes.loops.lsr.formulae import Formula, Formulae
from treadle.passes.loops.lsr.rewrite import Rewriter
from treadle.passes.loops.lsr.search import choose
from treadle.passes.loops.lsr.uses import EXIT_TEST, OUTSIDE, Group, LoopUses
from treadle.passes.manager import Context
from treadle.passes.scalar.dce import remove_dead_code
from treadle.passes.utilities.cfg import is_plain_branch, remove_unreachable
from treadle.passes.utilities.evolution_expander import EvolutionExpander


def reduce_loops(function: Function, context: Context) -> bool:
    if not loops_of(function).loops:
        return False
    changed = remove_unreachable(function)
    changed |= add_preheaders(function)
    changed |= merge_latches(function)
    changed |= remove_dead_code(function, context)  # or a dead use would keep a counter
    # On a GPU, a new counter in an outer loop would hold registers through all of the inner one.
    expander, reduced = EvolutionExpander(Evolution(function), "lsr.iv", adds_counters=not context.target.is_gpu), False
    for loop in loops_of(function).loops:
        if not loop.children:
            reduced |= _reduce(loop, expander, context.target)
    if reduced:
        remove_dead_code(function, context)
    return changed or reduced


def _kind_of(group: Group) -> int:
    return group.kind if group.kind == OUTSIDE or group.kind == EXIT_TEST else 0


def _reduce(loop: Loop, expander: EvolutionExpander, target: TargetInfo) -> bool:
    preheader = expander.preheader(loop)
    if preheader is None or len(loop.latches) > 1 or not is_plain_branch(loop.latches[0].terminator):
        return False
    uses = LoopUses(expander, loop, preheader.terminator)
    if not uses.collect():
        return False
    uses.groups.sort(key=_kind_of)  # last, those that make do with whatever registers the others choose
    costs, formulae = Costs(uses, target), Formulae(uses, target)
    options: list[list[Option]] = []
    for group in uses.groups:
        original = costs.of_original(group)
        if original is None:
            return False
        priced = [costs.of_formula(group, formula) for formula in formulae.of(group)]
        options.append([original, *[option for option in priced if option is not None]])
    chosen: list[tuple[Group, Formula]] = []
    for index, option in enumerate(choose(options, target.is_gpu) or []):
        if option.formula is not None:
            chosen.append((uses.groups[index], option.formula))
    if chosen:
        Rewriter(uses).run(chosen)
    return bool(chosen)
