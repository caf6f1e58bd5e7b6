"""Every optimisation by name, and the pipeline of each level."""

from __future__ import annotations

from typing import Final

from treadle.ir.module import Function
from treadle.passes.calls.early_inline import EARLY_INLINE
from treadle.passes.calls.function_attrs import FUNCTION_ATTRS
from treadle.passes.calls.inline import ALWAYS_INLINE, BottomUp
from treadle.passes.control.simplifycfg import SIMPLIFYCFG
from treadle.passes.loops.forms import LCSSA, LOOP_SIMPLIFY
from treadle.passes.loops.late_steps import STEP_LATE
from treadle.passes.loops.licm import LICM
from treadle.passes.loops.narrow_comparisons import NARROW_COMPARISONS
from treadle.passes.loops.rotate import LOOP_ROTATE
from treadle.passes.loops.unroll.rounds import UNROLL, UNROLL_EARLY, UNROLL_FULL, UNROLL_PARTIAL
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.dse import DSE
from treadle.passes.memory.field_forwarding import FORWARD_FIELDS
from treadle.passes.memory.promote_stores import PROMOTE_STORES
from treadle.passes.memory.selected_pointers import SPLIT_CHOICES
from treadle.passes.memory.sroa import MEM2REG, SROA
from treadle.passes.memory.stack_sharing import SHARE_STACK
from treadle.passes.memory.vectorise import VECTORISE
from treadle.passes.modules.globaldce import GLOBALDCE
from treadle.passes.scalar.dce import DCE
from treadle.passes.scalar.division import EXPAND_DIVISION
from treadle.passes.scalar.gvn import GVN
from treadle.passes.scalar.instcombine.worklist import INSTCOMBINE
from treadle.passes.scalar.reassociate import REASSOCIATE, REASSOCIATE_EXACTLY
from treadle.passes.scalar.sccp import SCCP
from treadle.passes.scalar.slsr import SLSR
from treadle.passes.scalar.split_offsets import SPLIT_OFFSETS
from treadle.passes.spaces.argument_spaces import ARGUMENT_SPACES
from treadle.passes.spaces.infer_address_spaces import INFER_ADDRESS_SPACES
from treadle.passes.spaces.space_tests import FOLD_SPACE_TESTS

INLINE: Final = Pass(
    "inline",
    "inline calls, simplifying each function first",
    on_module=BottomUp([SROA, INSTCOMBINE, SIMPLIFYCFG], [UNROLL_EARLY]).run,
)


# No level runs the next three, so each is imported only when it is named.


def _indvars(function: Function, context: Context) -> bool:
    from treadle.passes.loops.indvars import simplify_induction_variables

    return simplify_induction_variables(function, context)


def _reduce_loops(function: Function, context: Context) -> bool:
    from treadle.passes.loops.lsr.reduce import reduce_loops

    return reduce_loops(function, context)


def _print_evolution(function: Function, context: Context) -> bool:
    from treadle.passes.loops.print_evolution import describe_evolution

    context.instruments.report(describe_evolution(function))
    return False


INDVARS: Final = Pass(
    "indvars",
    "simplify loops' counters and exit values, and delete loops that do nothing",
    _indvars,
    aliases=("loop-deletion",),
)
LOOP_REDUCE: Final = Pass("loop-reduce", "turn loops' index arithmetic into the cheapest counters", _reduce_loops)
PRINT_EVOLUTION: Final = Pass(
    "print<scalar-evolution>", "report values' recurrences and loops' trip counts", _print_evolution, required=True
)

PASSES: Final[list[Pass]] = [
    ALWAYS_INLINE, ARGUMENT_SPACES, DCE, DSE, EARLY_INLINE, EXPAND_DIVISION, FOLD_SPACE_TESTS, FORWARD_FIELDS,
    FUNCTION_ATTRS, GLOBALDCE, GVN, INDVARS, INFER_ADDRESS_SPACES, INLINE, INSTCOMBINE, LCSSA, LICM, LOOP_REDUCE,
    LOOP_ROTATE, LOOP_SIMPLIFY, MEM2REG, NARROW_COMPARISONS, PRINT_EVOLUTION, PROMOTE_STORES, REASSOCIATE,
    REASSOCIATE_EXACTLY, SCCP, SHARE_STACK, SIMPLIFYCFG, SLSR, SPLIT_CHOICES, SPLIT_OFFSETS, SROA, STEP_LATE, UNROLL,
    UNROLL_FULL, UNROLL_PARTIAL, VECTORISE,
]  # fmt: skip


def pipeline(level: int) -> list[Pass]:
    """The optimisations of -O0 to -O3."""
    if level == 0:
        return [ALWAYS_INLINE]
    across_functions = [EARLY_INLINE, INLINE, FUNCTION_ATTRS]
    if level == 1:
        return [*across_functions, INSTCOMBINE, DCE, GLOBALDCE]
    return [
        *across_functions,
        FOLD_SPACE_TESTS,
        UNROLL_FULL,  # with `sroa` again, for the indices that have become constant
        SPLIT_CHOICES,
        LOOP_ROTATE,
        UNROLL_PARTIAL,
        REASSOCIATE_EXACTLY,
        SPLIT_OFFSETS,
        SLSR,
        REASSOCIATE,
        LICM,
        GVN,  # after hoisting, which brings together what several loops computed
        PROMOTE_STORES,
        INSTCOMBINE,
        SIMPLIFYCFG,
        DSE,
        DCE,
        GLOBALDCE,
    ]
