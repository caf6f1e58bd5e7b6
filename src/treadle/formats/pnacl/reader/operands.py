"""The values of one body by id, and the casts between a pexe's i32 addresses and the IR's pointers."""

from __future__ import annotations

from typing import final

from treadle.formats.bitstream.reader import Entry
from treadle.formats.pnacl import codes
from treadle.formats.pnacl.reader.state import ALREADY_REPORTED, State
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, Undef
from treadle.ir.metadata import Location
from treadle.ir.types import I32, PTR, VOID, Type
from treadle.ir.values import Block, Instruction, Value


@final
class Operands:
    """A value of void type holds the place of one whose record was faulty."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._values = state.values
        self._integers: dict[Value, Value] = {}
        self.awaited: dict[int, tuple[Value, Entry]] = {}  # stand-ins for values that are defined later

    def announce(self, entry: Entry, number: int, type: Type) -> None:
        if number < len(self._values):
            raise entry.error(f"a forward reference names the value {number}, which is defined already")
        if self.awaited.setdefault(number, (Value(type), entry))[0].type is not type:
            raise entry.error(f"two forward references give the value {number} different types")

    def define(self, entry: Entry, value: Value) -> None:
        number = len(self._values)
        self._values.append(value)
        if number in self.awaited:
            stand_in = self.awaited.pop(number)[0]
            if value.type is VOID:
                return
            value = self.as_number(value)
            if value.type is not stand_in.type:
                raise entry.error(f"the value {number} is {value.type}, and a forward reference said {stand_in.type}")
            stand_in.replace_uses(value)

    def at(self, entry: Entry, distance: int) -> Value:
        """The value this far before the next one."""
        number = len(self._values) - distance
        if distance > 0 and number >= 0:
            value = self._values[number]
            if value.type is VOID:
                raise entry.error(ALREADY_REPORTED)
            return value
        if number < 0:
            raise entry.error(f"the relative id {distance} is out of range: {len(self._values)} values are defined")
        if number not in self.awaited:
            raise entry.error(f"the value {number} is used before it is defined, with no forward reference")
        return self.awaited[number][0]

    def raw(self, entry: Entry) -> Value:
        """The next operand. Relative ids that lead forwards have wrapped around."""
        distance = entry.take()
        return self.at(entry, distance - codes.WORD - 1 if codes.WORD >> 1 < distance <= codes.WORD else distance)

    def number(self, entry: Entry) -> Value:
        """The next operand, with an address as an i32."""
        return self.as_number(self.raw(entry))

    def as_number(self, value: Value) -> Value:
        if value.type is not PTR:
            return value
        found = self._integers.get(value)
        if found is None:
            if isinstance(value, Instruction):
                cast = Instruction(op.PTRTOINT, I32, [value], value.loc)
                value.block.insert(cast, value.next)
                found = cast
            else:
                found = self._state.address_of(value)
            self._integers[value] = found
        return found

    def pointer(self, entry: Entry, block: Block) -> Value:
        """The next operand as a pointer, cast at the end of a block if need be."""
        value, constants = self.raw(entry), self._state.module.constants
        if value.type is PTR:
            return value
        if value.type is not I32:
            raise entry.error(f"an address must be i32, not {value.type}")
        if isinstance(value, Undef):
            return constants.undef(PTR)
        if isinstance(value, Constant):
            return constants.zero(PTR) if value.is_zero() else constants.expression(op.INTTOPTR, PTR, [value])
        cast = Instruction(op.INTTOPTR, PTR, [value], Location(entry.source, entry.position))
        block.insert(cast)
        return cast
