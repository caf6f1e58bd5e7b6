"""The x86-64 back end, as the driver and a loader see it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.errors import Place, UnsupportedError
from treadle.ir.module import Function, Module
from treadle.passes.catalogue import LOOP_REDUCE
from treadle.passes.legalise.pipeline import LEGALISE
from treadle.passes.manager import Pass
from treadle.passes.scalar.division import EXPAND_DIVISION
from treadle.targets.target import Options, Program, Target
from treadle.targets.x86_64.abi import refusal
from treadle.targets.x86_64.allocator import allocate
from treadle.targets.x86_64.elf import write_elf
from treadle.targets.x86_64.encoder import encode_blocks
from treadle.targets.x86_64.expansions import EXPAND_MISSING
from treadle.targets.x86_64.flow import tidy_jumps
from treadle.targets.x86_64.frame import Frame
from treadle.targets.x86_64.info import X86Info
from treadle.targets.x86_64.objects import RELATIVE_32, ObjectCode, Relocation
from treadle.targets.x86_64.prepare import PREPARE
from treadle.targets.x86_64.rewriter import rewrite
from treadle.targets.x86_64.select.function import select_function
from treadle.targets.x86_64.symbols import Symbols, reserve
from treadle.targets.x86_64.variables import checked_align, place_alias, place_variable

PASSES: Final = [PREPARE, EXPAND_MISSING]

_OTHER_SYSTEMS: Final = ("apple", "darwin", "macos", "windows", "win32", "mingw", "cygwin", "uefi", "x32")


class X86Target(Target):
    def __init__(self, triple: str, options: Options) -> None:
        super().__init__(triple, options, X86Info())

    def lowering(self) -> list[Pass]:
        level = self.options.level
        return [
            *([LOOP_REDUCE] if level > 1 else []),
            *([PREPARE] if level else []),
            LEGALISE,
            *([EXPAND_DIVISION] if level else []),  # what it makes is legal, and here it meets the lanes of vectors too
            EXPAND_MISSING,
        ]

    def assemble(self, module: Module, progress: Callable[[int, int], None] | None = None) -> ObjectCode:
        """The code and data of a lowered module. `progress` is told how many functions are done, and of how many."""
        self._check(module)
        symbols = Symbols(module)
        functions = [function for function in module.definitions() if function.is_emitted]
        for index, function in enumerate(functions):
            self._translate(function, symbols)
            if progress is not None:
                progress(index + 1, len(functions))
        for variable in module.variables():
            place_variable(variable, symbols)
        for alias in module.aliases():
            place_alias(alias, symbols)
        return symbols.code

    def emit(self, module: Module) -> Program:
        return Program("x86-64", write_elf(self.assemble(module)))

    def _check(self, module: Module) -> None:
        place = Place(module.name) if module.name else None
        if any(word in self.triple for word in _OTHER_SYSTEMS):
            raise UnsupportedError(f"x86-64 code is made for ELF and System V, and not for '{self.triple}'", place)
        if module.layout.pointer_bits() != 64 or module.layout.index_type().bits != 64 or module.layout.big_endian:
            raise UnsupportedError(f"the data layout '{module.layout.text}' is not supported on x86-64", place)
        if any(line.strip() for line in module.assembly):
            raise UnsupportedError("'module asm' is not supported on x86-64", place)

    def _translate(self, function: Function, symbols: Symbols) -> None:
        for role in function.roles:
            if role != "personality":
                raise refusal(f"the {role} data of {function}", function.loc)
        machine = select_function(function, symbols)
        allocation = allocate(machine, self.options.level == 0)
        rewrite(machine, allocation, Frame(machine, allocation, function))
        tidy_jumps(machine)
        symbol = symbols.of(function)
        section = symbol.section = symbols.section(function.properties.get("section") or ".text", True, False)
        symbol.offset = reserve(section, max(checked_align(function, 16), 16))
        encode_blocks(machine.blocks, section)
        symbol.size = len(section.data) - symbol.offset
        for table in machine.tables:  # an entry is the distance from the table to its target
            data = symbols.put_read_only(table.symbol, bytes(4 * len(table.targets)), 4)
            for index, target in enumerate(table.targets):
                offset, addend = table.symbol.offset + 4 * index, target.offset + 4 * index
                data.relocations.append(Relocation(offset, RELATIVE_32, symbols.start_of(section), addend))


def create(triple: str, options: Options) -> X86Target:
    return X86Target(triple, options)
