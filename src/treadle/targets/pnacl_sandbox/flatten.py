"""Makes every pointer the i32 that it is, and takes away each promise that a back end might trust.

The result is not valid IR, since accesses and calls go through integers, until `confine` has run.
"""

from __future__ import annotations

from typing import final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTE_LIST
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantAggregate, ConstantInt, Undef, as_constant
from treadle.ir.fold import fold
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function, GlobalValue, Module, intrinsic_of
from treadle.ir.types import I32, PTR, Type
from treadle.ir.values import PLAIN_CALL, Instruction, Value
from treadle.targets.pnacl_sandbox.admission import is_admitted


def _flat(type: Type) -> Type:
    return I32 if type is PTR else type


@final
class Flattener:
    def __init__(self, module: Module, addresses: dict[Value, int]) -> None:
        self._module = module
        self._layout: DataLayout = module.layout  # the program's own, with 32-bit pointers
        self._addresses = addresses
        self._numbers: dict[Value, Constant] = {}

    def _signature(self, type: Type) -> Type:
        return self._module.types.function(_flat(type.element), [_flat(each) for each in type.fields])

    def flatten_interface(self, function: Function) -> None:
        function.value_type = self._signature(function.value_type)
        function.attributes, function.convention, function.metadata = NO_ATTRIBUTE_LIST, "", []
        for argument in function.arguments:
            argument.type = _flat(argument.type)

    def flatten_body(self, function: Function) -> None:
        instructions = function.instructions()
        for inst in instructions:
            inst.type, inst.flags, inst.metadata, inst.records = _flat(inst.type), 0, None, None
            last = len(inst.operands) - 1
            for index, operand in enumerate(inst.operands):
                is_callee = inst.opcode == op.CALL and index == last and isinstance(operand, Function)
                if isinstance(operand, Constant) and not isinstance(operand, ConstantInt) and not is_callee:
                    inst.set_operand(index, self._number(operand, inst))
        for inst in instructions:
            opcode = inst.opcode
            if opcode == op.CALL:
                inst.site = PLAIN_CALL
                if intrinsic_of(inst) is None:
                    inst.source_type = self._signature(inst.source_type)
            elif opcode == op.GEP:
                inst.replace_with(self._sum(Builder.before(inst), inst))
            elif opcode in (op.PTRTOINT, op.INTTOPTR, op.BITCAST) and inst.operands[0].type is inst.type:
                inst.replace_with(inst.operands[0])
            elif opcode == op.PTRTOINT or opcode == op.INTTOPTR:
                inst.replace_with(Builder.before(inst).resize(inst.operands[0], inst.type))

    def _sum(self, make: Builder, gep: Instruction) -> Value:
        offsets = self._layout.offsets(gep)
        if offsets is None:
            raise UnsupportedError(f"PNaCl has no type {gep.source_type}", gep.loc.place())
        total = gep.operands[0]
        for index, scale in zip(offsets.indices, offsets.scales, strict=True):
            step = make.resize(index, I32, True)
            total = make.binary(op.ADD, total, step if scale == 1 else make.immediate(op.MUL, step, scale))
        return make.immediate(op.ADD, total, offsets.constant) if offsets.constant else total

    def _number(self, constant: Constant, user: Instruction) -> Constant:
        """A constant with no address, expression or undefined part in it."""
        found = self._numbers.get(constant)
        if found is None:
            found = self._numbers[constant] = self._evaluate(constant, user)
        return found

    def _evaluate(self, constant: Constant, user: Instruction) -> Constant:
        constants, opcode, type = self._module.constants, constant.opcode, _flat(constant.type)
        if isinstance(constant, GlobalValue):
            return constants.scalar_integer(I32, self._addresses[constant])
        if isinstance(constant, Undef) or constant.is_zero():
            return constants.zero(type)
        if not constant.operands:
            return constant
        if opcode in (op.NONE, op.GEP) or op.is_binary(opcode) or (op.is_cast(opcode) and is_admitted(opcode)):
            parts = [self._number(as_constant(operand), user) for operand in constant.operands]
            if isinstance(constant, ConstantAggregate):
                return constants.aggregate(type, parts)
            operands: list[Value] = list(parts)
            inst, first = Instruction(opcode, type, operands, user.loc), parts[0]
            if isinstance(first, ConstantInt) and (opcode == op.PTRTOINT or opcode == op.INTTOPTR):
                return constants.scalar_integer(type, first.unsigned)
            inst.source_type = constant.source_type
            folded = self._sum(Builder.before(user), inst) if opcode == op.GEP else fold(self._module, inst, operands)
            if isinstance(folded, Constant) and folded.opcode == op.NONE:
                return self._number(folded, user)
        raise UnsupportedError(f"PNaCl has no constant '{op.TABLE[opcode].name}' of {constant.type}", user.loc.place())
