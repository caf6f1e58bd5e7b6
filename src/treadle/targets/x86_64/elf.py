"""Writes object code as a relocatable ELF file."""

from __future__ import annotations

import struct
from typing import Final

from treadle.errors import LimitError
from treadle.ir.constants import wrap
from treadle.targets.x86_64.objects import ObjectCode, Section, Symbol

_HEADER: Final = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION: Final = struct.Struct("<IIQQQQIIQQ")
_SYMBOL: Final = struct.Struct("<IBBHQQ")
_RELOCATION: Final = struct.Struct("<QQq")
_IDENTITY: Final = b"\x7fELF\2\1\1"  # 64 bits, little-endian, version 1
_RELOCATABLE: Final = 1
_X86_64: Final = 62

# Kinds and flags of sections.
_PROGBITS: Final = 1
_SYMTAB: Final = 2
_STRTAB: Final = 3
_RELA: Final = 4
_NOBITS: Final = 8
_KINDS_BY_NAME: Final = {".note": 7, ".init_array": 14, ".fini_array": 15, ".preinit_array": 16}
_WRITE: Final = 1
_ALLOC: Final = 2
_EXECUTE: Final = 4
_INFO_LINK: Final = 0x40
_TLS: Final = 0x400

_COMMON: Final = 0xFFF2  # in place of a symbol's section
_MAX_SECTIONS: Final = 32000  # with their relocations, they stay below the reserved numbers
_LOCAL, _GLOBAL, _WEAK = 0, 1, 2
_NO_TYPE, _OBJECT, _FUNCTION, _THREAD_LOCAL = 0, 1, 2, 6
_VISIBILITIES: Final = {"default": 0, "hidden": 2, "protected": 3}


class _Writer:
    def __init__(self) -> None:
        self.file = bytearray(_HEADER.size)
        self.headers = bytearray(_SECTION.size)
        self.strings = bytearray(1)

    def string(self, text: str) -> int:
        start = len(self.strings) if text else 0
        self.strings += text.encode("utf-8", "surrogateescape") + b"\0" if text else b""
        return start

    def section(
        self, name: int, kind: int, flags: int, data: bytearray, size: int, align: int, link: int = 0, info: int = 0
    ) -> None:
        self.file += bytes(-len(self.file) % min(align, 16))
        entry = _SYMBOL.size if kind == _SYMTAB else _RELOCATION.size if kind == _RELA else 0
        self.headers += _SECTION.pack(name, kind, flags, 0, len(self.file), size, link, info, align, entry)
        self.file += data

    def contents(self, section: Section) -> None:
        kind = _KINDS_BY_NAME.get("." + section.name[1:].partition(".")[0], _PROGBITS)
        flags = _ALLOC | (_WRITE if section.is_writable else 0) | (_EXECUTE if section.is_code else 0)
        flags |= _TLS if section.is_thread_local else 0
        is_blank, size = section.zeros > 0 and not section.data, len(section.data) + section.zeros
        data = section.data if is_blank else section.data + bytes(section.zeros)
        self.section(self.string(section.name), _NOBITS if is_blank else kind, flags, data, size, section.align)

    def symbol(self, symbol: Symbol, number: int) -> bytes:
        binding = _LOCAL if symbol.is_local else _WEAK if symbol.is_weak else _GLOBAL
        kind = _NO_TYPE if number == 0 or not symbol.name else _FUNCTION if symbol.is_function else _OBJECT
        kind = _THREAD_LOCAL if symbol.is_thread_local else kind
        value, visibility = symbol.common_align or symbol.offset, _VISIBILITIES[symbol.visibility]
        return _SYMBOL.pack(self.string(symbol.name), binding << 4 | kind, visibility, number, value, symbol.size)


def write_elf(code: ObjectCode) -> bytes:
    if len(code.sections) > _MAX_SECTIONS:
        raise LimitError(f"an object of {len(code.sections)} sections is past the limit of {_MAX_SECTIONS}")
    writer, numbers = _Writer(), {section: index + 1 for index, section in enumerate(code.sections)}
    for section in code.sections:
        writer.contents(section)
    local = [symbol for symbol in code.symbols if symbol.is_local]
    table, indices = bytearray(_SYMBOL.size), dict[Symbol, int]()
    for symbol in local + [symbol for symbol in code.symbols if not symbol.is_local]:
        indices[symbol] = len(indices) + 1
        number = _COMMON if symbol.common_align else 0 if symbol.section is None else numbers[symbol.section]
        table += writer.symbol(symbol, number)
    symbols_at, relocated = len(numbers) + 1, [section for section in code.sections if section.relocations]
    strings_at = symbols_at + len(relocated) + 2
    writer.section(writer.string(".symtab"), _SYMTAB, 0, table, len(table), 8, strings_at, len(local) + 1)
    for section in relocated:
        rows = bytearray()
        for each in section.relocations:
            rows += _RELOCATION.pack(each.offset, indices[each.symbol] << 32 | each.kind, wrap(each.addend, 64))
        name = writer.string(".rela" + section.name)
        writer.section(name, _RELA, _INFO_LINK, rows, len(rows), 8, symbols_at, numbers[section])
    writer.section(writer.string(".note.GNU-stack"), _PROGBITS, 0, bytearray(), 0, 1)  # the stack is not executable
    name = writer.string(".strtab")
    writer.section(name, _STRTAB, 0, writer.strings, len(writer.strings), 1)
    writer.file += bytes(-len(writer.file) % 8)
    header = _HEADER.pack(
        _IDENTITY, _RELOCATABLE, _X86_64, 1, 0, 0, len(writer.file), 0, _HEADER.size, 0, 0, _SECTION.size,
        strings_at + 1, strings_at,
    )  # fmt: skip
    return header + bytes(writer.file[_HEADER.size :] + writer.headers)
