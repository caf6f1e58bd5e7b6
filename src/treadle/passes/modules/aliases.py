"""Removes aliases, for targets where a symbol has only one name."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import Address
from treadle.ir.clone import Cloner
from treadle.ir.metadata import Location, MDNode, MDValue
from treadle.ir.module import Function, GlobalAlias, GlobalValue, Module

_OF_THE_NAME: Final = ("preemption", "visibility", "dll", "unnamed_addr")


def resolve_aliases(module: Module) -> bool:
    """A local definition takes the name under which it is exported, and a kernel is copied for each further name.

    What stays is for the target to write or refuse: ifuncs, and further names of variables and device functions.
    """
    aliases = [each for each in module.aliases() if not each.is_ifunc]
    for alias in aliases:
        if not alias.is_interposable:
            alias.replace_uses(alias.operands[0])
    for alias in aliases:
        if alias.is_local:
            module.remove(alias)
    for alias in aliases:
        holder = None if alias.is_local else _holder_for(alias)
        if holder is not None:
            _take_over(holder, alias)
    return bool(aliases)


def _holder_for(alias: GlobalAlias) -> GlobalValue | None:
    """The definition that can have the alias's name."""
    address = Address(alias.operands[0], alias.module.layout)
    target = address.base
    if address.offset or not isinstance(target, GlobalValue) or isinstance(target, GlobalAlias):
        return None
    # Those who use a definition by its own name must not get what a linker puts in a weak alias's place.
    if target.is_local and not (alias.is_interposable and len(target.uses) > 1):
        return target
    if isinstance(target, Function) and (target.is_kernel or alias.is_interposable):
        return _copy(target)
    return None


def _take_over(holder: GlobalValue, alias: GlobalAlias) -> None:
    module, name = alias.module, alias.name
    alias.replace_uses(module.constants.cast_address(holder, alias.type))
    module.remove(alias)
    module.rename(holder, name)
    holder.linkage = alias.linkage
    holder.properties = {key: text for key, text in holder.properties.items() if key not in _OF_THE_NAME}
    holder.properties |= alias.properties


class _WithoutDebugInfo(Cloner):
    """A subprogram describes one function only."""

    def location(self, old: Location) -> Location:
        return old.with_debug(None)


def _copy(function: Function) -> Function:
    module, cloner = function.module, _WithoutDebugInfo()
    made = Function(module, "", function.value_type, function.type.space)
    made.convention, made.attributes, made.loc = function.convention, function.attributes, function.loc
    made.metadata = [each for each in function.metadata if each[0] != "dbg"]
    module.add(made)
    function.load_body()
    for argument, copy in zip(function.arguments, made.arguments, strict=True):
        copy.name, cloner.values[argument] = argument.name, copy
    cloner.clone_blocks(function.blocks(), made)
    for inst in made.instructions():
        inst.records = None
    notes = module.named_metadata.get("nvvm.annotations", [])
    notes += [MDNode([MDValue(made), *note.operands[1:]]) for note in notes if note.value_at(0) is function]
    return made
