"""Puts variables and allocas in the address spaces where PTX keeps them, and finds the loads of what never changes."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import COPIES, LIFETIME_MARKERS
from treadle.ir import opcodes as op
from treadle.ir import spaces
from treadle.ir.builder import Builder
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, GlobalVariable, Module, intrinsic_name
from treadle.ir.types import PTR, pointer
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass

_LOCAL: Final = pointer(spaces.LOCAL)


def place_variables(module: Module, context: Context) -> bool:
    homeless = [each for each in module.variables() if each.type is PTR and not each.name.startswith("llvm.")]
    for old in homeless:
        new = GlobalVariable(module, old.name, old.value_type, spaces.GLOBAL)
        new.linkage, new.align, new.is_constant, new.loc = old.linkage, old.align, old.is_constant, old.loc
        new.properties, new.metadata, new.comdat, new.attributes = (
            old.properties,
            old.metadata,
            old.comdat,
            old.attributes,
        )
        new.set_initializer(old.initializer)
        old.replace_uses(module.constants.expression(op.ADDRSPACECAST, PTR, [new]))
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
                user.set_operand(1 if user.opcode == op.STORE else 0, local)
            elif intrinsic_name(user) in LIFETIME_MARKERS:
                user.erase()
        alloca.replace_with(
            builder.cast(op.ADDRSPACECAST, local, alloca.type) if alloca.uses else builder.constants.poison(alloca.type)
        )
        changed = True
    return changed


def _is_derived(user: Value) -> bool:
    opcode = user.opcode
    return opcode == op.GEP or opcode == op.ADDRSPACECAST or opcode == op.PHI or opcode == op.SELECT


def _derived_from(root: Value, is_promised: bool) -> list[Value]:
    """The pointers computed from `root`, itself included, or none if anything may be written through them."""
    found, seen = [root], {root}
    for value in found:
        for use in value.uses:
            user = use.user
            if _is_derived(user):
                if user not in seen:
                    seen.add(user)
                    found.append(user)
            elif not (
                is_promised or user.opcode in (op.LOAD, op.ICMP) or (use.index and intrinsic_name(user) in COPIES)
            ):
                return []
    return found


def mark_invariant_loads(function: Function, context: Context) -> bool:
    """A kernel's `noalias` argument that it never writes through points to memory that holds still while it runs."""
    pointers: list[Value] = []
    for argument in function.arguments if function.is_kernel else []:
        attributes = argument.attributes
        if attributes.has("noalias") and not attributes.has("byval"):
            pointers += _derived_from(argument, attributes.has("readonly"))
    still = set(pointers)
    work = [each for each in pointers if _mixes(each, still)]
    while work:
        mixed = work.pop()
        if mixed in still:
            still.remove(mixed)
            work += [use.user for use in mixed.uses]
    changed = False
    for value in pointers:
        for use in value.uses if value in still else []:
            load = use.user
            if isinstance(load, Instruction) and load.opcode == op.LOAD and load.is_plain_access():
                load.attach("invariant.load", MDNode([]))
                changed = True
    return changed


def _mixes(value: Value, still: set[Value]) -> bool:
    if value.opcode != op.PHI and value.opcode != op.SELECT:
        return False
    return any(source not in still for source in value.operands[1 if value.opcode == op.SELECT else 0 :])


PLACE_VARIABLES: Final = Pass(
    "generic-to-nvvm", "move generic variables to the global space", on_module=place_variables, required=True
)
PLACE_ALLOCAS: Final = Pass("nvptx-lower-alloca", "move allocas to the local space", place_allocas, required=True)
MARK_INVARIANT_LOADS: Final = Pass(
    "nvptx-tag-invariant-loads", "mark the loads that may use the read-only cache", mark_invariant_loads
)
