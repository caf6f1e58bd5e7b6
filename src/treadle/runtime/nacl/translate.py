"""From IR to machine code that can be loaded."""

from __future__ import annotations

from collections.abc import Callable

from treadle.driver import cache, files
from treadle.driver.collector import PausedCollector
from treadle.formats.pnacl.abi import violations
from treadle.ir.module import Module
from treadle.passes.manager import Context
from treadle.runtime.nacl.stored import from_bytes, to_bytes
from treadle.targets.pnacl_sandbox import sandbox
from treadle.targets.target import Options
from treadle.targets.x86_64.objects import ObjectCode
from treadle.targets.x86_64.target import create

Progress = Callable[[int, int], None]
"""Is told how many functions are done, and how many there are."""


def translate(program: Module, level: int = 2, progress: Progress | None = None) -> ObjectCode:
    """A finished program's sandboxed code. It uses the module up.

    The optimiser does not run: the SDK has run LLVM's, and a fault should be reported, not optimised away.
    """
    with PausedCollector():
        for error in violations(program):
            raise error
        sandbox(program)
        return assemble(program, level, progress)


def translate_cached(pexe: bytes, name: str, level: int, progress: Progress) -> ObjectCode:
    def make() -> bytes:
        return to_bytes(translate(files.read_module(pexe, name), level, progress))

    return from_bytes(cache.fetch(["sandboxed", str(level), pexe], make))


def assemble(module: Module, level: int, progress: Progress | None = None) -> ObjectCode:
    target = create(module.triple, Options(level=level))
    Context(module, target.info, level).run(target.lowering())
    return target.assemble(module, progress)
