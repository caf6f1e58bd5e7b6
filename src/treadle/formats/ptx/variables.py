"""Variables in the global, constant and shared spaces, and their initialisers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from treadle.formats.ptx.declarations import Declaration
from treadle.formats.ptx.syntax import GENERIC, OFFSET, SPACES, Group, Masked, Name, Number, Operand, refuse_extras
from treadle.formats.ptx.tokens import Tokens
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import Constant
from treadle.ir.metadata import Location, MDNode, MDString, MDValue, Source
from treadle.ir.module import GlobalValue, GlobalVariable, Module
from treadle.ir.types import I8, I32, PTR, Type

_LONG_TAIL: Final = 1024  # elements


def element_size(variable: GlobalValue) -> int:
    """What `name[1]` adds to a variable's address."""
    type = variable.value_type
    array = type.fields[0] if type.kind == types.STRUCT and type.fields else type
    return variable.module.layout.size_of(array.element) if array.kind == types.ARRAY else 1


def define_variable(
    module: Module, tokens: Tokens, declared: Declaration, linkage: str, find: Callable[[Name], GlobalValue]
) -> GlobalVariable:
    """Adds a variable under a free name. `linkage` is "" for one that is only declared."""
    cells = _cells(tokens, declared)
    variable = module.add_variable(module.free_name(declared.name), declared.type_in(module), SPACES[declared.storage])
    variable.align, variable.linkage = declared.align, linkage or "external"
    variable.loc = Location(Source(tokens.name), tokens.line(declared.at))
    if declared.is_managed:
        note = MDNode([MDValue(variable), MDString("managed"), MDValue(module.constants.integer(I32, 1))])
        module.named_metadata.setdefault("nvvm.annotations", []).append(note)
    if cells:
        writer = _Initialiser(module, tokens, lambda name: variable if name.name == declared.name else find(name))
        contents = writer.contents(declared, cells)
        variable.value_type = contents.type
        variable.set_initializer(contents)
    elif linkage:
        blank = module.constants.undef if declared.storage == "shared" else module.constants.zero
        variable.set_initializer(blank(variable.value_type))
    return variable


def _cells(tokens: Tokens, declared: Declaration) -> dict[int, Operand]:
    """The initialiser's scalars by flat index. It also gives an open array its length."""
    given, cells = declared.initialiser, dict[int, Operand]()
    if given is None:
        return cells
    if isinstance(given, Group) and declared.dimensions[:1] == [0]:
        declared.dimensions[0] = len(given.items)
    work = [(given, 0, declared.dimensions + [declared.lanes] * (declared.lanes > 1))]
    while work:
        operand, start, shape = work.pop()
        if not isinstance(operand, Group):
            if shape:
                raise tokens.error("expected a list in braces", operand.at)
            cells[start] = operand
        elif operand.bracket != "{" or not shape or len(operand.items) > shape[0]:
            raise tokens.error(f"this initialiser does not fit {declared.name}", operand.at)
        else:
            stride = math.prod(shape[1:])
            work += [(item, start + index * stride, shape[1:]) for index, item in enumerate(operand.items)]
    return cells


class _Initialiser:
    def __init__(self, module: Module, tokens: Tokens, find: Callable[[Name], GlobalValue]) -> None:
        self.module = module
        self.constants = module.constants
        self.tokens = tokens
        self.find = find

    def contents(self, declared: Declaration, cells: dict[int, Operand]) -> Constant:
        """An array or, with addresses in bytes or many zeros at its end, a packed structure that starts with one."""
        if declared.is_scalar:
            return self._scalar(cells[0], declared.element)
        constants, table, element = self.constants, self.module.types, declared.element
        end = declared.count if declared.count - max(cells) < _LONG_TAIL else max(cells) + 1
        parts: list[Constant] = []
        run: list[Constant] = []
        index, zero = 0, constants.zero(element)
        while index < end:
            cell = cells.get(index)
            if isinstance(cell, Masked) and isinstance(cell.whole, Name) and element is I8:
                parts += [
                    constants.aggregate(table.array(I8, len(run)), run),
                    self._split_address(cells, index, cell.whole),
                ]
                run, index = [], index + parts[-1].type.bits // 8
            else:
                run.append(zero if cell is None else self._scalar(cell, element))
                index += 1
        parts.append(constants.aggregate(table.array(element, len(run)), run))
        if end < declared.count:
            parts.append(constants.zero(table.array(element, declared.count - end)))
        return (
            parts[0]
            if len(parts) == 1
            else constants.aggregate(table.struct([part.type for part in parts], True), parts)
        )

    def _split_address(self, cells: dict[int, Operand], start: int, name: Name) -> Constant:
        """An address that is written a byte at a time."""
        bits = self.module.layout.pointer_bits()
        for byte in range(bits // 8):
            cell = cells.get(start + byte)
            whole = cell.whole if isinstance(cell, Masked) and cell.mask == 0xFF << 8 * byte else None
            if not isinstance(whole, Name) or (whole.name, whole.offset) != (name.name, name.offset):
                raise self.tokens.unsupported("a part of an address in an initialiser", name.at)
        return self._scalar(name, types.integer(bits))

    def _scalar(self, cell: Operand, type: Type) -> Constant:
        found = None
        if isinstance(cell, Masked) and isinstance(cell.whole, Number) and cell.mask:
            cell = Number(cell.at, (cell.whole.value & cell.mask) // (cell.mask & -cell.mask))
        if isinstance(cell, Number) and not type.is_vector:
            found = cell.as_constant(self.constants, type)
        elif isinstance(cell, Name) and type.is_int and type.bits >= 32:
            found = self._address(cell, type)
        if found is None:
            raise self.tokens.error(f"this cannot initialise a value of type {type}", cell.at)
        return found

    def _address(self, name: Name, type: Type) -> Constant:
        refuse_extras(self.tokens, name, OFFSET, GENERIC)
        constants = self.constants
        address: Constant = self.find(name)
        if name.generic and address.type is not PTR:
            address = constants.expression(op.ADDRSPACECAST, PTR, [address])
        if name.offset:
            index = constants.integer(self.module.layout.index_type(), name.offset)
            address = constants.expression(op.GEP, address.type, [address, index], 0, I8)
        return constants.expression(op.PTRTOINT, type, [address])
