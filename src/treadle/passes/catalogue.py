"""Every optimisation by name, and the pipeline of each level."""

from __future__ import annotations

from typing import Final

from treadle.passes.dce import DCE
from treadle.passes.dse import DSE
from treadle.passes.function_attrs import FUNCTION_ATTRS
from treadle.passes.globaldce import GLOBALDCE
from treadle.passes.gvn import GVN
from treadle.passes.infer_address_spaces import INFER_ADDRESS_SPACES
from treadle.passes.inline import ALWAYS_INLINE, BottomUp
from treadle.passes.instcombine.driver import INSTCOMBINE
from treadle.passes.licm import LICM
from treadle.passes.loop_forms import LCSSA, LOOP_SIMPLIFY
from treadle.passes.manager import Pass
from treadle.passes.print_evolution import PRINT_EVOLUTION
from treadle.passes.sccp import SCCP
from treadle.passes.simplifycfg import SIMPLIFYCFG
from treadle.passes.sroa import MEM2REG, SROA

INLINE: Final = Pass(
    "inline", "inline calls, simplifying each function first", on_module=BottomUp([SROA, INSTCOMBINE, SIMPLIFYCFG]).run
)

PASSES: Final[list[Pass]] = [
    ALWAYS_INLINE, DCE, DSE, FUNCTION_ATTRS, GLOBALDCE, GVN, INFER_ADDRESS_SPACES, INLINE, INSTCOMBINE, LCSSA, LICM,
    LOOP_SIMPLIFY, MEM2REG, PRINT_EVOLUTION, SCCP, SIMPLIFYCFG, SROA,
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
        SROA,  # again, for the indices that have become constant and the branches that have become selects
        LICM,
        GVN,  # after hoisting, which brings together what several loops computed
        INSTCOMBINE,
        SIMPLIFYCFG,
        DSE,
        DCE,
        GLOBALDCE,
    ]
