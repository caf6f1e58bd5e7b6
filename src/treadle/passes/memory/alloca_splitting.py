"""Splits one alloca into promotable ones.

Scalar accesses that overlap share a part. A part's type is the one that its accesses agree on, or else a vector whose
lanes they pick, or else an integer whose bits they pick. Aggregates, memcpy and memset are cut to fit the parts.

Memory is poison a byte at a time, and an integer all at once. So whatever is joined into one integer is frozen first.
An access that lies outside the alloca stays on it, where a checker can find it.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import Final

from treadle.analysis.pointers import FILLS, LIFETIME_MARKERS, is_plain_transfer, object_size, transfer_size
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.layout import DataLayout
from treadle.ir.module import intrinsic_name
from treadle.ir.types import Type
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Instruction, Value

_MAX_LEAVES: Final = 256  # scalars in one aggregate access
_MAX_FILLERS: Final = 64  # parts for bytes that are only ever copied
_MAX_PIECES: Final = 1 << 14  # loads and stores that memcpy and memset become
_MAX_INTEGER_BYTES: Final = 16
_MAX_STRAY: Final = 1 << 15  # an offset within this cannot have wrapped back into the alloca


class _Slice:
    """The bytes from `start` to `end`, as a `type`. `path` is where they lie in an aggregate that is accessed."""

    __slots__ = ("end", "path", "start", "type")

    def __init__(self, start: int, end: int, type: Type, path: list[int]) -> None:
        self.start = start
        self.end = end
        self.type = type
        self.path = path


class _Part:
    __slots__ = ("end", "slices", "start", "type")

    def __init__(self, first: _Slice) -> None:
        self.start = first.start
        self.end = first.end
        self.type = first.type
        self.slices = [first]


class _Transfer:
    """A memcpy or memset whose operand `index` is the alloca's byte `start`."""

    __slots__ = ("call", "end", "index", "start")

    def __init__(self, call: Instruction, index: int, start: int) -> None:
        self.call = call
        self.index = index
        self.start = start
        self.end = start + transfer_size(call)


def split_alloca(alloca: Instruction) -> list[Instruction] | None:
    """The allocas that take this one's place, or None if it must stay as it is."""
    splitter = _Splitter(alloca)
    return splitter.rewrite() if splitter.collect() and splitter.plan() else None


