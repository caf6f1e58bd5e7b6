"""Makes a function that asks for it flush subnormal floats to zero, as its PTX would with `.ftz`."""

from __future__ import annotations

from typing import Final

from treadle.formats.ptx.instructions.reals import flushed
from treadle.ir import opcodes as op
from treadle.ir.expander import Expander
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.terms import Term
from treadle.ir.types import FLOAT
from treadle.ir.values import Instruction

_OPCODES: Final = (op.FADD, op.FSUB, op.FMUL, op.FDIV, op.FCMP, op.FPEXT, op.FPTRUNC)
_INTRINSICS: Final = tuple(
    f"llvm.{name}"
    for name in (
        "fma fmuladd sqrt minnum maxnum minimum maximum minimumnum maximumnum floor ceil trunc rint nearbyint "
        "roundeven canonicalize"
    ).split()
)


def flush_subnormals(function: Function) -> None:
    for inst in function.instructions() if function.attributes.function.flushes_subnormals() else []:
        if inst.opcode in _OPCODES or intrinsic_name(inst) in _INTRINSICS:
            _flush_around(inst)


def _flush_around(inst: Instruction) -> None:
    builder = Expander.before(inst)
    operands = [flushed(Term(builder, each)).value if each.type.scalar is FLOAT else each for each in inst.operands]
    made = Term(builder, builder.insert(inst.copy(operands)))
    inst.replace_with((flushed(made) if inst.type.scalar is FLOAT else made).value)
