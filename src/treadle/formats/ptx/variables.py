"""Variables in the global, constant and shared spaces, and their initialisers."""

from __future__ import annotations

import math
from collections.abc import Callable

from treadle.formats.ptx.declarations import Declaration
from treadle.formats.ptx.syntax import SPACES, Group, Masked, Name, Number, Operand, width_of
from treadle.formats.ptx.tokens import Tokens
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import Constant
from treadle.ir.metadata import Location, Source
from treadle.ir.module import GlobalValue, GlobalVariable, Module
from treadle.ir.types import I8, PTR, Type


def define_variable(
    module: Module, tokens: Tokens, declared: Declaration, linkage: str, find: Callable[[Name], GlobalValue]
) -> GlobalVariable:
    """Adds a variable under a free name. `linkage` is "" for one that is only declared."""
    cells = _cells(tokens, declared)
    variable = module.add_variable(module.free_name(declared.name), declared.type_in(module), SPACES[declared.storage])
    variable.align, variable.linkage = declared.align, linkage or "external"
    variable.loc = Location(Source(tokens.name), tokens.line(declared.at))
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
        if declared.is_scalar:
            return self._scalar(cells[0], declared.element)
        members: list[Constant] = []
        index, zero = 0, self.constants.zero(declared.element)
        while index < declared.count:
            cell = cells.get(index)
            if isinstance(cell, Masked) and isinstance(cell.whole, Name) and declared.element is I8:
                members.append(self._split_address(cells, index, cell.whole))
            else:
                members.append(zero if cell is None else self._scalar(cell, declared.element))
            index += width_of(members[-1].type) // width_of(declared.element)
        if len(members) == declared.count:
            return self.constants.aggregate(declared.type_in(self.module), members)
        return self.constants.aggregate(self.module.types.struct([member.type for member in members], True), members)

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
        constants, symbol = self.constants, self.find(name)
        address: Constant = symbol
        if name.generic and address.type is not PTR:
            address = constants.expression(op.ADDRSPACECAST, PTR, [address])
        offset = name.offset
        if name.element:
            offset += name.element * self.module.layout.size_of(symbol.value_type.element)
        if offset:
            index = constants.integer(self.module.layout.index_type(), offset)
            address = constants.expression(op.GEP, address.type, [address, index], 0, I8)
        return constants.expression(op.PTRTOINT, type, [address])
