"""What the optimiser may assume of x86-64."""

from __future__ import annotations

from treadle.analysis.target_info import TargetInfo
from treadle.ir.types import Type


class X86Info(TargetInfo):
    def is_legal_address(self, space: int, has_global: bool, offset: int, has_base: bool, scale: int) -> bool:
        if has_global:  # position-independent code reaches a global from the instruction pointer, and nothing else
            return not has_base and scale == 0 and self.is_legal_immediate(offset)
        return self.is_legal_immediate(offset) and (scale in (0, 1, 2, 4, 8) or (not has_base and scale in (3, 5, 9)))

    def is_legal_immediate(self, value: int) -> bool:
        return -(1 << 31) <= value < 1 << 31

    def is_truncation_free(self, source: Type, target: Type) -> bool:
        return source.bits <= 64


def create() -> TargetInfo:
    return X86Info()
