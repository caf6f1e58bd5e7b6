"""Data layouts: the size and alignment of each type, in bytes unless a name says bits."""

from __future__ import annotations

from functools import lru_cache
from typing import final

from treadle.errors import InvalidIRError, UnsupportedError
from treadle.ir import types
from treadle.ir.constants import ConstantAggregate, ConstantInt, ConstantZero
from treadle.ir.types import Type
from treadle.ir.values import Value


def align_up(offset: int, align: int) -> int:
    return (offset + align - 1) // align * align


def power_of_two_above(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << max(number - 1, 0).bit_length()


class StructLayout:
    __slots__ = ("align", "offsets", "size")

    def __init__(self, offsets: list[int], size: int, align: int) -> None:
        self.offsets = offsets
        self.size = size
        self.align = align


class Offsets:
    """What a getelementptr adds to its base: `constant`, and each of `indices`, sign-extended, times its scale."""

    __slots__ = ("constant", "indices", "scales")

    def __init__(self) -> None:
        self.constant = 0
        self.indices: list[Value] = []
        self.scales: list[int] = []


@final
class _Rules:
    """What a `target datalayout` string says. Modules share one, so it never changes once it is read."""

    def __init__(self, text: str) -> None:
        self.big_endian = False
        self.alloca_space = 0
        self.program_space = 0
        self.global_space = 0
        self.non_integral_spaces: list[int] = []
        # (required, preferred) alignments, by width in bits or by address space
        self.aligns: dict[str, dict[int, tuple[int, int]]] = {
            "i": {1: (1, 1), 8: (1, 1), 16: (2, 2), 32: (4, 4), 64: (4, 8)},
            "f": {16: (2, 2), 32: (4, 4), 64: (8, 8), 128: (16, 16)},
            "v": {64: (8, 8), 128: (16, 16)},
            "a": {0: (1, 8)},
            "p": {0: (8, 8)},
        }
        self.pointer_bits = {0: 64}
        self.index_bits = {0: 64}
        for part in text.split("-") if text else []:
            if not self._read(part):
                raise InvalidIRError(f"the data layout has a malformed part, '{part}'")

    def _read(self, part: str) -> bool:
        if part in ("e", "E"):
            self.big_endian = part == "E"
            return True
        if part.startswith(("m", "s")):  # mangling, and a retired part
            return part[0] == "s" or (len(part) == 3 and part[1] == ":" and part[2] in "elmoxwa")
        if part.startswith(("Fi", "Fn")):
            return part[2:] in [str(8 << shift) for shift in range(13)]
        key = "ni" if part.startswith("ni:") else part[:1]
        words = part[len(key) :].lstrip("ue" if key == "p" else "").split(":")
        if not key or not all(word.isdecimal() and len(word) < 9 for word in [words[0] or "0", *words[1:]]):
            return False
        numbers = [int(word or "0") for word in words]
        if key in self.aligns:
            return self._read_alignment(key, numbers)
        if key == "ni":
            self.non_integral_spaces += numbers[1:]
        elif key == "A":
            self.alloca_space = numbers[0]
        elif key == "P":
            self.program_space = numbers[0]
        elif key == "G":
            self.global_space = numbers[0]
        return key in ("n", "ni", "A", "P", "G", "S") and numbers[0] < 1 << 24

    def _read_alignment(self, key: str, numbers: list[int]) -> bool:
        bits = numbers[2:4] if key == "p" else numbers[1:3]
        if not bits or any(n % 8 or n & (n - 1) or (n == 0 and key != "a") for n in bits) or bits[-1] < bits[0]:
            return False
        if bits[-1] >> 16 or numbers[0] >> 24 or (key != "p" and (numbers[0] == 0) != (key == "a")):
            return False
        self.aligns[key][numbers[0]] = (max(bits[0] // 8, 1), max(bits[-1] // 8, 1))
        if key == "p":
            self.pointer_bits[numbers[0]] = numbers[1]
            self.index_bits[numbers[0]] = numbers[4] if len(numbers) > 4 else numbers[1]
            return 0 < self.index_bits[numbers[0]] <= numbers[1]
        return True


@lru_cache(maxsize=64)
def _rules_of(text: str) -> _Rules:
    return _Rules(text)


@final
class DataLayout:
    """A module's layout. One that is only `implied` by the triple is not written to files."""

    def __init__(self, text: str = "", implied: bool = False) -> None:
        rules = _rules_of(text)
        self.text = text
        self.implied = implied
        self.big_endian = rules.big_endian
        self.alloca_space = rules.alloca_space
        self.program_space = rules.program_space
        self.global_space = rules.global_space
        self.non_integral_spaces = rules.non_integral_spaces
        self._aligns = rules.aligns
        self._pointer_bits = rules.pointer_bits
        self._index_bits = rules.index_bits
        self._structs: dict[Type, StructLayout] = {}
        self._sizes: dict[Type, int] = {}
        self._required: dict[Type, int] = {}

    def pointer_bits(self, space: int = 0) -> int:
        return self._pointer_bits.get(space, self._pointer_bits[0])

    def index_type(self, space: int = 0) -> Type:
        """The integer type in which offsets are added to a pointer."""
        return types.integer(self._index_bits.get(space, self._index_bits[0]))

    def bits_of(self, type: Type) -> int:
        """The bits that hold a value. For a scalable vector, this and the sizes are those at a vscale of 1."""
        if type.bits:
            return type.bits
        if type.is_pointer:
            return self.pointer_bits(type.space)
        if type.is_vector:
            return type.count * self.bits_of(type.element)
        if type.kind == types.ARRAY:
            return 8 * type.count * self.size_of(type.element)
        if type.kind == types.STRUCT:
            return 8 * self.struct(type).size
        if type.kind == types.TARGET:
            return self.pointer_bits()
        raise UnsupportedError(f"{type} has no size")

    def store_size(self, type: Type) -> int:
        """The bytes that a store writes."""
        return (self.bits_of(type) + 7) // 8

    def size_of(self, type: Type) -> int:
        """The distance between neighbours in an array."""
        size = self._sizes.get(type)
        if size is None:
            size = self._sizes[type] = align_up(self.store_size(type), self.align_of(type))
        return size

    def align_of(self, type: Type) -> int:
        align = self._required.get(type)
        if align is None:
            align = self._required[type] = self._alignments(type)[0]
        return align

    def preferred_align(self, type: Type) -> int:
        return self._alignments(type)[1]

    def _alignments(self, type: Type) -> tuple[int, int]:
        if type.is_int:
            known = self._aligns["i"]
            return known[min([bits for bits in known if bits >= type.bits], default=max(known))]
        if type.is_pointer or type.kind == types.TARGET:
            return self._aligns["p"].get(type.space, self._aligns["p"][0])
        if type.kind == types.ARRAY:
            return self._alignments(type.element)
        if type.kind == types.STRUCT:
            own, least = self.struct(type).align, self._aligns["a"][0]
            return 1 if type.packed else max(own, least[0]), max(own, least[1])
        natural = 64 if type is types.X86_AMX else power_of_two_above(self.store_size(type))
        return self._aligns["f" if type.is_float else "v"].get(self.bits_of(type), (natural, natural))

    def struct(self, type: Type) -> StructLayout:
        found = self._structs.get(type)
        if found is None:
            offsets: list[int] = []
            size, widest = 0, 1
            for field in type.fields:
                align = 1 if type.packed else self.align_of(field)
                size = align_up(size, align)
                offsets.append(size)
                size += self.size_of(field)
                widest = max(widest, align)
            found = self._structs[type] = StructLayout(offsets, align_up(size, widest), widest)
        return found

    def member_offset(self, type: Type, index: int) -> int:
        """Where a member of an array or structure starts, or a lane of a vector of whole bytes."""
        if type.kind == types.STRUCT:
            return self.struct(type).offsets[index]
        return index * (self.store_size(type.element) if type.is_vector else self.size_of(type.element))

    def offsets(self, gep: Value) -> Offsets | None:
        """What a getelementptr, instruction or constant, adds to its base. None if that depends on vscale."""
        found, type, operands = Offsets(), gep.source_type, gep.operands
        if is_scalable(type):
            return None
        for position in range(1, len(operands)):
            index = operands[position]
            if position == 1:
                scale = self.size_of(type)
            elif type.kind == types.STRUCT:
                field = field_number(index)
                found.constant += self.struct(type).offsets[field]
                type = type.fields[field]
                continue
            else:
                scale, type = self.member_offset(type, 1), type.element
            if isinstance(index, ConstantInt):
                found.constant += index.value * scale
            elif scale:
                found.indices.append(index)
                found.scales.append(scale)
        return found


def is_scalable(type: Type) -> bool:
    """Whether the type's size depends on vscale."""
    while type.kind == types.ARRAY:
        type = type.element
    return type.scalable or (type.kind == types.STRUCT and bool(type.fields) and type.fields[0].scalable)


def field_number(index: Value) -> int:
    """The field that a getelementptr's index selects in a structure, or -1 if it is no constant or splat of one."""
    if isinstance(index, ConstantAggregate) and all(lane is index.operands[0] for lane in index.operands):
        index = index.operands[0]
    if isinstance(index, ConstantInt):
        return index.unsigned
    return 0 if isinstance(index, ConstantZero) else -1
