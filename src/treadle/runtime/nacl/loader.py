"""Puts object code into this process's memory, where no page is both writable and executable."""

from __future__ import annotations

import mmap
import struct

from treadle.errors import InternalError
from treadle.ir.layout import align_up
from treadle.runtime.nacl import system
from treadle.targets.x86_64 import objects
from treadle.targets.x86_64.objects import ObjectCode, Relocation, Section, Symbol

_JUMP_THROUGH_NEXT_WORD = bytes.fromhex("ff25 02000000 0f0b")  # jmp [rip + 2]; ud2
_STUB_SIZE = 16


class Library:
    """Loaded code, which stays while this object lives. `imports` has the address of each undefined symbol."""

    def __init__(self, code: ObjectCode, imports: dict[str, int]) -> None:
        self._imports = imports
        self._symbols = {symbol.name: symbol for symbol in code.symbols if symbol.section is not None}
        self._starts: dict[Section, int] = {}
        relocations = [each for section in code.sections for each in section.relocations]
        indirect = dict.fromkeys(each.symbol for each in relocations if self._needs_stub(each))
        self._stubs = {symbol: _STUB_SIZE * index for index, symbol in enumerate(indirect)}
        code_end = self._place([each for each in code.sections if each.is_code], _STUB_SIZE * len(indirect))
        constants_end = self._place([s for s in code.sections if not s.is_code and not s.is_writable], code_end)
        end = self._place([each for each in code.sections if each.is_writable], constants_end)
        self._memory = mmap.mmap(-1, end, mmap.MAP_PRIVATE)
        self._base = system.buffer_address(self._memory)
        for symbol, at in self._stubs.items():
            self._memory[at : at + _STUB_SIZE] = _JUMP_THROUGH_NEXT_WORD + struct.pack("<Q", self._address(symbol))
        for section, start in self._starts.items():
            self._memory[start : start + len(section.data)] = section.data
            for relocation in section.relocations:
                self._relocate(relocation, start + relocation.offset)
        system.protect(self._base, code_end, mmap.PROT_READ | mmap.PROT_EXEC)
        system.protect(self._base + code_end, constants_end - code_end, mmap.PROT_READ)

    @staticmethod
    def _needs_stub(relocation: Relocation) -> bool:
        """A stub jumps to a symbol that may be far away, and its second word serves as the symbol's GOT entry."""
        is_far_call = relocation.kind == objects.CALL_32 and relocation.symbol.section is None
        return is_far_call or relocation.kind == objects.GOT_32

    def _place(self, sections: list[Section], at: int) -> int:
        for section in sections:
            self._starts[section] = at = align_up(at, section.align)
            at += len(section.data) + section.zeros
        return align_up(at, mmap.PAGESIZE)

    def _address(self, symbol: Symbol) -> int:
        if symbol.section is not None:
            return self._base + self._starts[symbol.section] + symbol.offset
        if symbol.name not in self._imports:
            raise InternalError(f"translated code refers to {symbol.name}, which the runtime does not supply")
        return self._imports[symbol.name]

    def _relocate(self, relocation: Relocation, at: int) -> None:
        target = self._address(relocation.symbol)
        if self._needs_stub(relocation):
            stub = self._base + self._stubs[relocation.symbol]
            target = stub + len(_JUMP_THROUGH_NEXT_WORD) if relocation.kind == objects.GOT_32 else stub
        if relocation.kind == objects.ABSOLUTE_64:
            struct.pack_into("<q", self._memory, at, target + relocation.addend)
        else:
            struct.pack_into("<i", self._memory, at, target + relocation.addend - self._base - at)

    def address(self, name: str) -> int:
        return self._address(self._symbols[name])

    def contents(self, name: str) -> memoryview:
        start = self.address(name) - self._base
        return memoryview(self._memory)[start : start + self._symbols[name].size]

    def function_at(self, address: int) -> str:
        """The name of the function that holds this address, or "" if none does."""
        for name, symbol in self._symbols.items():
            if symbol.is_function and 0 <= address - self._address(symbol) < symbol.size:
                return name
        return ""
