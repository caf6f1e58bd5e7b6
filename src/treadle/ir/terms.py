"""IR values with Python's operators, so that the meaning of an instruction or a builtin reads as a formula."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.types import I32, Type
from treadle.ir.values import Value


def width_of(type: Type) -> int:
    return type.scalar.bits * max(type.count, 1)


class Term:
    """A value, and the builder that takes what is computed from it. A plain number takes the other operand's type."""

    __slots__ = ("builder", "type", "value")

    def __init__(self, builder: Expander, value: Value) -> None:
        self.builder = builder
        self.value = value
        self.type = value.type

    def of(self, value: Value) -> Term:
        return Term(self.builder, value)

    def like(self, other: Term | float) -> Term:
        if isinstance(other, Term):
            return other
        constants, type = self.builder.constants, self.type
        return self.of(constants.real(type, other) if type.scalar.is_float else constants.integer(type, int(other)))

    @property
    def bits(self) -> int:
        return self.type.scalar.bits

    @property
    def known(self) -> int | None:
        """The unsigned number, if this is a constant integer."""
        return self.value.unsigned if isinstance(self.value, ConstantInt) else None

    def binary(self, opcode: int, other: Term | float) -> Term:
        """A division is never simplified, so that the simulator can report one by zero."""
        build = self.builder.binary if op.is_division(opcode) else self.builder.apply
        return self.of(build(opcode, self.value, self.like(other).value))

    def __add__(self, other: Term | float) -> Term:
        return self.binary(op.FADD if self.type.scalar.is_float else op.ADD, other)

    def __sub__(self, other: Term | float) -> Term:
        return self.binary(op.FSUB if self.type.scalar.is_float else op.SUB, other)

    def __mul__(self, other: Term | float) -> Term:
        return self.binary(op.FMUL if self.type.scalar.is_float else op.MUL, other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.binary(op.FDIV, other)

    def __and__(self, other: Term | int) -> Term:
        return self.binary(op.AND, other)

    def __or__(self, other: Term | int) -> Term:
        return self.binary(op.OR, other)

    def __xor__(self, other: Term | int) -> Term:
        return self.binary(op.XOR, other)

    def __lshift__(self, other: Term | int) -> Term:
        return self.binary(op.SHL, other)

    def __rshift__(self, other: Term | int) -> Term:
        """A logical shift."""
        return self.binary(op.LSHR, other)

    def __invert__(self) -> Term:
        return self ^ -1

    def __neg__(self) -> Term:
        return self.of(self.builder.unary(op.FNEG, self.value)) if self.type.scalar.is_float else self.like(0) - self

    def compare(self, predicate: int, other: Term | float) -> Term:
        return self.of(self.builder.compare(predicate, self.value, self.like(other).value))

    def where(self, condition: Term, other: Term | float) -> Term:
        """This value where the condition holds, and otherwise the other."""
        return self.of(self.builder.choose(condition.value, self.value, self.like(other).value))

    def unless(self, condition: Term, other: Term | float) -> Term:
        return self.like(other).where(condition, self)

    def cast(self, opcode: int, type: Type) -> Term:
        return self.of(self.builder.cast(opcode, self.value, type))

    def viewed(self, type: Type) -> Term:
        return self.cast(op.BITCAST, type)

    def as_integer(self) -> Term:
        """All the bits, as one integer."""
        return self.of(self.builder.as_integer(self.value))

    def resized(self, bits: int, signed: bool = False) -> Term:
        return self.of(self.builder.resize(self.value, self.type.with_scalar(types.integer(bits)), signed))

    def fitted(self, type: Type, signed: bool = False) -> Term:
        """The same bits as another type, cut or extended if that has another width."""
        if width_of(type) == width_of(self.type):
            return self.viewed(type)
        return self.as_integer().resized(width_of(type), signed).viewed(type)

    def call(self, name: str, *others: Term | float) -> Term:
        """An intrinsic that is overloaded on this value's type alone."""
        return self.of(self.builder.call_on(name, [self.value, *(self.like(other).value for other in others)]))

    def lane(self, index: int) -> Term:
        return self.of(self.builder.extract_element(self.value, self.builder.integer(I32, index)))

    def lanes(self) -> list[Term]:
        """Each lane of a vector, or the scalar alone."""
        return [self.of(lane) for lane in self.builder.lanes(self.value)] if self.type.is_vector else [self]


def vector_of(lanes: list[Term]) -> Term:
    first = lanes[0]
    return first.of(first.builder.structure(types.vector(first.type, len(lanes)), [lane.value for lane in lanes]))
