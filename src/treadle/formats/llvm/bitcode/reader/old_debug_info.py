"""Up to LLVM 4, debug info pointed at functions and variables, and named types by their identifiers."""

from __future__ import annotations

from typing import Final

from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import MDLiteral, MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function, GlobalVariable, Module
from treadle.ir.values import Argument

_NAME_TYPES: Final = "scope type baseType containingType vtableHolder entity extraData".split()


def upgrade_nodes(nodes: list[MDNode], module: Module) -> None:
    """Upgrades the nodes of one block."""
    identified = {node.text("identifier"): node for node in nodes if node.kind == "DICompositeType"}
    wrapped: dict[Metadata | None, MDNode] = {}
    for node in nodes:
        if node.kind == "DISubprogram":
            function = _take_field(node, "function")
            if isinstance(function, MDValue) and isinstance(function.value, Function) and function.value.loader:
                function.value.metadata.append(("dbg", node))
            node.distinct |= node.text("isDefinition") == "true"
        elif "variable" in node.keys:
            _upgrade_variable(node, wrapped)
        for holder in (node, node.node("types"), node.node("retainedTypes")) if identified and node.keys else ():
            if holder is not None:
                _resolve_types(holder, identified)
    for unit in [node for node in nodes if node.kind == "DICompileUnit"]:
        unit.distinct = True
        subprograms, variables = _take_field(unit, "subprograms"), unit.node("globals")
        for subprogram in subprograms.operands if isinstance(subprograms, MDNode) else []:
            if isinstance(subprogram, MDNode) and subprogram.kind == "DISubprogram":
                subprogram.set_field("unit", unit)
        if variables is not None:
            variables.operands = [
                _located(each, wrapped) if isinstance(each, MDNode) else each for each in variables.operands
            ]
        for variable in module.variables():
            variable.metadata = [
                (kind, _located(node, wrapped) if kind == "dbg" else node) for kind, node in variable.metadata
            ]


def _take_field(node: MDNode, key: str) -> Metadata | None:
    if key not in node.keys:
        return None
    found = node.operands.pop(node.keys.index(key))
    node.keys = [other for other in node.keys if other != key]
    return found


def _resolve_types(holder: MDNode, identified: dict[str, MDNode]) -> None:
    for index, item in enumerate(holder.operands):
        if isinstance(item, MDString) and item.text and (not holder.keys or holder.keys[index] in _NAME_TYPES):
            holder.operands[index] = identified.get(item.text, item)


def _upgrade_variable(node: MDNode, wrapped: dict[Metadata | None, MDNode]) -> None:
    where = _take_field(node, "variable")
    value = where.value if isinstance(where, MDValue) else None
    if isinstance(value, GlobalVariable):
        value.metadata.append(("dbg", node))
    elif isinstance(value, ConstantInt):
        words: list[Metadata | None] = [
            MDLiteral(word) for word in ("DW_OP_constu", str(value.unsigned), "DW_OP_stack_value")
        ]
        wrapped[node] = _wrap(node, MDNode(words, "DIExpression"))
    elif isinstance(where, MDNode):
        wrapped[node] = _wrap(node, where)


def _located(node: MDNode, wrapped: dict[Metadata | None, MDNode]) -> MDNode:
    if node.kind != "DIGlobalVariable":
        return node
    return wrapped.get(node) or _wrap(node, MDNode([], "DIExpression"))


def _wrap(variable: MDNode, expression: MDNode) -> MDNode:
    return MDNode([variable, expression], "DIGlobalVariableExpression", ["var", "expr"], True)


def upgrade_declarations(function: Function) -> None:
    """An argument that was passed by reference used to be declared with a dereference, which is now implied."""
    for record in [record for inst in function.instructions() for record in inst.records or []]:
        address, expression = record.operands[0], record.operands[-1]
        is_argument = isinstance(address, MDValue) and isinstance(address.value, Argument)
        if record.kind == "declare" and is_argument and isinstance(expression, MDNode) and expression.operands:
            first = expression.operands[0]
            if isinstance(first, MDLiteral) and first.text == "DW_OP_deref":
                record.operands[-1] = MDNode(expression.operands[1:], expression.kind)
