"""Constants, and the table that interns a module's.

Equal plain constants of one module are the same object. Those that hold a global are shared where possible, but
replacing the global can leave two that are equal, so only `is` means anything for them, never `is not`.
"""

from __future__ import annotations

from typing import Final, final

from treadle.errors import LimitError
from treadle.ir import floats, types
from treadle.ir import opcodes as op
from treadle.ir.limits import MAX_SPLAT_LANES
from treadle.ir.types import I1, I8, VOID, Type, TypeTable
from treadle.ir.values import Value


class Constant(Value):
    __slots__ = ()

    def __init__(self, type: Type) -> None:
        super().__init__(type)
        self.tracked = False

    def is_zero(self) -> bool:
        """Whether every bit is zero: 0, +0.0, null or zeroinitializer."""
        return False


@final
class ConstantInt(Constant):
    """`value` is signed, so `i1 true` is -1."""

    __slots__ = ("value",)

    def __init__(self, type: Type, value: int) -> None:
        super().__init__(type)
        self.value = value

    @property
    def unsigned(self) -> int:
        return self.value if self.value >= 0 else self.value + (1 << self.type.bits)

    def is_zero(self) -> bool:
        return self.value == 0


@final
class ConstantFloat(Constant):
    __slots__ = ("bits",)

    def __init__(self, type: Type, bits: int) -> None:
        super().__init__(type)
        self.bits = bits

    @property
    def value(self) -> float:
        return floats.from_bits(self.type, self.bits)

    def is_zero(self) -> bool:
        return self.bits == 0


class ConstantZero(Constant):
    """`null`, `none` or `zeroinitializer`. An integer or float zero is never one."""

    __slots__ = ()

    def is_zero(self) -> bool:
        return True


@final
class Undef(Constant):
    """`undef`, or `poison`."""

    __slots__ = ("is_poison",)

    def __init__(self, type: Type, is_poison: bool) -> None:
        super().__init__(type)
        self.is_poison = is_poison


class ConstantBytes(Constant):
    """An array of i8 whose members are all integers, and not all zero."""

    __slots__ = ("data",)

    def __init__(self, type: Type, data: bytes) -> None:
        super().__init__(type)
        self.data = data


@final
class ConstantAggregate(Constant):
    """A vector, array or structure whose operands are its members."""

    __slots__ = ()


@final
class ConstantExpr(Constant):
    """An `opcode` on constant `operands`. `inrange` is a getelementptr's, as LLVM spells it: "-8, 16"."""

    __slots__ = ("inrange",)

    def __init__(self, opcode: int, type: Type) -> None:
        super().__init__(type)
        self.opcode = opcode
        self.inrange = ""


TRUE: Final = ConstantInt(I1, -1)
FALSE: Final = ConstantInt(I1, 0)


def wrap(value: int, bits: int) -> int:
    """The signed integer of this width that `value` is congruent to."""
    if bits > 60 and -(1 << 60) <= value < 1 << 60:  # spares the compiled build a big integer
        return value
    half = 1 << (bits - 1)
    return value if -half <= value < half else ((value + half) & (2 * half - 1)) - half


