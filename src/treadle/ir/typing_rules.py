"""The typing rule of each instruction. The builder and the verifier both ask here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import ConstantInt
from treadle.ir.layout import field_number
from treadle.ir.types import I1, I32, LABEL, TOKEN, VOID, Type
from treadle.ir.values import Instruction, Value


def indexed_type(source: Type, operands: list[Value]) -> Type | None:
    """What a getelementptr on these operands points at, or None if its indices do not fit."""
    type = source
    for position in range(2, len(operands)):
        if type.kind == types.STRUCT:
            field = field_number(operands[position])
            if operands[position].type.scalar is not I32 or not 0 <= field < len(type.fields):
                return None
            type = type.fields[field]
        elif type.kind == types.ARRAY or type.is_vector:
            type = type.element
        else:
            return None
    return type


def gep_type(operands: list[Value]) -> Type:
    """A getelementptr's result: a vector of pointers if any operand is a vector."""
    for operand in operands:
        if operand.type.is_vector:
            return operand.type.with_scalar(operands[0].type.scalar)
    return operands[0].type


def member_type(type: Type, indices: list[int]) -> Type | None:
    """What extractvalue finds at these indices, or None if they do not fit."""
    for index in indices:
        if not type.is_aggregate or not 0 <= index < type.member_count:
            return None
        type = type.member(index)
    return type if indices else None


def is_value_type(type: Type) -> bool:
    """Whether an instruction's result can have this type."""
    return type.kind != types.FUNCTION and (type.kind != types.SPECIAL or type is TOKEN or type is types.X86_AMX)


def can_cast(opcode: int, source: Type, target: Type) -> bool:
    a, b = source.scalar, target.scalar
    if opcode == op.BITCAST:
        if a.is_pointer or b.is_pointer:
            return a is b and max(source.count, 1) == max(target.count, 1) and source.scalable == target.scalable
        bits = a.bits * max(source.count, 1)
        return bits != 0 and bits == b.bits * max(target.count, 1) and source.scalable == target.scalable
    if source.count != target.count or source.scalable != target.scalable:
        return False
    if op.is_resize(opcode):
        return a.is_int and b.is_int and (a.bits > b.bits if opcode == op.TRUNC else a.bits < b.bits)
    if opcode == op.FPTOUI or opcode == op.FPTOSI:
        return a.is_float and b.is_int
    if opcode == op.UITOFP or opcode == op.SITOFP:
        return a.is_int and b.is_float
    if opcode == op.FPTRUNC or opcode == op.FPEXT:
        return a.is_float and b.is_float and (a.bits > b.bits if opcode == op.FPTRUNC else a.bits < b.bits)
    if opcode == op.ADDRSPACECAST:
        return a.is_pointer and b.is_pointer and a is not b
    return a.is_int and b.is_pointer if opcode == op.INTTOPTR else a.is_pointer and b.is_int


def gep_problem(gep: Value) -> str:
    operands = gep.operands
    if not operands[0].type.scalar.is_pointer:
        return f"the base must be a pointer, not {operands[0].type}"
    for position, operand in enumerate(operands):
        type = operand.type
        if position and not type.scalar.is_int:
            return f"an index must be an integer, not {type}"
        if type.is_vector and (type.count != gep.type.count or type.scalable != gep.type.scalable):
            return "the vector operands differ in length"
    if len(operands) > 1 and not gep.source_type.is_sized():
        return f"{gep.source_type} has no size"
    if indexed_type(gep.source_type, operands) is None:
        return f"the indices do not fit {gep.source_type}"
    return _result(gep, gep_type(operands))


def _result(value: Value, type: Type) -> str:
    return "" if value.type is type else f"the result must be {type}, not {value.type}"


def _same(left: Value, right: Value) -> str:
    return "" if left.type is right.type else f"the operands differ in type: {left.type} and {right.type}"


def _arithmetic(inst: Instruction) -> str:
    type = inst.operands[0].type
    if not op.is_integer_binary(inst.opcode):
        if not type.scalar.is_float:
            return f"it needs floats, not {type}"
    elif not type.scalar.is_int:
        return f"it needs integers, not {type}"
    return _same(inst.operands[0], inst.operands[-1]) or _result(inst, type)


def _cast(inst: Instruction) -> str:
    source = inst.operands[0].type
    return "" if can_cast(inst.opcode, source, inst.type) else f"it cannot make {inst.type} of {source}"


