"""Moves a module from one vendor's triple to another's: one lift and one lowering."""

from __future__ import annotations

from collections.abc import Callable

from treadle.analysis.target_info import TargetInfo
from treadle.analysis.verifier import verify_module
from treadle.driver.lazy import find
from treadle.driver.linking import link_math_library
from treadle.driver.targets import BackEnd, back_end_for, mismatch
from treadle.errors import InternalError, InvalidIRError
from treadle.ir.module import Module
from treadle.ir.triples import default_layout
from treadle.passes.manager import Context
from treadle.targets.target import MathOptions, Options


def to_neutral(module: Module, math: MathOptions) -> Module | None:
    """Uses up the module. None if no lift takes its triple."""
    source = back_end_for(module.triple)
    if source is None or not source.lifts:
        return None
    library = source.library(Options(source.example, math=math))
    if library is not None:
        find(f"targets.{source.package}.lift:lift_library_calls")(module)
        library.before_linking = []  # the other vendor's library serves those operations
        link_math_library(Context(module, TargetInfo(), 0), library, True)
    lifted: Module = find(f"targets.{source.package}.lift:lift")(module)
    return lifted


def retarget(module: Module, back_end: BackEnd, options: Options) -> Module:
    """Uses up the module."""
    moved = to_neutral(module, options.math) if back_end.lowers else None
    if moved is None:
        raise mismatch(module, options.processor)
    if back_end_for(moved.triple) is not back_end:  # the back end whose triple neutral IR has takes it as it is
        bits, wanted = moved.layout.pointer_bits(), default_layout(back_end.triple).pointer_bits()
        if bits != wanted:
            raise mismatch(module, options.processor, f"its pointers have {bits} bits, and the target's {wanted}")
        lower: Callable[[Module, str], Module] = find(f"targets.{back_end.package}.lower:lower")
        moved = lower(moved, back_end.triple)
    try:
        verify_module(moved)
    except InvalidIRError as error:
        raise InternalError(f"retargeting made invalid IR: {error}") from error
    return moved
