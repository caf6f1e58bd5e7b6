"""Memory as one thread sees it: little-endian bytes, each of which may be poison, at 64-bit addresses.

Each address space is a window on space 0. Pointers have no provenance, and `inbounds` speaks of one object.
"""

from typing import NamedTuple

import z3

from support.prover.values import NO, YES, Scalar, all_of, any_of, cut, either, joined, resized, scalar_of, scalars

_ADDRESS = z3.BitVecSort(64)
_FIRST_BYTES = z3.Function("memory", _ADDRESS, z3.BitVecSort(8))
_FIRST_POISON = z3.Function("memory is poison", _ADDRESS, z3.BoolSort())
_START, OBJECT_SIZE = z3.BitVec("object's start", 64), z3.BitVec("object's size", 63)


class Place(NamedTuple):
    """An address, as a term and a number, so that neighbours are told apart without the solver."""

    base: z3.BitVecRef
    offset: int = 0

    @staticmethod
    def of(pointer):
        term = z3.simplify(resized(pointer, 64))
        if z3.is_bv_value(term):
            return Place(z3.BitVecVal(0, 64), term.as_long())
        if z3.is_app_of(term, z3.Z3_OP_BADD) and term.num_args() == 2 and z3.is_bv_value(term.arg(0)):
            return Place(term.arg(1), term.arg(0).as_long())
        return Place(term)

    def plus(self, offset):
        return Place(self.base, (self.offset + offset) % (1 << 64))

    @property
    def address(self):
        return self.base + self.offset if self.offset else self.base

    def is_at(self, other):
        if self.base.eq(other.base):
            return YES if self.offset == other.offset else NO
        return self.address == other.address


class Memory:
    """The writes so far, over unknown contents. `is_clean` says that those hold no poison."""

    def __init__(self, layout, is_clean):
        self.layout, self.is_clean = layout, is_clean
        self.writes = []  # functions from a place to whether they cover it, and with what byte
        self.places = []  # those that they cover, where an unknown stands for any

    def byte(self, place, count=None):
        """As it was after the first `count` writes, or all."""
        found = Scalar(_FIRST_BYTES(place.address), NO if self.is_clean else _FIRST_POISON(place.address))
        for write in self.writes[:count]:
            found = either(*write(place), found)
        return found

    def _members(self, type, place):
        for index in range(type.member_count):
            yield type.member(index), place.plus(self.layout.member_offset(type, index))

    def load(self, type, place):
        if type.is_aggregate:
            return [self.load(*member) for member in self._members(type, place)]
        found = [self.byte(place.plus(offset)) for offset in range(self.layout.store_size(type))]
        return reinterpreted(found, type, self.layout.bits_of(type.scalar))

    def store(self, guard, type, place, value):
        if type.is_aggregate:
            for member, part in zip(self._members(type, place), value, strict=True):
                self.store(guard, *member, part)
            return
        lanes = scalars(value)
        if spare := -self.layout.bits_of(type) % 8:
            lanes.append(Scalar(z3.BitVecVal(0, spare)))
        for offset, byte in enumerate(_recut(lanes, 8)):
            self.places.append(own := place.plus(offset))
            self.writes.append(lambda at, own=own, byte=byte: (all_of(guard, at.is_at(own)), byte))

    def transfer(self, guard, target, source, length):
        """Copies from the pointer `source`, or fills with the byte."""
        count, start = len(self.writes), Place.of(source.bits)

        def write(at):
            if at.base.eq(target.base):
                offset = (at.offset - target.offset) % (1 << 64)
                original = start.plus(offset)
            else:
                offset = at.address - target.address
                original = Place.of(start.address + offset)
            byte = source if source.bits.size() == 8 else self.byte(original, count)
            return all_of(guard, z3.ULT(offset, resized(length, 64))), byte

        self.writes.append(write)
        if z3.is_bv_value(length):
            self.places += map(target.plus, range(length.as_long()))
        else:
            self.places.append(Place(z3.Const("address", _ADDRESS)))


def _recut(lanes, width):
    """The same bits in scalars of another width. Each is poison if any of its bits is."""
    whole, owners = joined([lane.bits for lane in lanes]), [lane for lane in lanes for _ in range(lane.bits.size())]
    pieces = cut(resized(whole, whole.size() // width * width), width)
    return [
        Scalar(piece, any_of(*(lane.poison for lane in dict.fromkeys(owners[index * width : (index + 1) * width]))))
        for index, piece in enumerate(pieces)
    ]


def reinterpreted(lanes, type, width):
    found = [scalar_of(type.scalar, piece.bits, piece.poison) for piece in _recut(lanes, width)]
    return found[: type.count] if type.is_vector else found[0]


def stepped(layout, type, flags, base, indices):
    """What a getelementptr gives."""
    address, poison = base.bits, [base.poison, *(index.poison for index in indices)]
    for position, index in enumerate(indices):
        if position and type.fields:
            field = index.bits.as_long()
            step, type = z3.BitVecVal(layout.member_offset(type, field), 128), type.member(field)
        else:
            type = type.element if position else type
            step = resized(resized(index.bits, address.size(), True), 128, True) * layout.size_of(type)
        step = z3.simplify(step)
        exact = resized(address, 128) + step
        if flags & {"inbounds", "nusw"}:
            poison.append(z3.Or(exact < 0, exact >= 1 << address.size()))
        if "nuw" in flags:
            poison.append(z3.UGE(resized(address, 128) + resized(resized(step, 64), 128), 1 << address.size()))
        if "inbounds" in flags:
            inside = [
                z3.ULE(at - resized(_START, 128), resized(OBJECT_SIZE, 128)) for at in (resized(address, 128), exact)
            ]
            poison.append(z3.And(step != 0, z3.Not(z3.And(inside))))
        address = address + resized(step, address.size())
    return Scalar(address, any_of(*poison))


def moved(pointer, source, target, width):
    """What an addrspacecast gives. What lies outside a space's window becomes poison."""
    address, poison = resized(pointer.bits, 64), [pointer.poison]
    if source:
        poison.append(z3.UGE(address, z3.BitVec(f"size of space {source}", 64)))
        address += z3.BitVec(f"page of space {source}", 64) << 12
    if target:
        address -= z3.BitVec(f"page of space {target}", 64) << 12
        poison.append(z3.UGE(address, z3.BitVec(f"size of space {target}", 64)))
    return Scalar(resized(address, width), any_of(*poison))
