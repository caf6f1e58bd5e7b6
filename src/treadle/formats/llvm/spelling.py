"""How values, attributes and metadata are spelt in LLVM's text, and the numbers that they get there."""

from __future__ import annotations

import re
from typing import final

from treadle.formats.llvm import keywords, numbers
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import STRING, Attributes
from treadle.ir.constants import (
    ConstantAggregate,
    ConstantBytes,
    ConstantExpr,
    ConstantFloat,
    ConstantInt,
    ConstantZero,
    Undef,
)
from treadle.ir.metadata import MDLiteral, MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function, GlobalValue, Module
from treadle.ir.tables.debug_info import node_kind
from treadle.ir.types import VOID, quote, spell_name
from treadle.ir.values import Block, InlineAsm, MetadataOperand, Value


def spell_attributes(attributes: Attributes, in_group: bool = False) -> str:
    words: list[str] = []
    for name, argument in attributes.items.items():
        if name.startswith(STRING):
            words.append(quote(name[1:]) + (f"={quote(str(argument))}" if argument else ""))
        elif argument is None:
            words.append(name)
        elif in_group and name in ("align", "alignstack"):
            words.append(f"{name}={argument}")
        else:
            words.append(f"align {argument}" if name == "align" else f"{name}({argument})")
    return " ".join(words)


def spell_flags(flags: int) -> str:
    """The flags that follow an opcode, each after a space."""
    text = ""
    if flags:
        for word, mask in op.FLAGS.items():
            if flags & mask == mask:
                text += " " + word
                flags &= ~mask
    return text


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\%02X" % match[0][0]


def spell_metadata_name(name: str) -> str:
    if name.isascii() and name.isidentifier():
        return name
    return re.sub(rb"^\d|[^-\w$.]", _escape, name.encode("utf-8", "surrogateescape")).decode()


def local_names(function: Function) -> dict[Value, str]:
    """A distinct spelling for each argument, block and result."""
    values: list[Value] = list(function.arguments)
    for block in function.blocks():
        values.append(block)
        values += [inst for inst in block.instructions() if inst.type is not VOID]
    names: dict[Value, str] = {}
    owners: dict[str, Value] = {}
    for value in values:
        owners.setdefault(value.name, value)
    number = suffix = 0
    for value in values:
        name = value.name
        if not name:
            names[value] = f"%{number}"
            number += 1
            continue
        while owners.setdefault(name, value) is not value:
            suffix += 1
            name = f"{value.name}.{suffix}"
        names[value] = "%" + spell_name(name)
    return names


