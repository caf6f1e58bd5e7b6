"""Writes bitcode. Of the forms that a record has had, it takes the oldest that holds what must be said.

So a module that uses nothing newer than some LLVM comes out readable by that one. `version` matters only where a newer
LLVM reads an old form differently, or no longer reads it.
"""

from __future__ import annotations

from treadle.formats.llvm.bitcode.writer.module import ModuleWriter
from treadle.ir.module import Module


def write_bitcode(module: Module, version: int) -> bytes:
    for function in module.functions():
        function.load_body()
    return ModuleWriter(module, version).write()
