"""Turns memcpy, memmove and memset into loads and stores: straight code for a few, and loops for the rest."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import COPIES, FILLS, Address, known_alignment
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import FALSE, ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import I8, I32, Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.manager import Context

MAX_UNROLLED: Final = 32  # accesses


def lower_transfers(function: Function, context: Context) -> bool:
    changed = False
    for inst in reversed(function.instructions()):  # so that each cut moves few instructions
        name = intrinsic_name(inst)
        if name in COPIES or name in FILLS:
            lower_transfer(inst, name, legality_of(context))
            inst.erase()
            changed = True
    return changed


def lower_transfer(call: Instruction, name: str, legality: Legality) -> None:
    make, (target, source, length, volatile) = Expander.before(call), call.operands[:4]
    align = _alignment(call, 0) if name in FILLS else min(_alignment(call, 0), _alignment(call, 1))
    transfer = Transfer(make, target, source, min(align, legality.access_bytes))
    transfer.flags = 0 if volatile is FALSE else op.VOLATILE
    overlaps = name == "llvm.memmove" and legality.spaces_overlap(target.type.space, source.type.space)
    if isinstance(length, ConstantInt) and length.unsigned <= MAX_UNROLLED * transfer.unit:
        transfer.unrolled(0, length.unsigned, overlaps)
        return
    size = make.resize(length, make.module.layout.index_type(target.type.space))
    if overlaps:
        transfer.unit = min(transfer.unit, size.unsigned & -size.unsigned or 1) if isinstance(size, ConstantInt) else 1
        if target.type is not source.type:
            flat = types.pointer(max(legality.flat_space, 0))
            target, source = make.cast(op.ADDRSPACECAST, target, flat), make.cast(op.ADDRSPACECAST, source, flat)
        transfer.loop(make.like(size, 0), size, make.test(op.UGT, target, source))
        return
    whole = make.and_(size, -transfer.unit)
    transfer.loop(make.like(size, 0), whole, FALSE)
    if isinstance(size, ConstantInt):
        transfer.unrolled(size.unsigned & -transfer.unit, size.unsigned, False)
    elif transfer.unit > 1:
        transfer.unit = 1
        transfer.loop(whole, size, FALSE)


def _alignment(call: Instruction, index: int) -> int:
    known = known_alignment(Address(call.operands[index], call.block.function.module.layout))
    return max(call.site.attributes.parameter(index).number("align"), known, 1)


class Transfer:
    """A copy from the pointer `source`, or a fill with the byte `source`, in aligned accesses of up to `unit` bytes."""

    def __init__(self, make: Expander, target: Value, source: Value, unit: int) -> None:
        self.make = make
        self.target = target
        self.source = source
        self.unit = unit
        self.flags = 0

    def _fetch(self, offset: Value, size: int) -> Value:
        make = self.make
        type: Type = types.integer(8 * size) if size <= 8 else types.vector(I32, size // 4)
        if self.source.type is not I8:
            return make.load(type, self._at(self.source, offset), size, self.flags)
        word = make.mul(make.resize(self.source, type.scalar), ((1 << type.scalar.bits) - 1) // 255)
        return make.structure(type, [word] * type.count) if type.is_vector else word

    def _at(self, base: Value, offset: Value) -> Value:
        if isinstance(offset, ConstantInt):
            return self.make.offset(base, offset.value)
        return self.make.advance(base, offset)

    def unrolled(self, start: int, end: int, loads_first: bool) -> None:
        make = self.make
        waiting: list[tuple[Value, int, int]] = []
        while start < end:
            size = 1 << (min(self.unit, end - start).bit_length() - 1)
            waiting.append((self._fetch(make.integer(types.I64, start), size), start, size))
            start += size
            if not loads_first or start == end:
                for value, offset, align in waiting:
                    make.store(value, make.offset(self.target, offset), align, self.flags)
                waiting.clear()

    def loop(self, start: Value, end: Value, backwards: Value) -> None:
        make, unit = self.make, self.unit
        phis = make.begin_loop([start], make.test(op.NE, start, end))
        offset: Value = phis[0]
        if backwards is not FALSE:
            offset = make.choose(backwards, make.sub(make.sub(end, unit), offset), offset)
        make.store(self._fetch(offset, unit), self._at(self.target, offset), unit, self.flags)
        following = make.add(phis[0], unit)
        make.end_loop(phis, [following], make.test(op.NE, following, end))
