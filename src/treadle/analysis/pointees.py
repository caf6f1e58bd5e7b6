"""Guesses what each pointer points to, for formats whose pointers have types.

Any answer is correct, since a writer casts a pointer wherever a use wants another type; a good one saves casts. A
pointer that is made from a type (an alloca, a global, a getelementptr) has that. Any other takes the type of its first
telling use, or of a pointer that it is copied from or to, and failing all that i8.
"""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir import typing_rules
from treadle.ir.attributes import Attributes
from treadle.ir.module import GlobalValue, Module, called_function
from treadle.ir.types import I8, Type
from treadle.ir.values import Instruction, Value

_ATTRIBUTES = ("byval", "sret", "byref", "inalloca", "preallocated", "elementtype")


def stated_pointee(value: Value) -> Type | None:
    """The pointee that a value's own definition gives."""
    if isinstance(value, GlobalValue):
        return value.value_type
    if value.opcode == op.ALLOCA:
        return value.source_type
    if value.opcode == op.GEP:
        return typing_rules.indexed_type(value.source_type, value.operands)
    return None


def attribute_pointee(attributes: Attributes) -> Type | None:
    for name in _ATTRIBUTES:
        if attributes.has(name):
            return attributes.type(name)
    return None


def wanted_pointee(user: Instruction, index: int) -> Type | None:
    """The pointee that an instruction needs its operand to have, if it says."""
    opcode = user.opcode
    if opcode == op.GEP:
        return user.source_type if index == 0 else None
    if op.touches_memory(opcode):
        return typing_rules.accessed_type(user) if index == int(opcode == op.STORE) else None
    if op.is_call(opcode):
        is_callee = index == len(user.operands) - 1
        return user.source_type if is_callee else attribute_pointee(user.site.attributes.parameter(index))
    return None


class Pointees:
    """The pointees of a module's scalar pointers. The pointers inside one are plain, so no answer is recursive."""

    def __init__(self, module: Module) -> None:
        self._known: dict[Value, Type] = {}
        self._links: dict[Value, list[Value]] = {}
        for function in module.functions():
            for argument in function.arguments:
                self._suggest(argument, attribute_pointee(argument.attributes))
        for inst in module.instructions():
            self._survey(inst)
        work = list(self._known)
        for value in work:
            for other in self._links.get(value, []):
                if other not in self._known:
                    self._known[other] = self._known[value]
                    work.append(other)

    def of(self, pointer: Value) -> Type:
        return stated_pointee(pointer) or self._known.get(pointer) or I8

    def _suggest(self, pointer: Value, pointee: Type | None) -> None:
        if pointer.type.is_pointer and pointer.tracked:
            found = stated_pointee(pointer) or pointee
            if found is not None:
                self._known.setdefault(pointer, found)

    def _link(self, first: Value, second: Value) -> None:
        if first.type.is_pointer and second.type.is_pointer and first.tracked and second.tracked:
            self._links.setdefault(first, []).append(second)
            self._links.setdefault(second, []).append(first)

    def _survey(self, inst: Instruction) -> None:
        copies = inst.opcode in (op.PHI, op.SELECT, op.FREEZE, op.BITCAST, op.ADDRSPACECAST)
        for index, operand in enumerate(inst.operands):
            self._suggest(operand, wanted_pointee(inst, index))
            if copies:
                self._link(inst, operand)
        callee = called_function(inst)
        if callee is not None and not callee.name.startswith("llvm."):
            for parameter, argument in zip(callee.arguments, inst.operands, strict=False):
                self._link(parameter, argument)