def _compare(inst: Instruction) -> str:
    type = inst.operands[0].type
    if (inst.opcode == op.FCMP) != (op.compares_floats(inst.predicate)):
        return "the predicate is of the wrong kind"
    if not (type.scalar.is_float if inst.opcode == op.FCMP else type.scalar.is_int or type.scalar.is_pointer):
        return f"it cannot compare {type}"
    return _same(inst.operands[0], inst.operands[1]) or _result(inst, type.with_scalar(I1))


def _select(inst: Instruction) -> str:
    condition, type = inst.operands[0].type, inst.operands[1].type
    if condition is not I1 and condition is not type.with_scalar(I1):
        return f"the condition must be i1, or as long a vector of it, not {condition}"
    return _same(inst.operands[1], inst.operands[2]) or _copies(inst, type)


def _copies(inst: Instruction, type: Type) -> str:
    return _result(inst, type) if is_value_type(type) and type is not TOKEN else f"it cannot give {type}"


def _freeze(inst: Instruction) -> str:
    return _copies(inst, inst.operands[0].type)


def _phi(inst: Instruction) -> str:
    for operand in inst.operands:
        if operand.type is not inst.type:
            return f"it gives {inst.type}, and has an operand of {operand.type}"
    return _copies(inst, inst.type)


def _branch(inst: Instruction) -> str:
    opcode, operands = inst.opcode, inst.operands
    first = operands[0].type
    if opcode == op.COND_BR and first is not I1:
        return f"the condition must be i1, not {first}"
    if (opcode == op.SWITCH and not first.is_int) or (opcode == op.INDIRECT_BR and not first.is_pointer):
        return f"it cannot branch on {first}"
    for index in range(0 if opcode == op.BR else 1, len(operands)):
        operand = operands[index]
        if opcode == op.SWITCH and index % 2 == 0:
            if not isinstance(operand, ConstantInt) or operand.type is not first:
                return f"a case must be a constant {first}"
        elif operand.type is not LABEL:
            return "a target must be a block"
    if opcode == op.SWITCH and len(set(operands[2::2])) != len(operands) // 2 - 1:
        return "two cases have the same value"
    return ""


def _call(inst: Instruction) -> str:
    signature, count = inst.source_type, len(inst.operands) - inst.site.trailing
    if signature.kind != types.FUNCTION or not inst.callee.type.is_pointer:
        return "the callee must be a pointer to a function"
    wanted = signature.fields
    if count < len(wanted) or (count > len(wanted) and not signature.variadic):
        return f"it passes {count} arguments to a function that takes {len(wanted)}"
    for index, type in enumerate(wanted):
        if inst.operands[index].type is not type:
            return f"argument {index + 1} must be {type}, not {inst.operands[index].type}"
    return _result(inst, signature.element)


def _alloca(inst: Instruction) -> str:
    if not inst.operands[0].type.is_int:
        return "the count must be an integer"
    return _alignment(inst) if inst.source_type.is_sized() else f"{inst.source_type} has no size"


def _alignment(inst: Instruction) -> str:
    align = inst.align
    return "" if 0 < align <= 1 << 32 and not align & (align - 1) else "the alignment must be a power of two up to 2^32"


def accessed_type(inst: Instruction) -> Type:
    """What a load, store or atomic operation reads or writes."""
    return inst.type if inst.opcode == op.LOAD else inst.operands[0 if inst.opcode == op.STORE else 1].type


def _access(inst: Instruction) -> str:
    opcode, atomic, type = inst.opcode, inst.atomic, accessed_type(inst)
    if not inst.address.type.is_pointer:
        return f"the address must be a pointer, not {inst.address.type}"
    if not type.is_sized():
        return f"{type} has no size"
    if atomic is None:
        return "it needs an ordering" if op.is_always_atomic(opcode) else _alignment(inst)
    scalar = type.scalar
    bits = scalar.bits * max(type.count, 1)
    if type.scalable or not (scalar.is_pointer or (bits >= 8 and not bits & (bits - 1))):
        return f"{type} cannot be accessed atomically"
    barred = (
        [op.UNORDERED] if op.is_always_atomic(opcode) else [op.ACQ_REL, op.RELEASE if opcode == op.LOAD else op.ACQUIRE]
    )
    if atomic.ordering in barred:
        return f"it cannot be {op.ORDERINGS[atomic.ordering]}"
    return _alignment(inst)


def _compare_exchange(inst: Instruction) -> str:
    type, atomic = inst.operands[1].type, inst.atomic
    if not (type.is_int or type.is_pointer):
        return f"it needs integers or pointers, not {type}"
    if atomic is not None and atomic.failure not in (op.MONOTONIC, op.ACQUIRE, op.SEQ_CST):
        return "the ordering on failure must be monotonic, acquire or seq_cst"
    return _same(inst.operands[1], inst.operands[2]) or _access(inst)


