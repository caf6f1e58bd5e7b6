"""The state of one function while it is printed: its registers, its variables, and where each value lies."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantFloat, ConstantInt, Undef, wrap
from treadle.ir.memory_image import bits_of
from treadle.ir.metadata import Location
from treadle.ir.module import Function, GlobalValue
from treadle.ir.types import Type
from treadle.ir.values import Block, Value
from treadle.targets.nvptx.emit.folding import Folding, is_widening, register_bits
from treadle.targets.nvptx.emit.names import Names
from treadle.targets.nvptx.subtarget import Subtarget

# Registers have no type but their size, so a bitcast is free.
_PREFIXES: Final = {1: "%p", 16: "%rs", 32: "%r", 64: "%rd", 128: "%rq"}
REGISTER_TYPES: Final = {1: "pred", 16: "b16", 32: "b32", 64: "b64", 128: "b128"}


class Frame:
    def __init__(self, function: Function, order: list[Block], subtarget: Subtarget, names: Names) -> None:
        self.function = function
        self.layout = function.module.layout
        self.subtarget = subtarget
        self.names = names
        self.folding = Folding(order, self.layout, subtarget.options.fma)
        self.folded = self.folding.folded
        self.ftz = ".ftz" if function.attributes.function.flushes_subnormals() else ""
        self.loc: Location = function.loc
        self.declarations: list[str] = []
        self.prologue: list[str] = []  # gives registers to the constants and symbols that need one
        self.lines: list[str] = []
        self.calls = 0
        self.written: Value | None = None  # an instruction whose code came with that of the one before
        self.registers: dict[Value, str] = {}
        self.members: dict[Value, list[str]] = {}  # of a vector or a structure
        self.symbols: dict[Value, str] = {}  # pointers that have a name
        self.bases: dict[Value, Value] = {}  # of the displaced addresses
        self.displacements: dict[Value, int] = {}
        self.scaled: dict[tuple[Value, str, int], str] = {}  # the indices that this block has scaled
        self.judged: set[object] = set()  # the assembly whose version is known, apart from its registers
        self._counts = {1: 0, 16: 0, 32: 0, 64: 0, 128: 0}

    def put(self, line: str) -> None:
        self.lines.append(line)

    def require(self, sm: int, version: int, what: str) -> None:
        self.subtarget.require(sm, version, what, self.loc)

    def refusal(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{what} is not supported in PTX", self.loc.place())

    def width(self, type: Type) -> int:
        """Of the register that holds a type."""
        bits = type.bits
        if bits == 32 or bits == 64:
            return bits
        if bits or type.is_pointer or type.is_vector:
            bits = register_bits(type, self.layout)
            if bits <= 64 or bits == 128:
                return bits
        raise self.refusal(f"a value of type {type}")

    def fresh(self, bits: int) -> str:
        number = self._counts[bits] = self._counts[bits] + 1
        return _PREFIXES[bits] + str(number)

    def register_declarations(self) -> list[str]:
        if self._counts[128]:
            self.require(70, 83, "a 128-bit register")
        return [f".reg .{REGISTER_TYPES[bits]} {_PREFIXES[bits]}<{n + 1}>;" for bits, n in self._counts.items() if n]

    def result(self, value: Value) -> str:
        """The register that a value is to be written to. It may be an operand's too, so it is written last."""
        found = self.registers.get(value)
        if found is None:
            found = self.registers[value] = self.fresh(self.width(value.type))
        return found

    def operand(self, value: Value) -> str:
        """A register, or an immediate where any instruction on the type takes one."""
        if isinstance(value, ConstantInt):
            if 1 < value.type.bits <= 64:
                return str(value.value)
        elif isinstance(value, ConstantFloat) and 32 <= value.type.bits <= 64:
            return self.bits(value)
        return self.register(value)

    def bits(self, value: Value) -> str:
        """An operand of an instruction that only moves bits, and so takes an immediate of any type."""
        if not isinstance(value, Constant) or value.tracked or value.type.bits > 64:
            return self.register(value)
        type, number = value.type, bits_of(value, self.layout)
        if number is None:
            raise self.refusal(f"a constant '{op.TABLE[value.opcode].name}' here")
        if type.is_float and type.bits >= 32:
            return f"0f{number:08X}" if type.bits == 32 else f"0d{number:016X}"
        return str(wrap(number, type.bits) if type.is_int and type.bits > 8 else number)

    def register(self, value: Value) -> str:
        found = self.registers.get(value)
        if found is not None:
            return found
        bits = self.width(value.type)
        found = self.fresh(bits)
        if is_widening(value):  # it was folded, for a user that cannot do without it after all
            sign = "s" if value.opcode == op.SEXT else "u"
            self.put(f"cvt.{sign}64.{sign}32 {found}, {self.operand(value.operands[0])};")
            return found
        symbol = self.symbol(value)
        if symbol:
            self.prologue.append(f"mov.u{bits} {found}, {symbol};")
        elif bits == 128:
            number, low, high = bits_of(value, self.layout) or 0, self.fresh(64), self.fresh(64)
            self.prologue += [f"mov.b64 {low}, {wrap(number, 64)};", f"mov.b64 {high}, {number >> 64};"]
            self.prologue.append(f"mov.b128 {found}, {{{low}, {high}}};")
        else:
            assert isinstance(value, Constant), "a value is used before it is defined"
            self.prologue.append(f"mov.{REGISTER_TYPES[bits]} {found}, {self.bits(value)};")
        self.registers[value] = found
        return found

    def symbol(self, value: Value) -> str:
        if not isinstance(value, GlobalValue):
            return self.symbols.get(value, "")
        if not self.names.is_named(value):
            raise self.refusal(f"the address of {value}")
        return self.names.use(value)

    def members_of(self, value: Value) -> list[str]:
        """The registers that hold a vector or a structure. A member that is undefined has none, and is empty."""
        if not isinstance(value, Constant):
            return self.members[value]
        members = self.function.module.constants.members(value)
        assert members is not None, "constant expressions are instructions by now"
        return ["" if isinstance(member, Undef) else self.register(member) for member in members]

    def undefined(self, type: Type) -> str:
        return self.register(self.function.module.constants.zero(type))

    def lanes(self, vector: Value) -> str:
        """In braces."""
        return "{" + ", ".join([lane or self.undefined(vector.type.element) for lane in self.members_of(vector)]) + "}"

    def address(self, pointer: Value) -> str:
        """In brackets."""
        base, offset = self.bases.get(pointer, pointer), self.displacements.get(pointer, 0)
        if not -(1 << 31) <= offset < 1 << 31:
            moved = self.fresh(64)
            self.put(f"add.s64 {moved}, {self.register(base)}, {offset};")
            return f"[{moved}]"
        text = self.symbol(base) or self.register(base)
        return f"[{text}+{offset}]" if offset else f"[{text}]"
