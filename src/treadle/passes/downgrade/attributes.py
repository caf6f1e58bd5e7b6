"""Attributes that an older LLVM lacks, or spells another way."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.attributes import ACCESSES, STRING, Argument, AttributeList, Attributes, memory_accesses
from treadle.ir.metadata import Location
from treadle.ir.module import Module
from treadle.ir.tables.attributes import ATTRIBUTES
from treadle.passes.downgrade.refusal import refusal

_BINDING: Final = (
    "preallocated byref swiftasync presplitcoroutine coro_only_destroy_when_complete fn_ret_thunk_extern "
    "hybrid_patchable speculative_load_hardening sanitize_memtag sanitize_numerical_stability sanitize_realtime "
    "sanitize_realtime_blocking sanitize_type sanitize_alloc_token"
).split()
"""These ask for something. Every other attribute only promises something, and so may be dropped."""

_ACCESSES: Final = {0: "readnone", op.READS: "readonly", op.WRITES: "writeonly"}
_LOCATIONS: Final = {
    "argmem": "argmemonly",
    "inaccessiblemem": "inaccessiblememonly",
    "argmem inaccessiblemem": "inaccessiblemem_or_argmemonly",
}


def downgrade_attributes(module: Module, version: int) -> None:
    for variable in module.variables():
        variable.attributes = _downgrade(variable.attributes, version, variable.loc)
    for function in module.functions():
        function.attributes = _downgrade_list(function.attributes, version, function.loc)
        for inst in function.instructions():
            if op.is_call(inst.opcode):
                inst.site = inst.site.with_attributes(_downgrade_list(inst.site.attributes, version, inst.loc))


def _downgrade_list(given: AttributeList, version: int, loc: Location) -> AttributeList:
    result, *parameters = [_downgrade(each, version, loc) for each in [given.result, *given.parameters]]
    if version < 19:
        result = result.without("alignstack")  # `nvvm.downgrade_kernels` has said it another way
    if version < 13:
        parameters = [each.without("alignstack") for each in parameters]
    return AttributeList(_downgrade(given.function, version, loc), result, parameters)


def _downgrade(given: Attributes, version: int, loc: Location) -> Attributes:
    items: dict[str, Argument] = {}
    for name, argument in given.items.items():
        kind = ATTRIBUTES.get(name)
        if name.startswith(STRING):
            items[name] = argument
        elif kind is None or (kind.since > version and name in _BINDING):
            raise refusal(f"the attribute '{name}'", version, loc)
        elif name == "memory":
            items |= _memory(str(argument), version)
        elif name == "captures" and argument == "none" and version < kind.since:
            items["nocapture"] = None
        elif name == "null_pointer_is_valid" and version < kind.since:
            items[STRING + "null-pointer-is-valid"] = "true"
        elif kind.since <= version:
            had_none = (name == "uwtable" and version < 15) or (kind.argument == "type" and version < 9)
            items[name] = None if had_none else argument
    return given if items == given.items else Attributes(items)


def _memory(text: str, version: int) -> dict[str, Argument]:
    """A location that the older LLVM lacks counts as part of those that it would have been part of."""
    accesses = memory_accesses(text)
    known = {place: accesses.get(place, accesses[""]) for place in ("", "argmem", "inaccessiblemem", "errnomem")}
    for place, access in accesses.items():
        if place not in known:
            known["inaccessiblemem"] |= access
    if version < 21:
        known[""] |= known.pop("errnomem")
    if version >= 16:
        parts = [f"{place}: {ACCESSES[access]}" for place, access in known.items() if access != known[""]]
        return {"memory": ", ".join([ACCESSES[known[""]], *parts])}
    every = known[""] | known["argmem"] | known["inaccessiblemem"]
    names = [_ACCESSES.get(every), _LOCATIONS.get(" ".join([place for place, access in known.items() if access]))]
    return {name: None for name in names if name is not None}
