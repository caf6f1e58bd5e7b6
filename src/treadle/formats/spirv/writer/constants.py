"""Writes constants and variables."""

from __future__ import annotations

from typing import final

from treadle.formats.spirv import handles, spaces
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.operators import OPERATOR_NAMES
from treadle.formats.spirv.writer.output import Output
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantBytes, ConstantFloat, ConstantInt, Undef
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module
from treadle.ir.types import I1, I8, I32, Type
from treadle.ir.values import Value


def variables_in(constant: Value) -> list[GlobalVariable]:
    """Those that a constant holds, or is."""
    seen: dict[Value, None] = {constant: None}
    work, found = [constant], list[GlobalVariable]()
    for value in work:
        if isinstance(value, GlobalVariable):
            found.append(value)
        elif not isinstance(value, GlobalValue):
            for operand in value.operands:
                if operand.tracked and operand not in seen:
                    seen[operand] = None
                    work.append(operand)
    return found


def space_casts(out: Output, source: int, target: int) -> list[tuple[str, int]]:
    """The instructions that take a pointer to another address space, each with the space that it gives."""
    if out.storage_class(source) == out.storage_class(target):
        return []
    if spaces.CONSTANT in (source, target):
        raise out.refusal("a cast between the constant address space and another")
    if spaces.INPUT in (source, target):
        raise out.refusal(f"a cast of the address space {spaces.INPUT}")
    first = [] if source == spaces.GENERIC else [("PtrCastToGeneric", spaces.GENERIC)]
    return first + ([] if target == spaces.GENERIC else [("GenericCastToPtr", target)])


