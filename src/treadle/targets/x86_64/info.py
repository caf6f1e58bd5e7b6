"""What the optimiser may assume of x86-64."""

from __future__ import annotations

from treadle.analysis.target_info import TargetInfo
from treadle.ir.types import Type


class X86Info(TargetInfo):

    def is_truncation_free(self, source: Type, target: Type) -> bool:
        return source.bits <= 64


def create() -> TargetInfo:
    return X86Info()