def _read_modify_write(inst: Instruction) -> str:
    type, operation = inst.operands[1].type, op.RMW_OPERATIONS[inst.predicate]
    if operation == "xchg":
        fits = type.is_int or type.is_float or type.is_pointer
    else:
        fits = type.scalar.is_float if operation.startswith("f") else type.is_int
    return (_access(inst) or _result(inst, type)) if fits else f"{operation} cannot work on {type}"


def _fence(inst: Instruction) -> str:
    atomic = inst.atomic
    is_ordered = atomic is not None and (op.acquires(atomic.ordering) or op.releases(atomic.ordering))
    return "" if is_ordered else "the ordering must be acquire or stronger"


def _element(inst: Instruction) -> str:
    type = inst.operands[0].type
    if not type.is_vector or not inst.operands[-1].type.is_int:
        return "it needs a vector and an integer index"
    if inst.opcode == op.EXTRACT_ELEMENT:
        return _result(inst, type.element)
    return _result(inst, type) if inst.operands[1].type is type.element else f"the element must be {type.element}"


def _shuffle(inst: Instruction) -> str:
    type = inst.operands[0].type
    if not type.is_vector:
        return f"it needs vectors, not {type}"
    if not inst.indices or not all(-1 <= lane < 2 * type.count for lane in inst.indices):
        return "the mask names a lane that does not exist"
    wanted = types.vector(type.element, len(inst.indices), type.scalable)
    return _same(inst.operands[0], inst.operands[1]) or _result(inst, wanted)


def _member(inst: Instruction) -> str:
    type = inst.operands[0].type
    member = member_type(type, inst.indices)
    if member is None:
        return f"{type} has no member at these indices"
    if inst.opcode == op.EXTRACT_VALUE:
        return _result(inst, member)
    return _result(inst, type) if inst.operands[1].type is member else f"the member must be {member}"


def _va_arg(inst: Instruction) -> str:
    return _copies(inst, inst.type)


def _untyped(inst: Instruction) -> str:
    return ""


def _rule_for(opcode: int) -> Callable[[Instruction], str]:
    if op.is_binary(opcode) or opcode == op.FNEG:
        return _arithmetic
    if op.is_cast(opcode):
        return _cast
    if op.is_call(opcode):
        return _call
    if op.is_branch(opcode) or opcode == op.INDIRECT_BR:
        return _branch
    others: dict[int, Callable[[Instruction], str]] = {
        op.ICMP: _compare, op.FCMP: _compare, op.SELECT: _select, op.FREEZE: _freeze, op.PHI: _phi, op.GEP: gep_problem,
        op.ALLOCA: _alloca, op.LOAD: _access, op.STORE: _access, op.CMPXCHG: _compare_exchange, op.FENCE: _fence,
        op.ATOMIC_RMW: _read_modify_write, op.EXTRACT_ELEMENT: _element, op.INSERT_ELEMENT: _element,
        op.SHUFFLE: _shuffle, op.EXTRACT_VALUE: _member, op.INSERT_VALUE: _member, op.VA_ARG: _va_arg,
    }  # fmt: skip
    return others.get(opcode, _untyped)


_RULES: Final = [_rule_for(row.code) for row in op.TABLE]


def holds_floats(type: Type) -> bool:
    """Whether a phi, select or call of this type may carry fast-math flags."""
    if type.kind == types.STRUCT and not type.name and len(set(type.fields)) == 1:
        type = type.fields[0]
    while type.kind == types.ARRAY:
        type = type.element
    return type.scalar.is_float


def problem_with(inst: Instruction) -> str:
    """What is wrong with an instruction taken alone, or "" if nothing is."""
    opcode = inst.opcode
    # The commonest are called directly, which the compiled build does far more cheaply than through the table.
    if opcode == op.LOAD or opcode == op.STORE:
        problem = _access(inst)
    elif opcode == op.CALL:
        problem = _call(inst)
    elif opcode == op.ALLOCA:
        problem = _alloca(inst)
    elif opcode == op.GEP:
        problem = gep_problem(inst)
    elif op.is_binary(opcode):
        problem = _arithmetic(inst)
    else:
        problem = _RULES[opcode](inst)
    if not problem and inst.flags & op.FAST and opcode != op.FCMP and not holds_floats(inst.type):
        problem = f"fast-math flags need floats, not {inst.type}"
    if not problem and inst.type is VOID and inst.name:
        problem = "it gives no value, and so cannot have a name"
    return f"invalid {op.TABLE[opcode].name}: {problem}" if problem else ""
