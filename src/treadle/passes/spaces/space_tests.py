"""Answers `isspacep` where a pointer's space is known, before a library's path for other spaces is unrolled."""

from __future__ import annotations

from typing import Final

from treadle.ir.constants import FALSE, TRUE
from treadle.ir.gpu import spaces
from treadle.ir.module import Function, Module, called_function
from treadle.ir.values import Instruction
from treadle.passes.control.simplifycfg import SIMPLIFYCFG
from treadle.passes.manager import Context, Pass
from treadle.passes.scalar.instcombine.worklist import INSTCOMBINE
from treadle.passes.spaces.infer_address_spaces import spaces_of

_APART: Final = (spaces.GLOBAL, spaces.SHARED, spaces.CONSTANT, spaces.LOCAL)  # no address is in two of them


def fold_space_tests(module: Module, context: Context) -> bool:
    changed: dict[Function, None] = {}
    for asked in _APART if context.target.flat_space == spaces.GENERIC else ():
        test = module.function(f"llvm.nvvm.isspacep.{spaces.NAMES[asked]}")
        calls: list[Instruction] = [] if test is None else [x for x in test.users() if called_function(x) is test]
        found = spaces_of([call.operands[0] for call in calls], context.target)
        for call in calls:
            space, function = found[call.operands[0]], call.block.function
            if space in _APART and not function.has_attribute("optnone"):
                call.replace_with(TRUE if space == asked else FALSE)
                changed[function] = None
    for function in changed:
        context.run_on(function, [INSTCOMBINE, SIMPLIFYCFG])
    return bool(changed)


FOLD_SPACE_TESTS: Final = Pass("fold-space-tests", "answer tests of a pointer's space", on_module=fold_space_tests)
