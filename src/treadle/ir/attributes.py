"""Attributes of functions, results, parameters and variables. Sets and lists are immutable, and freely shared."""

from __future__ import annotations

from typing import Final, final

from treadle.ir import opcodes as op
from treadle.ir.types import Type

Argument = Type | int | str | None
"""What follows an attribute's name: nothing, a number, a type, or the text between its parentheses."""

STRING: Final = '"'
"""Starts the key of a string attribute, so that `"nounwind"` is not taken for `nounwind`."""


@final
class Attributes:
    """The attributes of one function, result or parameter."""

    __slots__ = ("_effects", "items", "sound_as", "sound_in")

    def __init__(self, items: dict[str, Argument]) -> None:
        self.items = items
        self._effects = -1
        self.sound_as: Type | None = None  # the type and the place that the verifier last passed it for
        self.sound_in = ""

    def has(self, name: str) -> bool:
        return name in self.items

    def number(self, name: str) -> int:
        """The argument of an attribute such as `align`, or 0."""
        found = self.items.get(name)
        return found if isinstance(found, int) else 0

    def type(self, name: str) -> Type | None:
        """The argument of an attribute such as `byval`."""
        found = self.items.get(name)
        return found if isinstance(found, Type) else None

    def text(self, name: str) -> str | None:
        """The argument of an attribute such as `range`: "i32 0, 1024"."""
        found = self.items.get(name)
        return found if isinstance(found, str) else None

    def string(self, key: str) -> str | None:
        """The value of the string attribute `"key"="value"`, which is empty if it has none."""
        return self.text(STRING + key)

    def adding(self, name: str, argument: Argument = None) -> Attributes:
        items = self.items.copy()
        items[name] = argument
        return Attributes(items)

    def without(self, *names: str) -> Attributes:
        return Attributes({name: argument for name, argument in self.items.items() if name not in names})

    def flushes_subnormals(self) -> bool:
        """Whether a function's arithmetic takes a subnormal `float` for a zero of its sign."""
        mode = self.string("denormal-fp-math-f32") or self.string("denormal-fp-math") or ""
        return mode.startswith("preserve-sign") or self.string("nvptx-f32ftz") == "true"

    def effects(self) -> int:
        """What a function with these attributes may do, in `opcodes`' effect bits."""
        if self._effects < 0:
            memory = self.text("memory")
            found = op.READS | op.WRITES | op.HIDDEN if memory is None else _memory_effects(memory)
            if not (self.has("nounwind") and self.has("willreturn")):
                found |= op.MAY_STOP
            if not self.has("speculatable"):
                found |= op.UNSAFE
            self._effects = found | (op.CONVERGENT if self.has("convergent") else 0)
        return self._effects


ACCESSES: Final = ["none", "read", "write", "readwrite"]


def memory_accesses(text: str) -> dict[str, int]:
    """The argument of `memory` as {location: READS | WRITES}. The key "" stands for every location not named."""
    accesses = {"": 0}
    for part in text.split(","):
        location, _, access = part.rpartition(":")
        accesses[location.strip()] = ACCESSES.index(access.strip())
    return accesses


def _memory_effects(text: str) -> int:
    accesses = memory_accesses(text)
    elsewhere = 0
    for location, access in accesses.items():
        if location != "argmem":
            elsewhere |= access
    found = elsewhere | accesses.get("argmem", 0)
    if found and not elsewhere:
        return found | op.ARGUMENTS_ONLY
    return found | op.HIDDEN if elsewhere & op.WRITES else found


NO_ATTRIBUTES: Final = Attributes({})


@final
class AttributeList:
    """All the attributes of a function or of a call. `parameters` may be shorter than the list of parameters."""

    __slots__ = ("function", "parameters", "result")

    def __init__(self, function: Attributes, result: Attributes, parameters: list[Attributes]) -> None:
        self.function = function
        self.result = result
        self.parameters = parameters

    def parameter(self, index: int) -> Attributes:
        return self.parameters[index] if index < len(self.parameters) else NO_ATTRIBUTES

    def with_function(self, attributes: Attributes) -> AttributeList:
        return AttributeList(attributes, self.result, self.parameters)

    def with_result(self, attributes: Attributes) -> AttributeList:
        return AttributeList(self.function, attributes, self.parameters)

    def with_parameter(self, index: int, attributes: Attributes) -> AttributeList:
        parameters = self.parameters + [NO_ATTRIBUTES] * (index + 1 - len(self.parameters))
        parameters[index] = attributes
        return AttributeList(self.function, self.result, parameters)


NO_ATTRIBUTE_LIST: Final = AttributeList(NO_ATTRIBUTES, NO_ATTRIBUTES, [])
