"""AMD's GPUs, as the driver sees them. What comes out is optimised bitcode for LLVM's back end, not machine code."""

from __future__ import annotations

from typing import Final

from treadle.formats.llvm.bitcode.writer import write_bitcode
from treadle.ir.attributes import STRING
from treadle.ir.module import Module
from treadle.passes.manager import Pass
from treadle.passes.scalar.dce import DCE
from treadle.passes.spaces.infer_address_spaces import INFER_ADDRESS_SPACES
from treadle.targets.amdgpu.info import AmdgpuInfo
from treadle.targets.target import Options, Program, Target

PASSES: Final[list[Pass]] = []


class AmdgpuTarget(Target):
    def lowering(self) -> list[Pass]:
        return [INFER_ADDRESS_SPACES, DCE] if self.options.level else []

    def emit(self, module: Module) -> Program:
        processor = self.options.processor
        for function in module.definitions() if processor else []:
            function.add_attribute(STRING + "target-cpu", processor)
        return Program(processor, write_bitcode(module, 22))


def create(triple: str, options: Options) -> Target:
    return AmdgpuTarget(triple, options, AmdgpuInfo())
