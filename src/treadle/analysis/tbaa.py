"""Type-based alias analysis, from `!tbaa` tags of the form {base type, access type, offset}."""

from __future__ import annotations

from typing import Final

from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import MDNode

_MAX_DEPTH: Final = 32


def tags_may_alias(first: MDNode, second: MDNode) -> bool:
    if first is second:
        return True
    a, b = _lineage(first), _lineage(second)
    if not a or not b or a[-1] != b[-1]:
        return True
    if a[0] not in b and b[0] not in a:
        return False
    here, there = first.value_at(2), second.value_at(2)
    if first.operands[0] is second.operands[0] and isinstance(here, ConstantInt) and isinstance(there, ConstantInt):
        return here.value == there.value or a[0] != b[0]  # two fields of one structure
    return True


def _lineage(tag: MDNode) -> list[str]:
    """The names of the access type and its ancestors, root last. Empty if the tag has another form."""
    names: list[str] = []
    type = tag.operands[1] if len(tag.operands) >= 3 and isinstance(tag.operands[0], MDNode) else None
    while isinstance(type, MDNode) and len(type.operands) <= 3 and type.string_at(0) and len(names) < _MAX_DEPTH:
        names.append(type.string_at(0))
        if len(type.operands) == 1:
            return names
        type = type.operands[1]
    return []
