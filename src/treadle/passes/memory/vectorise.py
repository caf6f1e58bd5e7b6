"""Joins the loads, or the stores, of neighbouring words in one block into vector accesses.

Loads move up to the first of them and stores down to the last. No byte is touched that the program did not touch.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.aliasing import Aliasing
from treadle.analysis.pointers import known_alignment, object_size
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.effects import effects_of
from treadle.ir.module import Function, GlobalVariable
from treadle.ir.types import I8
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.edits import erase_if_unused

_WIDTHS: Final = (8, 16, 32, 64)
_MAX_CROSSED: Final = 64  # other accesses, between the first and the last of those that are joined


def vectorise_accesses(function: Function, context: Context) -> bool:
    legality = legality_of(context)
    if legality.access_lanes < 2:
        return False
    joiner, changed = _Joiner(function, legality), False
    for block in function.blocks():
        changed |= joiner.run(block)
    return changed


class _Joiner:
    def __init__(self, function: Function, legality: Legality) -> None:
        self.legality = legality
        self.layout = function.module.layout
        self.aliasing = Aliasing(self.layout, legality)
        self.accesses: list[Instruction] = []  # all in the block that touches memory or may not return
        self.positions: dict[Instruction, int] = {}

    def run(self, block: Block) -> bool:
        self.accesses, self.positions = [], {}
        words: list[Instruction] = []
        inst = block.first
        while inst is not None:
            opcode = inst.opcode
            if op.touches_memory(opcode) or opcode == op.VA_ARG or (opcode == op.CALL and effects_of(inst)):
                self.positions[inst] = len(self.accesses)
                self.accesses.append(inst)
                is_plain = (opcode == op.LOAD or opcode == op.STORE) and inst.is_plain_access()
                if is_plain and accessed_type(inst).bits in _WIDTHS and self.legality.joins_accesses(inst):
                    words.append(inst)
            inst = inst.next
        if len(words) < 2:
            return False
        changed = False
        groups: dict[object, dict[int, Instruction]] = {}
        for word in words:
            region = self.aliasing.region_of(word)
            address = region.address
            key = (word.opcode, word.address.type, address.base, tuple(address.terms), region.size)
            group = groups.setdefault(key, {})
            if address.offset in group:
                changed |= self._join_group(group)
                group.clear()
            group[address.offset] = word
        for group in groups.values():
            changed |= len(group) > 1 and self._join_group(group)
        return changed

    def _join_group(self, group: dict[int, Instruction]) -> bool:
        changed = False
        for offset in sorted(group):
            first = group[offset]
            if first.parent is None:
                continue
            size = self.aliasing.region_of(first).size
            lanes = min(self.legality.access_lanes, self.legality.access_bytes // size)
            while lanes > 1:
                run = [group[at] for at in range(offset, offset + lanes * size, size) if at in group]
                if len(run) == lanes and self._can_align(first, lanes * size) and self._can_meet(run):
                    self._join(run, lanes * size)
                    changed = True
                    break
                lanes //= 2
        return changed

    def _can_align(self, access: Instruction, align: int) -> bool:
        address = self.aliasing.region_of(access).address
        if max(access.align, known_alignment(address)) >= align:
            return True
        base = address.base
        if isinstance(base, GlobalVariable):
            if not base.is_local or not base.align or "section" in base.properties:
                return False
        elif base.opcode != op.ALLOCA or object_size(base, self.layout) % align:  # padding would grow the stack
            return False
        return address.offset % align == 0 and all(term[1] % align == 0 for term in address.terms)

    def _align(self, access: Instruction, align: int) -> None:
        base = self.aliasing.region_of(access).address.base
        if access.align < align and isinstance(base, (GlobalVariable, Instruction)):
            base.align = max(base.align, align)

    def _can_meet(self, run: list[Instruction]) -> bool:
        places = [self.positions[each] for each in run]
        start, end, is_load = min(places), max(places), run[0].opcode == op.LOAD
        if end - start > _MAX_CROSSED:
            return False
        for position in range(start + 1, end):
            other = self.accesses[position]
            if other.parent is None or other in run:
                continue
            effects = effects_of(other)
            if effects & (op.MAY_STOP | op.HIDDEN):
                return False
            for member in run if effects & op.WRITES or not is_load else []:
                if (self.positions[member] > position) == is_load:
                    region = self.aliasing.region_of(member)
                    if self.aliasing.may_write(other, region) or (
                        not is_load and self.aliasing.may_read(other, region)
                    ):
                        return False
        return True

    def _join(self, run: list[Instruction], size: int) -> None:
        self._align(run[0], size)
        places = [self.positions[each] for each in run]
        is_load, element = run[0].opcode == op.LOAD, accessed_type(run[0])
        if element.bits == 16:
            element = types.I16  # a pair of 16-bit floats would be one register
        position = min(places) if is_load else max(places)
        anchor, type = self.accesses[position], types.vector(element, len(run))
        b = Builder.before(anchor)
        address = self._before(b, anchor.address, run.index(anchor) * size // len(run))
        if is_load:
            joined = b.load(type, address, size)
            invariant = anchor.attachment("invariant.load")
            if invariant is not None and all(each.attachment("invariant.load") is not None for each in run):
                joined.attach("invariant.load", invariant)
            for lane, load in enumerate(run):
                load.replace_uses(b.cast(op.BITCAST, b.extract_element(joined, b.i32(lane)), load.type, 0, load.name))
        else:
            whole = b.structure(type, [b.cast(op.BITCAST, store.operands[0], element) for store in run])
            joined = b.store(whole, address, size)
        self.accesses[position] = joined
        for access in run:
            pointer = access.address
            access.erase()
            erase_if_unused(pointer)

    def _before(self, b: Builder, pointer: Value, distance: int) -> Value:
        """Always an instruction, since a back end that runs this pass last takes no constant expression."""
        if distance == 0:
            return pointer
        index = b.integer(self.layout.index_type(pointer.type.space), -distance)
        made = Instruction(op.GEP, pointer.type, [pointer, index], b.loc)
        made.source_type = I8
        return b.insert(made)


VECTORISE: Final = Pass("load-store-vectorizer", "join neighbouring accesses into vectors", vectorise_accesses)
