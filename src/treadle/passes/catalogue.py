"""Every optimisation by name, and the pipeline of each level."""

from __future__ import annotations

from typing import Final

from treadle.ir.module import Function
from treadle.passes.calls.function_attrs import FUNCTION_ATTRS
from treadle.passes.calls.inline import ALWAYS_INLINE, BottomUp
from treadle.passes.control.simplifycfg import SIMPLIFYCFG
from treadle.passes.loops.forms import LCSSA, LOOP_SIMPLIFY
from treadle.passes.loops.indvars import INDVARS
from treadle.passes.loops.late_steps import STEP_LATE
from treadle.passes.loops.licm import LICM
from treadle.passes.loops.lsr.reduce import LOOP_REDUCE
from treadle.passes.loops.narrow_comparisons import NARROW_COMPARISONS
from treadle.passes.loops.rotate import LOOP_ROTATE
from treadle.passes.loops.unroll.rounds import UNROLL, UNROLL_FULL, UNROLL_PARTIAL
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

INLINE: Final = Pass(
    "inline", "inline calls, simplifying each function first", on_module=BottomUp([SROA, INSTCOMBINE, SIMPLIFYCFG]).run
)


def _print_evolution(function: Function, context: Context) -> bool:
    from treadle.passes.loops.print_evolution import describe_evolution

    context.instruments.report(describe_evolution(function))
    return False


PRINT_EVOLUTION: Final = Pass(
    "print<scalar-evolution>", "report values' recurrences and loops' trip counts", _print_evolution, required=True
)

PASSES: Final[list[Pass]] = [
    ALWAYS_INLINE, ARGUMENT_SPACES, DCE, DSE, EXPAND_DIVISION, FORWARD_FIELDS, FUNCTION_ATTRS, GLOBALDCE, GVN, INDVARS,
    INFER_ADDRESS_SPACES, INLINE, INSTCOMBINE, LCSSA, LICM, LOOP_REDUCE, LOOP_ROTATE, LOOP_SIMPLIFY, MEM2REG,
    NARROW_COMPARISONS, PRINT_EVOLUTION, PROMOTE_STORES, REASSOCIATE, REASSOCIATE_EXACTLY, SCCP, SHARE_STACK,
    SIMPLIFYCFG, SLSR, SPLIT_CHOICES, SPLIT_OFFSETS, SROA, STEP_LATE, UNROLL, UNROLL_FULL, UNROLL_PARTIAL, VECTORISE,
]  # fmt: skip


def pipeline(level: int) -> list[Pass]:
    """The optimisations of -O0 to -O3."""
    if level == 0:
        return [ALWAYS_INLINE]
    across_functions = [GLOBALDCE, INLINE, FUNCTION_ATTRS]
    if level == 1:
        return [*across_functions, INSTCOMBINE, DCE, GLOBALDCE]
    return [
        *across_functions,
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
