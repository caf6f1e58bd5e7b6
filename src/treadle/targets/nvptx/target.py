"""The NVPTX back end, as the driver sees it."""

from __future__ import annotations

from typing import Final

from treadle.ir.module import Function, Module
from treadle.passes.legalise.pipeline import LEGALISE, STEPS
from treadle.passes.loops.narrow_comparisons import NARROW_COMPARISONS
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.sroa import SROA
from treadle.passes.memory.stack_sharing import SHARE_STACK
from treadle.passes.memory.vectorise import VECTORISE
from treadle.passes.scalar.dce import DCE
from treadle.passes.scalar.division import EXPAND_DIVISION
from treadle.passes.spaces.argument_spaces import ARGUMENT_SPACES
from treadle.passes.spaces.infer_address_spaces import INFER_ADDRESS_SPACES
from treadle.passes.spaces.placement import PLACE_ALLOCAS, PLACE_VARIABLES
from treadle.targets.nvptx.abi import SLOT
from treadle.targets.nvptx.arguments import LOWER_ARGUMENTS
from treadle.targets.nvptx.calls import LOWER_CALLS
from treadle.targets.nvptx.cuda_atomics import CUDA_ATOMICS
from treadle.targets.nvptx.emit.module import emit_module
from treadle.targets.nvptx.info import NvptxInfo
from treadle.targets.nvptx.invariant_loads import MARK_INVARIANT_LOADS
from treadle.targets.nvptx.lower import LOWER_BUILTINS
from treadle.targets.nvptx.plain_intrinsics import EXPAND_DIALECT
from treadle.targets.nvptx.subtarget import Subtarget
from treadle.targets.nvptx.symbols import LOWER_SYMBOLS
from treadle.targets.target import Options, Program, Target

PASSES: Final = [
    EXPAND_DIALECT, LOWER_SYMBOLS, PLACE_VARIABLES, LOWER_ARGUMENTS, PLACE_ALLOCAS, MARK_INVARIANT_LOADS, LOWER_CALLS,
    LOWER_BUILTINS, CUDA_ATOMICS, LEGALISE, *STEPS,
]  # fmt: skip


def _promote_copies(function: Function, context: Context) -> bool:
    for argument in function.arguments:
        if argument.attributes.has("byval"):
            return context.run_on(function, [SROA])
    return False


def _promote_passed(function: Function, context: Context) -> bool:
    return function.module.function(SLOT) is not None and context.run_on(function, [SROA])


_PROMOTE_PASSED: Final = Pass("nvptx-promote-passed", "keep what is passed by value in registers", _promote_passed)
_PROMOTE_COPIES: Final = Pass("nvptx-promote-copies", "keep copied byval arguments in registers", _promote_copies)


class NvptxTarget(Target):
    def __init__(self, triple: str, options: Options) -> None:
        subtarget = Subtarget(triple, options)
        super().__init__(triple, options, NvptxInfo(subtarget))

    def preparation(self) -> list[Pass]:
        return [LOWER_BUILTINS, EXPAND_DIALECT]

    def lowering(self) -> list[Pass]:
        tidy = self.options.level > 0
        return [
            LOWER_BUILTINS,
            EXPAND_DIALECT,
            LOWER_SYMBOLS,
            PLACE_VARIABLES,
            LOWER_ARGUMENTS,
            *([_PROMOTE_COPIES, SHARE_STACK] if tidy else []),
            PLACE_ALLOCAS,
            *([ARGUMENT_SPACES, INFER_ADDRESS_SPACES, DCE, MARK_INVARIANT_LOADS, EXPAND_DIVISION] if tidy else []),
            LOWER_CALLS,  # nothing may move code from here on: a slot's accesses must stay beside their call
            *([_PROMOTE_PASSED] if tidy else []),
            LEGALISE,
            *([NARROW_COMPARISONS, VECTORISE] if self.options.level > 1 else []),  # what they make is legal
        ]

    def emit(self, module: Module) -> Program:
        subtarget = Subtarget(self.triple, self.options)  # its version rises with this module's needs alone
        return Program(subtarget.processor, emit_module(module, subtarget).encode("utf-8", "surrogateescape"))


def create(triple: str, options: Options) -> Target:
    return NvptxTarget(triple, options)
