"""Turns `llvm.experimental.constrained.*` into plain operations. OpenCL has no exceptions or dynamic rounding."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.formats.spirv.builtins import Builtin, call_exactly
from treadle.formats.spirv.opencl import calls_of
from treadle.formats.spirv.operators import OPERATOR_NAMES
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.metadata import MDString
from treadle.ir.module import Module
from treadle.ir.types import I1
from treadle.ir.typing_rules import can_cast
from treadle.ir.values import Instruction, MetadataOperand, Value
from treadle.passes.manager import Context, Pass
from treadle.targets.spir.info import is_number

_PREFIX: Final = "llvm.experimental.constrained."
_OPCODES: Final = {
    row.name: row.code for row in op.TABLE if op.is_float_binary(row.code) or op.is_float_conversion(row.code)
}
_ROUNDINGS: Final = {
    "round.tonearest": "", "round.dynamic": "", "round.towardzero": "rtz", "round.upward": "rtp",
    "round.downward": "rtn",
}  # fmt: skip


def lower_constrained(module: Module, context: Context) -> bool:
    found = [function for function in module.functions() if function.name.startswith(_PREFIX)]
    for function in found:
        for call in calls_of(function):
            result = _lower(Builder.before(call), function.name[len(_PREFIX) :].partition(".")[0], call)
            if result is None:
                message = f"{function}, with these operands and this rounding, is not supported in SPIR-V"
                raise UnsupportedError(message, call.loc.place())
            call.replace_with(result)
    return bool(found)


def _lower(make: Builder, name: str, call: Instruction) -> Value | None:
    given, words, type = list[Value](), list[str](), call.type
    for each in call.arguments():
        if isinstance(each, MetadataOperand) and isinstance(each.metadata, MDString):
            words.append(each.metadata.text)
        else:
            given.append(each)
    rounding = next((_ROUNDINGS.get(word) for word in words if word.startswith("round.")), "")
    opcode = _OPCODES.get(name, op.NONE)
    if rounding is None or not given or not words or any(each.type is not given[0].type for each in given):
        return None
    if op.is_float_conversion(opcode) and len(given) == 1 and can_cast(opcode, given[0].type, type):
        if not rounding:
            return make.cast(opcode, given[0], type)
        it = Builtin(OPERATOR_NAMES[opcode], type, given)
        it.rounding = rounding
        return call_exactly(make, it) if is_number(type.scalar) and is_number(given[0].type.scalar) else None
    if rounding or not given[0].type.scalar.is_float:
        return None
    if name in ("fcmp", "fcmps") and len(given) == 2 and words[0] in op.FLOAT_PREDICATES:
        is_fit = type is given[0].type.with_scalar(I1)
        return make.compare(op.FLOAT_PREDICATES.index(words[0]), given[0], given[1]) if is_fit else None
    if op.is_float_binary(opcode) and len(given) == 2 and type is given[0].type:
        return make.binary(opcode, given[0], given[1])
    is_fused = name in ("fma", "fmuladd") and len(given) == 3 and type is given[0].type
    return make.intrinsic("llvm." + name, [type], given) if is_fused else None


LOWER_CONSTRAINED: Final = Pass(
    "spir-lower-constrained", "make constrained float operations plain", on_module=lower_constrained, required=True
)
