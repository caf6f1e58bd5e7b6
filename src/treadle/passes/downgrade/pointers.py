"""Gives every pointer a pointee type, as before LLVM 15, and casts it wherever a use needs another.

A typed pointer is a pointer `Type` whose `element` is its pointee. Pointers inside vectors, aggregates and the types
of indirect calls all point to i8, so no type is recursive.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointees import Pointees, attribute_pointee, stated_pointee, wanted_pointee
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import Argument, AttributeList, Attributes
from treadle.ir.constants import Constant, ConstantAggregate, ConstantExpr, Undef, as_constant
from treadle.ir.intrinsics import full_name
from treadle.ir.metadata import MDValue
from treadle.ir.module import Function, GlobalAlias, GlobalValue, Module, called_function
from treadle.ir.types import I8, Type
from treadle.ir.values import InlineAsm, Instruction, MetadataOperand, Value
from treadle.passes.downgrade.debug_info import all_nodes
from treadle.passes.downgrade.refusal import refusal

_POINT_AT_THEIR_VALUE: Final = ("llvm.nvvm.ldg.", "llvm.nvvm.ldu.", "llvm.nvvm.atomic.", "llvm.masked.")
_POINT_AT_A_LANE: Final = tuple(f"llvm.masked.{name}" for name in ("gather", "scatter", "expandload", "compressstore"))


class _Types:
    """Turns today's types into typed ones. Nothing that it makes is interned for the process."""

    def __init__(self, module: Module) -> None:
        self.table = module.types
        self._made: dict[object, Type] = {}
        for struct in list(self.table.named.values()):
            self._made[struct] = struct
        for struct in list(self.table.named.values()):
            struct.fields = [self.plain(field) for field in struct.fields]

    def pointer(self, pointee: Type, space: int) -> Type:
        found = self._made.get((pointee, space))
        if found is None:
            found = self._made[pointee, space] = Type(
                types.POINTER, f"{pointee}{f' addrspace({space})' * bool(space)}*"
            )
            found.element, found.space = pointee, space
        return found

    def like(self, shape: Type, pointee: Type) -> Type:
        """A pointer, or a vector of them, in the space and the shape of another."""
        scalar = self.pointer(pointee, shape.scalar.space)
        if not shape.is_vector:
            return scalar
        made = self._made.setdefault((scalar, shape.count, shape.scalable), Type(types.VECTOR))
        made.element, made.scalar, made.count, made.scalable = scalar, scalar, shape.count, shape.scalable
        return made

    def plain(self, type: Type) -> Type:
        """The type with each of its pointers pointing to i8."""
        if type.scalar.is_pointer:
            return self.like(type, I8) if type.scalar.element is type.scalar else type
        if type not in self._made:
            fields = [self.plain(field) for field in type.fields]
            if type.kind == types.ARRAY:
                self._made[type] = self.table.array(self.plain(type.element), type.count)
            elif type.kind == types.FUNCTION:
                self._made[type] = self.table.function(self.plain(type.element), fields, type.variadic)
            else:
                self._made[type] = self.table.struct(fields, type.packed) if type.kind == types.STRUCT else type
        return self._made[type]


def _type_of_operands(value: GlobalValue) -> Type | None:
    if isinstance(value, GlobalAlias):
        return None if value.is_ifunc else value.type
    return None if isinstance(value, Function) else value.value_type


def give_pointers_types(module: Module, version: int) -> None:
    for function in module.functions():
        is_unknown = function.name.startswith("llvm.") and function.intrinsic is None
        has_pointers = any(each.scalar.is_pointer for each in [function.result_type, *function.value_type.fields])
        if is_unknown and has_pointers and not function.name.startswith(_POINT_AT_THEIR_VALUE):
            raise refusal(f"{function}, whose pointers' types treadle does not know,", version, function.loc)
    _Typer(module).run()