@final
class ConstantTable:
    """Makes the constants of one module, in their canonical forms."""

    __slots__ = ("_holders", "_integers", "_plain", "_types")

    def __init__(self, type_table: TypeTable) -> None:
        self._types = type_table
        self._integers: dict[Type, dict[int, ConstantInt]] = {I1: {-1: TRUE, 0: FALSE}}
        self._plain: dict[object, Constant] = {}
        self._holders: dict[object, Constant] = {}

    def copy(self, type_table: TypeTable) -> ConstantTable:
        """A table with the same plain constants, for a copy of the module."""
        table = ConstantTable(type_table)
        table._integers = {type: made.copy() for type, made in self._integers.items()}
        table._plain = self._plain.copy()
        return table

    def dispose(self) -> None:
        """Cuts the cycles of the constants that hold a global, when their module dies."""
        for holder in self._holders.values():
            holder.forget_links()
        self._holders = {}

    def scalar_integer(self, type: Type, value: int) -> ConstantInt:
        """`value`, wrapped to the type's width."""
        made = self._integers.get(type)
        if made is None:
            assert type.is_int, f"{type} is not an integer type"
            made = self._integers[type] = {}
        found = made.get(value)
        if found is None:
            signed = wrap(value, type.bits)
            found = made[value] = made.setdefault(signed, ConstantInt(type, signed))
        return found

    def integer(self, type: Type, value: int) -> Constant:
        """An integer, or a vector with it in every lane."""
        scalar = self.scalar_integer(type.scalar, value)
        return self.splat(type, scalar) if type.is_vector else scalar

    def float_bits(self, type: Type, bits: int) -> Constant:
        """The float with these bits, or a vector with it in every lane."""
        key = (type.scalar, bits)
        found = self._plain.get(key)
        if found is None:
            found = self._plain[key] = ConstantFloat(type.scalar, bits)
        return self.splat(type, found) if type.is_vector else found

    def real(self, type: Type, value: float) -> Constant:
        """The float nearest to `value`, or a vector with it in every lane."""
        return self.float_bits(type, floats.to_bits(type.scalar, value))

    def zero(self, type: Type) -> Constant:
        if type.is_int:
            return self.scalar_integer(type, 0)
        if type.is_float:
            return self.float_bits(type, 0)
        found = self._plain.get(type)
        if found is None:
            found = self._plain[type] = ConstantZero(type)
        return found

    def undef(self, type: Type, is_poison: bool = False) -> Constant:
        key = (type, "poison" if is_poison else "undef")
        found = self._plain.get(key)
        if found is None:
            found = self._plain[key] = Undef(type, is_poison)
        return found

    def poison(self, type: Type) -> Constant:
        return self.undef(type, True)

    def string(self, data: bytes) -> Constant:
        """An array of i8."""
        type = self._types.array(I8, len(data))
        if data.count(0) == len(data):
            return self.zero(type)
        found = self._plain.get(data)
        if found is None:
            found = self._plain[data] = ConstantBytes(type, data)
        return found

    def splat(self, type: Type, element: Constant) -> Constant:
        if element.is_zero():
            return self.zero(type)
        if isinstance(element, Undef):
            return self.undef(type, element.is_poison)
        if type.scalable:
            return self.expression(op.SPLAT, type, [element])
        if type.count > MAX_SPLAT_LANES:
            raise LimitError(f"a constant of type {type} is past the limit of {MAX_SPLAT_LANES} lanes")
        return self.aggregate(type, [element] * type.count)

    def aggregate(self, type: Type, members: list[Constant]) -> Constant:
        """A vector, array or structure."""
        if all(member.is_zero() for member in members):
            return self.zero(type)
        first = members[0]
        if isinstance(first, Undef) and all(isinstance(m, Undef) and m.is_poison == first.is_poison for m in members):
            return self.undef(type, first.is_poison)
        if type.kind == types.ARRAY and type.element is I8:
            data = [member.value & 255 for member in members if isinstance(member, ConstantInt)]
            if len(data) == len(members):
                return self.string(bytes(data))
        operands: list[Value] = list(members)
        return self._intern((type, tuple(members)), ConstantAggregate(type), operands)

    def expression(
        self, opcode: int, type: Type, operands: list[Value], flags: int = 0, source: Type = VOID, inrange: str = ""
    ) -> Constant:
        """A constant expression, exactly as given: `fold` simplifies. `source` is a getelementptr's source type."""
        made = ConstantExpr(opcode, type)
        made.flags = flags
        made.source_type = source
        made.inrange = inrange
        return self._intern((opcode, type, flags, source, inrange, tuple(operands)), made, operands)

    def cast_address(self, address: Constant, type: Type) -> Constant:
        """A pointer as one into another address space, or itself if it has that type."""
        return address if address.type is type else self.expression(op.ADDRSPACECAST, type, [address])

    def _intern(self, key: object, made: Constant, operands: list[Value]) -> Constant:
        made.tracked = any(operand.tracked for operand in operands)
        table = self._holders if made.tracked else self._plain
        found = table.get(key)
        if found is not None and found.operands == operands:  # replacing a global changes its holders in place
            return found
        for operand in operands:
            made.add_operand(operand)
        table[key] = made
        return made

    def member(self, constant: Constant, index: int) -> Constant | None:
        """A member of a vector, array or structure, unless that is an expression."""
        if isinstance(constant, ConstantAggregate):
            return as_constant(constant.operands[index])
        if isinstance(constant, ConstantBytes):
            return self.scalar_integer(I8, constant.data[index])
        if isinstance(constant, ConstantZero):
            return self.zero(constant.type.member(index))
        if isinstance(constant, Undef):
            return self.undef(constant.type.member(index), constant.is_poison)
        return as_constant(constant.operands[0]) if constant.opcode == op.SPLAT else None

    def members(self, constant: Constant) -> list[Constant] | None:
        found: list[Constant] = []
        for index in range(constant.type.member_count):
            member = self.member(constant, index)
            if member is None:
                return None
            found.append(member)
        return found


def as_constant(value: Value) -> Constant:
    assert isinstance(value, Constant)
    return value


def as_int(value: Value) -> ConstantInt:
    assert isinstance(value, ConstantInt)
    return value
