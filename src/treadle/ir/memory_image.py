"""Constants as they lie in memory: for emitting and running variables, and for folding loads and bitcasts."""

from __future__ import annotations

from treadle.errors import LimitError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import Constant, ConstantAggregate, ConstantBytes, ConstantFloat, ConstantInt, Undef
from treadle.ir.layout import DataLayout
from treadle.ir.limits import MAX_OBJECT_BYTES
from treadle.ir.module import GlobalValue, Module
from treadle.ir.types import Type
from treadle.ir.values import Value


class Relocation:
    """`size` bytes at `offset` hold the address of `symbol`, as a pointer into `space`, plus `addend`.

    Where there is an `origin`, they hold the distance from that address to this one.
    """

    __slots__ = ("addend", "offset", "origin", "size", "space", "symbol")

    def __init__(self, offset: int, size: int, symbol: GlobalValue, space: int, addend: int) -> None:
        self.offset = offset
        self.size = size
        self.symbol = symbol
        self.space = space
        self.addend = addend
        self.origin: Relocation | None = None


class Image:
    """A constant's bytes, with zero for padding, undefined parts and relocations."""

    __slots__ = ("_layout", "_takes_distances", "data", "relocations")

    def __init__(self, constant: Constant, layout: DataLayout, takes_distances: bool = False) -> None:
        size = layout.size_of(constant.type)
        if size > MAX_OBJECT_BYTES:
            raise LimitError(f"an object of {size} bytes is past the limit of {MAX_OBJECT_BYTES}")
        self._layout = layout
        self._takes_distances = takes_distances
        self.data = bytearray(size)
        self.relocations: list[Relocation] = []
        self._write(constant, 0)

    def _write(self, value: Value, offset: int) -> None:
        layout, type = self._layout, value.type
        if isinstance(value, Undef) or (isinstance(value, Constant) and value.is_zero()):
            return
        if isinstance(value, ConstantBytes):
            self.data[offset : offset + len(value.data)] = value.data
            return
        size, bits = layout.store_size(type), bits_of(value, layout)
        if bits is not None:
            self.data[offset : offset + size] = bits.to_bytes(size, "big" if layout.big_endian else "little")
        elif isinstance(value, ConstantAggregate):
            for index, member in enumerate(value.operands):
                self._write(member, offset + layout.member_offset(type, index))
        elif not type.is_int and not type.is_pointer:
            raise _not_an_address(value)
        elif not self._takes_distances or not self._write_distance(value, offset, size):
            self._write_address(value, offset, size)

    def _write_distance(self, value: Value, offset: int, size: int) -> bool:
        difference = value.operands[0] if value.opcode == op.TRUNC else value
        if difference.opcode != op.SUB or not difference.operands[0].tracked or not difference.operands[1].tracked:
            return False
        for address in difference.operands:
            self._write_address(address, offset, size)
        origin = self.relocations.pop()
        self.relocations[-1].origin = origin
        return True

    def _write_address(self, value: Value, offset: int, size: int) -> None:
        layout, addend, space = self._layout, 0, -1
        while not isinstance(value, GlobalValue):
            if value.type.is_pointer and space < 0:
                space = value.type.space
            opcode, steps = value.opcode, layout.offsets(value) if value.opcode == op.GEP else None
            bits = bits_of(value, layout)
            if bits is not None:
                self._write(ConstantInt(types.integer(8 * size), (bits + addend) % (1 << 8 * size)), offset)
                return
            if steps is not None and not steps.indices:
                addend += steps.constant
            elif opcode in (op.ADD, op.SUB) and isinstance(value.operands[1], ConstantInt):
                addend += value.operands[1].value * (1 if opcode == op.ADD else -1)
            elif opcode not in (op.ADDRSPACECAST, op.BITCAST, op.PTRTOINT, op.INTTOPTR, op.NO_CFI):
                raise _not_an_address(value)
            value = value.operands[0]
            if value.type.is_int and layout.store_size(value.type) < size and not isinstance(value, ConstantInt):
                raise _not_an_address(value)
        self.relocations.append(Relocation(offset, size, value, value.type.space if space < 0 else space, addend))


def _not_an_address(value: Value) -> UnsupportedError:
    how = "holds" if value.opcode == op.NONE else f"uses '{op.TABLE[value.opcode].name}' to give"
    return UnsupportedError(f"an initialiser {how} a value of type {value.type} that is no address plus an offset")


def bits_of(value: Value, layout: DataLayout) -> int | None:
    """A constant scalar or vector as an unsigned integer, if it holds only numbers. Undefined lanes count as zero."""
    if isinstance(value, ConstantInt):
        return value.unsigned
    if isinstance(value, ConstantFloat):
        return value.bits
    if isinstance(value, Undef) or (isinstance(value, Constant) and value.is_zero()):
        return 0
    if not isinstance(value, ConstantAggregate) or not value.type.is_vector:
        return None
    total, width = 0, layout.bits_of(value.type.element)
    for lane in value.operands if layout.big_endian else value.operands[::-1]:
        bits = bits_of(lane, layout)
        if bits is None:
            return None
        total = total << width | bits
    return total


def from_bits(module: Module, type: Type, bits: int) -> Constant | None:
    """The scalar or vector with these bits. The only pointer that bits make is null."""
    constants = module.constants
    if type.is_int:
        return constants.scalar_integer(type, bits)
    if type.is_float:
        return constants.float_bits(type, bits & ((1 << type.bits) - 1))
    if bits == 0 and type.scalar.is_pointer:
        return constants.zero(type)
    if not type.is_vector or type.scalable or type.element.is_pointer:
        return None
    lanes: list[Constant] = []
    for index in range(type.count):
        lane = from_bits(module, type.element, bits >> index * type.element.bits)
        assert lane is not None
        lanes.append(lane)
    return constants.aggregate(type, lanes[::-1] if module.layout.big_endian else lanes)


def read_constant(module: Module, whole: Constant, offset: int, type: Type) -> Constant | None:
    """What a load of `type` finds `offset` bytes into a constant, if that can be told cheaply."""
    layout, constants = module.layout, module.constants
    size = layout.store_size(type)
    if type.scalable or offset < 0 or offset + size > layout.size_of(whole.type):
        return None
    while whole.type.is_aggregate and not (whole.type is type and offset == 0):
        index = _member_at(whole.type, offset, layout)
        start = layout.member_offset(whole.type, index) if index >= 0 else 0
        member = constants.member(whole, index) if index >= 0 else None
        if member is None or offset + size > start + layout.size_of(member.type):
            break
        whole, offset = member, offset - start
    if whole.type is type and offset == 0:
        return whole
    if whole.is_zero() and type.kind != types.TARGET:
        return constants.zero(type)
    if isinstance(whole, ConstantBytes):
        data = whole.data[offset : offset + size]
    elif _is_numbers(whole) and layout.size_of(whole.type) <= 4096:
        data = bytes(Image(whole, layout).data[offset : offset + size])
    else:
        return None
    return from_bits(module, type, int.from_bytes(data, "big" if layout.big_endian else "little"))


def _is_numbers(value: Value) -> bool:
    if value.tracked or value.opcode != op.NONE or len(value.operands) > 4096:
        return False
    return all(_is_numbers(operand) for operand in value.operands)


def _member_at(type: Type, offset: int, layout: DataLayout) -> int:
    if type.kind == types.STRUCT:
        return len([start for start in layout.struct(type).offsets if start <= offset]) - 1
    stride = layout.size_of(type.element)
    return offset // stride if stride and offset // stride < type.count else -1
