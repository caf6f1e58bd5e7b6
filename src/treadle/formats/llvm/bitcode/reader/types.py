"""Reads the tables of types and attributes."""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError, UnsupportedError
from treadle.formats.bitstream.reader import BitReader, Entry
from treadle.formats.llvm.bitcode import attributes, codes
from treadle.formats.llvm.upgrade import upgrade_attributes
from treadle.ir import types, typing_rules
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, NO_ATTRIBUTES, AttributeList, Attributes
from treadle.ir.limits import MAX_INTEGER_BITS, MAX_NESTING
from treadle.ir.module import Module
from treadle.ir.tables.attributes import ATTRIBUTES
from treadle.ir.types import Type

_LANE_KINDS: Final = (types.INTEGER, types.FLOATING, types.POINTER, types.TARGET)


class Shape:
    """A type as the file has it. `parts` are its members, its result and parameters, or a typed pointer's pointee.

    Old records leave out a type that a pointer's pointee gives, so every value is read with its shape.
    """

    __slots__ = ("depth", "parts", "type")

    def __init__(self, type: Type, parts: list[Shape]) -> None:
        self.type = type
        self.parts = parts
        self.depth = 0

    def member(self, index: int) -> Shape:
        at = index if self.type.kind == types.STRUCT else 0
        return self.parts[at] if at < len(self.parts) else Shape(self.type.member(index), [])

    def pointee(self, record: Entry) -> Shape:
        pointer = self.member(0) if self.type.is_vector else self
        if not pointer.type.is_pointer or not pointer.parts:
            raise record.error(f"a record needs a typed pointer, and has {self.type}")
        return pointer.parts[0]


