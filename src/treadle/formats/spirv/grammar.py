"""SPIR-V's grammar: its instructions, its enumerants, and what operands follow each.

A table's rows are parted by semicolons. A row is a number, a name, and then these words:

    T R I N S       a result type, a result, another id, a literal word, a string
    C W             a number as wide as the result's type, or as the first operand's
    X O             the number of an extended instruction, or of an opcode; its operands follow
    Scope           an enumerant of the table with that name; its own operands follow
    I? I* I,N*      an operand that is optional, that repeats, or a pair that repeats
    +Kernel         a capability that enables the row; any one of them will do
    @KHR_x          an extension that provides it, without "SPV_"
    =3              the minor version from which it is core; 9 for none
"""

from __future__ import annotations

from typing import Final, final

from treadle.formats.spirv.grammar_table import MASKS, TABLES

LATEST_VERSION: Final = 6
"""Versions are held as their minor number."""

OPENCL_STD: Final = "OpenCL.std"


@final
class Row:
    """An instruction, whose name lacks the "Op", or an enumerant. `kinds` lacks the result and its type."""

    __slots__ = (
        "capabilities", "extensions", "has_result", "has_type", "kinds", "least", "name", "number", "table", "version",
    )  # fmt: skip

    def __init__(self, table: str, text: str) -> None:
        words = text.split()
        self.table = table
        self.number = int(words[0])
        self.name = words[1]
        self.has_type = "T" in words[2:]
        self.has_result = "R" in words[2:]
        self.kinds: list[str] = []
        self.capabilities: list[str] = []
        self.extensions: list[str] = []
        self.version = 0
        self.least = 0  # how many operands it must have
        for word in words[2:]:
            if word[0] == "+":
                self.capabilities.append(word[1:])
            elif word[0] == "@":
                self.extensions.append("SPV_" + word[1:])
            elif word[0] == "=":
                self.version = int(word[1:])
            elif word != "T" and word != "R":
                self.kinds.append(word)
                self.least += int(word[-1] not in "?*")

    def __str__(self) -> str:
        return f"Op{self.name}" if self.table == "Op" else f"{self.table} {self.name}"


@final
class Table:
    """The rows of one kind. Each is parsed when it is first asked for. Of two names for a number, the first leads."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_mask = name in MASKS
        self._texts: dict[str, str] = {}
        self._names: dict[int, str] = {}
        self._rows: dict[str, Row] = {}
        for text in TABLES[name].split(";"):
            words = text.split(None, 2)
            self._texts[words[1]] = text
            self._names.setdefault(int(words[0]), words[1])

    def find(self, name: str) -> Row | None:
        found = self._rows.get(name)
        if found is None and name in self._texts:
            found = self._rows.setdefault(name, Row(self.name, self._texts[name]))
        return found

    def named(self, name: str) -> Row:
        found = self.find(name)
        assert found is not None, f"{self.name} has no {name}"
        return found

    def numbered(self, number: int) -> Row | None:
        return self.find(self._names.get(number, ""))

    def name_of(self, number: int) -> str:
        """The name, or the number as text if it has none."""
        return self._names.get(number) or str(number)

    def names(self) -> list[str]:
        return list(self._texts)

    def rows_of(self, word: int) -> list[Row] | None:
        """The enumerant that a word is, or those whose bits it has, lowest first. None if any is unknown."""
        numbers = [1 << bit for bit in range(32) if word >> bit & 1] if self.is_mask and word else [word]
        found: list[Row] = []
        for number in numbers:
            row = self.numbered(number)
            if row is None:
                return None
            found.append(row)
        return found


_LOADED: Final[dict[str, Table]] = {}


def table(name: str) -> Table:
    """ "Op", a set of extended instructions such as "OpenCL.std", or a kind of enumerant such as "Decoration"."""
    return _LOADED.get(name) or _LOADED.setdefault(name, Table(name))


def extended_set(name: str) -> Table | None:
    return table(name) if "." in name and name in TABLES else None


@final
class Expected:
    """The operands that are still to come in one instruction."""

    __slots__ = ("_pending",)

    def __init__(self, row: Row) -> None:
        self._pending = row.kinds[::-1]

    def take(self) -> str:
        """The kind of the next operand, or "" if there may be no more."""
        if not self._pending:
            return ""
        kind = self._pending.pop()
        if kind[-1] == "*":
            parts = kind[:-1].split(",")
            self._pending += [kind, *parts[:0:-1]]
            return parts[0]
        return kind.removesuffix("?")

    def add_operands_of(self, rows: list[Row]) -> None:
        """Makes the operands of the enumerants just taken come next."""
        for row in reversed(rows):
            self._pending += row.kinds[::-1]

    def continue_as(self, row: Row) -> None:
        """Makes the rest be the operands of an extended instruction, or of a constant's operation."""
        self._pending = row.kinds[::-1]

    def is_complete(self) -> bool:
        return not self._pending or self._pending[-1][-1] in "?*"
