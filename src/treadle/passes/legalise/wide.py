"""Computes integers wider than a register in limbs, lowest first. Their widths are whole numbers of limbs by now.

Floats wider than a register are only moved about, and so become limbs too.
"""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import FALSE, ConstantInt
from treadle.ir.expander import is_zero
from treadle.ir.module import Function
from treadle.ir.types import I32, Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.legalise.rewriter import Rewriter
from treadle.passes.manager import Context


def split_integers(function: Function, context: Context) -> bool:
    return _Limbs(function, legality_of(context)).run()


class _Limbs(Rewriter):
    def __init__(self, function: Function, legality: Legality) -> None:
        super().__init__(function, legality)
        self.bits = legality.widths[-1]
        self.limb = types.integer(self.bits)
        self.zero: Value = self.make.integer(self.limb, 0)

    def is_illegal(self, type: Type) -> bool:
        return type.bits > self.bits and type.bits % self.bits == 0

    def part_types(self, type: Type) -> list[Type]:
        return [self.limb] * (type.bits // self.bits)

    def open(self, value: Value) -> list[Value]:
        return self.make.lanes(self.make.cast(op.BITCAST, value, types.vector(self.limb, value.type.bits // self.bits)))

    def close(self, parts: list[Value], type: Type) -> Value:
        return self.make.cast(op.BITCAST, self.make.structure(types.vector(self.limb, len(parts)), parts), type)

    def rewrite(self, inst: Instruction) -> list[Value] | None:
        opcode = inst.opcode
        if op.is_resize(opcode) or opcode == op.BITCAST:
            return self._cast(inst)
        if opcode != op.ICMP and not op.is_integer_binary(opcode):
            return None
        left, right = self.parts(inst.operands[0]), self.parts(inst.operands[1])
        if opcode == op.ICMP:
            return [self._compare(inst.predicate, left, right)]
        if op.is_logic(opcode):
            return [self.make.apply(opcode, left[index], right[index]) for index in range(len(left))]
        if op.is_shift(opcode):
            return self._shift(opcode, left, right[0])
        assert op.is_wrapping(opcode), "division is a loop by now"
        return self._multiply(left, right) if opcode == op.MUL else self._add(opcode, left, right)

    def _cast(self, inst: Instruction) -> list[Value] | None:
        make, source, signed = self.make, inst.operands[0], inst.opcode == op.SEXT
        for type in (source.type, inst.type):
            if not self.is_illegal(type) and not (type.is_int and type.bits <= self.bits):
                return None
        parts = self.parts(source)
        if not self.is_illegal(inst.type):
            return [make.resize(parts[0], inst.type)]
        parts = [make.resize(part, self.limb, signed) for part in parts]
        count = inst.type.bits // self.bits
        return (parts + [make.ashr(parts[-1], self.bits - 1) if signed else self.zero] * count)[:count]

    def _compare(self, predicate: int, left: list[Value], right: list[Value]) -> Value:
        make = self.make
        if op.is_equality(predicate):
            difference = self.zero
            for index in range(len(left)):
                difference = make.or_(difference, make.xor(left[index], right[index]))
            return make.test(predicate, difference, 0)
        if predicate in (op.SLT, op.SGE) and all(is_zero(limb) for limb in right):
            return make.test(predicate, left[-1], 0)
        unsigned = op.as_unsigned(predicate)
        holds = make.test(unsigned, left[0], right[0])
        for index in range(1, len(left)):
            decides = make.test(predicate if index == len(left) - 1 else unsigned, left[index], right[index])
            holds = make.choose(make.test(op.EQ, left[index], right[index]), holds, decides)
        return holds

    def _add(self, opcode: int, left: list[Value], right: list[Value]) -> list[Value]:
        make = self.make
        found: list[Value] = []
        carry: Value = FALSE
        for index, limb in enumerate(left):
            partial, incoming = make.apply(opcode, limb, right[index]), make.resize(carry, self.limb)
            total = make.apply(opcode, partial, incoming)
            if opcode == op.ADD:
                carry = make.or_(make.test(op.ULT, partial, limb), make.test(op.ULT, total, partial))
            else:
                carry = make.or_(make.test(op.ULT, limb, right[index]), make.test(op.ULT, partial, incoming))
            found.append(total)
        return found

    def _high_product(self, left: Value, right: Value) -> Value:
        make, half = self.make, self.bits // 2
        if is_zero(left) or is_zero(right):
            return self.zero
        intrinsic = self.legality.high_product(self.bits, False)
        if intrinsic:
            return make.intrinsic(intrinsic, [], [left, right])
        mask = (1 << half) - 1
        a, b, c, d = make.and_(left, mask), make.lshr(left, half), make.and_(right, mask), make.lshr(right, half)
        first = make.add(make.mul(b, c), make.lshr(make.mul(a, c), half))
        second = make.add(make.mul(a, d), make.and_(first, mask))
        return make.add(make.mul(b, d), make.add(make.lshr(first, half), make.lshr(second, half)))

    def _multiply(self, left: list[Value], right: list[Value]) -> list[Value]:
        count = len(left)
        total = [self.zero] * count
        for at, factor in enumerate(right):
            lows = [self.make.mul(limb, factor) for limb in left[: count - at]]
            highs = [self._high_product(limb, factor) for limb in left[: count - at - 1]]
            total[at:] = self._add(op.ADD, total[at:], self._add(op.ADD, lows, [self.zero, *highs]))
        return total

    def _shift(self, opcode: int, limbs: list[Value], given: Value) -> list[Value]:
        """A left shift is a right shift in a mirror: the limbs are reversed, and the two directions exchanged."""
        make, count, bits = self.make, len(limbs), self.bits
        along, against = (op.SHL, op.LSHR) if opcode == op.SHL else (op.LSHR, op.SHL)
        fill = make.ashr(limbs[-1], bits - 1) if opcode == op.ASHR else self.zero
        limbs = limbs[::-1] if opcode == op.SHL else limbs
        amount, step = make.resize(given, I32), 1
        while step < count:
            moves = make.test(op.NE, make.and_(amount, step * bits), 0)
            moved = limbs[step:] + [fill] * step
            limbs = [make.choose(moves, moved[index], limbs[index]) for index in range(count)]
            step *= 2
        within = make.resize(make.and_(amount, bits - 1), self.limb)
        found: list[Value] = []
        for index in range(count - 1):
            if isinstance(within, ConstantInt):
                spill = make.apply(against, limbs[index + 1], bits - within.value) if within.value else self.zero
            else:  # in two steps, since a shift by the whole width is poison
                spill = make.apply(against, make.apply(against, limbs[index + 1], 1), make.xor(within, bits - 1))
            found.append(make.or_(make.apply(along, limbs[index], within), spill))
        found.append(make.apply(opcode, limbs[-1], within))
        return found[::-1] if opcode == op.SHL else found