class TypeReader:
    def __init__(self, stream: BitReader) -> None:
        self.stream = stream
        self.module = Module(stream.source.name)
        self.shapes: list[Shape] = []
        self.has_typed_pointers = True  # or may have
        self._groups: dict[int, tuple[int, Attributes]] = {}
        self._lists: list[AttributeList] = [NO_ATTRIBUTE_LIST]
        self._fitted: list[dict[Shape, AttributeList]] = [{}]  # each list, as it is for each signature

    def unknown(self, what: str, record: Entry) -> UnsupportedError:
        message = f"{what} has the code {record.code}, which no LLVM from 3.0 to 22 writes"
        return UnsupportedError(message, record.place())

    def shape_at(self, number: int, record: Entry) -> Shape:
        if number >= len(self.shapes):
            raise record.error(f"there is no type {number}")
        return self.shapes[number]

    def shape(self, record: Entry) -> Shape:
        return self.shape_at(record.take(), record)

    def type(self, record: Entry) -> Type:
        return self.shape(record).type

    def read_types(self, block: Entry) -> None:
        """Only a named structure may be referred to before its record, so those are all made first."""
        records: list[Entry] = []
        names: list[str] = []
        name = ""
        if self.shapes:
            raise block.error("there are two tables of types")
        for record in self.stream.records(block):
            if record.code == codes.TYPE_NAME:
                name = record.text()
            elif record.code != codes.TYPE_COUNT:
                is_named = record.code == codes.TYPE_NAMED_STRUCT or record.code == codes.TYPE_OPAQUE
                self.shapes.append(Shape(self.module.types.new_struct(name) if is_named else types.VOID, []))
                records.append(record)
                names.append(name)
                name = "" if is_named or record.code == codes.TYPE_TARGET else name
        for shape, record, name in zip(self.shapes, records, names, strict=True):
            self._define(shape, record, name)
            is_cut = shape.type.is_pointer or shape.type.name
            shape.depth = 0 if is_cut else 1 + max([part.depth for part in shape.parts], default=0)
            if shape.depth > MAX_NESTING:
                raise LimitError(f"types nest past the limit of {MAX_NESTING} levels", record.place())
        self.module.types.check_nesting(block.place())
        self.has_typed_pointers = not any(record.code == codes.TYPE_POINTER for record in records)

    def _parts(self, shape: Shape, record: Entry, count: int) -> list[Type]:
        shape.parts = [self.shape_at(number, record) for number in record.several(count)]
        found = [part.type for part in shape.parts]
        is_function = record.code == codes.TYPE_FUNCTION or record.code == codes.TYPE_OLD_FUNCTION
        for index, type in enumerate(found if record.code != codes.TYPE_TYPED_POINTER else []):
            if not is_function:
                fits = typing_rules.is_value_type(type) and type.kind != types.SPECIAL
            else:
                fits = type.kind != types.FUNCTION and (type is not types.VOID or index == 0)
            if not fits and record.code != codes.TYPE_TARGET:
                raise record.error(f"a type cannot have {type} as a part")
        return found

    def _define(self, shape: Shape, record: Entry, name: str) -> None:
        code, table = record.code, self.module.types
        if code in codes.KEYWORD_TYPES:
            shape.type = codes.KEYWORD_TYPES[code]
        elif code == codes.TYPE_INTEGER:
            bits = record.take()
            if not 0 < bits <= MAX_INTEGER_BITS:
                raise record.error(f"an integer cannot be {bits} bits wide")
            shape.type = types.integer(bits)
        elif code == codes.TYPE_POINTER or code == codes.TYPE_TYPED_POINTER:
            self._parts(shape, record, int(code == codes.TYPE_TYPED_POINTER))
            shape.type = types.pointer(record.optional() & 0xFFFFFF)
        elif code == codes.TYPE_FUNCTION or code == codes.TYPE_OLD_FUNCTION:
            variadic = record.several(2 if code == codes.TYPE_OLD_FUNCTION else 1)[0] != 0
            parts = self._parts(shape, record, max(record.left(), 1))
            shape.type = table.function(parts[0], parts[1:], variadic)
        elif code == codes.TYPE_STRUCT or code == codes.TYPE_NAMED_STRUCT:
            packed = record.take() != 0
            if code == codes.TYPE_STRUCT:
                shape.type = table.struct(self._parts(shape, record, record.left()), packed)
            else:
                types.define_struct(shape.type, self._parts(shape, record, record.left()), packed)
        elif code == codes.TYPE_ARRAY or code == codes.TYPE_VECTOR:
            count, element = record.take(), self._parts(shape, record, 1)[0]
            if code == codes.TYPE_VECTOR and not (0 < count < 1 << 32 and element.kind in _LANE_KINDS):
                raise record.error("a vector holds one or more integers, floats or pointers")
            is_array = code == codes.TYPE_ARRAY
            shape.type = (
                table.array(element, count) if is_array else types.vector(element, count, record.optional() != 0)
            )
        elif code == codes.TYPE_TARGET:
            shape.type = table.target(name, self._parts(shape, record, record.take()), record.rest())
        elif code == codes.TYPE_MMX:
            shape.type = types.vector(types.I64, 1)
        elif code != codes.TYPE_OPAQUE:
            raise self.unknown("a type", record)

    def read_attribute_groups(self, block: Entry) -> None:
        for record in self.stream.records(block):
            number, index = record.take(), record.take()
            items = attributes.read_group(record, self.type)
            self._groups[number] = index, upgrade_attributes(items, index == attributes.FUNCTION_INDEX)

    def read_attribute_lists(self, block: Entry) -> None:
        for record in self.stream.records(block):
            sets: dict[int, Attributes] = {}
            while record.left():
                index = record.take()
                if record.code == codes.OLD_ATTRIBUTE_LIST:
                    found = upgrade_attributes(
                        attributes.read_old_group(record.take()), index == attributes.FUNCTION_INDEX
                    )
                elif index in self._groups:
                    index, found = self._groups[index]
                else:
                    raise record.error(f"there is no attribute group {index}")
                sets[index] = Attributes(sets[index].items | found.items) if index in sets else found
            function, result = sets.pop(attributes.FUNCTION_INDEX, NO_ATTRIBUTES), sets.pop(0, NO_ATTRIBUTES)
            count = max(sets, default=0)
            if count > 1 << 20:
                raise record.error(f"there are attributes for parameter {count}")
            self._fitted.append({})
            self._lists.append(
                AttributeList(function, result, [sets.get(at + 1, NO_ATTRIBUTES) for at in range(count)])
            )

    def attributes_for(self, number: int, record: Entry, signature: Shape) -> AttributeList:
        """`attribute_list`, for a function of this type or a call with its fixed arguments."""
        found = self._fitted[number].get(signature) if number < len(self._fitted) else None
        if found is None:
            found = self.attribute_list(number, record, signature.type.element, signature.parts[1:])
            self._fitted[number][signature] = found
        return found

    def attribute_list(self, number: int, record: Entry, result: Type, parameters: list[Shape]) -> AttributeList:
        """A list, less what LLVM no longer allows on these types, and with the types that old attributes left out."""
        if number >= len(self._lists):
            raise record.error(f"there is no attribute list {number}")
        found = self._lists[number]
        if found.result.items:
            found = found.with_result(_fitted(found.result, Shape(result, []), record))
        for index, each in enumerate(found.parameters[: len(parameters)]):
            fitted = _fitted(each, parameters[index], record) if each.items else each
            found = found if fitted is each else found.with_parameter(index, fitted)
        return found


def _fitted(given: Attributes, shape: Shape, record: Entry) -> Attributes:
    for name, argument in given.items.items():
        kind = ATTRIBUTES.get(name)
        if kind is not None and not kind.describes(shape.type):
            given = given.without(name)
        elif kind is not None and argument is None and kind.argument == "type":
            given = given.adding(name, shape.pointee(record).type)
    return given
