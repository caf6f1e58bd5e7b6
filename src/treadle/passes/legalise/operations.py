"""Replaces each scalar operation that the target lacks with others, until all that are left are legal."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, TRUE, ConstantFloat, ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.intrinsics import Intrinsic
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function, intrinsic_name, intrinsic_of
from treadle.ir.types import BFLOAT, FLOAT, HALF, I1, I32, VOID, Type, integer
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.accesses import Access, is_legal_access
from treadle.passes.legalise.conversions import expand_conversion
from treadle.passes.legalise.floats import expand_float
from treadle.passes.legalise.integers import expand_division, expand_integer_intrinsic
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.manager import Context


def is_generic(name: str) -> bool:
    """Whether it names one of LLVM's own intrinsics, and not a vendor's."""
    return name.startswith("llvm.") and not name.startswith(("llvm.nvvm.", "llvm.amdgcn.", "llvm.spv."))


def is_legal_operation(inst: Instruction, legality: Legality, layout: DataLayout) -> bool:
    opcode, type, operands = inst.opcode, inst.type, inst.operands
    if op.is_terminator(opcode):
        return True
    if opcode == op.CALL:
        name = intrinsic_name(inst)
        return not is_generic(name) or legality.supports(
            name, operands[0].type if len(operands) > 1 else type, inst.flags
        )
    if op.is_integer_binary(opcode):
        return op.is_logic(opcode) or (
            type is not I1 and not (op.is_division(opcode) and type.bits > legality.widths[-1])
        )
    if op.is_float_binary(opcode) or opcode == op.FNEG or opcode == op.FCMP:
        return legality.supports(op.TABLE[opcode].name, operands[0].type, inst.flags)
    if opcode == op.LOAD or opcode == op.STORE:
        accessed = type if opcode == op.LOAD else operands[0].type
        return (
            inst.atomic is not None or accessed.is_aggregate or is_legal_access(accessed, inst.align, legality, layout)
        )
    if opcode == op.ICMP:
        return operands[0].type is not I1
    if op.is_float_conversion(opcode):
        return _fits(type, legality) and _fits(operands[0].type, legality) and legality.converts(operands[0].type, type)
    if opcode == op.PTRTOINT or opcode == op.PTRTOADDR:
        return _fits(type, legality)
    if opcode == op.GEP or opcode == op.INTTOPTR or opcode == op.ALLOCA:
        for operand in operands:
            if not _fits(operand.type, legality) and not (opcode == op.GEP and isinstance(operand, ConstantInt)):
                return False
    return True


def _fits(type: Type, legality: Legality) -> bool:
    return not type.is_int or type.bits in legality.widths


def expand_operations(function: Function, context: Context) -> bool:
    legality, layout = legality_of(context), function.module.layout
    work, changed = function.instructions(), False
    while work:  # from the end, so that each cut moves few instructions
        inst = work.pop()
        if inst.parent is None or is_legal_operation(inst, legality, layout):
            continue
        make = Expander.before(inst)
        _replace(inst, expand_operation(make, legality, inst))
        work += make.made
        changed = True
    return changed


def _replace(inst: Instruction, result: Value | None) -> None:
    """An intrinsic's structure is taken apart at once, since structures have been split by now."""
    if result is not None:
        inst.replace_uses(result)
    inst.erase()
    while isinstance(result, Instruction) and result.opcode == op.INSERT_VALUE:
        inner = result.operands[0]
        for user in result.users():
            if user.opcode == op.EXTRACT_VALUE and user.indices == result.indices:
                user.replace_with(result.operands[1])
            elif user.opcode == op.EXTRACT_VALUE:
                user.set_operand(0, inner)
        if not result.uses:
            result.erase()
        result = inner


def expand_operation(make: Expander, legality: Legality, inst: Instruction) -> Value | None:
    """The instruction's value, if it has one."""
    opcode, first = inst.opcode, inst.operands[0]
    row, name = intrinsic_of(inst), intrinsic_name(inst) or op.TABLE[opcode].name
    if opcode == op.LOAD or opcode == op.STORE:
        return Access(make, legality, inst).in_integers()
    if row is not None and row.is_hint:
        return None if inst.type is VOID else make.constants.zero(inst.type)
    if row is not None:
        found = _intrinsic(make, legality, row, inst)
    elif op.is_float_conversion(opcode):
        found = expand_conversion(make, legality, opcode, first, inst.type)
    elif first.type.is_float:
        found = expand_float(make, legality, name, inst)
    elif op.is_integer_binary(opcode) or opcode == op.ICMP:
        found = _arithmetic(make, legality, inst)
    else:
        found = _addressing(make, inst)
    if found is None:
        subject = f" on {first.type}" if len(inst.operands) > 1 else ""
        raise make.refusal(f"'{name}' from {first.type} to {inst.type}" if op.is_cast(opcode) else f"'{name}'{subject}")
    return found


def _arithmetic(make: Expander, legality: Legality, inst: Instruction) -> Value:
    opcode, (left, right) = inst.opcode, inst.operands
    if left.type is not I1:
        return expand_division(make, integer(legality.widths[-1]), opcode, left, right)
    if opcode == op.ICMP:
        if op.is_equality(inst.predicate):
            return make.xor(make.xor(left, right), TRUE if inst.predicate == op.EQ else FALSE)
        signed = op.is_signed(inst.predicate)
        return make.compare(inst.predicate, make.resize(left, I32, signed), make.resize(right, I32, signed))
    if op.is_wrapping(opcode):
        return make.binary(op.AND if opcode == op.MUL else op.XOR, left, right)
    # The only defined divisor is true, and the only defined shift is by nothing.
    return FALSE if op.is_remainder(opcode) else left


def _addressing(make: Expander, inst: Instruction) -> Value:
    """Brings the integers that meet a pointer to the pointer's own width."""
    opcode, operands = inst.opcode, inst.operands
    if opcode == op.PTRTOINT or opcode == op.PTRTOADDR:
        return make.resize(make.as_integer(operands[0]), inst.type)
    index = make.module.layout.index_type(inst.type.space)
    if opcode == op.GEP:
        steps = [each if isinstance(each, ConstantInt) else make.resize(each, index, True) for each in operands[1:]]
        return make.insert(inst.copy([operands[0], *steps]))
    return make.insert(inst.copy([make.resize(operands[0], index)]))


def _intrinsic(make: Expander, legality: Legality, row: Intrinsic, call: Instruction) -> Value | None:
    name, first = row.name.removeprefix("llvm."), call.operands[0]
    if row.is_identity:
        return first
    if name == "is.constant":
        return TRUE if isinstance(first, (ConstantInt, ConstantFloat)) else FALSE
    if name == "objectsize":
        return make.integer(call.type, 0 if call.operands[1] is TRUE else -1)
    if name == "ptrmask":
        bits = make.as_integer(first)
        return make.from_integer(make.and_(bits, make.resize(call.operands[1], bits.type)), first.type)
    if name == "load.relative":
        return make.advance(first, make.load(I32, make.advance(first, call.operands[1])))
    if name == "convert.from.fp16":
        half = make.from_integer(first, HALF)
        if call.type is BFLOAT:
            return make.cast(op.FPTRUNC, make.cast(op.FPEXT, half, FLOAT), BFLOAT)
        return make.cast(op.FPEXT, half, call.type)
    if first.type.is_float:
        return expand_float(make, legality, name, call)
    return expand_integer_intrinsic(make, legality, row, call) if first.type.is_int else None
