"""Puts the lines of the user's Python in Numba's IR, unasked, so that the simulator's reports can name them.

Numba's own `lineinfo` would also describe types, rename functions and warn of missing sources. Code from inside Numba
is given no lines, so that it takes that of its call when it is inlined.
"""

from __future__ import annotations

import os
from typing import Any

from treadle.integrations.seams import Seams


class _LineTable:
    """Overrides the methods of the builder that Numba uses when it is to emit no debug info."""

    llvm: Any
    foreign: tuple[str, ...]  # Numba's folders

    def __init__(self, module: Any, filepath: str, cgctx: object, directives_only: bool) -> None:
        self._module, self._path = module, filepath
        self._subprogram: Any = None
        self.current_path = filepath  # another, in a function that Numba has inlined itself

    def _file(self, path: str) -> Any:
        folder, name = os.path.split(path)
        return self._module.add_debug_info("DIFile", {"filename": name, "directory": folder})

    def mark_subprogram(self, function: Any, qualname: str, argnames: object, argtypes: object, line: int) -> None:
        if self._path.startswith(self.foreign):
            return
        module, file, token = self._module, self._file(self._path), self.llvm.DIToken
        kinds = {"language": token("DW_LANG_Python"), "emissionKind": token("DebugDirectivesOnly")}
        unit = module.add_debug_info("DICompileUnit", {"file": file, **kinds}, is_distinct=True)
        type = module.add_debug_info("DISubroutineType", {"types": module.add_metadata([])})
        fields = {"name": qualname, "scope": file, "file": file, "line": line, "type": type, "unit": unit}
        self._subprogram = module.add_debug_info("DISubprogram", fields | {"isDefinition": True}, is_distinct=True)
        function.set_metadata("dbg", self._subprogram)
        module.add_named_metadata("llvm.dbg.cu", unit)
        if "llvm.module.flags" not in module.namedmetadata:
            number = self.llvm.IntType(32)
            module.add_named_metadata("llvm.module.flags", [number(2), "Debug Info Version", number(3)])

    def mark_location(self, builder: Any, line: int) -> None:
        scope = self._subprogram
        if scope is None or self.current_path.startswith(self.foreign):
            return
        if self.current_path != self._path:
            fields = {"scope": scope, "file": self._file(self.current_path), "discriminator": 0}
            scope = self._module.add_debug_info("DILexicalBlockFile", fields)
        builder.debug_metadata = self._module.add_debug_info("DILocation", {"line": max(line, 0), "scope": scope})


def install(seams: Seams) -> None:
    path = "numba.cuda.debuginfo:DummyDIBuilder"
    folders = tuple(os.path.dirname(seams.find(f"{package}:__file__")) + os.sep for package in ("numba", "numba.cuda"))
    bases = (_LineTable, seams.find(path, "module filepath cgctx directives_only"))
    members = {"llvm": seams.find("llvmlite.ir"), "foreign": folders}
    seams.replace(path, type("LineTable", bases, members))

    def lower_inst(self: Any, inst: Any) -> Any:
        self.debuginfo.current_path = inst.loc.filename
        return original(self, inst)

    original = seams.replace("numba.cuda.lowering:Lower.lower_inst", lower_inst, "self inst")
