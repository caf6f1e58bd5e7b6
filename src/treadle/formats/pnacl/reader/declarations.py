"""Reads all of a module but its bodies: types, functions, variables and their names."""

from __future__ import annotations

from typing import Final

from treadle.errors import ParseError
from treadle.formats.bitstream.reader import Entry
from treadle.formats.pnacl import codes
from treadle.formats.pnacl.intrinsics import ALIGNMENT_ARGUMENT, BY_FROZEN_NAME
from treadle.formats.pnacl.reader.state import State, alignment, expect, rest_as_bytes, rest_as_name, unknown
from treadle.formats.pnacl.subset import TYPES
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import Constant
from treadle.ir.intrinsic_index import instantiate
from treadle.ir.metadata import Location
from treadle.ir.module import Function, GlobalValue, GlobalVariable
from treadle.ir.types import DOUBLE, FLOAT, I8, I32, PTR, VOID, Type

_PLAIN_TYPES: Final = {codes.VOID_TYPE: VOID, codes.FLOAT_TYPE: FLOAT, codes.DOUBLE_TYPE: DOUBLE}
_TABLES: Final = (codes.TYPES_BLOCK, codes.VARIABLES_BLOCK, codes.SYMBOLS_BLOCK)


def read_declarations(state: State, module_block: Entry) -> list[tuple[Function, Entry]]:
    """Declares every global, and gives each function that is defined with the block of its body."""
    tables: dict[int, list[Entry]] = {}
    functions: list[Entry] = []
    bodies: list[Entry] = []
    for entry in state.entries(module_block):
        if entry.is_block and entry.code == codes.FUNCTION_BLOCK:
            bodies.append(entry)
        elif entry.is_block and entry.code in _TABLES and entry.code not in tables:
            tables[entry.code] = state.entries(entry)
        elif not entry.is_block and entry.code == codes.FUNCTION:
            functions.append(entry)
        elif entry.is_block or entry.code != codes.VERSION:
            state.fault(unknown(entry, "the module"), entry.position)
        elif entry.operands != [1]:
            state.reject(entry, "the module's version must be 1")
    reader = _Declarations(state)
    reader.read_types(tables.get(codes.TYPES_BLOCK, []))
    state.fail_if_faulty()  # nothing else can be understood without the types
    reader.read_names(tables.get(codes.SYMBOLS_BLOCK, []))
    defined = reader.read_functions(functions)
    reader.read_variables(tables.get(codes.VARIABLES_BLOCK, []))
    reader.check_names()
    if len(defined) != len(bodies):
        state.reject(module_block, f"the module defines {len(defined)} functions, and has {len(bodies)} bodies")
        state.fail_if_faulty()
    return list(zip(defined, bodies, strict=True))


