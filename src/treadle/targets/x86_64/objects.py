"""Machine code and data before they have addresses: what the emitter makes, and an ELF file or a loader takes."""

from __future__ import annotations

from typing import Final

# Kinds of relocation, with the psABI's numbers. S is the symbol's address, A the addend and P the place.
ABSOLUTE_64: Final = 1  # S + A
RELATIVE_32: Final = 2  # S + A - P
CALL_32: Final = 4  # the same, or to a stub that jumps to S
GOT_32: Final = 9  # A - P, plus the address of a word that holds S
ABSOLUTE_32: Final = 10  # S + A, which must fit; no position-independent program can have one
GOT_THREAD_32: Final = 22  # A - P, plus the address of a word that holds S's distance from the thread pointer


class Symbol:
    """A name for `size` bytes at `offset` in a section. One with no section is defined elsewhere."""

    def __init__(self, name: str, is_function: bool) -> None:
        self.name = name
        self.is_function = is_function
        self.section: Section | None = None
        self.offset = 0
        self.size = 0
        self.is_local = False  # only this object can refer to it, and its name may be empty or another's too
        self.is_weak = False
        self.is_thread_local = False
        self.visibility = "default"
        self.common_align = 0  # not zero for a variable that the linker makes room for


class Relocation:
    def __init__(self, offset: int, kind: int, symbol: Symbol, addend: int) -> None:
        self.offset = offset
        self.kind = kind
        self.symbol = symbol
        self.addend = addend


class Section:
    """`data`, and then `zeros` more bytes that take no room in a file."""

    def __init__(self, name: str, is_code: bool, is_writable: bool) -> None:
        self.name = name
        self.is_code = is_code
        self.is_writable = is_writable
        self.is_thread_local = False
        self.align = 1
        self.data = bytearray()
        self.zeros = 0
        self.relocations: list[Relocation] = []


class ObjectCode:
    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.symbols: list[Symbol] = []
