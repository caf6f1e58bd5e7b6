"""The SPIR-V back end, as the driver sees it.

Its features are "+SPV_KHR_linkonce_odr" and the like, which allow an extension, and "+spirv1.2", the latest version.
Those of `atomics.py` take away what a device may lack.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.loops import loops_of
from treadle.errors import UnsupportedError
from treadle.formats.spirv.grammar import LATEST_VERSION
from treadle.formats.spirv.opencl import from_opencl
from treadle.formats.spirv.operators import EXTENSIONS
from treadle.formats.spirv.writer import write_spirv
from treadle.formats.spirv.writer.bodies import unrolling_of
from treadle.formats.spirv.writer.needs import Settings
from treadle.ir.module import Function, Module
from treadle.ir.triples import spirv_version
from treadle.passes.loops.forms import simplify_loops
from treadle.passes.manager import Context, Pass
from treadle.passes.scalar.dce import DCE
from treadle.passes.spaces.infer_address_spaces import INFER_ADDRESS_SPACES
from treadle.targets.spir.atomics import NARROW_ATOMICS, OPTIONAL
from treadle.targets.spir.barriers import JOIN_BARRIERS
from treadle.targets.spir.constrained import LOWER_CONSTRAINED
from treadle.targets.spir.entries import FIT_ENTRIES
from treadle.targets.spir.halves import HALF_BUFFERS
from treadle.targets.spir.handles import RESTORE_HANDLES
from treadle.targets.spir.info import SpirInfo
from treadle.targets.spir.legalise import LEGALISE
from treadle.targets.spir.pairs import EXPAND_PAIRS
from treadle.targets.spir.signatures import LOWER_SIGNATURES
from treadle.targets.spir.symbols import LOWER_SYMBOLS
from treadle.targets.target import Options, Program, Target


def _lower_opencl(module: Module, context: Context) -> bool:
    from_opencl(module)
    return True


def _shape_hinted_loops(function: Function, context: Context) -> bool:
    is_hinted = any(block.terminator.attachment("llvm.loop") is not None for block in function.blocks())
    return (
        is_hinted and any(unrolling_of(loop) for loop in loops_of(function).loops) and simplify_loops(function, context)
    )


SHAPE_LOOPS: Final = Pass("spir-shape-loops", "give loops with hints a block to merge in", _shape_hinted_loops)
LOWER_OPENCL: Final = Pass(
    "spir-lower-opencl", "turn OpenCL's builtins into __spirv_* calls", on_module=_lower_opencl, required=True
)
_LOWERING: Final = [
    JOIN_BARRIERS,
    RESTORE_HANDLES,
    LOWER_OPENCL,
    LOWER_CONSTRAINED,
    LOWER_SYMBOLS,
    FIT_ENTRIES,
    LOWER_SIGNATURES,
    LEGALISE,
    HALF_BUFFERS,
    NARROW_ATOMICS,
    SHAPE_LOOPS,
]
_FOR_DEVICES: Final = [FIT_ENTRIES, HALF_BUFFERS]
PASSES: Final = [EXPAND_PAIRS, *_LOWERING]


class SpirTarget(Target):
    def __init__(self, triple: str, options: Options) -> None:
        if "vulkan" in triple:
            raise UnsupportedError(f"the triple '{triple}' is for Vulkan's shaders, and treadle writes only kernels")
        versions = [number for number in range(LATEST_VERSION) if f"+spirv1.{number}" in options.features]
        versions += [spirv_version(triple)] if spirv_version(triple) >= 0 else []
        extensions = [name for name in EXTENSIONS if "+" + name in options.features]
        lacking = [name for name in OPTIONAL if "-" + name in options.features]
        version = min(versions, default=LATEST_VERSION)
        self.settings = Settings(version, extensions, options.line_info, options.fma, lacking)
        super().__init__(triple, options, SpirInfo(self.settings))

    def preparation(self) -> list[Pass]:
        return [EXPAND_PAIRS]

    def lowering(self) -> list[Pass]:
        tidying = [INFER_ADDRESS_SPACES, DCE] if self.options.level > 0 else []
        is_for_device = self.options.level > 0 or self.options.processor != ""  # and not a mere translation
        return [*tidying, *[each for each in _LOWERING if is_for_device or each not in _FOR_DEVICES]]

    def emit(self, module: Module) -> Program:
        return Program(f"spirv{module.layout.pointer_bits()}", write_spirv(module, self.settings))


def create(triple: str, options: Options) -> Target:
    return SpirTarget(triple, options)