@final
class Constants:
    def __init__(self, out: Output, module: Module) -> None:
        self.out = out
        self.module = module
        self.variables: dict[GlobalVariable, int] = {}
        self.held: dict[GlobalVariable, list[GlobalVariable]] = {}  # by each one's initialiser
        self._ids: dict[Value, int] = {}
        self._inputs: dict[object, int] = {}

    def link(self, id: int, value: GlobalValue) -> None:
        out = self.out
        out.name(id, value.name)
        if value.is_declaration and not value.name:
            raise out.refusal("a declaration without a name")
        if value.is_local or not value.name or (isinstance(value, Function) and value.is_kernel and value.first):
            return
        linkage = "Import" if value.is_declaration else "Export"
        if value.linkage in ("linkonce_odr", "weak_odr") and "SPV_KHR_linkonce_odr" in out.settings.extensions:
            linkage = "LinkOnceODR"
        out.decorate(id, "LinkageAttributes", [*out.text(value.name), out.enumerant("LinkageType", linkage)])

    def write_variables(self) -> None:
        """Each comes after those that its initialiser holds, since nothing here may refer forwards."""
        for variable in self.module.variables():
            self.held[variable] = [each for operand in variable.operands for each in variables_in(operand)]
        begun: set[GlobalVariable] = set()
        work = self.module.variables()[::-1]
        while work:
            variable = work.pop()
            self.out.loc = variable.loc
            waiting = [each for each in self.held[variable] if each not in self.variables]
            if waiting and variable in begun:
                raise self.out.refusal(f"{variable}, whose initialiser leads back to it,")
            if waiting:
                begun.add(variable)
                work += [variable, *waiting]
            elif variable not in self.variables:
                self._write_variable(variable)

    def _write_variable(self, variable: GlobalVariable) -> None:
        out, space, initial = self.out, variable.type.space, variable.initializer
        words = [self.own_type(variable), out.fresh(), out.storage_class(space)]
        if initial is not None and (space == spaces.CONSTANT or not isinstance(initial, Undef)):
            words.append(self.of(self.module.constants.zero(initial.type) if isinstance(initial, Undef) else initial))
        out.write(out.declarations, "Variable", words)
        id = self.variables[variable] = words[1]
        self.link(id, variable)
        if variable.is_constant and "externally_initialized" not in variable.properties:
            out.decorate(id, "Constant", [])
        if variable.align:
            out.decorate(id, "Alignment", [min(variable.align, 1 << 31)])

    def own_type(self, variable: GlobalVariable) -> int:
        return self.out.pointer(variable.type.space, self.out.type(variable.value_type))

    def input(self, name: str, type: Type) -> int:
        """The variable for a BuiltIn."""
        out, found = self.out, self._inputs.get((name, type))
        if found is None:
            pointer = out.pointer(spaces.INPUT, out.type(type))
            found = self._inputs[name, type] = out.fresh()
            out.write(out.declarations, "Variable", [pointer, found, out.storage_class(spaces.INPUT)])
            out.name(found, "__spirv_BuiltIn" + name)
            out.decorate(found, "BuiltIn", [out.enumerant("BuiltIn", name)])
            out.decorate(found, "Constant", [])
        return found

    def of(self, constant: Value) -> int:
        """A constant's id. A pointer points to bytes."""
        found = self._ids.get(constant)
        if found is None:
            found = self._ids[constant] = self._write(constant)
        return found

    def _write(self, value: Value) -> int:
        out, type = self.out, value.type
        if isinstance(value, GlobalVariable):
            if self.own_type(value) != out.type(type):
                return self._operation("Bitcast", type, [self.variables[value]])
            # A variable cannot be a constituent itself.
            return self._operation("PtrAccessChain", type, [self.variables[value], out.number(I32, 0)])
        if isinstance(value, GlobalValue):
            raise out.refusal(f"taking the address of {value}")
        if isinstance(value, ConstantInt):
            if type is I1:
                return out.constant("ConstantTrue" if value.value else "ConstantFalse", out.type(type), [])
            return out.number(type, value.unsigned)
        if isinstance(value, ConstantFloat):
            return out.number(type, value.bits)
        if isinstance(value, Undef) or handles.kind_of(type) in ("Image", "SampledImage", "Sampler", "Pipe"):
            return out.constant("Undef", out.type(type), [])
        if not isinstance(value, Constant):
            raise out.refusal("inline assembly, or metadata as an operand,")
        if value.is_zero():
            return out.constant("ConstantNull", out.type(type), [])
        if isinstance(value, ConstantBytes):
            members = [self.of(self.module.constants.scalar_integer(I8, byte)) for byte in value.data]
        elif value.opcode == op.NONE:
            members = [self.of(operand) for operand in value.operands]
        else:
            return self._expression(value)
        return out.constant("SpecConstantComposite" if value.tracked else "ConstantComposite", out.type(type), members)

    def _operation(self, name: str, type: Type, operands: list[int]) -> int:
        return self.out.constant(
            "SpecConstantOp", self.out.type(type), [self.out.use(table("Op").named(name)), *operands]
        )

    def _expression(self, value: Value) -> int:
        out, opcode, type, layout = self.out, value.opcode, value.type, self.module.layout
        first = value.operands[0]
        if opcode == op.ADDRSPACECAST and type.is_pointer:
            id = self.of(first)
            for name, space in space_casts(out, first.type.space, type.space):
                id = out.constant(
                    "SpecConstantOp", out.pointer(space, out.type(I8)), [table("Op").named(name).number, id]
                )
            return id
        steps = layout.offsets(value) if opcode == op.GEP and type.is_pointer else None
        if steps is not None and not steps.indices:
            offset = self.of(self.module.constants.integer(layout.index_type(), steps.constant))
            return self._operation("PtrAccessChain", type, [self.of(first), offset])
        if opcode not in OPERATOR_NAMES or type.scalar is I1 or first.type.scalar is I1:
            raise out.refusal(f"'{op.TABLE[opcode].name}' of {first.type} in an initialiser")
        return self._operation(OPERATOR_NAMES[opcode], type, [self.of(operand) for operand in value.operands])
