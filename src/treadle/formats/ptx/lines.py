"""Turns `.file` and `.loc` into line tables, as debug info."""

from __future__ import annotations

import re

from treadle.formats.ptx.syntax import read_count, read_operand
from treadle.formats.ptx.tokens import Tokens
from treadle.ir.metadata import MDLiteral, MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function, Module
from treadle.ir.types import I32

_Point = tuple[int, int, int]  # file, line, column


def _node(kind: str, distinct: bool = False, **fields: Metadata | int) -> MDNode:
    operands: list[Metadata | None] = [MDLiteral(str(x)) if isinstance(x, int) else x for x in fields.values()]
    return MDNode(operands, kind, list(fields), distinct)


def _file(path: str) -> MDNode:
    return _node("DIFile", filename=MDString(path), directory=MDString(""))


class LineTable:
    """`current` is the DILocation of the next instruction, or None in a module that has no `.loc`."""

    def __init__(self, module: Module, tokens: Tokens) -> None:
        self.current: MDNode | None = None
        self._tokens = tokens
        self._files: dict[int, MDNode] = {}
        self._unit: MDNode | None = None
        self._subprogram = MDNode([])
        self._scopes: dict[int, MDNode] = {}
        self._latest: dict[_Point, MDNode] = {}
        if tokens.host is None and ".loc" in tokens.words:
            self._unit = _node(
                "DICompileUnit", True, language=MDLiteral("DW_LANG_C_plus_plus"), file=_file(tokens.name),
                emissionKind=MDLiteral("DebugDirectivesOnly"),
            )  # fmt: skip
            warn, version = (MDValue(module.constants.integer(I32, number)) for number in (2, 3))
            module.named_metadata["llvm.dbg.cu"] = [self._unit]
            module.named_metadata["llvm.module.flags"] = [MDNode([warn, MDString("Debug Info Version"), version])]

    def _numbered_file(self, number: int) -> MDNode:
        """A `.file` may come after the lines that name it."""
        return self._files.setdefault(number, _file(f"<file {number}>"))

    def read_file(self) -> None:
        tokens = self._tokens
        file, parts = self._numbered_file(read_count(tokens)), list[str]()
        while not parts or tokens.peek().startswith('"'):
            if len(tokens.peek()) < 2 or not tokens.peek().startswith('"'):
                raise tokens.expected("a file's name in quotes")
            parts.append(_unescape(tokens.take()[1:-1]))
        file.set_field("filename", MDString(parts[-1]))
        file.set_field("directory", MDString("".join(parts[:-1])))
        while tokens.accept(","):
            read_count(tokens)

    def start(self, function: Function) -> None:
        if self._unit is None:
            return
        self._subprogram = _node(
            "DISubprogram", True, name=MDString(function.name), file=self._unit.node("file") or _file(""),
            type=_node("DISubroutineType", types=MDNode([])), spFlags=MDLiteral("DISPFlagDefinition"), unit=self._unit,
        )  # fmt: skip
        function.metadata.append(("dbg", self._subprogram))
        self._scopes, self._latest = {}, {}
        self.current = _node("DILocation", line=0, scope=self._subprogram)

    def read_location(self) -> None:
        tokens, caller = self._tokens, None
        point = self._read_point()
        while tokens.accept(","):
            if tokens.accept("inlined_at"):
                site = self._read_point()
                caller = self._latest.get(site) or self._location(site)
            else:
                tokens.expect("function_name")
                read_operand(tokens)
        if self._unit is not None:
            self.current = self._latest[point] = self._location(point)
            if caller is not None:
                self.current.set_field("inlinedAt", caller)

    def _read_point(self) -> _Point:
        return read_count(self._tokens), read_count(self._tokens), read_count(self._tokens)

    def _location(self, point: _Point) -> MDNode:
        number, line, column = point
        if number not in self._scopes:
            file = self._numbered_file(number)
            self._scopes[number] = _node("DILexicalBlockFile", scope=self._subprogram, file=file, discriminator=0)
        return _node("DILocation", line=line, column=column if column < 1 << 16 else 0, scope=self._scopes[number])


def _unescape(text: str) -> str:
    """Undoes C's escapes, which spell the bytes of a path. Any other backslash stands for itself."""

    def byte(match: re.Match[bytes]) -> bytes:
        return match[1] if match[1] in b'\\"' else bytes([int(match[1], 8)])

    data = re.sub(rb'\\([0-3][0-7]{2}|["\\])', byte, text.encode("utf-8", "surrogateescape"))
    return data.decode("utf-8", "surrogateescape")
