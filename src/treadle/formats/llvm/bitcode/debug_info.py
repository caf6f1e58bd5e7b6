"""Debug-info records, both ways, as `ir.tables.debug_info` lays them out.

Beside the plain types, a field may be: direct (a reference that cannot be null), list (all the references that follow),
rotated or i64 (a signed number), bit1 (a bit of the first number), optional (a number plus one, or zero), constant
(metadata, or a number that stands for a DIExpression), width and counted (the shapes of wide numbers), and ptrauth and
languages (several fields in one number).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.errors import UnsupportedError
from treadle.formats.bitstream.reader import Entry
from treadle.formats.llvm.bitcode.numbers import MAX_BITS, read_wide, write_wide
from treadle.ir.constants import ConstantInt, ConstantTable, wrap
from treadle.ir.metadata import MDLiteral, MDNode, MDString, MDValue, Metadata
from treadle.ir.tables import dwarf
from treadle.ir.tables.debug_info import Field, Form, NodeKind
from treadle.ir.types import I64

_REFERENCES: Final = ("", "s", "direct", "bound", "size", "constant")
_VERSIONED_LANGUAGE: Final = 1 << 63
_PTRAUTH: Final = [  # name, shift, bits
    ("ptrAuthKey", 0, 4), ("ptrAuthIsAddressDiscriminated", 4, 1), ("ptrAuthExtraDiscriminator", 5, 16),
    ("ptrAuthIsaPointer", 21, 1), ("ptrAuthAuthenticatesNullValues", 22, 1),
]  # fmt: skip
_PACKED_IN: Final = {"sourceLanguageName": "language"} | {part[0]: "ptrAuthKey" for part in _PTRAUTH}
_ALWAYS_SHOWN: Final = ("spFlags", "isDefinition", "isLocal", "language")


def _slots(fields: list[Field]) -> int:
    return len([field for field in fields if field.type != "bit1"])


def read_node(node: MDNode, kind: NodeKind, record: Entry, item_at: Callable[[int], Metadata]) -> None:
    """Fills in a node. `item_at` gives the metadata with an id."""
    header = record.take()
    version = header & (4 if "bit1" in [field.type for field in kind.forms[0].fields] else 6)
    forms = [
        form for form in kind.forms if form.version == version and _slots(form.fields[: form.least]) <= record.left()
    ]
    if not forms:
        raise record.error(f"a {kind.name} record is of no known form")
    node.kind, node.distinct, width = kind.name, bool(header & 1), 64
    for field in forms[-1].fields:
        type = field.type
        if type == "bit1":
            if header & 2:
                node.set_field(field.name, MDLiteral("true"))
        elif not record.left():
            break
        elif field.name == "-":
            width = record.take()
        elif type == "list":
            node.set_field(field.name, MDNode([item_at(each - 1) if each else None for each in record.rest()], "{}"))
        elif type in _REFERENCES:
            _read_reference(node, field, record, item_at)
        elif type == "int" or type == "counted":
            shape = record.take() if type == "counted" else record.left() << 32 | width
            bits = shape & 0xFFFFFFFF
            if not 0 < bits <= MAX_BITS:
                raise record.error(f"a number in a {kind.name} cannot be {bits} bits wide")
            value = read_wide(record.several(shape >> 32), bits)
            if value or field.required:
                node.set_field(
                    field.name, MDLiteral(str(value % (1 << bits) if header & 2 and type == "int" else value))
                )
        else:
            _read_number(node, field, record.take())


def _read_reference(node: MDNode, field: Field, record: Entry, item_at: Callable[[int], Metadata]) -> None:
    number = record.take() + int(field.type == "direct")
    item = item_at(number - 1) if number else None
    if field.type == "s" and not isinstance(item, MDString):
        if item is not None:
            raise record.error(f"the {field.name} of a {node.kind} must be a string")
        item = MDString("") if field.required else None
    if isinstance(item, MDValue) and isinstance(item.value, ConstantInt) and field.type in ("bound", "size"):
        item = MDLiteral(str(item.value.value if field.type == "bound" else item.value.unsigned))
        if item.text == "0" and field.type == "size":
            return
    if item is not None or field.required:
        node.set_field(field.name, item)


def _read_number(node: MDNode, field: Field, number: int) -> None:
    name, type = field.name, field.type
    if type == "ptrauth":
        for part, shift, bits in _PTRAUTH if number else []:
            value = number >> shift & ((1 << bits) - 1)
            node.set_field(part, MDLiteral(dwarf.names_of("bool").spell(value) if bits == 1 else str(value)))
        return
    is_signed = type in ("i32", "i64", "rotated")
    if number == field.default and not (
        field.required or name in _ALWAYS_SHOWN or (is_signed and node.kind == "DISubrange")
    ):
        return
    if type == "languages":
        name, type = ("sourceLanguageName", "languageName") if number & _VERSIONED_LANGUAGE else (name, "language")
        number &= ~_VERSIONED_LANGUAGE
    elif is_signed:
        number = (~(number >> 1) if number & 1 else number >> 1) if type == "rotated" else wrap(number, int(type[1:]))
        number = number % (1 << 64) if node.text("isUnsigned") else number
    elif type == "optional" or type == "bool":
        number = number - 1 if type == "optional" else int(number != 0)
    node.set_field(name, MDLiteral(dwarf.names_of(type).spell(number) if dwarf.is_family(type) else str(number)))


def read_expression(node: MDNode, record: Entry) -> None:
    header, operations = record.take(), dwarf.names_of("operation")
    version, numbers = header >> 1, record.rest()
    if version < 1 and len(numbers) >= 3 and operations.spell(numbers[-3]) == "DW_OP_bit_piece":
        numbers[-3] = operations.numbers["DW_OP_LLVM_fragment"]
    if version < 2 and numbers and operations.spell(numbers[0]) == "DW_OP_deref":  # it used to apply last
        has_fragment = len(numbers) > 3 and operations.spell(numbers[-3]) == "DW_OP_LLVM_fragment"
        numbers.insert(len(numbers) - (4 if has_fragment else 1), numbers.pop(0))
    words: list[str] = []
    at = 0
    while at < len(numbers):
        name = operations.spell(numbers[at])
        had_argument = version < 3 and name in ("DW_OP_plus", "DW_OP_minus")
        count = 1 if had_argument else dwarf.argument_count(name)
        arguments = [str(number) for number in numbers[at + 1 : at + 1 + count]]
        if had_argument:
            words += ["DW_OP_plus_uconst", *arguments] if name == "DW_OP_plus" else ["DW_OP_constu", *arguments, name]
        elif name == "DW_OP_LLVM_convert" and len(arguments) == 2:
            words += [name, arguments[0], dwarf.names_of("encoding").spell(numbers[at + 2])]
        else:
            words += [name, *arguments]
        at += 1 + count
    node.kind, node.operands = "DIExpression", [MDLiteral(word) for word in words]


def write_expression(node: MDNode) -> list[int]:
    operands = [int(node.distinct) | 3 << 1]
    for item in node.operands:
        word = item.text if isinstance(item, MDLiteral) else "metadata"
        number = dwarf.names_of("encoding" if word.startswith("DW_ATE") else "operation").read(word)
        if number is None:
            raise UnsupportedError(f"'{word}' in a DIExpression has no number in bitcode")
        operands.append(number)
    return operands


class Encoded:
    """A node's record, with the metadata that it refers to still to be numbered."""

    def __init__(self, numbers: list[int]) -> None:
        self.numbers = numbers
        self.references: list[tuple[int, Metadata]] = []  # an id is to be added to the number at each index

    def refer(self, item: Metadata | None, bias: int = 1) -> None:
        if item is not None:
            self.references.append((len(self.numbers), item))
        self.numbers.append(0 if item is None else bias)


