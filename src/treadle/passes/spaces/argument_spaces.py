"""Address spaces across calls: a flat pointer that every caller takes from one space is marked as pointing there.

The mark is a cast to that space and back, from which `infer-address-spaces` learns. No signature changes.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import object_of
from treadle.analysis.target_info import TargetInfo
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.module import Module
from treadle.ir.values import Argument, Value
from treadle.passes.manager import Context, Pass

_UNSEEN: Final = -2
_MIXED: Final = -1


def mark_argument_spaces(module: Module, context: Context) -> bool:
    target = context.target
    spaces: dict[Value, int] = {}
    for function in module.definitions():
        if function.is_local and not function.is_kernel and function.is_only_called():
            for argument in function.arguments:
                is_flat = argument.type.is_pointer and argument.type.space == target.flat_space
                if is_flat and argument.uses and not argument.attributes.has("byval"):
                    spaces[argument] = _UNSEEN
    passed_on: dict[Value, list[Value]] = {}
    work: list[tuple[Value, int]] = []
    for formal in spaces:
        assert isinstance(formal, Argument)
        for call in formal.function.users():
            base = object_of(call.operands[formal.index])
            if base is not None and base in spaces:
                passed_on.setdefault(base, []).append(formal)
            else:
                work.append((formal, _MIXED if base is None else _space_of(base, target)))
    while work:
        formal, space = work.pop()
        if spaces[formal] != space and spaces[formal] != _MIXED:
            spaces[formal] = space if spaces[formal] == _UNSEEN else _MIXED
            work += [(other, spaces[formal]) for other in passed_on.get(formal, [])]
    changed = False
    for formal, space in spaces.items():
        if space >= 0 and isinstance(formal, Argument):
            _mark(formal, space)
            changed = True
    return changed


def _space_of(base: Value, target: TargetInfo) -> int:
    space = target.assumed_space(base) if base.type.space == target.flat_space else base.type.space
    return space if space >= 0 and target.is_window(space) else _MIXED


def _mark(argument: Argument, space: int) -> None:
    builder, uses = Builder.before(argument.function.entry.first_non_phi()), argument.uses.copy()
    there = builder.cast(op.ADDRSPACECAST, argument, types.pointer(space))
    back = builder.cast(op.ADDRSPACECAST, there, argument.type)
    for use in uses:
        use.user.set_operand(use.index, back)


ARGUMENT_SPACES: Final = Pass(
    "infer-argument-spaces", "learn from a function's callers where its pointers point", on_module=mark_argument_spaces
)