class _Declarations:
    def __init__(self, state: State) -> None:
        self._state = state
        self._module = state.module
        self._names: dict[int, tuple[str, Entry]] = {}

    def _uncounted(self, entries: list[Entry], code: int, actual: int, what: str) -> list[Entry]:
        """A block's entries after the first, which says how many things they define."""
        if not entries or entries[0].is_block or entries[0].code != code:
            return entries
        if entries[0].operands != [actual]:
            self._state.reject(entries[0], f"the count of {what} is wrong: {actual} follow")
        return entries[1:]

    def read_types(self, entries: list[Entry]) -> None:
        state = self._state
        for entry in self._uncounted(entries, codes.TYPE_COUNT, len(entries) - 1, "types"):
            try:
                state.types.append(self._type(entry))
            except ParseError as error:
                state.fault(error, entry.position)
                state.types.append(I32)

    def _type(self, entry: Entry) -> Type:
        state, code = self._state, -1 if entry.is_block else entry.code
        if code in _PLAIN_TYPES:
            expect(entry, "a plain type", 0, 0)
            return _PLAIN_TYPES[code]
        if code == codes.FUNCTION_TYPE:
            expect(entry, "a function type", 2, 2 + codes.MAX_PARAMETERS)
            if entry.take():
                raise entry.error("PNaCl has no variadic functions")
            result = state.type(entry)
            if result.kind == types.FUNCTION:
                raise entry.error("a function cannot return a function")
            parameters = [state.value_type(entry, "a parameter") for _ in range(entry.left())]
            return self._module.types.function(result, parameters)
        if code == codes.INTEGER_TYPE:
            expect(entry, "an integer type", 1, 1)
            spelling = f"i{entry.take()}"
        elif code == codes.VECTOR_TYPE:
            expect(entry, "a vector type", 2, 2)
            spelling = f"<{entry.take()} x {state.type(entry)}>"
        else:
            raise unknown(entry, "the table of types")
        for type in TYPES:
            if str(type) == spelling:
                return type
        raise entry.error(f"PNaCl has no type {spelling}")

    def read_names(self, entries: list[Entry]) -> None:
        taken: set[str] = set()
        for entry in entries:
            try:
                if entry.is_block or entry.code != codes.VALUE_NAME:
                    raise unknown(entry, "the module's symbol table")
                number, name = entry.take(), rest_as_name(entry)
                if number in self._names:
                    raise entry.error(f"the value {number} has two names")
                if name in taken:
                    raise entry.error(f"two values are named @{types.spell_name(name)}")
                if name.startswith("llvm.") and name not in BY_FROZEN_NAME:
                    raise entry.error(f"PNaCl has no intrinsic @{types.spell_name(name)}")
                taken.add(name)
                self._names[number] = (name, entry)
            except ParseError as error:
                self._state.fault(error, entry.position)

    def _next_name(self) -> str:
        named = self._names.pop(len(self._state.values), None)
        return "" if named is None else named[0]

    def check_names(self) -> None:
        for number, (_, entry) in self._names.items():
            self._state.reject(entry, f"there is no global {number} to name")

    def _add(self, value: GlobalValue, entry: Entry) -> None:
        value.loc = Location(entry.source, entry.position)
        self._module.add(value)
        self._state.values.append(value)

    def read_functions(self, entries: list[Entry]) -> list[Function]:
        defined: list[Function] = []
        for entry in entries:
            try:
                function = self._function(entry, self._next_name())
            except ParseError as error:
                self._state.fault(error, entry.position)
                self._state.values.append(Constant(VOID))
                continue
            self._add(function, entry)
            if not entry.operands[2]:
                defined.append(function)
        return defined

    def _function(self, entry: Entry, name: str) -> Function:
        expect(entry, "a function", 4, 4)
        type, convention, is_declaration, linkage = self._state.type(entry), entry.take(), entry.take(), entry.take()
        if type.kind != types.FUNCTION:
            raise entry.error(f"a function cannot be of type {type}")
        if convention:
            raise entry.error(f"PNaCl has no calling convention {convention}")
        if linkage != codes.EXTERNAL and linkage != codes.INTERNAL:
            raise entry.error(f"PNaCl has no linkage {linkage}")
        if name in BY_FROZEN_NAME:
            if not is_declaration:
                raise entry.error(f"the intrinsic @{name} cannot be defined")
            return self._intrinsic(entry, name, type)
        function = Function(self._module, name, type)
        function.linkage = "internal" if linkage == codes.INTERNAL and not is_declaration else "external"
        return function

    def _intrinsic(self, entry: Entry, frozen_name: str, frozen_type: Type) -> Function:
        row, table = BY_FROZEN_NAME[frozen_name], self._module.types
        name, type = instantiate(row.name, row.overloads, table)
        parts = [I32 if part is PTR else part for part in [type.element, *type.fields]]
        if row.takes_alignment:
            parts.insert(1 + ALIGNMENT_ARGUMENT, I32)
        wanted = table.function(parts[0], parts[1:])
        if frozen_type is not wanted:
            raise entry.error(f"@{frozen_name} must be of type {wanted}, not {frozen_type}")
        function = Function(self._module, name, type)
        if name == "llvm.nacl.setjmp":
            function.add_attribute("returns_twice")
        return function

    def read_variables(self, entries: list[Entry]) -> None:
        """All are declared before any is filled, since a relocation may name a later one."""
        state = self._state
        count = len([entry for entry in entries if entry.code == codes.VARIABLE and not entry.is_block])
        groups: list[tuple[GlobalVariable, list[Entry]]] = []
        for entry in self._uncounted(entries, codes.VARIABLE_COUNT, count, "variables"):
            if entry.code == codes.VARIABLE and not entry.is_block:
                name = self._next_name()
                if name in BY_FROZEN_NAME:
                    state.reject(entry, f"a variable cannot be named @{name}")
                    name = ""
                groups.append((GlobalVariable(self._module, name, I8), [entry]))
                self._add(groups[-1][0], entry)
            elif groups:
                groups[-1][1].append(entry)
            else:
                state.reject(entry, "an initialiser belongs to no variable")
        for variable, group in groups:
            self._fill(variable, group[0], group[1:])

    def _fill(self, variable: GlobalVariable, entry: Entry, rest: list[Entry]) -> None:
        is_compound = bool(rest) and rest[0].code == codes.COMPOUND
        try:
            expect(entry, "a variable", 2, 2)
            variable.align, variable.is_constant, variable.linkage = alignment(entry), entry.take() != 0, "internal"
            wanted = 1
            if is_compound:
                entry, rest = rest[0], rest[1:]
                expect(entry, "a compound initialiser", 1, 1)
                wanted = max(entry.take(), 1)
            if len(rest) != wanted:
                raise entry.error(f"{variable} must have {wanted} initialisers, not {len(rest)}")
            parts: list[Constant] = []
            for entry in rest:
                parts.append(self._initialiser(entry))
        except ParseError as error:
            self._state.fault(error, entry.position)
            return
        contents = parts[0]
        if is_compound:
            type = self._module.types.struct([part.type for part in parts], True)
            contents = self._module.constants.aggregate(type, parts)
        variable.value_type = contents.type
        variable.set_initializer(contents)

    def _initialiser(self, entry: Entry) -> Constant:
        state, constants, code = self._state, self._module.constants, -1 if entry.is_block else entry.code
        if code == codes.DATA:
            return constants.string(rest_as_bytes(entry))
        if code == codes.ZEROS:
            expect(entry, "zeros", 1, 1)
            size = entry.take()
            if size > codes.WORD:
                raise entry.error(f"{size} bytes do not fit in 32-bit addresses")
            return constants.zero(self._module.types.array(I8, size))
        if code != codes.RELOCATION:
            raise unknown(entry, "a variable")
        expect(entry, "a relocation", 1, 2)
        target, addend = entry.take(), entry.optional() & codes.WORD
        if target >= len(state.values):
            raise entry.error(f"a relocation names the global {target}, and there are {len(state.values)}")
        address = state.address_of(state.values[target])
        return constants.expression(op.ADD, I32, [address, constants.integer(I32, addend)]) if addend else address
