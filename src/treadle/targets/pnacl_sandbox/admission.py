"""Lists what the sandbox can confine, and refuses all else.

That is PNaCl's subset, and what the optimiser makes of it: getelementptr, pointers as values, other widths, vector
constants and a few more intrinsics. Functions may be declared without a body, for a linker to find.
"""

from __future__ import annotations

from typing import Final

from treadle.errors import Place, UnsupportedError
from treadle.formats.pnacl.intrinsics import BY_FULL_NAME, argument_problem
from treadle.formats.pnacl.subset import TYPE_NUMBERS, refusal
from treadle.ir import opcodes as op
from treadle.ir.attributes import AttributeList
from treadle.ir.limits import MAX_COMPILED_INTEGER_BITS
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module
from treadle.ir.triples import architecture
from treadle.ir.types import DOUBLE, FLOAT, LABEL, Type
from treadle.ir.values import InlineAsm, Instruction

TRANSFERS: Final = ("llvm.memcpy", "llvm.memmove", "llvm.memset")
HINTS: Final = ("llvm.lifetime.start", "llvm.lifetime.end", "llvm.assume")
ARITHMETIC: Final = {
    f"llvm.{name}"
    for name in "abs bitreverse bswap copysign ctlz ctpop cttz fabs fshl fshr smax smin sqrt umax umin".split()
}

_ADMITTED: Final = frozenset(
    "ret br switch unreachable call add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem "
    "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast fneg freeze icmp fcmp select "
    "phi getelementptr alloca load store extractelement insertelement shufflevector".split()
)
_COPYING_ATTRIBUTES: Final = ("byval", "inalloca", "preallocated")


def admit(module: Module) -> None:
    layout = module.layout
    if architecture(module.triple) != "le32" or layout.big_endian or layout.pointer_bits() != 32:
        raise UnsupportedError("the sandbox takes only modules with PNaCl's triple and layout", Place(module.name))
    if module.assembly:
        raise UnsupportedError("PNaCl has no module-level assembly", Place(module.name))
    for value in module.globals:
        problem = _global_problem(value)
        if problem:
            raise refusal(value, None, problem)
        if isinstance(value, Function):
            value.load_body()
            for inst in value.instructions():
                problem = _instruction_problem(inst)
                if problem:
                    raise refusal(value, inst, problem)


def is_intrinsic(function: Function) -> bool:
    return function.intrinsic is not None or function.name.startswith("llvm.")


def _global_problem(value: GlobalValue) -> str:
    if value.type.space or "thread_local" in value.properties or "section" in value.properties:
        return "PNaCl has no address spaces, thread-local variables or sections"
    if isinstance(value, GlobalVariable):
        if value.name.startswith("llvm."):
            return "PNaCl has no special variables"
        return "a variable must have an initialiser" if value.is_declaration else ""
    if not isinstance(value, Function):
        return "PNaCl has no aliases"
    if value.operands:
        return "a function can have no prefix, prologue or personality"
    return "" if is_intrinsic(value) else _interface_problem(value.value_type, value.attributes)


def _interface_problem(type: Type, attributes: AttributeList) -> str:
    if type.variadic:
        return "PNaCl has no variadic functions"
    for part in [type.element, *type.fields]:
        if part not in TYPE_NUMBERS:
            return f"PNaCl has no type {part}"
    for each in attributes.parameters:
        for name in _COPYING_ATTRIBUTES:
            if each.has(name):
                return f"PNaCl has no '{name}'"
    return ""


def _type_problem(type: Type) -> str:
    if type in TYPE_NUMBERS or type is LABEL:
        return ""
    scalar = type.scalar
    is_number = scalar.is_int or scalar is FLOAT or scalar is DOUBLE
    if is_number and not type.scalable and scalar.bits * max(type.count, 1) <= MAX_COMPILED_INTEGER_BITS:
        return ""
    return f"PNaCl has no type {type}"


def _instruction_problem(inst: Instruction) -> str:
    if not is_admitted(inst.opcode):
        return f"PNaCl has no '{op.TABLE[inst.opcode].name}'"
    if inst.atomic is not None:
        return "PNaCl has no atomic accesses, only the intrinsics llvm.nacl.atomic.*"
    problem = _call_problem(inst) if inst.opcode == op.CALL else ""
    for operand in inst.operands:
        problem = problem or _type_problem(operand.type)
    return problem or _type_problem(inst.type)


def _call_problem(call: Instruction) -> str:
    callee = call.callee
    if isinstance(callee, InlineAsm) or call.site.bundles:
        return "PNaCl has no inline assembly or operand bundles"
    if not isinstance(callee, Function) or not is_intrinsic(callee):
        return _interface_problem(call.source_type, call.site.attributes)
    name = "" if callee.intrinsic is None else callee.intrinsic.name
    if callee.name in BY_FULL_NAME or name in ARITHMETIC or name in TRANSFERS or name in HINTS:
        return argument_problem(call)
    return f"PNaCl has no intrinsic {callee}"


def is_admitted(opcode: int) -> bool:
    return op.TABLE[opcode].name in _ADMITTED
