"""Constant folding. A result may be more defined than the instruction: `undef` counts as zero where that is simple."""

from __future__ import annotations

import math
from typing import Final

from treadle.ir import arithmetic, floats, memory_image, types
from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, TRUE, Constant, ConstantFloat, ConstantInt, Undef, as_constant, wrap
from treadle.ir.intrinsics import Intrinsic
from treadle.ir.limits import MAX_COMPILED_INTEGER_BITS, MAX_COMPILED_LANES
from treadle.ir.module import Function, GlobalVariable, Module
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value

_LEAST_NORMAL_FLOAT: Final = 2.0**-126


def fold(module: Module, inst: Instruction, operands: list[Value]) -> Constant | None:
    """The value of an instruction if it had these operands, or None if that is not a known constant."""
    given: list[Constant] = []
    for operand in operands:
        if not isinstance(operand, Constant) or not _is_foldable(operand.type):
            return None
        given.append(operand)
    opcode, type = inst.opcode, inst.type
    if not _is_foldable(type):
        return None
    if opcode == op.GEP:
        return _gep(module, inst, operands)
    if opcode == op.LOAD:
        return fold_load(module, given[0], type) if inst.is_plain_access() else None
    if opcode == op.BITCAST and type.count != given[0].type.count:
        return _bitcast(module, given[0], type)
    if op.is_member_access(opcode):
        return _rearrange(module, inst, given)
    if opcode == op.CALL:
        callee = given.pop()
        if not isinstance(callee, Function) or callee.intrinsic is None or callee.value_type is not inst.source_type:
            return None
        if callee.intrinsic.effects or not given or inst.site.bundles or type.is_vector != given[0].type.is_vector:
            return None
        return _each_lane(module, inst, callee.intrinsic, given)
    return _each_lane(module, inst, None, given) if op.is_lanewise(opcode) else None


def _is_foldable(type: Type) -> bool:
    if type.is_aggregate:
        return type.count <= MAX_COMPILED_LANES
    return not type.scalable and type.count <= MAX_COMPILED_LANES and type.scalar.bits <= MAX_COMPILED_INTEGER_BITS


def _each_lane(module: Module, inst: Instruction, row: Intrinsic | None, operands: list[Constant]) -> Constant | None:
    type = inst.type
    if not type.is_vector:
        return _scalar(module, inst, row, type, operands)
    lanes: list[Constant] = []
    for index in range(type.count):
        arguments: list[Constant] = []
        for operand in operands:
            argument = module.constants.member(operand, index) if operand.type.is_vector else operand
            if argument is None:
                return None
            arguments.append(argument)
        lane = _scalar(module, inst, row, type.element, arguments)
        if lane is None:
            return None
        lanes.append(lane)
    return module.constants.aggregate(type, lanes)


def _scalar(
    module: Module, inst: Instruction, row: Intrinsic | None, type: Type, operands: list[Constant]
) -> Constant | None:
    opcode, constants, first = inst.opcode, module.constants, operands[0]
    if opcode == op.SELECT:
        if isinstance(first, Undef):
            return constants.poison(type) if first.is_poison else operands[2]
        return operands[1] if first is TRUE else operands[2] if first is FALSE else None
    if opcode == op.FREEZE:
        if isinstance(first, Undef):
            return constants.zero(type) if type.kind != types.TARGET else None
        return first if not first.operands or isinstance(first, (Function, GlobalVariable)) else None
    for index, operand in enumerate(operands):
        if isinstance(operand, Undef):
            if operand.is_poison:
                return None if row is not None else constants.poison(type)
            if opcode == op.BITCAST or opcode == op.ADDRSPACECAST or (opcode == op.TRUNC and not inst.flags):
                return constants.undef(type)
            if row is not None or inst.flags & op.POISON_FLAGS:
                return None
            operands[index] = constants.zero(operand.type)
    if operands[0].type is types.FLOAT and opcode != op.BITCAST and _may_be_flushed(inst, operands):
        return None
    if row is not None:
        return _intrinsic(module, row, type, operands)
    if op.is_cast(opcode):
        return fold_cast(module, opcode, operands[0], type, inst.flags)
    if opcode == op.FNEG:
        first = operands[0]
        is_plain = isinstance(first, ConstantFloat) and type is not types.PPC_FP128
        return constants.float_bits(type, _float_bits(first) ^ floats.sign_bit(type)) if is_plain else None
    if opcode == op.ICMP or opcode == op.FCMP:
        return fold_compare(inst.predicate, operands[0], operands[1])
    return fold_binary(module, opcode, operands[0], operands[1], inst.flags)


