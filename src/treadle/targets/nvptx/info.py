"""What the optimiser and the legaliser may ask about an NVIDIA GPU."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu import spaces
from treadle.ir.types import Type
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.legalise.legality import Legality
from treadle.targets.nvptx.selection import atomic_rule, conversion_needs, rule_for
from treadle.targets.nvptx.subtarget import Subtarget

CLUSTER_SHARED: Final = 7
SPACE_NAMES: Final = {**spaces.NAMES, CLUSTER_SHARED: "shared::cluster"}
_LETTERS: Final = {16: "s", 32: "i", 64: "ll"}  # of C's integer types, in the names of intrinsics
_OVERLAPPING: Final = [(spaces.SHARED, CLUSTER_SHARED), (spaces.GLOBAL, spaces.PARAM)]


def is_visible_to_others(space: int) -> bool:
    """Whether other threads can write to it. Only there may an access be volatile or atomic."""
    return space != spaces.LOCAL and space != spaces.CONSTANT and space != spaces.PARAM


class NvptxInfo(Legality):
    def __init__(self, subtarget: Subtarget) -> None:
        super().__init__([16, 32, 64])
        self.subtarget = subtarget
        self.is_gpu = True
        self.flat_space = spaces.GENERIC
        self.shares_stack = True
        self.fuses_scaling = True
        self.access_bytes = 16
        self.access_lanes = 4

    def assumed_space(self, pointer: Value) -> int:
        if isinstance(pointer, Argument) and pointer.function.is_kernel and not self.subtarget.is_opencl:
            return -1 if pointer.attributes.has("byval") else spaces.GLOBAL
        return -1

    def is_window(self, space: int) -> bool:
        return space in (spaces.GLOBAL, spaces.SHARED, spaces.CONSTANT, spaces.LOCAL)

    def allows_access(self, access: Value, space: int) -> bool:
        return space in SPACE_NAMES

    def spaces_overlap(self, first: int, second: int) -> bool:
        pair = (min(first, second), max(first, second))
        return first == second or pair[0] == spaces.GENERIC or pair in _OVERLAPPING

    def is_small_object(self, base: Value) -> bool:
        return base.opcode == op.ALLOCA or base.type.space in (spaces.SHARED, spaces.CONSTANT, spaces.LOCAL)

    def is_read_only_space(self, space: int) -> bool:
        return space == spaces.CONSTANT

    def is_legal_address(self, space: int, has_global: bool, offset: int, has_base: bool, scale: int) -> bool:
        terms = has_global + has_base + (scale != 0)
        return terms <= 1 and 0 <= scale <= 1 and -(1 << 23) <= offset < 1 << 23  # ptxas adds a longer one apart

    def is_legal_immediate(self, value: int) -> bool:
        return -(1 << 31) <= value < 1 << 31

    def is_truncation_free(self, source: Type, target: Type) -> bool:
        return target.bits == 32

    def registers_for(self, bits: int) -> int:
        return (bits + 31) // 32

    def high_product(self, bits: int, is_signed: bool) -> str:
        letters = _LETTERS.get(bits)
        return "" if letters is None else f"llvm.nvvm.mulhi.{'' if is_signed else 'u'}{letters}"

    def packs(self, element: Type) -> bool:
        return element.is_float and element.bits == 16

    def supports(self, operation: str, type: Type, flags: int = 0) -> bool:
        rule = rule_for(operation, type, flags)
        if rule is None or (self.subtarget.options.fma is False and operation == "llvm.fmuladd"):
            return False
        return self.subtarget.has(rule.sm, rule.version) or type.is_pointer  # the emitter says what a stack needs

    def converts(self, source: Type, target: Type) -> bool:
        sm, version = conversion_needs(source, target)
        return source.bits <= 64 and target.bits <= 64 and self.subtarget.has(sm, version)

    def has_atomic(self, operation: str, type: Type, access: Instruction) -> bool:
        rule = atomic_rule(operation, type, access.block.function.module.layout.bits_of(type))
        return rule is not None and self.subtarget.has(rule.sm, rule.version)

    def joins_accesses(self, access: Instruction) -> bool:
        return access.address.type.space != spaces.PARAM

    def is_private_space(self, space: int) -> bool:
        return not is_visible_to_others(space)
