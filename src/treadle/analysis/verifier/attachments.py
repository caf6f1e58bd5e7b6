"""The rules of the metadata on instructions, as far as passes rely on it."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import MDNode
from treadle.ir.types import I64, Type
from treadle.ir.values import Instruction


def check_attachments(inst: Instruction, sound: set[MDNode]) -> str:
    """`sound` holds the locations that were checked before, and gains this one."""
    location = inst.loc.debug
    chain: list[MDNode] = []
    while location is not None and location not in sound:
        if location.kind != "DILocation" or location.node("scope") is None:
            return "a !dbg location must be a DILocation with a scope"
        if (len(chain) < 64 and location in chain) or len(chain) > 1 << 16:
            return "a !dbg location is inlined at itself"
        chain.append(location)
        location = location.node("inlinedAt")
    for each in chain:
        sound.add(each)
    for record in inst.records or []:
        wanted = ["DILabel"] if record.kind == "label" else ["DILocalVariable", "DIExpression"]
        given = [item.kind if isinstance(item, MDNode) else "" for item in record.operands[len(wanted) - 1 : 3]]
        if given != wanted or record.location.kind != "DILocation":
            return f"#dbg_{record.kind} needs a {' and a '.join(wanted)}, and a DILocation"
    if inst.metadata is not None:
        for kind, node in inst.metadata.items():
            problem = "" if kind == "tbaa" else _check_attachment(inst, kind, node)
            if problem:
                return f"!{kind} {problem}"
    return ""


def _check_attachment(inst: Instruction, kind: str, node: MDNode) -> str:
    if kind == "range":
        if inst.opcode != op.LOAD and not op.is_call(inst.opcode):
            return "belongs on a load or a call"
        return _check_ranges(node, inst.type.scalar)
    if kind in ("nonnull", "align", "dereferenceable", "dereferenceable_or_null"):
        if not inst.type.is_pointer or inst.opcode not in (op.LOAD, op.INTTOPTR):
            return "belongs on a load of a pointer"
        number = node.value_at(0)
        if kind == "nonnull":
            return "must be empty" if node.operands else ""
        if len(node.operands) != 1 or not isinstance(number, ConstantInt) or number.type is not I64:
            return "must hold one i64"
        if kind == "align" and (not 0 < number.value <= 1 << 32 or number.value & (number.value - 1)):
            return "must be a power of two up to 2^32"
    if kind in ("alias.scope", "noalias") and not all(_is_scope(scope) for scope in node.operands):
        return "must be a list of scopes, each with a domain"
    if kind == "prof" and not weights_fit(inst, node):
        return "must hold a weight for each way that the instruction can go"
    if kind == "invariant.group" and inst.opcode != op.LOAD and inst.opcode != op.STORE:
        return "belongs on a load or a store"
    if kind == "annotation" and not node.operands:
        return "cannot be empty"
    if kind == "fpmath" and (not inst.type.scalar.is_float or len(node.operands) != 1):
        return "belongs on a float result, and holds one number"
    return ""


def weights_fit(inst: Instruction, profile: MDNode) -> bool:
    count = len(profile.operands) - (2 if profile.string_at(1) else 1)
    if profile.string_at(0) != "branch_weights" or op.is_call(inst.opcode):
        return True
    if op.is_terminator(inst.opcode):
        return count == len(inst.block.successors())
    return inst.opcode == op.SELECT and count == 2


def _is_scope(scope: object) -> bool:
    return isinstance(scope, MDNode) and 2 <= len(scope.operands) <= 3 and isinstance(scope.operands[1], MDNode)


def _check_ranges(node: MDNode, type: Type) -> str:
    bounds: list[int] = []
    for index in range(len(node.operands)):
        bound = node.value_at(index)
        if not isinstance(bound, ConstantInt) or bound.type is not type:
            return f"must hold integers of type {type}"
        bounds.append(bound.value)
    if not bounds or len(bounds) % 2 or any(bounds[at] == bounds[at + 1] for at in range(0, len(bounds), 2)):
        return "must hold pairs of bounds that differ"
    if any(bounds[at] <= max(bounds[at - 1], bounds[at - 2]) for at in range(2, len(bounds), 2)):
        return "must hold ranges that are in order, and apart"
    return ""
