"""What a pexe can hold. Each rule gives a problem, or "" if there is none.

A pointer counts as the i32 that it becomes. Hints that change no result, such as nsw or a function's attributes,
are no problem, and are left out of the file.
"""

from __future__ import annotations

from typing import Final

from treadle.errors import Place, TreadleError, UnsupportedError
from treadle.formats.pnacl import codes
from treadle.formats.pnacl.intrinsics import BY_FULL_NAME
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import AttributeList
from treadle.ir.constants import Constant, ConstantBytes, ConstantFloat, ConstantInt, Undef
from treadle.ir.limits import MAX_NESTING
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module
from treadle.ir.types import DOUBLE, FLOAT, I1, I8, I16, I32, I64, LABEL, PTR, VOID, Type, vector
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import InlineAsm, Instruction, Value

TYPES: Final = [
    VOID, I1, I8, I16, I32, I64, FLOAT, DOUBLE, vector(I8, 16), vector(I16, 8), vector(I32, 4), vector(FLOAT, 4),
    vector(I1, 4), vector(I1, 8), vector(I1, 16),
]  # fmt: skip
TYPE_NUMBERS: Final = {type: number for number, type in enumerate(TYPES)} | {PTR: TYPES.index(I32)}

_OPCODES: Final = {
    *codes.OPERATOR_NUMBERS, op.RET, op.BR, op.COND_BR, op.SWITCH, op.UNREACHABLE, op.CALL, op.ICMP, op.FCMP, op.SELECT,
    op.PHI, op.ALLOCA, op.LOAD, op.STORE, op.EXTRACT_ELEMENT, op.INSERT_ELEMENT, op.PTRTOINT, op.INTTOPTR,
}  # fmt: skip
_LACKING_FLAGS: Final = {
    op.VOLATILE: "volatile accesses", op.FAST: "fast-math flags", op.MUSTTAIL: "musttail",
    op.INALLOCA | op.SWIFTERROR: "special allocas",
}  # fmt: skip
_HINTS: Final = ("preemption", "unnamed_addr")


def is_pointer_cast(value: Value) -> bool:
    """Whether it is a cast among ptr and i32, which leaves no trace in a pexe."""
    opcode = value.opcode
    if opcode == op.PTRTOINT:
        return value.type is I32 and value.operands[0].type is PTR
    return value.type is PTR and (opcode == op.BITCAST or (opcode == op.INTTOPTR and value.operands[0].type is I32))


def uncast(value: Value) -> Value:
    """The value under any pointer casts. It is still a cast if they go round in a circle, as dead code's may."""
    for _ in range(MAX_NESTING):
        if not is_pointer_cast(value):
            break
        value = value.operands[0]
    return value