def _may_be_flushed(inst: Instruction, operands: list[Constant]) -> bool:
    """Whether the instruction might see zero where an operand is a subnormal `float`."""
    for operand in operands:
        if isinstance(operand, ConstantFloat) and 0 < abs(operand.value) < _LEAST_NORMAL_FLOAT:
            return inst.parent is None or inst.parent.function.attributes.function.flushes_subnormals()
    return False


def _float_bits(constant: Constant) -> int:
    assert isinstance(constant, ConstantFloat)
    return constant.bits


def _real(module: Module, type: Type, value: float) -> Constant:
    """Hosts differ in the sign and payload of a NaN that arithmetic makes, so all become the same one."""
    constants = module.constants
    return constants.float_bits(type, floats.quiet_nan(type)) if math.isnan(value) else constants.real(type, value)


def fold_binary(module: Module, opcode: int, left: Constant, right: Constant, flags: int = 0) -> Constant | None:
    """A binary operator on two scalars."""
    type = left.type
    if isinstance(left, ConstantInt) and isinstance(right, ConstantInt):
        result = arithmetic.integer_binary(opcode, flags, left.value, right.value, type.bits)
        return module.constants.poison(type) if result is None else module.constants.scalar_integer(type, result)
    if isinstance(left, ConstantFloat) and isinstance(right, ConstantFloat) and floats.fits_double(type):
        return _real(module, type, arithmetic.float_binary(opcode, left.value, right.value))
    return None


def fold_compare(predicate: int, left: Constant, right: Constant) -> Constant | None:
    """A comparison of two scalars."""
    if isinstance(left, ConstantInt) and isinstance(right, ConstantInt):
        holds = arithmetic.integer_compare(predicate, left.value, right.value)
    elif isinstance(left, ConstantFloat) and isinstance(right, ConstantFloat) and floats.fits_double(left.type):
        holds = arithmetic.float_compare(predicate, left.value, right.value)
    elif left is right and left.type.is_pointer:
        holds = arithmetic.integer_compare(predicate, 0, 0)
    elif predicate in (op.EQ, op.NE) and right.is_zero() and _is_not_null(left):
        holds = predicate == op.NE
    else:
        return None
    return TRUE if holds else FALSE


def _is_not_null(pointer: Constant) -> bool:
    if not isinstance(pointer, (Function, GlobalVariable)):
        return False
    return pointer.type.space == 0 and pointer.linkage != "extern_weak"


def fold_cast(module: Module, opcode: int, value: Constant, type: Type, flags: int = 0) -> Constant | None:
    """A cast of a scalar. One of an address gives a constant expression."""
    constants = module.constants
    if opcode == op.BITCAST:
        return _bitcast(module, value, type)
    if op.is_address_cast(opcode):
        if value.is_zero() and opcode != op.ADDRSPACECAST:
            return constants.zero(type)
        if opcode == op.ADDRSPACECAST == value.opcode and value.type.space == 0 and value.operands[0].type is type:
            return as_constant(value.operands[0])
        return constants.expression(opcode, type, [value])
    if isinstance(value, ConstantInt):
        number = value.value if opcode == op.SEXT or opcode == op.SITOFP else value.unsigned
        if (
            (flags & op.NNEG and value.value < 0)
            or (flags & op.NUW and number >> type.bits)
            or (flags & op.NSW and wrap(value.value, type.bits) != value.value)
        ):
            return constants.poison(type)
        if type.is_int:
            return constants.scalar_integer(type, number)
        return constants.float_bits(type, floats.round_ratio(type, number)) if type in floats.FRACTION_BITS else None
    if not isinstance(value, ConstantFloat) or not floats.fits_double(value.type):
        return None
    real = value.value
    if type.is_float:
        return _real(module, type, real) if type in floats.FRACTION_BITS else None
    if not math.isfinite(real) or arithmetic.saturate(int(real), type.bits, opcode == op.FPTOSI) != int(real):
        return constants.poison(type)
    return constants.scalar_integer(type, int(real))


def _bitcast(module: Module, value: Constant, type: Type) -> Constant | None:
    if value.type is type:
        return value
    if isinstance(value, Undef):
        return module.constants.undef(type, value.is_poison)
    bits = memory_image.bits_of(value, module.layout)
    return None if bits is None else memory_image.from_bits(module, type, bits)


