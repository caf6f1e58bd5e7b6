"""What the optimiser may assume of AMD's GPUs."""

from __future__ import annotations

from treadle.analysis.target_info import TargetInfo
from treadle.ir.types import Type


class AmdgpuInfo(TargetInfo):
    def __init__(self) -> None:
        super().__init__()
        self.is_gpu = True
        self.flat_space = 0

    def registers_for(self, bits: int) -> int:
        return (bits + 31) // 32


def create() -> TargetInfo:
    return AmdgpuInfo()