class _Splitter:
    def __init__(self, alloca: Instruction) -> None:
        self.alloca = alloca
        self.builder = Builder.before(alloca)
        self.layout: DataLayout = self.builder.module.layout
        self.size = object_size(alloca, self.layout)
        self.accesses: list[tuple[Instruction, list[_Slice]]] = []
        self.transfers: dict[Instruction, _Transfer] = {}
        self.obsolete: list[Instruction] = [alloca]  # addresses, each after its base, and lifetime markers
        self.has_strays = False  # accesses that lie outside it
        self.patched: set[int] = set()  # the integer parts that are written a piece at a time
        self.parts: list[_Part] = []
        self.starts: list[int] = []
        self.slots: list[Instruction] = []

    # Finding the accesses.

    def collect(self) -> bool:
        work: list[tuple[Value, int]] = [(self.alloca, 0)]
        while work:
            pointer, offset = work.pop()
            for use in pointer.uses:
                user = use.user
                assert isinstance(user, Instruction)
                if user.opcode == op.GEP:
                    steps = self.layout.offsets(user)
                    if steps is None or steps.indices or user.type.is_vector:
                        return False
                    work.append((user, offset + steps.constant))
                    self.obsolete.append(user)
                elif user.opcode == op.ADDRSPACECAST or (user.opcode == op.BITCAST and user.type is pointer.type):
                    work.append((user, offset))
                    self.obsolete.append(user)
                elif not self._add_access(user, use.index, offset):
                    return False
        return self.size >= 0 and (bool(self.accesses or self.transfers) or not self.has_strays)

    def _add_access(self, user: Instruction, index: int, offset: int) -> bool:
        if user.opcode == op.LOAD or (user.opcode == op.STORE and index == 1):
            if not 0 <= offset < self.size and abs(offset) < _MAX_STRAY and user.is_plain_access():
                self.has_strays = True  # it must not run, as in an unrolled turn that a test skips, so it needs no part
                return offset >= 0 or offset + self.layout.store_size(accessed_type(user)) <= 0
            slices: list[_Slice] = []
            self.accesses.append((user, slices))
            return user.is_plain_access() and self._add_leaves(accessed_type(user), offset, [], slices)
        if intrinsic_name(user) in LIFETIME_MARKERS:
            self.obsolete.append(user)
            return True
        if not is_plain_transfer(user) or index > 1 or user in self.transfers:
            return False
        transfer = self.transfers[user] = _Transfer(user, index, offset)
        return 0 <= offset <= transfer.end <= self.size

    def _add_leaves(self, type: Type, offset: int, path: list[int], slices: list[_Slice]) -> bool:
        if type.is_aggregate:
            if type.member_count > _MAX_LEAVES or (type.member_count and not self.layout.size_of(type)):
                return False
            for index in range(type.member_count):
                start = offset + self.layout.member_offset(type, index)
                if not self._add_leaves(type.member(index), start, [*path, index], slices):
                    return False
            return True
        if type.kind > types.VECTOR or type.scalable:
            return False
        slices.append(_Slice(offset, offset + self.layout.store_size(type), type, path))
        return offset >= 0 and slices[-1].end <= self.size and len(slices) <= _MAX_LEAVES

    # Choosing the parts.

    def plan(self) -> bool:
        slices = [piece for access in self.accesses for piece in access[1]]
        self._group(slices)
        if self.transfers:
            fillers = self._fillers()
            if fillers is None:
                return False
            if fillers:
                self._group(slices + fillers)
        budget = _MAX_PIECES
        for transfer in self.transfers.values():
            for number, piece in self._pieces(transfer):
                self.parts[number].slices.append(piece)
                budget -= 1
            if budget < 0:
                return False
        for part in self.parts:
            type = self._type_for(part)
            if type is None:
                return False
            part.type = type
        return True

    def _group(self, slices: list[_Slice]) -> None:
        parts: list[_Part] = []
        for piece in sorted(slices, key=lambda each: each.start):
            if parts and piece.start < parts[-1].end:
                parts[-1].end = max(parts[-1].end, piece.end)
                parts[-1].slices.append(piece)
            else:
                parts.append(_Part(piece))
        self.parts, self.starts = parts, [part.start for part in parts]

    def _part_at(self, offset: int) -> int:
        """The number of the last part that starts by this offset, or -1."""
        return bisect_right(self.starts, offset) - 1

    def _fillers(self) -> list[_Slice] | None:
        """Slices for the bytes that a memcpy reads and no load or store touches."""
        transfers = self.transfers.values()
        cuts = sorted([each.start for each in transfers] + [each.end for each in transfers] + self.starts)
        found: list[_Slice] = []
        at = 0
        for start, end in sorted([(each.start, each.end) for each in transfers if each.index == 1]):
            at = max(at, start)
            while at < end:
                number = self._part_at(at)
                if number >= 0 and at < self.parts[number].end:
                    at = self.parts[number].end
                    continue
                found.append(self._filler(at, cuts[bisect_right(cuts, at)]))
                at = found[-1].end
                if len(found) > _MAX_FILLERS:
                    return None
        return found

    def _filler(self, start: int, limit: int) -> _Slice:
        """The member that the alloca's type has at `start` if it fits, or else an aligned integer."""
        layout, type, offset = self.layout, self.alloca.source_type, start
        while type.is_aggregate and offset < layout.size_of(type):
            if type.kind == types.STRUCT:
                index = bisect_right(layout.struct(type).offsets, offset) - 1
            else:
                index = offset // layout.size_of(type.element)
            offset, type = offset - layout.member_offset(type, index), type.member(index)
        if offset == 0 and type.kind <= types.VECTOR and self._is_dense(type):
            end = start + layout.store_size(type)
            if end <= limit:
                return _Slice(start, end, type, [])
        size = 8
        while start % size or start + size > limit:
            size //= 2
        return _Slice(start, start + size, types.integer(8 * size), [])

    def _is_dense(self, type: Type) -> bool:
        """Whether a value holds every bit of the bytes that it is stored in."""
        return self.layout.bits_of(type.scalar) % 8 == 0

    def _pieces(self, transfer: _Transfer) -> list[tuple[int, _Slice]]:
        """What a transfer touches of each part, with the part's number."""
        found: list[tuple[int, _Slice]] = []
        for number in range(max(self._part_at(transfer.start), 0), len(self.parts)):
            part = self.parts[number]
            start, end = max(part.start, transfer.start), min(part.end, transfer.end)
            if part.start >= transfer.end:
                break
            if start < end:
                whole = self.layout.store_size(part.type) == end - start == part.end - part.start
                type = part.type if whole and self._is_dense(part.type) else types.integer(8 * (end - start))
                found.append((number, _Slice(start, end, type, [])))
        return found

    def _type_for(self, part: _Part) -> Type | None:
        size = part.end - part.start
        if all(piece.type is part.type and piece.end - piece.start == size for piece in part.slices):
            return part.type
        best: Type | None = None
        for piece in part.slices:
            type = piece.type
            if type.scalar.is_pointer and type.scalar.space in self.layout.non_integral_spaces:
                return None
            if piece.end - piece.start == size and self._is_dense(type) and (best is None or _rank(type) > _rank(best)):
                best = type
        if best is not None:
            unit = self.layout.store_size(best.scalar)
            if all((piece.start - part.start) % unit == 0 == (piece.end - part.start) % unit for piece in part.slices):
                return best
        return types.integer(8 * size) if size <= _MAX_INTEGER_BYTES else None

    # Rewriting.

    def rewrite(self) -> list[Instruction]:
        builder = self.builder
        self.slots = [builder.alloca(part.type, 1, name=self.alloca.name) for part in self.parts]
        is_read = self._parts_read()
        self._find_patched()
        for access, slices in self.accesses:
            builder.move_before(access)
            if access.opcode == op.LOAD:
                whole: Value = builder.constants.poison(access.type)
                for piece in slices:
                    value = self._read(piece)
                    whole = builder.insert_value(whole, value, piece.path) if piece.path else value
                access.replace_uses(whole)
            else:
                for piece in slices:
                    if is_read[self._part_at(piece.start)]:
                        stored = access.operands[0]
                        self._write(piece, builder.extract_value(stored, piece.path) if piece.path else stored)
            access.erase()
        for transfer in self.transfers.values():
            self._rewrite_transfer(transfer)
        for inst in reversed(self.obsolete):
            if not inst.uses:
                inst.erase()
        return self.slots

    def _find_patched(self) -> None:
        written = [piece for access, slices in self.accesses if access.opcode == op.STORE for piece in slices]
        written += [piece for each in self.transfers.values() if each.index == 0 for _, piece in self._pieces(each)]
        for piece in written:
            number = self._part_at(piece.start)
            part = self.parts[number]
            if piece.end - piece.start < part.end - part.start and not part.type.is_vector:
                self.patched.add(number)

    def _parts_read(self) -> list[bool]:
        """A front end may copy a whole structure to get at one field. The other parts then need no stores."""
        is_read = [bool(self.transfers)] * len(self.parts)
        for access, slices in self.accesses:
            if access.opcode == op.LOAD:
                for piece in slices:
                    is_read[self._part_at(piece.start)] = True
        return is_read

    def _rewrite_transfer(self, transfer: _Transfer) -> None:
        builder, call = self.builder, transfer.call
        builder.move_before(call)
        other = call.operands[1 - transfer.index]
        other_align = call.site.attributes.parameter(1 - transfer.index).number("align") or 1
        for _, piece in self._pieces(transfer):
            if intrinsic_name(call) in FILLS:
                wide = types.integer(8 * (piece.end - piece.start))
                spread = builder.immediate(op.MUL, builder.resize(other, wide), (1 << wide.bits) // 255)
                self._write(piece, self._convert(spread, piece.type))
                continue
            distance = piece.start - transfer.start
            address, bits = builder.offset(other, distance, op.INBOUNDS), other_align | distance
            if transfer.index == 0:
                self._write(piece, builder.load(piece.type, address, bits & -bits))
            else:
                builder.store(self._read(piece), address, bits & -bits)
        call.erase()

    def _read(self, piece: _Slice) -> Value:
        builder, number = self.builder, self._part_at(piece.start)
        part, size = self.parts[number], piece.end - piece.start
        value: Value = builder.load(part.type, self.slots[number], 1)
        if size == part.end - part.start:
            return self._convert(value, piece.type)
        if part.type.is_vector:
            lanes = self._lanes(part, piece)
            if len(lanes) == 1:
                value = builder.extract_element(value, builder.i32(lanes[0]))
            else:
                value = builder.shuffle(value, builder.constants.poison(part.type), lanes)
        else:
            value = builder.resize(builder.immediate(op.LSHR, value, self._shift(part, piece)), types.integer(8 * size))
        return self._convert(value, piece.type)

    def _write(self, piece: _Slice, value: Value) -> None:
        builder, number = self.builder, self._part_at(piece.start)
        part, size = self.parts[number], piece.end - piece.start
        if number in self.patched:
            value = builder.unary(op.FREEZE, value)
        if size == part.end - part.start:
            builder.store(self._convert(value, part.type), self.slots[number], 1)
            return
        whole: Value = builder.load(part.type, self.slots[number], 1)
        if part.type.is_vector:
            lanes, element = self._lanes(part, piece), part.type.element
            value = self._convert(value, element if len(lanes) == 1 else types.vector(element, len(lanes)))
            for index, lane in enumerate(lanes):
                member = value if len(lanes) == 1 else builder.extract_element(value, builder.i32(index))
                whole = builder.insert_element(whole, member, builder.i32(lane))
        else:
            shift = self._shift(part, piece)
            field = builder.resize(self._convert(value, types.integer(8 * size)), part.type)
            rest = builder.immediate(op.AND, whole, ~((1 << 8 * size) - 1 << shift))
            whole = builder.binary(op.OR, rest, builder.immediate(op.SHL, field, shift))
        builder.store(whole, self.slots[number], 1)

    def _lanes(self, part: _Part, piece: _Slice) -> list[int]:
        unit = self.layout.store_size(part.type.element)
        return list(range((piece.start - part.start) // unit, (piece.end - part.start) // unit))

    def _shift(self, part: _Part, piece: _Slice) -> int:
        return 8 * (part.end - piece.end if self.layout.big_endian else piece.start - part.start)

    def _convert(self, value: Value, type: Type) -> Value:
        """The value that a load of `type` finds where `value` was stored. Both take as many bytes."""
        builder, layout = self.builder, self.layout
        if value.type is type:
            return value
        if value.type.is_vector and value.opcode != op.FREEZE and (not type.is_vector or type.count % value.type.count):
            value = builder.unary(op.FREEZE, value)  # lanes are joined
        if value.type.scalar.is_pointer:
            value = builder.cast(op.PTRTOINT, value, self._as_integers(value.type))
        numbers = self._as_integers(type) if type.scalar.is_pointer else type
        if layout.bits_of(value.type) != layout.bits_of(numbers):
            value = builder.cast(op.BITCAST, value, types.integer(layout.bits_of(value.type)))
            value = builder.resize(value, types.integer(layout.bits_of(numbers)))
        return builder.cast(op.INTTOPTR, builder.cast(op.BITCAST, value, numbers), type)

    def _as_integers(self, pointers: Type) -> Type:
        return pointers.with_scalar(types.integer(self.layout.bits_of(pointers.scalar)))


def _rank(type: Type) -> int:
    """A vector keeps its lanes apart, and a pointer keeps what it points into."""
    return 2 + type.count if type.is_vector else 2 if type.is_pointer else 1 if type.is_float else 0
