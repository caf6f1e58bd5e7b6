"""What target-independent passes may ask about a target."""

from __future__ import annotations

from treadle.ir.values import Value


class TargetInfo:
    """The answers for a target of which nothing is known. Each back end has a subclass."""

    def __init__(self) -> None:
        self.is_gpu = False  # threads run in lockstep, a call is dear, and a stack slot is dearer
        self.flat_space = -1  # the address space that reaches all the others, if there is one

    def assumed_space(self, pointer: Value) -> int:
        """The space that a flat pointer is known to point into for a reason of the target's own, or -1."""
        return -1

    def allows_access(self, access: Value, space: int) -> bool:
        """Whether a load, store, atomic operation or memory intrinsic may be rewritten to go through this space."""
        return True

    def spaces_overlap(self, first: int, second: int) -> bool:
        """Whether pointers into these two spaces can reach the same memory."""
        return True

    def is_read_only_space(self, space: int) -> bool:
        return False
