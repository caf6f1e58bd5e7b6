"""Dead globals: keeps kernels and what other modules may need, such as `llvm.used`, and all that those refer to."""

from __future__ import annotations

from typing import Final

from treadle.ir.module import Comdat, Function, GlobalValue, Module
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass


def remove_dead_globals(module: Module, context: Context) -> bool:
    return remove_unused(module, list(module.globals))


def remove_unused(module: Module, candidates: list[GlobalValue]) -> bool:
    """Deletes those of the candidates that nothing needs."""
    for function in module.functions():
        function.load_body()
    roots = set(roots_of(module))
    dead = {value: None for value in candidates if value not in roots}
    needs: dict[GlobalValue, list[GlobalValue]] = {}
    groups: dict[Comdat, list[GlobalValue]] = {}
    for value in dead:
        for holder in _holders([value, *_constants_holding(value)]) if value.uses else ():
            needs.setdefault(holder, []).append(value)
        if value.comdat is not None:
            groups.setdefault(value.comdat, []).append(value)
    work = [value for value in module.globals if value not in dead]
    while work:
        live = work.pop()
        group = [] if live.comdat is None else groups.pop(live.comdat, [])  # a linker takes a comdat whole
        for value in needs.get(live, []) + group:
            if value in dead:
                del dead[value]
                work.append(value)
    delete_globals(module, list(dead))
    return bool(dead)


def roots_of(module: Module) -> list[GlobalValue]:
    """The globals that stay whether or not anything refers to them."""
    annotated = {node.value_at(0) for node in module.named_metadata.get("nvvm.annotations", [])}
    return [value for value in module.globals if not _is_optional(value) or value in annotated]


def delete_globals(module: Module, dead: list[GlobalValue]) -> None:
    """For globals that nothing else uses. A comdat goes with its last member."""
    mentions = [constant for value in dead if value.uses for constant in _constants_holding(value)]
    for value in dead:
        module.remove(value)
    for constant in mentions:
        constant.release()  # debug info may still refer to it
    if dead and module.comdats:
        kept = {value.comdat for value in module.globals}
        for value in dead:
            if value.comdat is not None and value.comdat not in kept:
                module.comdats.pop(value.comdat.name, None)


def _is_optional(value: GlobalValue) -> bool:
    return value.is_declaration or (value.is_discardable and not (isinstance(value, Function) and value.is_kernel))


def _constants_holding(value: GlobalValue) -> dict[Value, None]:
    found: dict[Value, None] = {}
    work: list[Value] = [value]
    while work:
        for use in work.pop().uses:
            user = use.user
            if not isinstance(user, (Instruction, GlobalValue)) and user not in found:
                found[user] = None
                work.append(user)
    return found


def _holders(values: list[Value]) -> dict[GlobalValue, None]:
    """The globals whose bodies or initialisers use any of these."""
    found: dict[GlobalValue, None] = {}
    for value in values:
        for use in value.uses:
            user = use.user
            if isinstance(user, Instruction):
                found[user.block.function] = None
            elif isinstance(user, GlobalValue):
                found[user] = None
    return found


GLOBALDCE: Final = Pass("globaldce", "delete globals that nothing needs", on_module=remove_dead_globals)
