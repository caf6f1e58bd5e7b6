"""Works out the least version, capabilities and extensions that a module's instructions and enumerants need."""

from __future__ import annotations

from typing import final

from treadle.errors import UnsupportedError
from treadle.formats.spirv.grammar import LATEST_VERSION, Row, table
from treadle.ir.metadata import Location


@final
class Settings:
    """What may be written. `line_info` and `contraction` hold always, never, or (None) where the IR says."""

    def __init__(
        self,
        max_version: int = LATEST_VERSION,
        extensions: list[str] | None = None,
        line_info: bool | None = None,
        contraction: bool | None = None,
        lacking: list[str] | None = None,
    ) -> None:
        self.max_version = max_version
        self.extensions: list[str] = extensions or []
        self.line_info = line_info
        self.contraction = contraction
        self.lacking: list[str] = lacking or []  # the optional parts of OpenCL's memory model that may not be used


def _implied(capability: Row) -> list[Row]:
    """It, and all that it declares implicitly."""
    found = [capability]
    for row in found:
        found += [table("Capability").named(name) for name in row.capabilities]
    return found


@final
class Needs:
    """`used` has each row that the module uses, with the first place that does."""

    def __init__(self, settings: Settings, used: dict[Row, Location], least_version: int) -> None:
        self.settings = settings
        self.version = least_version
        self.capabilities: dict[int, None] = {}
        self.extensions: dict[str, None] = {}
        self._present: set[int] = set()
        for has_choice in (False, True):
            for row, loc in used.items():
                if has_choice == (row.table != "Capability" and len(row.capabilities) > 1):
                    self._meet(row, loc)

    def _meet(self, row: Row, loc: Location) -> None:
        self._provide(row, row, loc)
        options = [row] if row.table == "Capability" else [table("Capability").named(n) for n in row.capabilities]
        if not options or (row.table != "Capability" and any(each.number in self._present for each in options)):
            return
        usable = [each for each in options if all(one.name != "Shader" for one in _implied(each))]
        if not usable:
            raise UnsupportedError(f"{row} needs the capability {options[0].name}, which is for shaders", loc.place())
        chosen = next((each for each in usable if each.version <= self.settings.max_version), usable[0])
        self._provide(chosen, row, loc)
        self.capabilities[chosen.number] = None
        self._present.update([each.number for each in _implied(chosen)])

    def _provide(self, row: Row, user: Row, loc: Location) -> None:
        if row.version == 0:
            return
        twin = table(row.table).find(row.name + "KHR")
        extensions = row.extensions + ([] if twin is None or twin.number != row.number else twin.extensions)
        allowed = [name for name in extensions if name in self.settings.extensions]
        if allowed:
            self.extensions[allowed[0]] = None
        elif row.version <= self.settings.max_version:
            self.version = max(self.version, row.version)
        elif extensions or row.version <= LATEST_VERSION:  # otherwise its capability has the extension
            ways = [f"SPIR-V 1.{row.version}"] if row.version <= LATEST_VERSION else []
            ways += [f"the extension {name}" for name in extensions[:1]]
            raise UnsupportedError(f"{user} needs {' or '.join(ways)}, which is not allowed", loc.place())
