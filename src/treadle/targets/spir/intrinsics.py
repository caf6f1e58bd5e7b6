"""Turns LLVM's intrinsics into OpenCL.std's instructions, or into arithmetic that works on whole vectors."""

from __future__ import annotations

from treadle.formats.spirv.builtins import Builtin, call_exactly
from treadle.formats.spirv.opencl.forms import splat
from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, TRUE, Constant
from treadle.ir.expander import Expander
from treadle.ir.types import I32, VOID
from treadle.ir.values import Instruction, Value
from treadle.targets.spir.info import LIBRARY, SpirInfo, is_number


def has_own_lowering(name: str, call: Instruction, info: SpirInfo) -> bool:
    first, extensions = call.operands[0], info.settings.extensions
    if name == "llvm.assume" or name == "llvm.expect":
        return "SPV_KHR_expect_assume" in extensions and info.is_value(first.type) and not call.site.bundles
    if name == "llvm.is.constant":
        return True
    if not info.is_value(first.type) or not is_number(first.type.scalar):
        return False
    if name == "llvm.fshl" or name == "llvm.fshr":
        return first is call.operands[1]
    if name == "llvm.frexp":
        return info.is_value(call.type)
    return name == "llvm.bswap" or name == "llvm.bitreverse" or info.supports(name, first.type)


def lower_intrinsic(make: Expander, full_name: str, call: Instruction, info: SpirInfo) -> Value:
    name, type, given = full_name.removeprefix("llvm."), call.type, call.arguments()
    if name == "is.constant":
        return TRUE if isinstance(given[0], Constant) and not given[0].tracked else FALSE
    if name == "assume" or name == "expect":
        return call_exactly(make, Builtin("AssumeTrueKHR" if type is VOID else "ExpectKHR", type, given))
    if name == "bitreverse" and "SPV_KHR_bit_instructions" in info.settings.extensions:
        return call_exactly(make, Builtin("BitReverse", type, given))
    if name == "bitreverse" or name == "bswap":
        return _reverse(make, given[0], 8 if name == "bswap" else 1)
    if name == "fshl" or name == "fshr":
        amount = given[2] if name == "fshl" else make.subtract_from(0, given[2])
        return call_exactly(make, Builtin("ocl_rotate", type, [given[0], amount]))
    instruction = "ocl_" + LIBRARY[name]
    if type.is_aggregate:
        return _pair(make, instruction, call)
    if name == "abs":  # devices differ on s_abs of the least integer
        given[1] = make.subtract_from(0, given[0])
    if name == "powi" or name == "ldexp":
        given[1] = _exponent(make, given[1])
        if type.is_vector and not given[1].type.is_vector:
            given[1] = splat(make, given[1], type.count)
    return call_exactly(make, Builtin(instruction, type, given[:1] if name in ("ctlz", "cttz") else given))


def _exponent(make: Expander, value: Value) -> Value:
    if value.type.scalar.bits > 32:
        value = make.at_least(make.at_most(value, (1 << 31) - 1), -(1 << 31))
    return make.resize(value, value.type.with_scalar(I32), signed=True)


def _pair(make: Expander, instruction: str, call: Instruction) -> Value:
    """The instruction gives its second result through a pointer."""
    first, second = call.type.fields
    type = second.with_scalar(I32) if instruction == "ocl_frexp" else second
    slot = make.stack_slot(type)
    result = call_exactly(make, Builtin(instruction, first, [call.operands[0], slot]))
    other = make.load(type, slot)
    return make.structure(call.type, [result, other if type is second else make.resize(other, second, signed=True)])


def _reverse(make: Expander, value: Value, unit: int) -> Value:
    """Exchanges the halves, then the halves of those, and so on down to `unit` bits."""
    bits = value.type.scalar.bits
    step = bits // 2
    while step >= unit:
        mask = ((1 << bits) - 1) // ((1 << step) + 1)
        value = make.binary(op.OR, make.shl(make.and_(value, mask), step), make.and_(make.lshr(value, step), mask))
        step //= 2
    return value
