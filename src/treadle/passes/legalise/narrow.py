"""Computes integers of odd widths in the next wider type that the target has.

The bits above a value's own hold anything. They are cleared, or filled with the sign, only where they would matter.
"""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.module import Function
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.legalise.rewriter import Rewriter
from treadle.passes.manager import Context

_SIGNED: Final = (op.SDIV, op.SREM, op.ASHR)
_UNSIGNED: Final = (op.UDIV, op.UREM, op.LSHR)


def widen_integers(function: Function, context: Context) -> bool:
    return _Widener(function, legality_of(context)).run()


class _Widener(Rewriter):
    def __init__(self, function: Function, legality: Legality) -> None:
        super().__init__(function, legality)
        self._signed: dict[Value, bool] = {}  # for the values whose upper bits are known to be an extension

    def is_illegal(self, type: Type) -> bool:
        return type.is_int and self.legality.container(type) is not type

    def part_types(self, type: Type) -> list[Type]:
        return [self.legality.container(type)]

    def open(self, value: Value) -> list[Value]:
        return [self.make.resize(value, self.legality.container(value.type))]

    def close(self, parts: list[Value], type: Type) -> Value:
        return self.make.resize(parts[0], type)

    def _any(self, value: Value) -> Value:
        return self.parts(value)[0]

    def _extended(self, value: Value, signed: bool) -> Value:
        make, type = self.make, self.legality.container(value.type)
        if value not in self.rewritten:
            return make.resize(value, type, True) if signed else self._any(value)
        held, spare = self._any(value), type.bits - value.type.bits
        if self._signed.get(value) == signed:
            return held
        return make.ashr(make.shl(held, spare), spare) if signed else make.and_(held, (1 << value.type.bits) - 1)

    def rewrite(self, inst: Instruction) -> list[Value] | None:
        opcode, make = inst.opcode, self.make
        if op.is_binary(opcode):
            return [self._binary(inst)]
        if opcode == op.ICMP:
            signed = op.is_signed(inst.predicate)
            left, right = self._extended(inst.operands[0], signed), self._extended(inst.operands[1], signed)
            return [make.compare(inst.predicate, left, right)]
        if opcode == op.TRUNC:
            return [make.resize(self._any(inst.operands[0]), self.legality.container(inst.type))]
        if opcode == op.ZEXT or opcode == op.SEXT:
            signed = self._signed[inst] = opcode == op.SEXT
            return [make.resize(self._extended(inst.operands[0], signed), self.legality.container(inst.type), signed)]
        return (
            self.parts(inst.operands[0]).copy() if opcode == op.BITCAST and inst.type is inst.operands[0].type else None
        )

    def _binary(self, inst: Instruction) -> Value:
        opcode, left, right = inst.opcode, inst.operands[0], inst.operands[1]
        signed, is_shift = opcode in _SIGNED, op.is_shift(opcode)
        if not signed and opcode not in _UNSIGNED:
            return self.make.binary(
                opcode, self._any(left), self._extended(right, False) if is_shift else self._any(right)
            )
        self._signed[inst] = signed
        return self.make.binary(opcode, self._extended(left, signed), self._extended(right, signed and not is_shift))
