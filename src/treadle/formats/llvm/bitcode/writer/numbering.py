"""Gives each type, constant, attribute list and piece of metadata its number, and makes its record on the way."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.formats.bitstream.writer import rotate
from treadle.formats.llvm import keywords
from treadle.formats.llvm.bitcode import attributes, codes, debug_info
from treadle.formats.llvm.bitcode.debug_info import Encoded
from treadle.formats.llvm.bitcode.numbers import write_range, write_wide
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import AttributeList
from treadle.ir.constants import (
    Constant,
    ConstantAggregate,
    ConstantBytes,
    ConstantExpr,
    ConstantFloat,
    ConstantInt,
    ConstantZero,
    Undef,
    as_constant,
)
from treadle.ir.metadata import MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Module
from treadle.ir.tables.debug_info import node_kind
from treadle.ir.types import Type
from treadle.ir.values import Block, InlineAsm, Value

Record = tuple[int, list[int]]

_TYPE_CODES: Final = {type: code for code, type in codes.KEYWORD_TYPES.items()}


def characters(text: str) -> list[int]:
    return list(text.encode("utf-8", "surrogateescape"))


class Numbering:
    """All constants and all metadata but local values go in the module's own tables, each after what it refers to."""

    def __init__(self, module: Module, version: int) -> None:
        self.module = module
        self.version = version
        self.types: dict[Type, int] = {}
        self.type_records: list[Record] = []
        self.values: dict[Value, int] = {}
        self.constant_records: list[tuple[int, Record]] = []  # with each one's type
        self.items: dict[object, int] = {}  # a node, a string's text, or a constant
        self.item_records: list[tuple[int, Encoded]] = []
        self.groups: dict[tuple[int, ...], int] = {}
        self.lists: dict[tuple[int, ...], int] = {}
        self._known_lists: dict[AttributeList, int] = {}

    # Types and attributes.

    def type(self, type: Type) -> int:
        found = self.types.get(type)
        if found is None:
            code, operands = self._type_record(type)
            if type.name and code in (codes.TYPE_NAMED_STRUCT, codes.TYPE_OPAQUE, codes.TYPE_TARGET):
                self.type_records.append(
                    (codes.TYPE_NAME, [] if type.name[0] == types.UNNAMED else characters(type.name))
                )
            self.type_records.append((code, operands))
            found = self.types[type] = len(self.types)
        return found

    def _type_record(self, type: Type) -> Record:
        kind, fields = type.kind, [self.type(field) for field in type.fields]
        if kind == types.INTEGER:
            return codes.TYPE_INTEGER, [type.bits]
        if kind == types.POINTER:
            if type.element is not type:
                return codes.TYPE_TYPED_POINTER, [self.type(type.element), type.space]
            return codes.TYPE_POINTER, [type.space]
        if kind == types.ARRAY or kind == types.VECTOR:
            operands = [type.count, self.type(type.element)]
            return codes.TYPE_ARRAY if kind == types.ARRAY else codes.TYPE_VECTOR, operands + [1] * type.scalable
        if kind == types.STRUCT:
            code = codes.TYPE_OPAQUE if type.opaque else codes.TYPE_NAMED_STRUCT if type.name else codes.TYPE_STRUCT
            return code, [int(type.packed), *fields]
        if kind == types.FUNCTION:
            return codes.TYPE_FUNCTION, [int(type.variadic), self.type(type.element), *fields]
        if kind == types.TARGET:
            return codes.TYPE_TARGET, [len(fields), *fields, *type.numbers]
        return _TYPE_CODES[type], []

    def attribute_list(self, given: AttributeList) -> int:
        found = self._known_lists.get(given)
        if found is None:
            sets = [(attributes.FUNCTION_INDEX, given.function), *enumerate([given.result, *given.parameters])]
            groups = [
                (index, *attributes.write_group(each, self.type, self.version)) for index, each in sets if each.items
            ]
            key = tuple([self.groups.setdefault(group, len(self.groups) + 1) for group in groups])
            found = self._known_lists[given] = self.lists.setdefault(key, len(self.lists) + 1) if key else 0
        return found

    # Constants.

    def constant(self, value: Value) -> int:
        found = self.values.get(value)
        if found is None:
            found = self._add_constant(value, self.type(value.type), self._constant_record(as_constant(value)))
        return found

    def _add_constant(self, value: Value, type: int, record: Record) -> int:
        self.constant_records.append((type, record))
        return self.values.setdefault(value, len(self.values))

    def assembly(self, value: InlineAsm, signature: Type) -> None:
        """Each call has its own, since the record holds the type at which it is called."""
        operands = [sum([1 << at for at, option in enumerate(keywords.ASM_OPTIONS) if option in value.options])]
        for text in (value.template, value.constraints):
            operands += [len(characters(text)), *characters(text)]
        record = (
            (codes.C_ASSEMBLY, [self.type(signature), *operands])
            if self.version >= 14
            else (codes.C_UNTYPED_ASSEMBLY, operands)
        )
        if value not in self.values:
            self._add_constant(value, self.type(value.type), record)

    def _constant_record(self, value: Constant) -> Record:
        type = value.type
        if isinstance(value, ConstantZero) or (isinstance(value, ConstantInt) and not value.value):
            return codes.C_ZERO, []
        if isinstance(value, Undef):
            return codes.C_POISON if value.is_poison else codes.C_UNDEF, []
        if isinstance(value, ConstantInt):
            if type.bits <= 64:
                return codes.C_INTEGER, [rotate(value.value)]
            return codes.C_WIDE_INTEGER, write_wide(value.value, type.bits)
        if isinstance(value, ConstantFloat):
            if type is types.X86_FP80:
                return codes.C_FLOAT, [value.bits >> 16, value.bits & 0xFFFF]
            return codes.C_FLOAT, [value.bits >> shift & ((1 << 64) - 1) for shift in range(0, type.bits, 64)]
        if isinstance(value, ConstantBytes):
            return codes.C_STRING, list(value.data)
        if isinstance(value, ConstantAggregate):
            return codes.C_AGGREGATE, [self.constant(member) for member in value.operands]
        assert isinstance(value, ConstantExpr)
        return self._expression_record(value)

    def _typed(self, value: Value) -> list[int]:
        return [self.type(value.type), self.constant(value)]

    def _expression_record(self, value: ConstantExpr) -> Record:
        opcode, operands, constants = value.opcode, value.operands, self.module.constants
        first, last = operands[0], operands[-1]
        if isinstance(last, Block):
            return codes.C_BLOCK_ADDRESS, [*self._typed(first), last.function.blocks().index(last)]
        if opcode == op.GEP:
            return self._gep_record(value)
        if op.is_cast(opcode):
            return codes.C_CAST, [codes.NUMBER_OF[opcode], *self._typed(first)]
        if opcode == op.NO_CFI or opcode == op.DSO_LOCAL_EQUIVALENT:
            return codes.C_NO_CFI if opcode == op.NO_CFI else codes.C_DSO_LOCAL_EQUIVALENT, self._typed(first)
        if opcode == op.SPLAT:
            empty, lane = constants.poison(value.type), constants.zero(types.I64)
            inserted = constants.expression(op.INSERT_ELEMENT, value.type, [empty, first, lane])
            opcode, operands = op.SHUFFLE, [inserted, empty, constants.zero(value.type.with_scalar(types.I32))]
        if opcode == op.PTRAUTH:
            operands = operands + [constants.zero(types.I64), constants.zero(types.PTR)][len(operands) - 2 :]
        numbers = [self.constant(operand) for operand in operands]
        if opcode == op.PTRAUTH:
            return codes.C_PTRAUTH if len(numbers) == 4 else codes.C_LONG_PTRAUTH, numbers
        if opcode == op.SHUFFLE:
            return codes.C_RESIZING_SHUFFLE, [self.type(operands[0].type), *numbers]
        if opcode == op.EXTRACT_ELEMENT:
            return codes.C_EXTRACT_ELEMENT, self._typed(first) + self._typed(last)
        if opcode == op.INSERT_ELEMENT:
            return codes.C_INSERT_ELEMENT, numbers[:2] + self._typed(last)
        return codes.C_BINARY, [codes.NUMBER_OF[opcode], *numbers, codes.write_flags(opcode, value.flags)]

    def _gep_record(self, value: ConstantExpr) -> Record:
        source, flags = self.type(value.source_type), codes.write_flags(op.GEP, value.flags)
        pairs = [number for operand in value.operands for number in self._typed(operand)]
        if value.inrange:
            bits = self.module.layout.index_type(value.type.scalar.space).bits
            low, high = attributes.integers("inrange", value.inrange, (2,))
            return codes.C_INRANGE_GEP, [source, flags, bits, *write_range(low, high, bits), *pairs]
        if flags > 1:
            return codes.C_GEP, [source, flags, *pairs]
        return codes.C_OLD_INBOUNDS_GEP if flags else codes.C_OLD_GEP, [source, *pairs]

    # Metadata.

    def held(self, item: MDValue) -> Value:
        return self.module.constants.poison(item.type) if item.value is None else item.value

    def key_of(self, item: Metadata) -> object:
        return item.text if isinstance(item, MDString) else self.held(item) if isinstance(item, MDValue) else item

    def metadata(self, root: Metadata) -> int:
        """Numbers metadata that holds no local value, and all that it refers to."""
        stack: list[tuple[Metadata, tuple[int, Encoded] | None]] = [(root, None)]
        started: set[object] = set()
        while stack:
            item, record = stack.pop()
            key = self.key_of(item)
            if record is not None:
                self.items[key] = len(self.items)
                self.item_records.append(record)
            elif key not in self.items and key not in started:
                started.add(key)
                record = self._item_record(item)
                stack.append((item, record))
                stack += [(reference[1], None) for reference in record[1].references[::-1]]
        return self.items[self.key_of(root)]

    def _item_record(self, item: Metadata) -> tuple[int, Encoded]:
        if isinstance(item, MDString):
            return codes.MD_STRING, Encoded(characters(item.text))
        if isinstance(item, MDValue):
            return codes.MD_VALUE, Encoded(self._typed(self.held(item)))
        assert isinstance(item, MDNode)
        if item.kind == "DIExpression":
            return codes.MD_EXPRESSION, Encoded(debug_info.write_expression(item))
        if not item.kind:
            encoded = Encoded([])
            for operand in item.operands:
                encoded.refer(None if isinstance(operand, MDValue) and operand.value is None else operand)
            return codes.MD_DISTINCT_NODE if item.distinct else codes.MD_NODE, encoded
        kind = node_kind(item.kind)
        if kind is None:
            raise UnsupportedError(f"a {item.kind} node has no form in bitcode here")
        return kind.code, debug_info.write_node(item, kind, self.module.constants, self.version)