def write_node(node: MDNode, kind: NodeKind, constants: ConstantTable, version: int) -> Encoded:
    """In the oldest form that holds the node, at the length that this version of LLVM gives it."""
    forms = [form for form in kind.forms if 0 <= form.since <= version]
    for form in forms:
        if not _misfit(node, form, form is forms[-1]):
            return _encode(node, form, constants, version)
    problem = f"its field '{_misfit(node, forms[-1], True)}'" if forms else "it"
    raise UnsupportedError(f"a {kind.name} cannot be written as bitcode for LLVM {version}, which lacks {problem}")


def _misfit(node: MDNode, form: Form, is_last: bool) -> str:
    """The name of a field that the form cannot hold, or "" if it holds them all."""
    fields = {field.name: field for field in form.fields}
    for key, item in zip(node.keys, node.operands, strict=True):
        field = fields.get(_PACKED_IN.get(key, key))
        text = item.text if isinstance(item, MDLiteral) else ""
        if field is None:
            if item is not None and (key == "spFlags" or text not in ("0", "false")):
                return key
        elif field.type in ("u64", "rotated") and item is not None:
            low = 0 if field.type == "u64" or node.text("isUnsigned") == "true" else -(1 << 63)
            if not text.removeprefix("-").isdecimal() or not low <= int(text) < low + (1 << 64):
                return key
    if node.kind == "DISubrange" and not is_last and (node.field("count") is None or node.field("lowerBound") is None):
        return "lowerBound"  # the old form cannot leave it unsaid
    return ""


