"""Computes OpIAddCarry, OpISubBorrow, OpUMulExtended and OpSMulExtended with plain arithmetic.

The optimiser then sees through them, and they run on devices that lack them, as PoCL does.
"""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv.builtins import PAIRS, Builtin, builtin_declared, call_exactly, close_call, open_call
from treadle.formats.spirv.opencl import calls_of
from treadle.formats.spirv.shapes import fits
from treadle.ir import opcodes as op
from treadle.ir.expander import Expander
from treadle.ir.module import Module
from treadle.ir.values import Value
from treadle.passes.manager import Context, Pass


def expand_pairs(module: Module, context: Context) -> bool:
    changed = False
    for function in module.functions():
        declared = builtin_declared(function)
        if declared is not None and declared.name in PAIRS:
            for call in calls_of(function):
                make = Expander.before(call)
                it = open_call(make, declared, call)
                if fits(it):
                    close_call(make, call, make.structure(it.type, _members(make, it)))
                    changed = True
    return changed


def _members(make: Expander, it: Builtin) -> list[Value]:
    left, right = it.operands
    if it.name == "IAddCarry":
        total = make.add(left, right)
        return [total, make.resize(make.compare(op.ULT, total, left), left.type)]
    if it.name == "ISubBorrow":
        return [make.sub(left, right), make.resize(make.compare(op.ULT, left, right), left.type)]
    high = Builtin(f"ocl_{it.name[0].lower()}_mul_hi", left.type, it.operands)
    return [make.mul(left, right), call_exactly(make, high)]


EXPAND_PAIRS: Final = Pass(
    "spir-expand-pairs",
    "compute carries and long products with plain arithmetic",
    on_module=expand_pairs,
    required=True,
)
