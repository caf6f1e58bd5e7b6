"""Refuses invalid IR, with `InvalidIRError` and the place.

It checks each instruction's types (`ir.typing_rules`); that blocks end in one terminator, with phis first and one entry
for each edge; that definitions dominate uses; exception pads; calls, attributes and the signatures of known intrinsics;
linkage and initialisers; and the metadata that passes rely on. It does not check the signatures of intrinsics that
treadle has no row for, nor the rules of targets that it has no back end for.
"""

from __future__ import annotations

from treadle.analysis.verifier.bodies import BodyVerifier
from treadle.analysis.verifier.symbols import check_global, check_module_flags
from treadle.errors import InvalidIRError, Place
from treadle.ir.attributes import AttributeList
from treadle.ir.module import Function, Module
from treadle.ir.types import Type


def verify_module(module: Module) -> None:
    """Bodies that have not been read yet are left alone."""
    sound: dict[AttributeList, set[Type]] = {}
    for value in module.globals:
        problem = check_global(value, sound)
        if problem:
            raise InvalidIRError(f"{value} {problem}", value.loc.place())
    bodies = BodyVerifier()
    for value in module.globals:  # only now, since a call's rules trust what its callee says
        if isinstance(value, Function) and value.first is not None:
            bodies.verify(value)
    problem = check_module_flags(module)
    if problem:
        raise InvalidIRError(problem, Place(module.name) if module.name else None)


def verify_function(function: Function) -> None:
    BodyVerifier().verify(function)