def _encode(node: MDNode, form: Form, constants: ConstantTable, version: int) -> Encoded:
    encoded = Encoded([form.version | int(node.distinct)])
    numbers, needed = encoded.numbers, 1
    for index, field in enumerate(form.fields):
        item, type = node.field(field.name), field.type
        if type == "bit1":
            numbers[0] |= 2 * _number(node, field.name, "bool", 0)
        elif type == "width":
            numbers.append(_width(node.number("value")))
        elif type == "list":
            for each in item.operands if isinstance(item, MDNode) else []:
                encoded.refer(each)
        elif type in _REFERENCES:
            encoded.refer(_as_metadata(item, field, constants), int(type != "direct"))
        elif type == "int" or type == "counted":
            value = node.number(field.name)
            words = write_wide(value, _width(value))
            numbers += words if type == "int" else [len(words) << 32 | _width(value), *words]
        else:
            numbers.append(_packed(node, field))
        if index < form.least or (field.since <= version and (field.name != "source" or item is not None)):
            needed = len(numbers)
    del numbers[needed:]
    return encoded


def _width(value: int) -> int:
    return max(64, value.bit_length() + 1)


def _as_metadata(item: Metadata | None, field: Field, constants: ConstantTable) -> Metadata | None:
    if isinstance(item, MDString) and not item.text and field.name != "source":
        return None
    if not isinstance(item, MDLiteral):
        return item
    if field.type not in ("bound", "size", "constant") or not item.text.removeprefix("-").isdecimal():
        raise UnsupportedError(f"the field '{field.name}: {item.text}' has no form in bitcode")
    if field.type == "constant":
        return MDNode([MDLiteral("DW_OP_consts"), MDLiteral(str(int(item.text) % (1 << 64)))], "DIExpression")
    return MDValue(constants.scalar_integer(I64, int(item.text)))


def _number(node: MDNode, key: str, type: str, default: int) -> int:
    text = node.text(key)
    if node.field(key) is None:
        return default
    number = dwarf.names_of(type).read(text) if dwarf.is_family(type) else None
    if number is None and not text.removeprefix("-").isdecimal():
        raise UnsupportedError(f"the field '{key}: {text}' of a {node.kind} has no number in bitcode")
    return int(text) if number is None else number


def _packed(node: MDNode, field: Field) -> int:
    name, type = field.name, field.type
    if type == "ptrauth":
        return sum([_number(node, part, "bool", 0) << shift for part, shift, _ in _PTRAUTH])
    if type == "languages":
        if node.field("sourceLanguageName") is None:
            return _number(node, name, "language", 0)
        return _number(node, "sourceLanguageName", "languageName", 0) | _VERSIONED_LANGUAGE
    if type == "optional":
        return _number(node, name, type, -1) + 1
    number = _number(node, name, type, field.default)
    if type == "rotated":  # unlike every other signed number in bitcode, by its complement
        number = wrap(number, 64)
        return ~(number << 1) if number < 0 else number << 1
    return number % (1 << 64)
