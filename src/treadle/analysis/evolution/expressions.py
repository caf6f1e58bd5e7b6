"""The expressions of scalar evolution. They are interned, so compare them with `is`."""

from __future__ import annotations

from typing import Final

from treadle.analysis.loops import Loop
from treadle.ir.types import Type
from treadle.ir.values import Value

CONSTANT: Final = 0  # `number`
UNKNOWN: Final = 1  # `value`, whatever that is
PTRTOINT: Final = 2  # [an unknown pointer]
TRUNC: Final = 3  # every cast: [integer]
ZEXT: Final = 4
SEXT: Final = 5
SUM: Final = 6  # [term, ...]: a constant comes first, and at most one is a pointer
PRODUCT: Final = 7  # [factor, ...]: a constant comes first
UDIV: Final = 8  # [dividend, divisor]
SMAX: Final = 9  # every minimum and maximum: [operand, ...]
SMIN: Final = 10
UMAX: Final = 11
UMIN: Final = 12
UMIN_SEQ: Final = 13  # as UMIN, but the operands after a zero may be poison
RECURRENCE: Final = 14  # [start, step]; `loop`. The step may be a recurrence of the same loop.

MAX_BITS: Final = 256
MAX_SIZE: Final = 128
"""A value whose expression would have more nodes than this, as a tree, is unknown. That bounds every recursion."""


class Expr:
    """Arithmetic modulo `2 ** bits`. A pointer is one unknown base plus integers of its index width."""

    __slots__ = (
        "bits", "evolves", "flags", "high", "id", "is_pointer", "kind", "loop", "low", "number", "operands", "rank",
        "size", "type", "value", "values",
    )  # fmt: skip

    def __init__(self, id: int, kind: int, type: Type, bits: int, operands: list[Expr]) -> None:
        self.id = id
        self.kind = kind
        self.type = type
        self.bits = bits
        self.is_pointer = type.is_pointer
        self.operands = operands
        self.number = 0  # signed
        self.value: Value | None = None
        self.loop: Loop | None = None
        self.flags = 0  # NUW and NSW, once it is proved that no iteration of a recurrence wraps
        self.rank = -1  # the number of the last block that a part of it is defined in
        self.size = 1
        self.evolves = kind == RECURRENCE  # whether it holds a recurrence
        self.values: list[Value] = []  # those that are known to compute it
        self.low = 1  # `low` and `high` belong to `ranges`
        self.high = 0
        for operand in operands:
            self.rank = max(self.rank, operand.rank)
            self.size += operand.size
            self.evolves = self.evolves or operand.evolves

    @property
    def start(self) -> Expr:
        return self.operands[0]

    @property
    def step(self) -> Expr:
        return self.operands[1]

    @property
    def is_constant(self) -> bool:
        return self.kind == CONSTANT

    @property
    def unsigned(self) -> int:
        return self.number if self.number >= 0 else self.number + (1 << self.bits)

    def equals(self, number: int) -> bool:
        return self.kind == CONSTANT and self.number == number

    def is_invariant(self, loop: Loop) -> bool:
        """Whether an expression that is used in or after the loop is settled before the loop starts."""
        return self.rank < loop.header.number

    def is_affine(self, loop: Loop) -> bool:
        """Whether it is a recurrence of this loop with an invariant step."""
        return self.loop is loop and self.operands[1].rank < self.rank

    def base(self) -> Expr:
        """The unknown pointer that a pointer is an offset from."""
        for operand in self.operands:
            if operand.is_pointer:
                return operand.base()
        return self

    def holds(self, part: Expr) -> bool:
        if self is part:
            return True
        if self.rank >= part.rank:
            for operand in self.operands:
                if operand.holds(part):
                    return True
        return False


def lowest(bits: int, signed: bool) -> int:
    return -(1 << (bits - 1)) if signed else 0


def highest(bits: int, signed: bool) -> int:
    return (1 << (bits - 1 if signed else bits)) - 1
