"""What an older LLVM lacks of the data layout, module flags, linkage and names."""

from __future__ import annotations

import re
from typing import Final

from treadle.formats.llvm.keywords import SANITIZER_PROPERTIES, convention_number
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.layout import DataLayout
from treadle.ir.metadata import Location, MDValue
from treadle.ir.module import Function, Module
from treadle.ir.types import VOID
from treadle.ir.values import Value
from treadle.passes.downgrade.refusal import refusal

_PROPERTIES: Final = {"partition": 9, "code_model": 18} | dict.fromkeys(SANITIZER_PROPERTIES, 15)
_LAST_CONVENTION: Final = {7: 96, 14: 101, 15: 101, 16: 103, 17: 105, 18: 108, 19: 111, 20: 111, 21: 123}
_MIN: Final = 8  # behaviours of a module flag
_WARNING: Final = 2


def downgrade_globals(module: Module, version: int) -> None:
    if version < 12:
        parts = [part for part in module.layout.text.split("-") if not re.match(r"G\d|F[in]", part)]
        module.layout = DataLayout("-".join(parts), module.layout.implied)
    for flag in module.named_metadata.get("llvm.module.flags", []):
        behaviour = flag.value_at(0)
        if version < 15 and isinstance(behaviour, ConstantInt) and behaviour.value == _MIN:
            flag.operands[0] = MDValue(module.constants.integer(behaviour.type, _WARNING))
    for value in module.globals:
        for key in value.properties:
            if _PROPERTIES.get(key, 0) > version:
                raise refusal(f"the {key} of {value}", version, value.loc)
        if value.comdat is not None and value.comdat.selection == "nodeduplicate" and version < 13:
            raise refusal(f"the nodeduplicate comdat of {value}", version, value.loc)
        if isinstance(value, Function):
            _check_conventions(value, version)
            if version < 10:
                _name_locals(value)


def _check_conventions(function: Function, version: int) -> None:
    used: list[tuple[str, Location]] = [(function.convention, function.loc)]
    used += [(inst.site.convention, inst.loc) for inst in function.instructions() if op.is_call(inst.opcode)]
    for convention, loc in used:
        number = convention_number(convention)
        if number > _LAST_CONVENTION[version] or (number == 21 and version < 19) or (17 < number < 21 and version < 14):
            raise refusal(f"the calling convention {convention}", version, loc)


def _name_locals(function: Function) -> None:
    """Text could not give a number to an argument or a block before LLVM 10."""
    values: list[Value] = [*function.arguments, *function.blocks(), *function.instructions()]
    for number, value in enumerate(values):
        if not value.name and value.type is not VOID:
            value.name = f"v{number}"
