"""The execution modes that IR carries in `!spirv.ExecutionMode`, and the refusal of those that a step cannot honour."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.formats.spirv.grammar import table
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function, Module

IR_DEFAULTS: Final = ("DenormPreserve", "SignedZeroInfNanPreserve", "RoundingModeRTE")
CHANGING_RESULTS: Final = ("DenormFlushToZero", "RoundingModeRTZ")
FOR_THE_DRIVER: Final = ("Initializer", "Finalizer", "SubgroupsPerWorkgroup")


def refuse_modes(module: Module, names: tuple[str, ...] | None, why: str) -> None:
    """`names` is None for all that differ from what IR means anyway."""
    for node in module.named_metadata.get("spirv.ExecutionMode", []):
        kernel, number = node.value_at(0), node.value_at(1)
        if isinstance(kernel, Function) and isinstance(number, ConstantInt):
            name = table("ExecutionMode").name_of(number.unsigned)
            if name not in IR_DEFAULTS if names is None else name in names:
                raise UnsupportedError(f"{kernel} has the execution mode {name}, {why}", kernel.loc.place())
