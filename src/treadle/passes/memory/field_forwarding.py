"""Keeps in values the fixed fields of an alloca that `sroa` cannot split, because another part of it is indexed.

An iterator that holds an array and its own index is the common case. The stores stay, and the loads go. The index may
then turn out to be a constant, which frees the rest.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.known_bits import known_bits
from treadle.analysis.pointers import LIFETIME_MARKERS, is_plain_transfer, object_size, transfer_size
from treadle.analysis.tbaa import tags_may_alias
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.layout import DataLayout, is_scalable
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.sroa import entry_allocas
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.ssa import new_slot, promote

_MAX_FIELDS: Final = 64  # of one alloca: more are the elements of an array, and would only fill the registers
_FAR: Final = 1 << 40


class _Write:
    """It changes no byte outside `start` to `end`. If `is_fixed`, it changes all of them."""

    def __init__(self, inst: Instruction, start: int, end: int, is_fixed: bool) -> None:
        self.inst = inst
        self.start = start
        self.end = end
        self.is_fixed = is_fixed


def forward_fields(function: Function, context: Context) -> bool:
    allocas = entry_allocas(function)
    changed = bool(allocas) and remove_unreachable(function)
    slots: list[Instruction] = []
    for alloca in allocas:
        accesses = _Accesses(alloca, function.module.layout)
        if accesses.collect() and len(accesses.loads) <= _MAX_FIELDS:
            for (offset, type), loads in accesses.loads.items():
                accesses.forward(offset, type, loads, slots)
    if slots:
        promote(function, slots)
    return changed or bool(slots)


class _Accesses:
    def __init__(self, alloca: Instruction, layout: DataLayout) -> None:
        self.alloca = alloca
        self.layout = layout
        self.loads: dict[tuple[int, Type], list[Instruction]] = {}  # those at fixed offsets
        self.writes: list[_Write] = []

    def collect(self) -> bool:
        """Whether it found every write. Each pointer has the least and the greatest offset that it may be at."""
        work: list[tuple[Value, int, int]] = [(self.alloca, 0, 0)]
        merges: set[Value] = set()
        while work:
            pointer, low, high = work.pop()
            for use in pointer.uses:
                user = use.user
                assert isinstance(user, Instruction)
                if user.opcode == op.GEP and user.type.is_pointer:
                    least, most = self._reach(user)
                    work.append((user, low + least, high + most))
                elif user.opcode == op.PHI or user.opcode == op.SELECT:
                    if user not in merges:
                        merges.add(user)
                        work.append((user, -_FAR, _FAR))
                elif not self._add(user, use.index, low, high):
                    return False
        return True

    def _reach(self, gep: Value) -> tuple[int, int]:
        steps = self.layout.offsets(gep)
        if steps is None:
            return -_FAR, _FAR
        most = steps.constant
        for index, scale in zip(steps.indices, steps.scales, strict=True):
            greatest = ~known_bits(index)[0] & ((1 << index.type.bits) - 1)
            if greatest >> (index.type.bits - 1):
                return -_FAR, _FAR
            most += greatest * scale
        return (steps.constant, most) if max(abs(steps.constant), most) < 1 << 24 else (-_FAR, _FAR)

    def _add(self, user: Instruction, index: int, low: int, high: int) -> bool:
        if user.opcode == op.LOAD:
            if low == high and (user.type.is_int or user.type.is_pointer):
                self.loads.setdefault((low, user.type), []).append(user)
            return user.is_plain_access()
        if user.opcode == op.STORE:
            stored = user.operands[0].type
            self.writes.append(_Write(user, low, high + self.layout.store_size(stored), low == high))
            return index == 1 and user.is_plain_access() and not is_scalable(stored)
        if not is_plain_transfer(user):
            return user.opcode == op.ICMP or intrinsic_name(user) in LIFETIME_MARKERS
        size = transfer_size(user)
        if index == 0:
            self.writes.append(_Write(user, low, high + size if size >= 0 else _FAR, low == high and size >= 0))
        return True

    def forward(self, offset: int, type: Type, loads: list[Instruction], slots: list[Instruction]) -> None:
        """Gives a field a slot beside it, which the caller promotes. A write of more than the field is read back."""
        end = offset + self.layout.store_size(type)
        if offset < 0 or end > object_size(self.alloca, self.layout):
            return
        stores: list[Instruction] = []
        wider: list[Instruction] = []
        for write in self.writes:
            inst = write.inst
            if write.start >= end or write.end <= offset:
                continue
            if not write.is_fixed:
                if not _is_of_another_type(inst, loads):
                    return
            elif inst.opcode == op.STORE and write.start == offset and inst.operands[0].type is type:
                stores.append(inst)
            else:
                wider.append(inst)
        if not stores or len(wider) >= len(loads):
            return
        slot = new_slot(self.alloca.block.function, type, self.alloca.name)
        builder = Builder.before(slot)
        for store in stores:
            builder.move_after(store)
            builder.store(store.operands[0], slot)
        for inst in wider:
            builder.move_after(inst)
            align = self.alloca.align | offset
            builder.store(builder.load(type, builder.offset(self.alloca, offset, op.INBOUNDS), align & -align), slot)
        for load in loads:
            load.set_address(slot)
        slots.append(slot)


def _is_of_another_type(write: Instruction, loads: list[Instruction]) -> bool:
    """Whether C's rules on types say that the write cannot be to what the loads read."""
    tag = write.attachment("tbaa")
    for load in loads:
        other = load.attachment("tbaa")
        if tag is None or other is None or tags_may_alias(tag, other):
            return False
    return True


FORWARD_FIELDS: Final = Pass("forward-fields", "keep the fixed fields of indexed allocas in values", forward_fields)
