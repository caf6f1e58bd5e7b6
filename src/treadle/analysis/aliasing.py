"""Whether two accesses can touch the same memory, and whether an instruction can read or write what one touches."""

from __future__ import annotations

from typing import Final

from treadle.analysis import pointers
from treadle.analysis.target_info import TargetInfo
from treadle.analysis.tbaa import tags_may_alias
from treadle.ir import opcodes as op
from treadle.ir.constants import wrap
from treadle.ir.effects import effects_of
from treadle.ir.layout import DataLayout, is_scalable
from treadle.ir.metadata import MDNode
from treadle.ir.module import GlobalVariable
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Argument, Block, Instruction, Value

UNKNOWN_SIZE: Final = -1  # any part of the object, before or after the pointer


class Region:
    """The memory that an access touches."""

    __slots__ = ("address", "object", "size", "space", "tag")

    def __init__(self, address: pointers.Address, size: int, space: int, tag: MDNode | None) -> None:
        self.address = address
        self.object = pointers.object_of(address.base)
        self.size = size
        self.space = space
        self.tag = tag

    def covers(self, other: Region) -> bool:
        a, b = self.address, other.address
        if a.base is not b.base or a.terms != b.terms or self.size < 0 or other.size < 0:
            return False
        return a.offset <= b.offset and b.offset + other.size <= a.offset + self.size


def writes_in(block: Block) -> list[Instruction]:
    """The instructions of a block that may write memory."""
    found: list[Instruction] = []
    inst = block.first
    while inst is not None:
        if not op.is_computation(inst.opcode) and effects_of(inst) & op.WRITES:
            found.append(inst)
        inst = inst.next
    return found


class Aliasing:
    """Answers for one function, as long as no pointer newly escapes.

    A value that two accesses share is taken to be the same in both, so do not compare different turns of a loop.
    """

    def __init__(self, layout: DataLayout, target: TargetInfo) -> None:
        self._layout = layout
        self._target = target
        self._regions: dict[Instruction, Region] = {}
        self._usages: dict[Value, int] = {}

    def region(self, pointer: Value, size: int = UNKNOWN_SIZE, tag: MDNode | None = None) -> Region:
        address, space = pointers.Address(pointer, self._layout), pointer.type.space
        return Region(address, size, address.base.type.space if space == self._target.flat_space else space, tag)

    def region_of(self, access: Instruction) -> Region:
        """What a load or store touches."""
        found = self._regions.get(access)
        if found is None:
            type = accessed_type(access)
            size = UNKNOWN_SIZE if is_scalable(type) else self._layout.store_size(type)
            found = self._regions[access] = self.region(access.address, size, access.attachment("tbaa"))
        return found

    def may_overlap(self, first: Region, second: Region) -> bool:
        a, b = first.address, second.address
        if a.base is b.base and a.terms == b.terms and first.size >= 0 and second.size >= 0:
            width = min(self._layout.index_type(first.space).bits, self._layout.index_type(second.space).bits)
            return -second.size < wrap(b.offset - a.offset, width) < first.size
        if first.space != second.space and not self._target.spaces_overlap(first.space, second.space):
            return False
        one, other = first.object, second.object
        if one is not None and other is not None and one is not other and self._are_distinct(one, other):
            return False
        return first.tag is None or second.tag is None or tags_may_alias(first.tag, second.tag)

    def _are_distinct(self, one: Value, other: Value) -> bool:
        if isinstance(one, GlobalVariable) and isinstance(other, GlobalVariable):
            # Every `extern __shared__` array starts at the same address.
            return not (one.is_declaration and other.is_declaration and one.type.space != 0)
        return self._excludes(one, other) or self._excludes(other, one)

    def _excludes(self, local: Value, other: Value) -> bool:
        """Whether `local` is an object that only this function knows by name, and `other` cannot be derived from it."""
        if local.opcode != op.ALLOCA and not (
            isinstance(local, Argument) and (local.attributes.has("noalias") or local.attributes.has("byval"))
        ):
            return False
        return other.opcode == op.ALLOCA or isinstance(other, (Argument, GlobalVariable)) or self._stays_here(local)

    def _usage(self, local: Value) -> int:
        found = self._usages.get(local)
        if found is None:
            found = self._usages[local] = pointers.usage_of(local)
        return found

    def _stays_here(self, local: Value) -> bool:
        return not self._usage(local) & pointers.ESCAPES

    def is_private(self, region: Region) -> bool:
        """Whether neither a callee nor another thread can reach it. They can reach what is only `noalias`."""
        local = region.object
        return local is not None and pointers.is_in_frame(local) and self._stays_here(local)

    def is_constant(self, region: Region) -> bool:
        variable = region.object
        if isinstance(variable, GlobalVariable) and variable.is_constant:
            return True
        if variable is not None and pointers.is_by_value(variable) and self._usage(variable) == pointers.READ:
            return True
        return self._target.is_read_only_space(region.space)

    def may_write(self, inst: Instruction, region: Region) -> bool:
        return self._may_access(inst, region, op.WRITES)

    def may_read(self, inst: Instruction, region: Region) -> bool:
        if op.is_call(inst.opcode):
            for index, attributes in enumerate(inst.site.attributes.parameters):
                if attributes.has("byval") and self.may_overlap(self.region(inst.operands[index]), region):
                    return True
        return self._may_access(inst, region, op.READS)

    def _may_access(self, inst: Instruction, region: Region, access: int) -> bool:
        effects = effects_of(inst)
        if not effects & access:
            return False
        if not effects & op.ARGUMENTS_ONLY:
            return not self.is_private(region)
        if inst.opcode == op.LOAD or inst.opcode == op.STORE:
            return self.may_overlap(self.region_of(inst), region)
        if pointers.is_plain_transfer(inst):
            pointer = inst.operands[0 if access == op.WRITES else 1]
            return self.may_overlap(self.region(pointer, pointers.transfer_size(inst)), region)
        for operand in inst.arguments():
            if operand.type.scalar.is_pointer and (
                operand.type.is_vector or self.may_overlap(self.region(operand), region)
            ):
                return True
        return False
