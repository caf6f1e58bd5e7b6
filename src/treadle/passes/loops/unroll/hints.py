"""What a loop's `llvm.loop` node says about unrolling it."""

from __future__ import annotations

from typing import Final

from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import MDNode, MDString

_PREFIX: Final = "llvm.loop.unroll."


class Hints:
    def __init__(self, node: MDNode | None) -> None:
        self.count = 0  # the turns to put together: 0 leaves the choice, and 1 forbids unrolling
        self.is_wanted = False
        self.is_full = False  # whether nothing but full unrolling will do
        self.allows_remainder = True
        is_forced_only = False
        for hint in [] if node is None else node.operands:
            if not isinstance(hint, MDNode) or hint.kind:
                continue
            name, count = hint.string_at(0), hint.value_at(1)
            if name == _PREFIX + "disable":
                self.count = 1
            elif name == _PREFIX + "count" and isinstance(count, ConstantInt) and self.count != 1:
                self.count, self.is_wanted = max(count.value, 1), True
            elif name == _PREFIX + "enable" or name == _PREFIX + "full":
                self.is_wanted, self.is_full = True, self.is_full or name == _PREFIX + "full"
            elif name == "llvm.loop.disable_nonforced":
                is_forced_only = True
            if name == _PREFIX + "runtime.disable" or name == _PREFIX + "full":
                self.allows_remainder = False
        if is_forced_only and not self.is_wanted:
            self.count = 1


def already_unrolled(old: MDNode | None) -> MDNode:
    """A node that forbids more unrolling, and keeps the other hints."""
    node = MDNode([], distinct=True)
    node.operands.append(node)
    for hint in [] if old is None else old.operands[1:]:
        if not isinstance(hint, MDNode) or hint.kind or not hint.string_at(0).startswith(_PREFIX):
            node.operands.append(hint)
    node.operands.append(MDNode([MDString(_PREFIX + "disable")]))
    return node
