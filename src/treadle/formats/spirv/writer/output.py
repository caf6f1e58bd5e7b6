"""The sections of a module that is being written, and its types."""

from __future__ import annotations

from typing import final

from treadle.errors import LimitError, TreadleError, UnsupportedError
from treadle.formats.spirv import binary, handles, spaces
from treadle.formats.spirv.grammar import OPENCL_STD, Row, table
from treadle.formats.spirv.operators import VECTOR_LENGTHS, WIDTHS
from treadle.formats.spirv.writer.needs import Settings
from treadle.ir import types
from treadle.ir.metadata import NOWHERE, Location
from treadle.ir.types import I1, I8, I32, I64, VOID, Type


@final
class Output:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.loc = NOWHERE  # of what is being written
        self.used: dict[Row, Location] = {}
        self.extensions: dict[str, None] = {}
        self.least_version = 0
        self.bound = 1
        self.imports: list[int] = []
        self.strings: list[int] = []
        self.names: list[int] = []
        self.decorations: list[int] = []
        self.hints: list[int] = []  # decorations that are not worth a later version or an extension
        self.declarations: list[int] = []
        self._opcodes = table("Op")
        self._types: dict[Type, int] = {}
        self._pointers: dict[int, int] = {}
        self._interned: dict[object, int] = {}

    def refusal(self, what: str) -> TreadleError:
        return UnsupportedError(f"{what} is not supported in SPIR-V", self.loc.place())

    def fresh(self) -> int:
        self.bound += 1
        return self.bound - 1

    def use(self, row: Row) -> int:
        if row not in self.used:
            self.used[row] = self.loc
        return row.number

    def enumerant(self, kind: str, name: str) -> int:
        return self.use(table(kind).named(name))

    def capability(self, name: str) -> None:
        self.enumerant("Capability", name)

    def version(self, minor: int, what: str) -> None:
        """One that no instruction or enumerant shows."""
        if minor > self.settings.max_version:
            raise UnsupportedError(f"{what} needs SPIR-V 1.{minor}, which is not allowed", self.loc.place())
        self.least_version = max(self.least_version, minor)

    def extension(self, name: str, what: str) -> None:
        """One that no instruction or enumerant shows."""
        if name not in self.settings.extensions:
            raise UnsupportedError(f"{what} needs the extension {name}, which is not allowed", self.loc.place())
        self.extensions[name] = None

    def numbered(self, kind: str, number: int) -> list[Row]:
        rows = table(kind).rows_of(number)
        if rows is None:
            raise self.refusal(f"{kind} {number}")
        for row in rows:
            self.use(row)
        return rows

    def write(self, section: list[int], name: str, words: list[int]) -> None:
        if len(words) >= binary.MAX_WORDS:
            raise LimitError(f"Op{name} is past SPIR-V's limit of {binary.MAX_WORDS} words", self.loc.place())
        section.append((len(words) + 1) << 16 | self.use(self._opcodes.named(name)))
        section.extend(words)

    def name(self, id: int, name: str) -> None:
        if name:
            self.write(self.names, "Name", [id, *self.text(name)])

    def text(self, text: str) -> list[int]:
        if "\0" in text:
            raise self.refusal(f"the name {types.quote(text)}, which holds a zero byte,")
        return binary.string_words(text)

    def decorate(self, id: int, name: str, words: list[int]) -> None:
        self.write(self.decorations, "Decorate", [id, self.enumerant("Decoration", name), *words])

    def _once(self, section: list[int], name: str, before: list[int], after: list[int]) -> int:
        """The result of an instruction that a module has once. Its id goes between `before` and `after`."""
        key = (name, tuple(before + after))
        found = self._interned.get(key)
        if found is None:
            found = self._interned[key] = self.fresh()
            self.write(section, name, [*before, found, *after])
        return found

    def library(self) -> int:
        found = self._interned.get(OPENCL_STD)
        if found is None:
            found = self._interned[OPENCL_STD] = self._once(self.imports, "ExtInstImport", [], self.text(OPENCL_STD))
        return found

    def string(self, text: str) -> int:
        return self._once(self.strings, "String", [], self.text(text))

    def constant(self, name: str, type: int, words: list[int]) -> int:
        return self._once(self.declarations, name, [type], words)

    def number(self, type: Type, bits: int) -> int:
        return self.constant("Constant", self.type(type), binary.number_words(bits, type.bits))

    def declare(self, name: str, words: list[int]) -> int:
        return self._once(self.declarations, name, [], words)

    def storage_class(self, space: int) -> int:
        if space not in spaces.STORAGE_CLASSES:
            raise self.refusal(f"the address space {space}")
        return self.enumerant("StorageClass", spaces.STORAGE_CLASSES[space])

    def pointer(self, space: int, pointee: int) -> int:
        key = space << 32 | pointee
        found = self._pointers.get(key)
        if found is None:
            found = self._pointers[key] = self.declare("TypePointer", [self.storage_class(space), pointee])
        return found

    def type(self, type: Type) -> int:
        """A type's id, in which each pointer points to bytes."""
        found = self._types.get(type)
        if found is None:
            found = self._types[type] = self._type(type)
        return found

    def _type(self, type: Type) -> int:
        if type is VOID or type is I1:
            return self.declare("TypeVoid" if type is VOID else "TypeBool", [])
        if type.bits in WIDTHS:
            is_float = type.is_float and type is not types.BFLOAT  # which is only moved about by now
            if type.bits != 32:
                self.capability(("Float16Buffer" if type.bits == 16 else "Float64") if is_float else f"Int{type.bits}")
            return self.declare("TypeFloat", [type.bits]) if is_float else self.declare("TypeInt", [type.bits, 0])
        if type.is_pointer:
            return self.pointer(type.space, self.type(I8))
        if type.is_vector and type.count in VECTOR_LENGTHS and type.element.bits and not type.scalable:
            if type.count > 4:
                self.capability("Vector16")
            return self.declare("TypeVector", [self.type(type.element), type.count])
        if type.kind == types.ARRAY and type.count:
            element = self.type(type.element)
            return self.declare("TypeArray", [element, self.number(I64 if type.count >> 31 else I32, type.count)])
        if type.kind == types.STRUCT and not type.opaque:
            members, id = [self.type(field) for field in type.fields], self.fresh()
            self.write(self.declarations, "TypeStruct", [id, *members])
            self.name(id, "" if type.name.startswith(types.UNNAMED) else type.name)
            if type.packed:
                self.decorate(id, "CPacked", [])
            return id
        return self._handle(type)

    def _handle(self, type: Type) -> int:
        kind, numbers = handles.kind_of(type), type.numbers
        if kind in handles.PLAIN:
            return self.declare("Type" + kind, [])
        if kind == "Pipe" and len(numbers) == 1:
            self.numbered("AccessQualifier", numbers[0])
            return self.declare("TypePipe", numbers)
        if (kind != "Image" and kind != "SampledImage") or len(numbers) != 7 or len(type.fields) != 1:
            raise self.refusal(f"the type {type}")
        self.numbered("Dim", numbers[handles.DIM])
        self.numbered("ImageFormat", numbers[handles.FORMAT])
        self.numbered("AccessQualifier", numbers[handles.ACCESS])
        self.capability("ImageBasic")
        if numbers[handles.ACCESS] == 2:
            self.capability("ImageReadWrite")
        image = self.declare("TypeImage", [self.type(type.fields[0]), *numbers])
        return image if kind == "Image" else self.declare("TypeSampledImage", [image])