def restriction(inst: Instruction) -> str:
    """The rules that an instruction can break although a record can spell it."""
    opcode = inst.opcode
    if op.is_integer_binary(opcode) and not op.is_logic(opcode):
        return f"{op.TABLE[opcode].name} cannot work on {inst.type}" if inst.type.scalar is I1 else ""
    if opcode == op.LOAD or opcode == op.STORE:
        type = accessed_type(inst)
        if type.scalar is I1:
            return f"{type} cannot be loaded or stored"
        allowed = [type.element.bits // 8] if type.is_vector else [1, type.bits // 8] if type.is_float else [1]
        if inst.align not in allowed:
            wanted = " or ".join([str(each) for each in allowed])
            return f"a {op.TABLE[opcode].name} of {type} must have alignment {wanted}, not {inst.align}"
    elif opcode == op.EXTRACT_ELEMENT or opcode == op.INSERT_ELEMENT:
        index, count = inst.operands[-1], inst.operands[0].type.count
        if index.type is not I32:
            return f"a vector's index must be i32, not {index.type}"
        if not isinstance(index, ConstantInt) or not 0 <= index.value < count:
            return f"a vector's index must be a constant below {count}"
    elif opcode == op.SWITCH and inst.operands[0].type is I1:
        return "a switch cannot branch on i1"
    elif opcode == op.ALLOCA:
        if inst.operands[0].type is not I32:
            return f"an alloca's size must be i32, not {inst.operands[0].type}"
        if inst.source_type is not I8:
            return f"an alloca must be of i8, not {inst.source_type}"
        return _alignment_problem(inst.align)
    return ""


def _alignment_problem(align: int) -> str:
    return f"an alignment of {align} is past the limit of {codes.MAX_ALIGN}" if align > codes.MAX_ALIGN else ""


def _type_problem(type: Type) -> str:
    return "" if type in TYPE_NUMBERS or type is LABEL else f"PNaCl has no type {type}"


def _operand_problem(operand: Value) -> str:
    value = uncast(operand)
    if is_pointer_cast(value):
        return f"pointer casts nest past the limit of {MAX_NESTING}"
    if isinstance(value, InlineAsm):
        return "PNaCl has no inline assembly"
    if value.type not in TYPE_NUMBERS or not isinstance(value, Constant):
        return _type_problem(value.type)
    if isinstance(value, (ConstantInt, ConstantFloat, Undef, GlobalValue)) or (value.type is PTR and value.is_zero()):
        return ""
    if value.opcode != op.NONE:
        return f"PNaCl has no constant expressions, such as this '{op.TABLE[value.opcode].name}'"
    return "PNaCl has no vector constant but undef"


def _interface_problem(type: Type, convention: str, attributes: AttributeList) -> str:
    if type.variadic:
        return "PNaCl has no variadic functions"
    if len(type.fields) > codes.MAX_PARAMETERS:
        return f"{len(type.fields)} parameters are past the limit of {codes.MAX_PARAMETERS}"
    if convention:
        return f"PNaCl has no calling convention {convention}"
    for each in [attributes.result, *attributes.parameters]:
        if each.items:
            return f"PNaCl has no attributes of parameters or results, such as '{next(iter(each.items))}'"
    for part in [type.element, *type.fields]:
        if part not in TYPE_NUMBERS:
            return f"PNaCl has no type {part}"
    return ""


def _call_problem(call: Instruction) -> str:
    callee, site = call.callee, call.site
    if site.bundles:
        return "PNaCl has no operand bundles"
    if isinstance(callee, Function) and callee.name.startswith("llvm."):
        return "" if callee.name in BY_FULL_NAME else f"PNaCl has no intrinsic {callee}"
    return _interface_problem(call.source_type, site.convention, site.attributes)


def _instruction_problem(inst: Instruction) -> str:
    opcode = inst.opcode
    if opcode not in _OPCODES:
        return f"PNaCl has no '{op.TABLE[opcode].name}'"
    if (opcode == op.PTRTOINT or opcode == op.INTTOPTR) and not is_pointer_cast(inst):
        return f"an address is an i32, and this casts {inst.operands[0].type} to {inst.type}"
    if inst.atomic is not None:
        return "PNaCl has no atomic accesses, only the intrinsics llvm.nacl.atomic.*"
    for flags, what in _LACKING_FLAGS.items():
        if inst.flags & flags:
            return f"PNaCl has no {what}"
    if inst.metadata is not None or inst.records is not None or inst.loc.debug is not None:
        return "PNaCl has no metadata or debug info"
    problem = _call_problem(inst) if opcode == op.CALL else _type_problem(inst.type)
    for operand in inst.operands:
        problem = problem or _operand_problem(operand)
    return problem or restriction(inst)


def relocation(part: Value) -> tuple[GlobalValue, int] | None:
    """The global and the addend of an initialiser that is an address."""
    addend = 0
    if part.opcode == op.ADD:
        right = part.operands[1]
        if isinstance(right, ConstantInt):
            part, addend = part.operands[0], right.unsigned
    target = uncast(part)
    return (target, addend) if part.type is I32 and isinstance(target, GlobalValue) else None


def is_compound(type: Type) -> bool:
    return type.kind == types.STRUCT and type.packed and bool(type.fields)


def initialisers(variable: GlobalVariable) -> list[Constant]:
    """The parts of a defined variable's contents."""
    contents = variable.initializer
    assert contents is not None
    return (variable.module.constants.members(contents) if is_compound(contents.type) else None) or [contents]


def _variable_problem(variable: GlobalVariable) -> str:
    if variable.is_declaration:
        return "a variable must have an initialiser"
    if variable.name.startswith("llvm."):
        return "PNaCl has no special variables"
    for part in initialisers(variable):
        is_bytes = isinstance(part, ConstantBytes) or (
            part.is_zero() and part.type.kind == types.ARRAY and part.type.element is I8
        )
        if not is_bytes and relocation(part) is None:
            wanted = "an array of i8, an address as an i32, or a packed structure of those"
            return f"a variable must hold {wanted}, not this {part.type}"
        if part.type.count > codes.WORD:
            return f"{part.type.count} bytes do not fit in 32-bit addresses"
    return _alignment_problem(variable.align)


def _global_problem(value: GlobalValue) -> str:
    if value.linkage != "external" and value.linkage != "internal":
        return f"PNaCl has no {value.linkage} linkage"
    for key in value.properties:
        if key not in _HINTS:
            return f"PNaCl has no '{key}'"
    if value.comdat is not None or value.metadata or value.type is not PTR:
        return "PNaCl has no comdats, metadata or address spaces"
    if isinstance(value, GlobalVariable):
        return _variable_problem(value)
    if not isinstance(value, Function):
        return "PNaCl has no aliases"
    if value.align or value.operands:
        return "a function can have no alignment, prefix, prologue or personality"
    if value.name.startswith("llvm."):
        return ""  # it is judged where it is called
    return _interface_problem(value.value_type, value.convention, value.attributes)


def refusal(owner: GlobalValue, inst: Instruction | None, problem: str) -> TreadleError:
    """An error for a problem with a global, or with an instruction in it."""
    place = (None if inst is None else inst.loc.place()) or owner.loc.place() or Place(owner.module.name)
    return UnsupportedError(f"{'' if inst is None else 'in '}{owner}: {problem}", place)


def misfits(module: Module) -> list[TreadleError]:
    """An error for each thing in a valid module that a pexe cannot hold."""
    found: list[TreadleError] = []
    if module.assembly:
        found.append(UnsupportedError("PNaCl has no module-level assembly", Place(module.name)))
    if module.layout.big_endian:
        found.append(UnsupportedError("PNaCl is little-endian, and this module is not", Place(module.name)))
    for value in module.globals:
        problem = _global_problem(value)
        if problem:
            found.append(refusal(value, None, problem))
        if isinstance(value, Function):
            value.load_body()
            for inst in value.instructions():
                problem = _instruction_problem(inst)
                if problem:
                    found.append(refusal(value, inst, problem))
    return found
