"""Hands out slots and appends steps. An IR value is the list of slots of its scalars, with pointers as integers."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

import numpy as np

from treadle.errors import LimitError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.layout import DataLayout, is_scalable
from treadle.ir.limits import MAX_COMPILED_LANES
from treadle.ir.metadata import NOWHERE
from treadle.ir.types import VOID, Type
from treadle.simulator.numeric import operators
from treadle.simulator.numeric.formats import Array, DType, Operator, dtype_of, from_bits, same
from treadle.simulator.program import Act, Compute, Effect, Segment

Leaf = tuple[Type, int]  # a scalar of a value, and the bit at which it lies in memory

# The operands in whose bits each operator is monotone.
_MONOTONE = {op.AND: (0, 1), op.OR: (0, 1), op.SHL: (0,), op.LSHR: (0,), op.ASHR: (0,)}


class Emitter:
    """Appends to `segment`, on behalf of the instruction at `loc`."""

    def __init__(self, layout: DataLayout) -> None:
        self.layout = layout
        self.types: list[Type] = []  # of each slot
        self.dtypes: list[DType] = []
        self.constants: dict[int, Array] = {}
        self.segment = Segment(NOWHERE)
        self.loc = NOWHERE
        self._numbers: dict[tuple[Type, int], int] = {}
        self._leaves: dict[Type, list[Leaf]] = {VOID: []}

    def leaves(self, type: Type) -> list[Leaf]:
        if type not in self._leaves:
            self._leaves[type] = self._flatten(type)
        return self._leaves[type]

    def _flatten(self, type: Type) -> list[Leaf]:
        if is_scalable(type):
            raise UnsupportedError(f"the simulator does not support the type {type}")
        if not type.is_aggregate and not type.is_vector:
            return [(types.integer(self.layout.bits_of(type)) if type.is_pointer else type, 0)]
        found: list[Leaf] = []
        for index in range(min(type.member_count, MAX_COMPILED_LANES + 1)):
            member = type.member(index)
            start = (
                index * self.layout.bits_of(member) if type.is_vector else 8 * self.layout.member_offset(type, index)
            )
            found += [(leaf, start + bit) for leaf, bit in self.leaves(member)]
            if len(found) > MAX_COMPILED_LANES:
                raise LimitError(f"a value of type {type} is past the limit of {MAX_COMPILED_LANES} scalars")
        return found

    def scalar(self, type: Type) -> Type:
        """What holds a scalar, or each lane of a vector."""
        return self.leaves(type.scalar)[0][0]

    def slot(self, type: Type) -> int:
        self.dtypes.append(dtype_of(type))
        self.types.append(type)
        return len(self.types) - 1

    def slots(self, type: Type) -> list[int]:
        return [self.slot(leaf) for leaf, _ in self.leaves(type)]

    def number(self, type: Type, bits: int) -> int:
        if (type, bits) not in self._numbers:
            slot = self._numbers[type, bits] = self.slot(type)
            self.constants[slot] = from_bits(type, bits)
        return self._numbers[type, bits]

    def compute(self, function: Operator, inputs: Sequence[int], type: Type, monotone: tuple[int, ...] = ()) -> int:
        slot = self.slot(type)
        if all(each in self.constants for each in inputs):
            self.constants[slot] = function(*[self.constants[each] for each in inputs])
        else:
            self.segment.steps.append(Compute(function, list(inputs), [slot], monotone))
        return slot

    def copy(self, source: int, target: int | None = None) -> int:
        target = self.slot(self.types[source]) if target is None else target
        self.segment.steps.append(Compute(same, [source], [target], (0,)))
        return target

    def act(
        self, effect: Effect, inputs: list[int], results: Sequence[Type] = (), sinks: tuple[str, ...] = ()
    ) -> list[int]:
        outputs = [self.slot(type) for type in results]
        self.segment.steps.append(Act(effect, inputs, outputs.copy(), self.loc, sinks))
        return outputs

    def binary(self, opcode: int, left: int, right: int) -> int:
        type = self.types[left]
        return self.compute(operators.binary(opcode, type), [left, right], type, _MONOTONE.get(opcode, ()))

    def immediate(self, opcode: int, left: int, right: int) -> int:
        """An operator with a constant that does nothing if it is zero, or one for a product."""
        return left if right == (opcode == op.MUL) else self.binary(opcode, left, self.number(self.types[left], right))

    def compare(self, predicate: int, left: int, right: int) -> int:
        return self.compute(operators.compare(predicate, self.types[left]), [left, right], types.I1)

    def select(self, condition: int, if_true: int, if_false: int) -> int:
        return self.compute(np.where, [condition, if_true, if_false], self.types[if_true], (1, 2))

    def cast(self, opcode: int, slot: int, type: Type) -> int:
        if self.types[slot] is type:
            return slot
        moves_bits = op.is_resize(opcode) or opcode == op.BITCAST
        return self.compute(operators.cast(opcode, self.types[slot], type), [slot], type, (0,) if moves_bits else ())

    def repack(self, slots: list[int], starts: list[int], wanted: list[Leaf]) -> list[int]:
        """Cuts the bits of some slots, which lie at rising `starts`, into other scalars. Gaps are zero."""
        found = []
        for type, low in wanted:
            whole, parts = types.integer(type.bits), []
            for index in range(max(bisect.bisect(starts, low) - 1, 0), bisect.bisect_left(starts, low + type.bits)):
                slot, shift = slots[index], starts[index] - low
                if shift + self.types[slot].bits > 0:
                    bits = self.cast(op.BITCAST, slot, types.integer(self.types[slot].bits))
                    part = self.cast(op.ZEXT, self.immediate(op.LSHR, bits, max(-shift, 0)), whole)
                    parts.append(self.immediate(op.SHL, part, max(shift, 0)))
            total = parts[0] if parts else self.number(whole, 0)
            for part in parts[1:]:
                total = self.binary(op.OR, total, part)
            found.append(self.cast(op.BITCAST, total, type))
        return found
