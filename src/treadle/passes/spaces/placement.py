"""Puts generic variables and allocas in the address spaces where a GPU keeps them."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import LIFETIME_MARKERS
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.gpu import spaces
from treadle.ir.module import Function, GlobalVariable, Module, intrinsic_name
from treadle.ir.types import PTR, pointer
from treadle.passes.manager import Context, Pass

_LOCAL: Final = pointer(spaces.LOCAL)


def place_variables(module: Module, context: Context) -> bool:
    homeless = [each for each in module.variables() if each.type is PTR and not each.name.startswith("llvm.")]
    for old in homeless:
        new = GlobalVariable(module, old.name, old.value_type, spaces.GLOBAL)
        new.linkage, new.align, new.is_constant, new.loc = old.linkage, old.align, old.is_constant, old.loc
        new.properties, new.metadata = old.properties, old.metadata
        new.comdat, new.attributes = old.comdat, old.attributes
        new.set_initializer(old.initializer)
        old.replace_uses(module.constants.cast_address(new, PTR))
        module.remove(old)
        module.add(new)
    return bool(homeless)


def place_allocas(function: Function, context: Context) -> bool:
    changed = False
    for alloca in function.instructions():
        if alloca.opcode != op.ALLOCA or alloca.type is _LOCAL:
            continue
        builder, local = Builder.before(alloca), alloca.copy(alloca.operands)
        local.type = _LOCAL
        builder.insert(local)
        for user in alloca.users():
            if user.opcode == op.LOAD or (user.opcode == op.STORE and user.address is alloca):
                user.set_address(local)
            elif intrinsic_name(user) in LIFETIME_MARKERS:
                user.erase()
        alloca.replace_with(
            builder.cast(op.ADDRSPACECAST, local, alloca.type) if alloca.uses else builder.constants.poison(alloca.type)
        )
        changed = True
    return changed


PLACE_VARIABLES: Final = Pass(
    "generic-to-nvvm", "move generic variables to the global space", on_module=place_variables, required=True
)
PLACE_ALLOCAS: Final = Pass("nvptx-lower-alloca", "move allocas to the local space", place_allocas, required=True)