@final
class Speller:
    """Numbers attribute groups and metadata nodes as they are first asked for."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.groups: dict[str, int] = {}
        self._groups: dict[Attributes, str] = {}
        self._locals: dict[Value, str] = {}
        self._spelt: dict[Value, str] = {}  # globals and constants
        self._numbers: dict[MDNode, str] = {}
        self._nodes: list[MDNode] = []
        in_order: list[GlobalValue] = [*module.variables(), *module.aliases(), *module.functions()]
        for number, value in enumerate([value for value in in_order if not value.name]):
            self._spelt[value] = f"@{number}"

    def enter(self, function: Function) -> None:
        self._locals = local_names(function)

    def group(self, attributes: Attributes) -> str:
        """`#3`, or nothing for no attributes."""
        if not attributes.items:
            return ""
        found = self._groups.get(attributes)
        if found is None:
            number = self.groups.setdefault(spell_attributes(attributes, True), len(self.groups))
            found = self._groups[attributes] = f"#{number}"
        return found

    def typed(self, value: Value) -> str:
        return f"{value.type} {self.value(value)}"

    def typed_list(self, values: list[Value]) -> str:
        return ", ".join([self.typed(value) for value in values])

    def value(self, value: Value) -> str:
        found = self._locals.get(value) or self._spelt.get(value)
        if found is None:
            if isinstance(value, MetadataOperand):
                return self.metadata(value.metadata)
            found = self._spelt[value] = self._constant(value)
        return found

    def _constant(self, value: Value) -> str:
        type = value.type
        if isinstance(value, GlobalValue):
            return "@" + spell_name(value.name)
        if isinstance(value, ConstantInt):
            return numbers.write_integer(value.value, type.bits)
        if isinstance(value, ConstantFloat):
            return numbers.write_float(value.bits, type)
        if isinstance(value, ConstantZero):
            return "null" if type.is_pointer else "none" if type is types.TOKEN else "zeroinitializer"
        if isinstance(value, Undef):
            return "poison" if value.is_poison else "undef"
        if isinstance(value, ConstantBytes):
            return "c" + types.quote_bytes(value.data)
        if isinstance(value, ConstantAggregate):
            members = self.typed_list(value.operands)
            if type.kind == types.STRUCT:
                return f"<{{ {members} }}>" if type.packed else f"{{ {members} }}"
            return f"<{members}>" if type.is_vector else f"[{members}]"
        if isinstance(value, ConstantExpr):
            return self._expression(value)
        if isinstance(value, InlineAsm):
            return " ".join(["asm", *value.options, f"{quote(value.template)}, {quote(value.constraints)}"])
        return "<badref>"  # only a dump of invalid IR gets here

    def _expression(self, value: ConstantExpr) -> str:
        opcode, operands = value.opcode, value.operands
        name, last = op.TABLE[opcode].name + spell_flags(value.flags), operands[-1]
        if isinstance(last, Block):
            return f"{name}({self.value(operands[0])}, {local_names(last.function)[last]})"
        if opcode == op.DSO_LOCAL_EQUIVALENT or opcode == op.NO_CFI:
            return f"{name} {self.value(last)}"
        if opcode == op.GEP:
            inrange = f" inrange({value.inrange})" if value.inrange else ""
            return f"{name}{inrange} ({value.source_type}, {self.typed_list(operands)})"
        return f"{name} ({self.typed_list(operands)}{f' to {value.type}' if op.is_cast(opcode) else ''})"

    def metadata(self, item: Metadata | None, in_node: bool = False) -> str:
        """An operand. A value that has been deleted is null in a node, and poison elsewhere."""
        if isinstance(item, MDNode):
            found = self._numbers.get(item)
            if found is None:
                if item.kind in keywords.INLINE_NODES:
                    return self._node(item)
                found = self._numbers[item] = f"!{len(self._nodes)}"
                self._nodes.append(item)
            return found
        if isinstance(item, MDString):
            return "!" + quote(item.text)
        if isinstance(item, MDLiteral):
            return item.text
        if isinstance(item, MDValue):
            if item.value is not None:
                return self.typed(item.value)
            if not in_node:
                return self.typed(self.module.constants.poison(item.type))
        return "null"

    def _node(self, node: MDNode) -> str:
        in_node = node.kind != "DIArgList"
        if node.keys:
            parts = [
                f"{key}: {self._field(node, key, item)}" for key, item in zip(node.keys, node.operands, strict=True)
            ]
        else:
            parts = [self.metadata(item, in_node) for item in node.operands]
        if node.kind in ("", "{}"):
            return f"{'' if node.kind else '!'}{{{', '.join(parts)}}}"
        return f"!{node.kind}({', '.join(parts)})"

    def _field(self, node: MDNode, key: str, item: Metadata | None) -> str:
        if isinstance(item, MDString):
            kind = node_kind(node.kind)
            if kind is None or key not in kind.fields or kind.fields[key].type == "s":
                return quote(item.text)
        return self.metadata(item, True)

    def node_definitions(self) -> list[str]:
        """A line for each node that has been referred to, and for each that those refer to."""
        lines: list[str] = []
        while len(lines) < len(self._nodes):
            node = self._nodes[len(lines)]
            lines.append(f"!{len(lines)} = {'distinct ' if node.distinct else ''}{self._node(node)}")
        return lines
