"""Gives every global its 32-bit address: variables a place in memory, and functions an entry in the table."""

from __future__ import annotations

from typing import Final, final

from treadle.errors import LimitError
from treadle.formats.pnacl.subset import refusal
from treadle.ir.constants import Constant, as_constant
from treadle.ir.layout import align_up
from treadle.ir.memory_image import Image
from treadle.ir.module import GlobalVariable, Module
from treadle.ir.types import I32, PTR, Type
from treadle.ir.values import Value
from treadle.targets.pnacl_sandbox import interface
from treadle.targets.pnacl_sandbox.interface import HOST_SLOTS, PAGE

MAX_IMAGE_BYTES: Final = 1 << 28
MAX_VARIABLE_BYTES: Final = 3 << 30


@final
class Addresses:
    """Memory holds the constants, from the next page on the other variables, and last those that start as zeros."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._longer: dict[tuple[Type, ...], int] = {}
        self.of: dict[Value, int] = {}
        self._functions = [function for function in module.functions() if function.is_address_taken()]
        for function in self._functions:
            self.of[function] = HOST_SLOTS + len(self.of)
        variables = module.variables()
        constant = [each for each in variables if each.is_constant]
        filled = [each for each in variables if not each.is_constant and not _contents(each).is_zero()]
        empty = [each for each in variables if not each.is_constant and _contents(each).is_zero()]
        constants_end = align_up(self._place(constant, PAGE, MAX_IMAGE_BYTES, "initialised variables"), PAGE)
        image_end = self._place(filled, constants_end, MAX_IMAGE_BYTES, "initialised variables")
        self._extents = [constants_end, image_end, self._place(empty, image_end, MAX_VARIABLE_BYTES, "variables")]
        self._image = bytearray(image_end - PAGE)
        for variable in constant + filled:
            self._copy_in(variable)
        self.entry_type = module.types.struct([I32, PTR])
        table_type = module.types.array(self.entry_type, HOST_SLOTS + len(self._functions))
        self.table = module.add_variable(interface.TABLE, table_type)
        self.table.properties["visibility"] = "protected"

    def _place(self, variables: list[GlobalVariable], at: int, limit: int, what: str) -> int:
        layout = self._module.layout
        for variable in variables:
            at = align_up(at, variable.align or layout.preferred_align(variable.value_type))
            self.of[variable] = at
            at += max(layout.size_of(variable.value_type), 1)
            if at > limit:
                raise LimitError(f"{variable} takes the {what} past the limit of {limit} bytes", variable.loc.place())
        return at

    def _copy_in(self, variable: GlobalVariable) -> None:
        image = Image(_contents(variable), self._module.layout)
        for relocation in image.relocations:
            if relocation.size != 4:
                raise refusal(variable, None, f"an address has 4 bytes, not {relocation.size}")
            address = (self.of[relocation.symbol] + relocation.addend) % interface.SPACE
            image.data[relocation.offset : relocation.offset + 4] = address.to_bytes(4, "little")
        start = self.of[variable] - PAGE
        self._image[start : start + len(image.data)] = image.data

    def signature(self, type: Type) -> Constant:
        number = interface.signature_number([type.element, *type.fields], self._longer)
        return self._module.constants.scalar_integer(I32, number)

    def replace_variables(self) -> None:
        """Once no code names a variable, puts the image, its extents and the table's contents in their place."""
        module, constants = self._module, self._module.constants
        for variable in module.variables():
            if variable is not self.table:
                module.remove(variable)
        entries = [constants.zero(self.entry_type)] * HOST_SLOTS
        for function in self._functions:
            entries.append(constants.aggregate(self.entry_type, [self.signature(function.value_type), function]))
        self.table.set_initializer(constants.aggregate(self.table.value_type, entries))
        extents = constants.aggregate(module.types.array(I32, 3), [constants.integer(I32, n) for n in self._extents])
        for name, contents in [(interface.IMAGE, constants.string(bytes(self._image))), (interface.EXTENTS, extents)]:
            module.add_variable(name, contents.type, 0, contents).is_constant = True


def _contents(variable: GlobalVariable) -> Constant:
    return as_constant(variable.operands[0])
