"""Which of NVVM's primitives the simulator runs: those of sm_80, by each one's family and action."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

from treadle.errors import UnsupportedError
from treadle.ir.gpu.builtins import NEAREST
from treadle.ir.gpu.nvvm.asynchronous import BarrierIntrinsic, CopyIntrinsic
from treadle.ir.gpu.nvvm.core import Primitive
from treadle.ir.gpu.nvvm.matrices import MatrixIntrinsic
from treadle.ir.gpu.nvvm.templates import template_of
from treadle.ir.gpu.scopes import Scope
from treadle.ir.values import Instruction
from treadle.simulator.code import asynchronous, matrices
from treadle.simulator.code.expressions import Expressions

_NEWEST_TARGET: Final = 80
_Rule = Callable[[Expressions, Instruction, Any], list[int]]


def _rule_for(row: Primitive) -> _Rule | None:
    if isinstance(row, MatrixIntrinsic) and row.rounding == NEAREST:
        return matrices.RULES.get(row.action)
    if isinstance(row, CopyIntrinsic):
        return asynchronous.COPY_RULES.get(row.action)
    if isinstance(row, BarrierIntrinsic) and row.scope is Scope.BLOCK and not row.is_relaxed:
        return asynchronous.BARRIER_RULES.get(row.action)
    return None


def translate(x: Expressions, call: Instruction, row: Primitive) -> list[int]:
    rule = _rule_for(row)
    if rule is None or row.sm > _NEWEST_TARGET:
        instruction = template_of(row, call).partition(" ")[0]
        raise UnsupportedError(f"the instruction '{instruction}' ({row.name}) is not supported by the simulator")
    return rule(x, call, row)
