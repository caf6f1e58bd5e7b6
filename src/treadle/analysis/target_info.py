"""What target-independent passes may ask about a target."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from treadle.ir.types import Type
from treadle.ir.values import Value


@mypyc_attr(allow_interpreted_subclasses=True)
class TargetInfo:
    """The answers for a target of which nothing is known. Each back end has a subclass."""

    def __init__(self) -> None:
        self.is_gpu = False  # threads run in lockstep, a call is dear, and a stack slot is dearer
        self.flat_space = -1  # the address space that reaches all the others, if there is one
        self.shares_stack = False  # whether its back end makes use of lifetime markers
        self.fuses_scaling = False  # whether one instruction extends an index, scales it and adds it to a base
        self.immediate_bits = 12  # of the signed constant that an addition or a comparison can hold
        self.register_bits = 64

    def assumed_space(self, pointer: Value) -> int:
        """The space that a flat pointer is known to point into for a reason of the target's own, or -1."""
        return -1

    def is_window(self, space: int) -> bool:
        """Whether any function may cast a flat pointer into this space back to it."""
        return False

    def allows_access(self, access: Value, space: int) -> bool:
        """Whether a load, store, atomic operation or memory intrinsic may be rewritten to go through this space."""
        return True

    def spaces_overlap(self, first: int, second: int) -> bool:
        """Whether pointers into these two spaces can reach the same memory."""
        return True

    def is_small_object(self, base: Value) -> bool:
        """Whether what this points into is known to be shorter than 2^31 bytes, and to have addresses of 32 bits."""
        return False

    def is_read_only_space(self, space: int) -> bool:
        return False

    def is_legal_address(self, space: int, has_global: bool, offset: int, has_base: bool, scale: int) -> bool:
        """Whether one access can add up a global, a constant, a base register, and a register times `scale`."""
        is_one_register = scale == 0 or (scale == 1 and not has_base)
        return not has_global and is_one_register and self.is_legal_immediate(offset)

    def is_legal_immediate(self, value: int) -> bool:
        """Whether an addition or a comparison can hold this constant without a register."""
        return -(1 << self.immediate_bits - 1) <= value < 1 << self.immediate_bits - 1

    def is_truncation_free(self, source: Type, target: Type) -> bool:
        return False

    def registers_for(self, bits: int) -> int:
        """How many registers an integer or a pointer of this width takes."""
        return (bits + self.register_bits - 1) // self.register_bits