class _Typer:
    """All types are worked out while the module is still whole, and only then put in place."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.pointees = Pointees(module)
        self.instructions = [inst for function in module.definitions() for inst in function.instructions()]
        self.wanted = {
            inst: [wanted_pointee(inst, at) for at in range(len(inst.operands))] for inst in self.instructions
        }
        self.callees = {inst: called_function(inst) for inst in self.instructions}
        self.types = _Types(module)
        self._constants: dict[Value, Value] = {}
        self._casts: dict[object, Instruction] = {}

    def run(self) -> None:
        module = self.module
        signatures = {function: self._signature(function) for function in module.functions()}
        for function, signature in signatures.items():
            self._retype_function(function, signature)
        results = [self._result(inst) for inst in self.instructions]
        for value in module.globals:
            value.value_type = self._contents(value)
            value.type = self.types.like(value.type, value.value_type)
        for inst, type in zip(self.instructions, results, strict=True):
            inst.type = type
        for value in module.globals:
            for index, operand in enumerate(value.operands):
                value.set_operand(index, self._constant(operand, _type_of_operands(value)))
        for inst in self.instructions:
            self._retype_operands(inst)
        for node in all_nodes(module):
            for item in node.operands:
                self._retype_held(item)

    def _contents(self, value: GlobalValue) -> Type:
        table, type = self.module.types, self.types.plain(value.value_type)
        if value.name not in ("llvm.global_ctors", "llvm.global_dtors") or len(type.element.fields) != 3:
            return type
        priority, function, data = type.element.fields
        function = self.types.like(function, table.function(types.VOID, []))
        return table.array(table.struct([priority, function, data]), type.count)

    def _signature(self, function: Function) -> Type:
        old, pointees = function.value_type, [self.pointees.of(argument) for argument in function.arguments]
        if function.name.startswith("llvm."):
            value = old.element if old.element is not types.VOID or not old.fields else old.fields[0]
            value = value.scalar if function.name.startswith(_POINT_AT_A_LANE) else value
            pointees = [value if function.name.startswith(_POINT_AT_THEIR_VALUE) else I8] * len(pointees)
        parameters = [self._pointing(type, pointee) for type, pointee in zip(old.fields, pointees, strict=True)]
        return self.module.types.function(self.types.plain(old.element), parameters, old.variadic)

    def _pointing(self, type: Type, pointee: Type) -> Type:
        return self.types.like(type, self.types.plain(pointee)) if type.scalar.is_pointer else self.types.plain(type)

    def _retype_function(self, function: Function, signature: Type) -> None:
        intrinsic = function.intrinsic
        overloads = None if intrinsic is None else intrinsic.overloads(function.value_type)
        if intrinsic is not None and overloads and function.name != intrinsic.name:
            typed = dict(
                zip(
                    [function.result_type, *function.value_type.fields],
                    [signature.element, *signature.fields],
                    strict=True,
                )
            )
            self.module.rename(function, full_name(intrinsic.name, [typed.get(each, each) for each in overloads]))
        function.value_type, function.attributes = signature, self._attributes(function.attributes)
        for argument, type in zip(function.arguments, signature.fields, strict=True):
            argument.type = type

    def _attributes(self, given: AttributeList) -> AttributeList:
        parameters: list[Attributes] = []
        for each in given.parameters:
            items: dict[str, Argument] = {
                name: self.types.plain(item) if isinstance(item, Type) else item for name, item in each.items.items()
            }
            parameters.append(Attributes(items))
        return AttributeList(given.function, given.result, parameters)

    def _result(self, inst: Instruction) -> Type:
        stated = stated_pointee(inst)
        is_free = inst.opcode in (op.PHI, op.SELECT, op.FREEZE, op.LOAD, op.VA_ARG) or op.is_cast(inst.opcode)
        if stated is not None or (is_free and inst.type.is_pointer):
            return self._pointing(inst.type, stated or self.pointees.of(inst))
        return self.types.plain(inst.type)

    def _retype_operands(self, inst: Instruction) -> None:
        opcode, callee = inst.opcode, self.callees[inst]
        inst.source_type = self.types.plain(inst.source_type) if callee is None else callee.value_type
        if op.is_call(opcode):
            inst.site = inst.site.with_attributes(self._attributes(inst.site.attributes))
            if callee is None:
                inst.source_type = self._indirect_signature(inst)
        for index in range(len(inst.operands)):
            operand, wanted = inst.operands[index], self._wanted_type(inst, index)
            if isinstance(operand, MetadataOperand):
                self._retype_held(operand.metadata)
            elif isinstance(operand, InlineAsm):
                made = InlineAsm(operand.template, operand.constraints, operand.options)
                made.type = wanted or made.type
                inst.set_operand(index, made)
            elif isinstance(operand, Constant):
                inst.set_operand(index, self._constant(operand, wanted))
            elif wanted is not None and operand.type is not wanted:
                inst.set_operand(index, self._cast(operand, wanted, inst, index))

    def _indirect_signature(self, call: Instruction) -> Type:
        old, attributes = call.source_type, call.site.attributes
        fields = [
            self._pointing(type, attribute_pointee(attributes.parameter(index)) or I8)
            for index, type in enumerate(old.fields)
        ]
        return self.module.types.function(old.element, fields, old.variadic)

    def _wanted_type(self, inst: Instruction, index: int) -> Type | None:
        """The type that an operand must have, or None if any pointee will do."""
        opcode, operand, pointee = inst.opcode, inst.operands[index], self.wanted[inst][index]
        if op.is_call(opcode) and index < len(inst.source_type.fields):
            return inst.source_type.fields[index]
        if op.is_call(opcode) and index == len(inst.operands) - 1:
            return self.types.like(operand.type, inst.source_type)
        if pointee is not None:
            is_own = opcode == op.LOAD or (opcode == op.STORE and not isinstance(inst.operands[0], Constant))
            held = inst.type if opcode == op.LOAD else inst.operands[0].type
            return self.types.like(operand.type, held if is_own else self.types.plain(pointee))
        if opcode in (op.PHI, op.FREEZE) or (opcode == op.SELECT and index > 0):
            return inst.type
        if opcode == op.ICMP and index == 1:
            return inst.operands[0].type
        if not operand.type.scalar.is_pointer or op.is_cast(opcode) or opcode == op.ICMP:
            return None
        if op.is_call(opcode) or (opcode == op.STORE and not isinstance(operand, Constant)):
            return None
        return self.types.like(operand.type, I8)

    def _cast(self, value: Value, type: Type, user: Instruction, index: int) -> Value:
        at = user.incoming[index].terminator if user.opcode == op.PHI else user
        key = (value, type, at.block, user.opcode == op.PHI)  # a phi's cast comes too late for the block's other uses
        if key not in self._casts:
            made = self._casts[key] = Instruction(op.BITCAST, type, [value], at.loc)
            made.name = value.name
            at.block.insert(made, at)
        return self._casts[key]

    def _retype_held(self, item: object) -> None:
        if isinstance(item, MDValue):
            value = item.value
            item.value = self._constant(value, None) if isinstance(value, Constant) else value
            item.type = self.types.plain(item.type) if item.value is None else item.value.type

    def _constant(self, value: Value, wanted: Type | None) -> Value:
        constants = self.module.constants
        if isinstance(value, Undef) or (isinstance(value, Constant) and value.is_zero()):
            type = wanted or self.types.plain(value.type)
            return constants.undef(type, value.is_poison) if isinstance(value, Undef) else constants.zero(type)
        if isinstance(value, ConstantAggregate):
            type = wanted or self.types.plain(value.type)
            members = [self._constant(each, type.member(at)) for at, each in enumerate(value.operands)]
            return constants.aggregate(type, [as_constant(member) for member in members])
        if value not in self._constants:
            made = self._rebuild(value) if isinstance(value, ConstantExpr) else value
            self._constants[value] = self._constants[made] = made
        found = self._constants[value]
        return found if wanted is None or found.type is wanted else constants.expression(op.BITCAST, wanted, [found])

    def _rebuild(self, value: ConstantExpr) -> Value:
        constants, plain, type = self.module.constants, self.types.plain, self.types.plain(value.type)
        operands, source = [self._constant(operand, None) for operand in value.operands], plain(value.source_type)
        first = operands[0].type
        if value.opcode == op.GEP:
            operands[0] = self._constant(value.operands[0], self.types.like(first, source))
            type = self._pointing(value.type, stated_pointee(value) or I8)
        elif value.opcode in (op.ADDRSPACECAST, op.NO_CFI, op.DSO_LOCAL_EQUIVALENT):
            type = self.types.like(value.type, first.scalar.element)
        return constants.expression(value.opcode, type, operands, value.flags, source)
