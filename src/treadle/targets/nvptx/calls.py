"""Spells out the calling convention in IR, so that the legaliser can cut it up like any other access.

What is not passed as a scalar is stored to and loaded from its slot in the parameter space, and the call or return
itself carries poison. The rest of a variadic call goes in a buffer. Inline assembly gets operands that fit registers.
"""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.attributes import AttributeList, Attributes
from treadle.ir.expander import Expander
from treadle.ir.gpu import spaces
from treadle.ir.limits import MAX_COMPILED_LANES
from treadle.ir.module import Function, called_function, intrinsic_name
from treadle.ir.types import I32, PTR, Type, pointer
from treadle.ir.values import CallSite, InlineAsm, Instruction, Value
from treadle.passes.legalise.memory import Transfer
from treadle.passes.manager import Context, Pass
from treadle.targets.nvptx import abi
from treadle.targets.nvptx.assembly import fit_operands

_PARAMETER: Final = pointer(spaces.PARAM)


def copy_unrolled(make: Expander, target: Value, source: Value, size: int, align: int) -> None:
    """A copy with no loop, since a device function's parameters cannot be indexed."""
    unit = min(align, 16)
    if size > unit * MAX_COMPILED_LANES:
        raise LimitError(
            f"an argument of {size} bytes is past the limit of {MAX_COMPILED_LANES} accesses", make.loc.place()
        )
    Transfer(make, target, source, unit).unrolled(0, size, False)


def lower_calls(function: Function, context: Context) -> bool:
    lowering = _Lowering(function)
    lowering.run()
    return bool(lowering.make.made)


