"""What the optimiser may assume of AMD's GPUs, from GFX9 on."""

from __future__ import annotations

from typing import Final

from treadle.analysis.target_info import TargetInfo
from treadle.ir.types import Type

_OFFSETS: Final = {
    0: (0, 1 << 11),  # flat
    1: (-(1 << 11), 1 << 11),  # global
    2: (0, 1 << 16),  # region
    3: (0, 1 << 16),  # local
    4: (0, 1 << 11),  # constant, which a divergent address reads as global
    5: (0, 1 << 11),  # private
}
"""For each address space, the constants that an access can add on every generation: the least, and the limit."""


class AmdgpuInfo(TargetInfo):
    def __init__(self) -> None:
        super().__init__()
        self.is_gpu = True
        self.flat_space = 0
        self.fuses_scaling = True
        self.immediate_bits = self.register_bits = 32

    def is_legal_address(self, space: int, has_global: bool, offset: int, has_base: bool, scale: int) -> bool:
        least, limit = _OFFSETS.get(space, (0, 1))
        return not has_global and least <= offset < limit and (scale == 0 or (scale == 1 and not has_base))

    def is_truncation_free(self, source: Type, target: Type) -> bool:
        return target.bits % 32 == 0
