"""Cuts loads and stores into pieces that the target can make: whole, aligned, and as large as possible."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.expander import Expander
from treadle.ir.gpu.nvvm import caching
from treadle.ir.layout import DataLayout
from treadle.ir.types import I32, Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality


def alignment_at(align: int, offset: int) -> int:
    return min(align, offset & -offset) if offset else align


def is_regular(type: Type, layout: DataLayout) -> bool:
    """Whether a value fills one, two, four or eight bytes."""
    bits = layout.bits_of(type)
    return bits == 32 or bits == 64 or bits == 16 or bits == 8


def is_legal_access(type: Type, align: int, legality: Legality, layout: DataLayout) -> bool:
    """For a scalar, a packed pair, or a vector that `Access` made."""
    size = layout.store_size(type)
    is_aligned = size <= align or not legality.needs_alignment
    return is_regular(type.scalar, layout) and is_aligned and size <= legality.access_bytes


class Access:
    """One load or store, to be made again in pieces."""

    def __init__(self, make: Expander, legality: Legality, original: Instruction) -> None:
        self.make = make
        self.legality = legality
        self.original = original
        self.layout = make.module.layout

    def _load_one(self, type: Type, offset: int) -> Value:
        make, original = self.make, self.original
        align = alignment_at(original.align, offset)
        made = make.load(type, make.offset(original.address, offset), align, original.flags & op.VOLATILE)
        return self._like_original(made)

    def _store_one(self, value: Value, offset: int) -> None:
        make, original = self.make, self.original
        align = alignment_at(original.align, offset)
        made = make.store(value, make.offset(original.address, offset), align, original.flags & op.VOLATILE)
        self._like_original(made)

    def _like_original(self, piece: Instruction) -> Instruction:
        for kind in ("invariant.load", caching.ATTACHMENT):
            node = self.original.attachment(kind)
            if node is not None:
                piece.attach(kind, node)
        return piece

    def _run_length(self, members: list[Type], offsets: list[int], first: int) -> int:
        """How many members, from `first`, one access can move."""
        type, legality = members[first], self.legality
        size, count = self.layout.store_size(type), 1
        if not is_regular(type, self.layout) or legality.access_lanes == 1:
            return 1
        room = min(legality.access_bytes, alignment_at(self.original.align, offsets[first]))
        while (count + 1) * size <= room and first + count < len(members):
            if members[first + count] is not type or offsets[first + count] != offsets[first] + count * size:
                break
            count += 1
        return 1 << (count.bit_length() - 1)

    def _carrier(self, type: Type, count: int) -> Type:
        if count <= self.legality.access_lanes and not type.is_vector and not self.legality.packs(type):
            return types.vector(type, count)
        words = count * self.layout.store_size(type) // 4
        return I32 if words == 1 else types.vector(I32, words)

    def load(self, members: list[Type], offsets: list[int]) -> list[Value]:
        found: list[Value] = []
        while len(found) < len(members):
            first = len(found)
            type, count = members[first], self._run_length(members, offsets, first)
            if count == 1:
                found.append(self._load_one(type, offsets[first]))
                continue
            whole = self._load_one(self._carrier(type, count), offsets[first])
            lanes = self.make.lanes(whole) if whole.type.is_vector else [whole]
            found += lanes if whole.type.scalar is type else self.make.repack(lanes, [type] * count)
        return found

    def store(self, values: list[Value], offsets: list[int]) -> None:
        members, first = [value.type for value in values], 0
        while first < len(values):
            count = self._run_length(members, offsets, first)
            lanes = values[first : first + count]
            if count > 1:
                carrier = self._carrier(members[first], count)
                if carrier.scalar is not members[first]:
                    lanes = self.make.repack(lanes, [I32] * max(carrier.count, 1))
                if carrier.is_vector:
                    lanes = [self.make.structure(carrier, lanes)]
            self._store_one(lanes[0], offsets[first])
            first += count

    def in_integers(self) -> Value | None:
        """Makes an access of one scalar through aligned integers. Gives what a load finds."""
        original, make = self.original, self.make
        type = original.type if original.opcode == op.LOAD else original.operands[0].type
        size, offset = self.layout.store_size(type), 0
        members: list[Type] = []
        offsets: list[int] = []
        while offset < size:
            room = min(size - offset, alignment_at(original.align, offset), self.legality.widths[-1] // 8)
            members.append(types.integer(8 << (room.bit_length() - 1)))
            offsets.append(offset)
            offset += members[-1].bits // 8
        if original.opcode == op.LOAD:
            return make.repack(self.load(members, offsets), [type])[0]
        self.store(make.repack([original.operands[0]], members), offsets)
        return None