class _Lowering:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.layout = function.module.layout
        self.make = Expander.before(function.entry.first_non_phi())

    def _slot(self, role: int, index: int) -> Value:
        make, module = self.make, self.function.module
        marker = module.function(abi.SLOT) or module.add_function(abi.SLOT, _PARAMETER, [I32, I32])
        return make.call(marker, [make.i32(role), make.i32(index)])

    def _align(self, type: Type, attributes: Attributes) -> int:
        return abi.shape_of(type, attributes, self.layout, self.make.loc).align

    def _receive(self, value: Value, role: int, index: int, attributes: Attributes) -> None:
        if value.uses and not abi.is_scalar(value.type):
            value.replace_uses(self.make.load(value.type, self._slot(role, index), self._align(value.type, attributes)))

    def _send(self, user: Instruction, index: int, role: int, attributes: Attributes) -> None:
        make, value = self.make, user.operands[index]
        if attributes.has("byval"):
            shape = abi.shape_of(value.type, attributes, self.layout, make.loc)
            self._copy(self._slot(role, index), user, index, attributes, shape.size, shape.align)
        elif not abi.is_scalar(value.type):
            make.store(value, self._slot(role, index), self._align(value.type, attributes))
        else:
            return
        user.set_operand(index, make.constants.poison(value.type))
        if isinstance(value, Instruction) and value.opcode == op.ADDRSPACECAST and not value.uses:
            value.erase()

    def _copy(self, target: Value, call: Instruction, index: int, declared: Attributes, size: int, align: int) -> None:
        source, type = call.operands[index], declared.type("byval")
        assert type is not None
        known = call.site.attributes.parameter(index).number("align") or declared.number("align")
        if source.opcode == op.ADDRSPACECAST and source.type is PTR:
            source = source.operands[0]
        copy_unrolled(self.make, target, source, size, min(align, known or self.layout.align_of(type)))

    def run(self) -> None:
        function, make = self.function, self.make
        instructions = function.instructions()
        for argument in function.arguments:
            self._receive(argument, abi.INCOMING, argument.index, argument.attributes)
        for inst in instructions:
            if inst.opcode == op.CALL:
                make.move_before(inst)
                self._call(inst)
            elif inst.opcode == op.RET and inst.operands:
                make.move_before(inst)
                self._send(inst, 0, abi.RETURNED, function.attributes.result)
            elif inst.opcode == op.VA_ARG:
                make.move_before(inst)
                inst.replace_with(self._next_argument(inst.operands[0], inst.type))

    def _call(self, call: Instruction) -> None:
        callee, make = call.callee, self.make
        for bundle in call.site.bundles:
            if bundle[0] != "convergencectrl" and intrinsic_name(call) != "llvm.assume":
                raise make.refusal(f"the operand bundle '{bundle[0]}'")
        if isinstance(callee, InlineAsm):
            fit_operands(make, call, callee)
            return
        if isinstance(callee, Function) and (callee.intrinsic is not None or callee.name.startswith("llvm.")):
            self._intrinsic(call, callee)
            return
        if callee.name == abi.SLOT and isinstance(callee, Function):
            raise make.refusal(f"a call of {callee}, which only nvptx-lower-calls may make,")
        if call.source_type.variadic:
            call = self._pack_rest(call)
        attributes = abi.attributes_of(call)
        for index in range(len(call.source_type.fields)):
            self._send(call, index, abi.OUTGOING, attributes.parameter(index))
        make.move_after(call)
        self._receive(call, abi.RECEIVED, 0, attributes.result)

    def _intrinsic(self, call: Instruction, callee: Function) -> None:
        make, row = self.make, callee.intrinsic
        if row is None:
            raise UnsupportedError(
                f"the intrinsic {callee} is unknown, or not supported on this target", call.loc.place()
            )
        if called_function(call) is None:
            raise UnsupportedError(f"{callee} is called with another type than its own", call.loc.place())
        if row.name == "llvm.va_start":
            make.store(make.load(PTR, self._slot(abi.INCOMING, len(self.function.arguments))), call.operands[0])
        elif row.name == "llvm.va_copy":
            make.store(make.load(PTR, call.operands[1]), call.operands[0])
        if row.name.startswith("llvm.va_"):
            call.erase()

    def _next_argument(self, cursor: Value, type: Type) -> Value:
        make, align = self.make, self.layout.align_of(type)
        bits = make.and_(make.add(make.as_integer(make.load(PTR, cursor)), align - 1), -align)
        address = make.from_integer(bits, PTR)
        make.store(make.offset(address, self.layout.size_of(type)), cursor)
        return make.load(type, address)

    def _pack_rest(self, call: Instruction) -> Instruction:
        make, layout, fixed = self.make, self.layout, len(call.source_type.fields)
        arguments, attributes = call.arguments(), call.site.attributes
        held = [
            attributes.parameter(index).type("byval") or arguments[index].type for index in range(fixed, len(arguments))
        ]
        rest: Value = make.constants.zero(PTR)
        if held:
            block = make.module.types.struct(held)
            make.move_before(self.function.entry.first_non_phi())
            buffer = make.insert(_local_buffer(make, block))
            make.move_before(call)
            for index, type in enumerate(held, fixed):
                place = make.offset(buffer, layout.member_offset(block, index - fixed))
                if attributes.parameter(index).has("byval"):
                    self._copy(
                        place, call, index, attributes.parameter(index), layout.size_of(type), layout.align_of(type)
                    )
                else:
                    make.store(arguments[index], place)
            rest = make.cast(op.ADDRSPACECAST, buffer, PTR)
        packed = make.call_through(call.source_type, call.callee, [*arguments[:fixed], rest])
        kept = attributes.parameters[:fixed]
        packed.site = CallSite(AttributeList(attributes.function, attributes.result, kept), call.site.convention)
        packed.metadata = call.metadata
        call.replace_with(packed)
        make.move_before(packed)
        return packed


def _local_buffer(make: Expander, type: Type) -> Instruction:
    made = Instruction(op.ALLOCA, pointer(spaces.LOCAL), [make.i32(1)], make.loc)
    made.source_type, made.align = type, max(make.module.layout.align_of(type), 8)
    return made


LOWER_CALLS: Final = Pass("nvptx-lower-calls", "pass arguments through the parameter space", lower_calls, required=True)
