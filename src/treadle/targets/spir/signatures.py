"""Passes the parameters and results that SPIR-V has no type for in ones that it has."""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError
from treadle.formats.spirv.builtins import builtin_declared
from treadle.formats.spirv.opencl import calls_of
from treadle.formats.spirv.operators import VECTOR_LENGTHS, WIDTHS
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTES, AttributeList, Attributes
from treadle.ir.expander import Expander
from treadle.ir.limits import MAX_COMPILED_INTEGER_BITS
from treadle.ir.module import Function, Module
from treadle.ir.types import I1, I8, I64, Type
from treadle.ir.values import Argument, Value
from treadle.passes.manager import Context, Pass
from treadle.targets.spir.info import MAX_MEMBERS, SpirInfo, info_of
from treadle.targets.spir.symbols import bytes_for


def lower_signatures(module: Module, context: Context) -> bool:
    changed, info = False, info_of(context)
    for function in module.functions():
        is_plain = not function.name.startswith(("llvm.", "treadle.")) and not function.value_type.variadic
        if is_plain and builtin_declared(function) is None:
            changed |= _Signature(function, info).lower()
    return changed


class _Signature:
    def __init__(self, function: Function, info: SpirInfo) -> None:
        self.function = function
        self.module = function.module
        self.info = info

    def _carrier(self, type: Type) -> Type:
        table = self.module.types
        if self.info.is_value(type):
            return type
        if type.member_count > MAX_MEMBERS or type.bits > MAX_COMPILED_INTEGER_BITS:
            raise LimitError(f"passing {type} is past the limit of SPIR-V's types", self.function.loc.place())
        if type.bits > 64:
            limbs = (type.bits + 63) // 64
            return types.vector(I64, limbs) if limbs in VECTOR_LENGTHS else table.array(I64, limbs)
        if type.bits:
            return types.integer(min([width for width in WIDTHS if width >= type.bits]))
        if type.kind == types.STRUCT:
            return table.struct([self._carrier(field) for field in type.fields])
        return table.array(self._carrier(type.element), type.count) if type.count else table.struct([])

    def _convert(self, make: Expander, value: Value, type: Type, signed: bool = False) -> Value:
        """To a carrier, or back from one."""
        own = value.type
        if own is type:
            return value
        if own.is_int and type.is_int:
            return make.resize(value, type, signed)
        if own.is_vector:
            members = make.lanes(value)
        else:
            members = [value] if own.bits else [make.extract_value(value, [at]) for at in range(own.member_count)]
        if own.bits or type.bits:
            members = make.repack(members, [type] if type.bits else [I64] * type.count)
            return members[0] if type.bits else make.structure(type, members)
        return make.structure(type, [self._convert(make, each, type.member(at)) for at, each in enumerate(members)])

    def _attributes(self, old: Attributes, type: Type, carrier: Type) -> Attributes:
        if carrier is not type:
            kept = [name for name in ("zeroext", "signext") if old.has(name) and carrier.is_int]
            return NO_ATTRIBUTES.adding(kept[0]) if kept else NO_ATTRIBUTES
        layout, new = self.module.layout, old
        for name in ("byval", "sret", "byref"):
            pointee = old.type(name)
            if pointee is not None and not self.info.is_stored(pointee, layout):
                new = new.adding(name, bytes_for(self.module, pointee))
                new = new.adding("align", old.number("align") or layout.align_of(pointee))
        return new

    def lower(self) -> bool:
        function, old, given = self.function, self.function.value_type, self.function.attributes
        fields = [I8 if field is I1 and function.is_kernel else self._carrier(field) for field in old.fields]
        new = self.module.types.function(self._carrier(old.element), fields)
        parameters = [self._attributes(given.parameter(at), old.fields[at], fields[at]) for at in range(len(fields))]
        if new is old and all(each is given.parameter(at) for at, each in enumerate(parameters)):
            return False
        calls = calls_of(function)
        function.value_type = new
        function.attributes = AttributeList(
            given.function, self._attributes(given.result, old.element, new.element), parameters
        )
        self._lower_body()
        for call in calls:
            make = Expander.before(call)
            arguments = [
                self._convert(make, call.operands[at], fields[at], parameters[at].has("signext"))
                for at in range(len(fields))
            ]
            call.replace_with(self._convert(make, make.call(function, arguments), old.element))
        return True

    def _lower_body(self) -> None:
        function = self.function
        for index, old in enumerate(function.arguments):
            new = function.arguments[index] = Argument(function.value_type.fields[index], function, index)
            new.name = old.name
            if old.uses:
                old.replace_uses(self._convert(Expander.before(function.entry.first_non_phi()), new, old.type))
        for block in function.blocks():
            last = block.terminator
            if last.opcode == op.RET and last.operands:
                signed = function.attributes.result.has("signext")
                last.set_operand(
                    0, self._convert(Expander.before(last), last.operands[0], function.result_type, signed)
                )


LOWER_SIGNATURES: Final = Pass(
    "spir-lower-signatures", "pass values in types that SPIR-V has", on_module=lower_signatures, required=True
)
