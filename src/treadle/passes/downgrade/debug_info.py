"""Debug records as calls, and debug-info nodes without what an older LLVM lacks."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import Undef
from treadle.ir.metadata import NOWHERE, DebugRecord, MDLiteral, MDNode, MDValue, Metadata
from treadle.ir.module import Module
from treadle.ir.tables import dwarf
from treadle.ir.tables.debug_info import node_kind
from treadle.ir.types import I1, METADATA, VOID
from treadle.ir.values import Instruction, MetadataOperand, Value
from treadle.passes.downgrade.refusal import refusal

_KNOWN_FLAGS: Final = {7: (1 << 26) - 1, 14: (1 << 30) - 1}
_LAST_OPERATION: Final = {7: 0x1000, 14: 0x1005, 19: 0x1007}
_NAMED_NUMBERS: Final = ("flags", "tag", "language", "languages", "convention", "encoding")  # types of field


def _at(table: dict[int, int], version: int) -> int:
    return table[max([since for since in table if since <= version])]


def downgrade_debug_info(module: Module, version: int) -> None:
    for function in module.definitions():
        for inst in function.instructions():
            if version < 19:
                inst.drop_attachment("DIAssignID")
            records = [_simplified(record, version, module) for record in inst.records or []]
            inst.records = records if version >= 19 and records else None
            for record in records if version < 19 else []:
                _insert_call(inst, record)
    for node in all_nodes(module):
        if node.kind == "DIExpression":
            if not _is_known_expression(node, version):
                raise refusal("an operation of a global's DIExpression", version, NOWHERE)
        elif node.kind and node.kind not in ("DIArgList", "{}"):
            _downgrade_node(node, version)


def _is_known_expression(expression: Metadata, version: int) -> bool:
    words = (
        [each.text for each in expression.operands if isinstance(each, MDLiteral)]
        if isinstance(expression, MDNode)
        else []
    )
    numbers = [dwarf.names_of("operation").read(word) for word in words if word.startswith("DW_OP_")]
    return all(number is not None and number <= _at(_LAST_OPERATION, version) for number in numbers)


def _simplified(record: DebugRecord, version: int, module: Module) -> DebugRecord:
    """A variable whose value can no longer be described is said to have none."""
    kind, operands = record.kind, record.operands
    if kind == "declare_value" or (kind == "assign" and version < 19):
        kind, operands = "value", operands[:3]
    if kind != "label":
        value = operands[0]
        is_listed = isinstance(value, MDNode) and value.kind == "DIArgList" and version < 13
        if is_listed or not _is_known_expression(operands[2], version):
            operands = [MDValue(module.constants.undef(I1)), operands[1], MDNode([], "DIExpression"), *operands[3:]]
        elif isinstance(value, MDValue) and version < 12 and (value.value is None or isinstance(value.value, Undef)):
            operands = [MDValue(module.constants.undef(value.type)), *operands[1:]]
    return DebugRecord(kind, operands, record.location)


def _insert_call(before: Instruction, record: DebugRecord) -> None:
    module, name = before.block.function.module, f"llvm.dbg.{record.kind}"
    callee = module.function(name) or module.add_function(name, VOID, [METADATA] * len(record.operands))
    arguments: list[Value] = [MetadataOperand(item) for item in record.operands]
    call = Instruction(op.CALL, VOID, [*arguments, callee], before.loc.with_debug(record.location))
    call.source_type = callee.value_type
    before.block.insert(call, before)


def all_nodes(module: Module) -> list[MDNode]:
    roots: list[Metadata | None] = [node for nodes in module.named_metadata.values() for node in nodes]
    roots += [attachment[1] for value in module.globals for attachment in value.metadata]
    for function in module.definitions():
        for inst in function.instructions():
            roots += [inst.loc.debug, *(inst.metadata or {}).values()]
            roots += [each.metadata for each in inst.operands if isinstance(each, MetadataOperand)]
            roots += [item for record in inst.records or [] for item in [record.location, *record.operands]]
    found: dict[MDNode, None] = {}
    while roots:
        item = roots.pop()
        if isinstance(item, MDNode) and item not in found:
            found[item] = None
            roots += item.operands
    return list(found)


def _downgrade_node(node: MDNode, version: int) -> None:
    kind = node_kind(node.kind)
    if kind is None or all(not 0 <= form.since <= version for form in kind.forms):
        raise refusal(f"a {node.kind} node", version, NOWHERE)
    if "sourceLanguageName" in node.keys:
        raise refusal("a DICompileUnit's sourceLanguageName", version, NOWHERE)
    if version < 8 and "spFlags" in node.keys:
        _unpack_flags(node)
    fields: dict[str, Metadata | None] = {}
    for key, item in zip(node.keys, node.operands, strict=True):
        field = kind.fields.get(key)
        if field is None or field.since > version:
            continue
        if isinstance(item, MDLiteral) and field.type in _NAMED_NUMBERS:
            item = _renamed(item, "language" if field.type == "languages" else field.type, version)
        elif item is not None and not isinstance(item, MDLiteral) and field.type == "size" and version < 21:
            raise refusal(f"a {node.kind} whose {key} is no constant", version, NOWHERE)
        if key != "spFlags" or version >= 8:
            fields[key] = item
    node.keys, node.operands = list(fields), list(fields.values())


def _renamed(item: MDLiteral, family: str, version: int) -> MDLiteral:
    """Every LLVM takes a number where it may not know the name."""
    number = dwarf.names_of(family).read(item.text)
    if number is None:
        raise refusal(item.text, version, NOWHERE)
    if family == "flags":
        return MDLiteral(str(number & _at(_KNOWN_FLAGS, version)))
    last_named = {"language": 0x1F, "encoding": 0x10}.get(family, 0x43)
    return item if number <= last_named else MDLiteral(str(number))


def _unpack_flags(subprogram: MDNode) -> None:
    flags = dwarf.names_of("spFlags").read(subprogram.text("spFlags")) or 0
    for key, bit in (("isLocal", 4), ("isDefinition", 8), ("isOptimized", 16)):
        subprogram.set_field(key, MDLiteral("true" if flags & bit else "false"))
    subprogram.set_field("virtuality", MDLiteral(str(flags & 3)))
