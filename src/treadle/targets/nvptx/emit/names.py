"""The names of a module's globals in PTX, and the numbers of its source files."""

from __future__ import annotations

import re
from typing import Final

from treadle.ir.module import GlobalValue, Module

_IDENTIFIER: Final = re.compile(r"[a-zA-Z][a-zA-Z0-9_$]*|[_$][a-zA-Z0-9_$]+")
_RESERVED: Final = ("WARP_SZ", "function_name", "inlined_at", "A7")


def _escape(byte: int) -> str:
    return (
        chr(byte) if byte < 128 and (chr(byte).isalnum() or byte in b"_$") else "_$_" if byte == 46 else f"${byte:02x}"
    )


def legal_name(name: str) -> str:
    """The name itself if PTX allows it. Otherwise a dot becomes `_$_`, and any other odd byte `$` and its hex."""
    if _IDENTIFIER.fullmatch(name) and name not in _RESERVED:
        return name
    escaped = "".join([_escape(byte) for byte in name.encode("utf-8", "surrogateescape")]) or "__unnamed"
    return escaped if _IDENTIFIER.fullmatch(escaped) and escaped not in _RESERVED else f"_${escaped}"


def quote(text: str) -> str:
    """A string for ptxas, which takes only ASCII, and ends a string at any quotation mark."""
    data = text.encode("utf-8", "surrogateescape")
    return '"' + "".join([chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in data]) + '"'


class Names:
    def __init__(self, module: Module) -> None:
        self._names: dict[GlobalValue, str] = {}
        self._taken: set[str] = set()
        self.used: dict[GlobalValue, None] = {}  # those that code or data refers to
        self.inlined: dict[str, str] = {}  # the label of each inlined function's name
        self.files: dict[str, int] = {}
        renamed: list[GlobalValue] = []
        for value in module.globals:
            if _IDENTIFIER.fullmatch(value.name) and value.name not in _RESERVED:
                self._names[value] = value.name
                self._taken.add(value.name)
            elif not value.name.startswith("llvm."):
                renamed.append(value)
        for value in [each for each in renamed if not each.is_local] + [each for each in renamed if each.is_local]:
            name = self._names[value] = self.fresh(legal_name(value.name))
            self._taken.add(name)

    def fresh(self, name: str) -> str:
        """A name like this one that no global has."""
        free, number = name, len(self._taken)
        while free in self._taken:
            free, number = f"{name}${number}", number + 1
        return free

    def of(self, value: GlobalValue) -> str:
        return self._names[value]

    def use(self, value: GlobalValue) -> str:
        self.used[value] = None
        return self._names[value]

    def is_named(self, value: GlobalValue) -> bool:
        """False for LLVM's own functions and tables."""
        return value in self._names

    def file_number(self, path: str) -> int:
        return self.files.setdefault(path, len(self.files) + 1)
