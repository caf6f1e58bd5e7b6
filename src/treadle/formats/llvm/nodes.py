"""What a metadata node that is read may hold. Kinds, fields and names that LLVM 22 lacks are let through."""

from __future__ import annotations

from typing import Final

from treadle.ir.constants import Constant
from treadle.ir.metadata import MDLiteral, MDNode, MDString, MDValue, Metadata
from treadle.ir.tables import dwarf
from treadle.ir.tables.debug_info import node_kind

_LIMITS: Final = {
    "u16": 0xFFFF, "u32": 0xFFFFFFFF, "u64": (1 << 64) - 1, "size": (1 << 64) - 1, "tag": 0xFFFF, "language": 0xFFFF,
    "languages": 0xFFFF, "encoding": 0xFF, "convention": 0xFF, "emission": 3, "nameTable": 3, "flags": 0xFFFFFFFF,
}  # fmt: skip
_NEVER_NULL: Final = {
    "DILocation": "scope", "DILexicalBlock": "scope", "DILexicalBlockFile": "scope", "DILocalVariable": "scope",
    "DILabel": "scope", "DICompileUnit": "file", "DISubrange": "count",
}  # fmt: skip


def is_local(item: Metadata | None) -> bool:
    """Whether only a call or a debug record may hold it, and no node."""
    if isinstance(item, MDValue):
        return not isinstance(item.value, Constant)
    return isinstance(item, MDNode) and item.kind == "DIArgList"


def problem_with_node(node: MDNode) -> str:
    """What is wrong with a debug-info node, or "" if nothing is."""
    if node.kind == "DIArgList":
        return "" if all(isinstance(item, MDValue) for item in node.operands) else "a DIArgList holds only values"
    if node.kind == "DIExpression":
        fits = all(_fits_expression(item) for item in node.operands)
        return "" if fits else "a DIExpression holds only operations and unsigned numbers of 64 bits"
    kind = node_kind(node.kind)
    if kind is None:
        return ""
    for name, known in kind.fields.items():
        if known.required and name not in node.keys:
            return f"a {node.kind} needs the field '{name}'"
    for key, item in zip(node.keys, node.operands, strict=True):
        field = kind.fields.get(key)
        if item is None and _NEVER_NULL.get(node.kind) == key:
            return f"the field '{key}' cannot be null"
        if field is not None and not _fits(item, field.type):
            return f"the field '{key}' has a value of the wrong kind, or out of range"
    is_unit = node.kind == "DICompileUnit"
    if is_unit and ("language" in node.keys) == ("sourceLanguageName" in node.keys):
        return "a DICompileUnit needs one of 'language' and 'sourceLanguageName'"
    if (is_unit or node.kind == "DIAssignID" or _is_definition(node)) and not node.distinct:
        return f"this {node.kind} must be distinct"
    return ""


def _fits_expression(item: Metadata | None) -> bool:
    return isinstance(item, MDLiteral) and (item.text.isidentifier() or _fits(item, "u64"))


def _is_definition(node: MDNode) -> bool:
    if node.kind != "DISubprogram":
        return False
    return "Definition" in node.text("spFlags") if "spFlags" in node.keys else node.text("isDefinition") != "false"


def _fits(item: Metadata | None, type: str) -> bool:
    if not isinstance(item, MDLiteral):
        return (
            isinstance(item, MDString) if type == "s" else type in ("", "direct", "list", "bound", "size", "constant")
        )
    if not item.text.removeprefix("-").isdecimal():
        return type not in ("", "s") and (dwarf.is_family(type) or type in ("bit1", "languages"))
    number = int(item.text)
    if type in _LIMITS:
        return 0 <= number <= _LIMITS[type]
    return -(1 << 63) <= number < 1 << 63 if type == "bound" else type not in ("", "s", "direct")
