"""PNaCl's ABI: what a pexe can hold, and the further rules of a finished program."""

from __future__ import annotations

from typing import Final

from treadle.errors import Place, TreadleError, UnsupportedError
from treadle.formats.pnacl.intrinsics import argument_problem
from treadle.formats.pnacl.subset import is_pointer_cast, misfits, refusal
from treadle.ir import opcodes as op
from treadle.ir.module import Function, GlobalValue, Module, intrinsic_of
from treadle.ir.types import Type
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Instruction

ENTRY: Final = "_start"


def violations(module: Module) -> list[TreadleError]:
    """An error for each thing in a valid module that is outside PNaCl's ABI."""
    found = misfits(module)
    for value in module.globals:
        problem = _global_problem(value)
        if problem:
            found.append(refusal(value, None, problem))
        for inst in value.instructions() if isinstance(value, Function) else []:
            problem = _instruction_problem(inst)
            if problem:
                found.append(refusal(value, inst, problem))
    if module.function(ENTRY) is None:
        found.append(UnsupportedError(f"a program must define @{ENTRY}", Place(module.name)))
    return found


def _signature_problem(type: Type) -> str:
    for part in [type.element, *type.fields]:
        if part.is_pointer or (part.is_int and part.bits < 32):
            return f"a parameter or a result cannot be {part}: integers and addresses are passed as i32 or i64"
    return ""


def _global_problem(value: GlobalValue) -> str:
    if value.name.startswith("llvm."):
        return ""
    if value.is_declaration:
        return "a program can declare only intrinsics without defining them" if isinstance(value, Function) else ""
    if value.linkage == "external" and value.name != ENTRY:
        return f"only @{ENTRY} can be external"
    return _signature_problem(value.value_type) if isinstance(value, Function) else ""


def _instruction_problem(inst: Instruction) -> str:
    opcode = inst.opcode
    if opcode == op.CALL:
        return _signature_problem(inst.source_type) if intrinsic_of(inst) is None else argument_problem(inst)
    if opcode == op.ICMP:
        type = inst.operands[0].type
    elif opcode == op.LOAD or opcode == op.STORE:
        type = accessed_type(inst)
    else:
        type = inst.type
    if type.is_pointer and opcode != op.ALLOCA and opcode != op.GEP and not is_pointer_cast(inst):
        return f"{op.TABLE[opcode].name} must work on an address as an i32, not as a pointer"
    return ""
