"""Metadata, debug records and source locations.

Every node is an `MDNode`, so one walk serves tuples and debug info alike, and fields from any LLVM version are kept.
Nodes are not uniqued: two equal ones may be different objects.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import mypyc_attr

from treadle.errors import Place

if TYPE_CHECKING:
    from treadle.ir.types import Type
    from treadle.ir.values import Value


class Metadata:
    __slots__ = ()


@final
class MDString(Metadata):
    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


class MDLiteral(Metadata):
    """A bare field of a debug-info node, as it is spelt: `12`, `true`, `DW_TAG_member`, `DIFlagPublic | 64`."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


@final
class MDValue(Metadata):
    """A weak reference to a value. It is no use of it: it follows a replacement, and becomes None on erasure."""

    __slots__ = ("type", "value")

    def __init__(self, value: Value) -> None:
        self.type: Type = value.type
        self.value: Value | None = None
        self.follow(value)

    def follow(self, value: Value) -> None:
        self.type = value.type
        self.value = value
        if value.tracked:
            if value.handles is None:
                value.handles = []
            value.handles.append(self)


@final
class MDNode(Metadata):
    """A tuple, if `kind` is empty, or else a node such as "DILocation".

    `keys` names each operand. It is empty for a tuple, a DIExpression and a DIArgList.
    """

    __slots__ = ("distinct", "keys", "kind", "operands")

    def __init__(
        self, operands: list[Metadata | None], kind: str = "", keys: list[str] | None = None, distinct: bool = False
    ) -> None:
        self.operands = operands
        self.kind = kind
        self.keys: list[str] = [] if keys is None else keys
        self.distinct = distinct

    def field(self, key: str) -> Metadata | None:
        return self.operands[self.keys.index(key)] if key in self.keys else None

    def set_field(self, key: str, value: Metadata | None) -> None:
        if key in self.keys:
            self.operands[self.keys.index(key)] = value
        else:
            self.keys = [*self.keys, key]
            self.operands.append(value)

    def node(self, key: str) -> MDNode | None:
        found = self.field(key)
        return found if isinstance(found, MDNode) else None

    def text(self, key: str) -> str:
        """A string or literal field, or "" if it is absent."""
        found = self.field(key)
        return found.text if isinstance(found, (MDString, MDLiteral)) else ""

    def number(self, key: str) -> int:
        """An integer field, or 0 if it is absent."""
        text = self.text(key)
        return int(text) if text.removeprefix("-").isdecimal() else 0

    def value_at(self, index: int) -> Value | None:
        found = self.operands[index] if index < len(self.operands) else None
        return found.value if isinstance(found, MDValue) else None

    def string_at(self, index: int) -> str:
        found = self.operands[index] if index < len(self.operands) else None
        return found.text if isinstance(found, MDString) else ""

    def copy(self) -> MDNode:
        return MDNode(self.operands.copy(), self.kind, self.keys, self.distinct)


class DebugRecord:
    """`#dbg_value` and its kin. `kind` is "value", "declare", "assign", ...; `location` is a DILocation."""

    __slots__ = ("kind", "location", "operands")

    def __init__(self, kind: str, operands: list[Metadata], location: MDNode) -> None:
        self.kind = kind
        self.operands = operands
        self.location = location


@mypyc_attr(allow_interpreted_subclasses=True)
class Source:
    """An input file. Here a position is a line number; a reader with another kind of position overrides `place`."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def place(self, position: int) -> Place:
        return Place(self.name, position)


class Location:
    """Where an instruction came from: its position in the input, and its `!dbg` DILocation if any. Immutable."""

    __slots__ = ("debug", "position", "source")

    def __init__(self, source: Source | None, position: int) -> None:
        self.source = source
        self.position = position
        self.debug: MDNode | None = None

    def with_debug(self, debug: MDNode | None) -> Location:
        if debug is None:
            return self if self.debug is None else Location(self.source, self.position)
        made = _DebugLocation(self.source, self.position)
        made.debug = debug
        return made

    def place(self) -> Place | None:
        """The place in the input that treadle read."""
        return None if self.source is None else self.source.place(self.position)

    def user_place(self) -> Place | None:
        """The place in the program that the user wrote, if debug info gives it, and otherwise `place()`."""
        debug = self.debug
        if debug is None or not debug.number("line"):
            return self.place()
        return Place(file_of(debug), debug.number("line"), debug.number("column"))


class _DebugLocation(Location):
    """Debug info can lead back to the instruction, so the collector must see this kind."""

    __slots__ = ()


def file_of(location: MDNode) -> str:
    """The path of the file that a DILocation or a DISubprogram is in."""
    scope = location.node("scope") if location.kind == "DILocation" else location
    file = None if scope is None else scope.node("file")
    if file is None:
        return "<unknown>"
    name, directory = file.text("filename"), file.text("directory")
    return f"{directory}/{name}" if directory and not name.startswith("/") and name[1:2] != ":" else name


NOWHERE: Final = Location(None, 0)
