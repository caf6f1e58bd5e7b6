"""Turns OpLine into line tables, as debug info."""

from __future__ import annotations

from treadle.ir.metadata import MDLiteral, MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function, Module
from treadle.ir.types import I32


def _node(kind: str, fields: dict[str, Metadata], distinct: bool = False) -> MDNode:
    return MDNode(list(fields.values()), kind, list(fields), distinct)


class LineTable:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._files: dict[str, MDNode] = {}
        self._scopes: dict[str, MDNode] = {}
        self._subprogram = MDNode([])

    def _file(self, path: str) -> MDNode:
        return self._files.setdefault(path, _node("DIFile", {"filename": MDString(path), "directory": MDString("")}))

    def _unit(self, path: str) -> MDNode:
        module = self.module
        if "llvm.dbg.cu" not in module.named_metadata:
            language, lines = MDLiteral("DW_LANG_OpenCL"), MDLiteral("LineTablesOnly")
            unit = _node("DICompileUnit", {"language": language, "file": self._file(path), "emissionKind": lines}, True)
            warn, version = MDValue(module.constants.integer(I32, 2)), MDValue(module.constants.integer(I32, 3))
            module.named_metadata["llvm.dbg.cu"] = [unit]
            module.named_metadata["llvm.module.flags"] = [MDNode([warn, MDString("Debug Info Version"), version])]
        return module.named_metadata["llvm.dbg.cu"][0]

    def start(self, function: Function, path: str) -> MDNode:
        """Begins a function, and gives the location of what in it has no line."""
        fields: dict[str, Metadata] = {
            "name": MDString(function.name), "file": self._file(path), "spFlags": MDLiteral("DISPFlagDefinition"),
            "type": _node("DISubroutineType", {"types": MDNode([])}), "unit": self._unit(path),
        }  # fmt: skip
        self._subprogram = _node("DISubprogram", fields, True)
        self._scopes = {path: self._subprogram}
        function.metadata.append(("dbg", self._subprogram))
        return self.location(path, 0, 0)

    def location(self, path: str, line: int, column: int) -> MDNode:
        if path not in self._scopes:
            fields: dict[str, Metadata] = {"scope": self._subprogram, "file": self._file(path)}
            self._scopes[path] = _node("DILexicalBlockFile", {**fields, "discriminator": MDLiteral("0")})
        across = MDLiteral(str(column if column < 1 << 16 else 0))
        return _node("DILocation", {"line": MDLiteral(str(line)), "column": across, "scope": self._scopes[path]})
