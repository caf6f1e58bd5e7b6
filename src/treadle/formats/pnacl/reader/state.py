"""What the parts of the reader share: the types and values so far, and what becomes of a fault."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from treadle.errors import ParseError, Place, TreadleError
from treadle.formats.bitstream.reader import BitReader, Entry
from treadle.formats.pnacl import codes
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import Constant
from treadle.ir.module import Module
from treadle.ir.types import I32, VOID, Type
from treadle.ir.values import Value

ALREADY_REPORTED: Final = ""
"""The message of a fault that only follows from an earlier one."""


@final
class State:
    def __init__(self, module: Module, bits: BitReader, report: Callable[[TreadleError], None] | None) -> None:
        self.module = module
        self.bits = bits
        self.types: list[Type] = []
        self.values: list[Value] = []  # by id: the globals, and then those of the body that is being read
        self.context = ""  # says which function that is
        self._report = report
        self._faults = 0

    def fault(self, error: ParseError, position: int) -> None:
        """Raises an error in the record at this bit, or reports it and returns."""
        if error.message == ALREADY_REPORTED:
            return
        full = ParseError(f"{self.context}at bit {position}: {error.message}", self.bits.source.place(position))
        if self._report is None:
            raise full from None
        self._faults += 1
        self._report(full)

    def reject(self, entry: Entry, message: str) -> None:
        self.fault(entry.error(message), entry.position)

    def fail_if_faulty(self) -> None:
        if self._faults:
            count = f"{self._faults} error{'s' if self._faults > 1 else ''}"
            raise ParseError(f"the file has {count}", Place(self.module.name))

    def entries(self, block: Entry) -> list[Entry]:
        """What a block holds; nothing, if its bits make no sense and that has been reported."""
        try:
            return self.bits.entries(block)
        except ParseError as error:
            self.fault(error, self.bits.position())
            return []

    def type(self, entry: Entry) -> Type:
        number = entry.take()
        if number >= len(self.types):
            raise entry.error(f"there is no type {number}")
        return self.types[number]

    def value_type(self, entry: Entry, what: str) -> Type:
        type = self.type(entry)
        if type is VOID or type.kind == types.FUNCTION:
            raise entry.error(f"{what} cannot be of type {type}")
        return type

    def address_of(self, value: Value) -> Constant:
        """A global's address, as an i32."""
        return self.module.constants.expression(op.PTRTOINT, I32, [value])


def expect(entry: Entry, what: str, least: int, most: int) -> None:
    """Checks how many operands a record has."""
    count = len(entry.operands)
    if count < least or count > most:
        wanted = f"at least {least}" if count < least < most else f"at most {most}" if least < most else str(least)
        raise entry.error(f"a record for {what} must have {wanted} operands, not {count}")


def unknown(entry: Entry, where: str) -> ParseError:
    return entry.error(f"{where} cannot hold a {'block' if entry.is_block else 'record'} with the code {entry.code}")


def alignment(entry: Entry) -> int:
    """The next operand as a number of bytes, which is 0 if the file leaves it open."""
    power = entry.take()
    if power > codes.MAX_ALIGN.bit_length():
        raise entry.error(f"an alignment of 2^{power - 1} is past the limit of {codes.MAX_ALIGN}")
    return 1 << power >> 1


def rest_as_bytes(entry: Entry) -> bytes:
    numbers = entry.rest()
    if numbers and max(numbers) > 255:
        raise entry.error(f"{max(numbers)} is no byte")
    return bytes(numbers)


def rest_as_name(entry: Entry) -> str:
    data = rest_as_bytes(entry)
    if not data or 0 in data:
        raise entry.error("a name cannot be empty, or hold a zero byte")
    return data.decode("utf-8", "surrogateescape")