def _gep(module: Module, inst: Instruction, operands: list[Value]) -> Constant | None:
    base = as_constant(operands[0])
    if any(isinstance(operand, Undef) and operand.is_poison for operand in operands):
        return module.constants.poison(inst.type)
    if inst.type.is_vector or not all(isinstance(index, ConstantInt) for index in operands[1:]):
        return None
    if all(as_constant(index).is_zero() for index in operands[1:]):
        return base
    if base.opcode == op.GEP and base.operands[0].opcode == op.GEP:
        return None  # keeps the depth of a constant independent of the length of the program
    return module.constants.expression(op.GEP, inst.type, operands, inst.flags, inst.source_type)


def fold_load(module: Module, address: Value, type: Type) -> Constant | None:
    """What a load finds, if its address is a constant offset into a constant variable."""
    offset = 0
    while address.opcode == op.GEP or address.opcode == op.ADDRSPACECAST:
        if address.opcode == op.GEP:
            steps = module.layout.offsets(address)
            if steps is None or steps.indices:
                return None
            offset += steps.constant
        address = address.operands[0]
    contents = address.known_contents() if isinstance(address, GlobalVariable) else None
    return None if contents is None else memory_image.read_constant(module, contents, offset, type)


def _rearrange(module: Module, inst: Instruction, operands: list[Constant]) -> Constant | None:
    opcode, constants, whole = inst.opcode, module.constants, operands[0]
    if opcode == op.SHUFFLE:
        first, second = constants.members(whole), constants.members(operands[1])
        if first is None or second is None:
            return None
        lanes = [*first, *second, constants.poison(inst.type.element)]
        return constants.aggregate(inst.type, [lanes[index] for index in inst.indices])
    path = inst.indices
    if opcode == op.EXTRACT_ELEMENT or opcode == op.INSERT_ELEMENT:
        lane = operands[-1]
        if not isinstance(lane, ConstantInt):
            return None
        if lane.unsigned >= whole.type.count:
            return constants.poison(inst.type)
        path = [lane.unsigned]
    if opcode == op.INSERT_ELEMENT or opcode == op.INSERT_VALUE:
        return _replace_member(module, whole, path, operands[1])
    for index in path:
        member = constants.member(whole, index)
        if member is None:
            return None
        whole = member
    return whole


def _replace_member(module: Module, whole: Constant, path: list[int], new: Constant) -> Constant | None:
    if not path:
        return new
    members = module.constants.members(whole) if _is_foldable(whole.type) else None
    changed = None if members is None else _replace_member(module, members[path[0]], path[1:], new)
    if members is None or changed is None:
        return None
    members[path[0]] = changed
    return module.constants.aggregate(whole.type, members)


def _intrinsic(module: Module, row: Intrinsic, type: Type, operands: list[Constant]) -> Constant | None:
    constants, source, name = module.constants, operands[0].type, row.name
    integers = [operand.value for operand in operands if isinstance(operand, ConstantInt)]
    if len(integers) == len(operands):
        if row.evaluate is not None:
            result = row.evaluate(integers, source.bits)
            return constants.poison(type) if result is None else constants.scalar_integer(type, result)
        wrapped = None if row.opcode < 0 else fold_binary(module, row.opcode, operands[0], operands[1])
        if wrapped is None:
            return None
        overflow = arithmetic.overflows(row.opcode, integers[0], integers[1], source.bits, row.is_signed)
        return constants.aggregate(type, [wrapped, TRUE if overflow else FALSE])
    reals = [operand.value for operand in operands if isinstance(operand, ConstantFloat)]
    if len(reals) != len(operands) or not floats.fits_double(source):
        return None
    if name == "llvm.fabs" or name == "llvm.copysign":
        sign = _float_bits(operands[1]) & floats.sign_bit(type) if len(operands) > 1 else 0
        return constants.float_bits(type, _float_bits(operands[0]) & ~floats.sign_bit(type) | sign)
    if name == "llvm.fma" or name == "llvm.fmuladd":
        fused = arithmetic.fused_multiply_add(type, reals[0], reals[1], reals[2])
        return _real(module, type, floats.from_bits(type, fused))
    return None if row.evaluate_real is None else _real(module, type, row.evaluate_real(reals))
