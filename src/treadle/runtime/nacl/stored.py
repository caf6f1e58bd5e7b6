"""Translated code as the cache holds it: a line of JSON, and then the sections' bytes."""

from __future__ import annotations

import json

from treadle.targets.x86_64.objects import ObjectCode, Relocation, Section, Symbol

_SECTION_FIELDS = ("name", "is_code", "is_writable", "is_thread_local", "align", "zeros")
_SYMBOL_FIELDS = (
    "name", "is_function", "offset", "size", "is_local", "is_weak", "is_thread_local", "visibility", "common_align",
)  # fmt: skip


def to_bytes(code: ObjectCode) -> bytes:
    section_numbers = {section: number for number, section in enumerate(code.sections)}
    symbol_numbers = {symbol: number for number, symbol in enumerate(code.symbols)}
    sections = [
        (
            [getattr(section, field) for field in _SECTION_FIELDS],
            len(section.data),
            [(each.offset, each.kind, symbol_numbers[each.symbol], each.addend) for each in section.relocations],
        )
        for section in code.sections
    ]
    symbols = [
        ([getattr(symbol, field) for field in _SYMBOL_FIELDS], symbol.section and section_numbers[symbol.section])
        for symbol in code.symbols
    ]
    return b"".join([json.dumps([sections, symbols]).encode(), b"\n", *(each.data for each in code.sections)])


def from_bytes(data: bytes) -> ObjectCode:
    start = data.index(b"\n") + 1
    sections, symbols = json.loads(data[:start])
    code = ObjectCode()
    code.sections = [Section("", False, False) for _ in sections]
    code.symbols = [Symbol("", False) for _ in symbols]
    for symbol, (values, number) in zip(code.symbols, symbols, strict=True):
        _fill(symbol, _SYMBOL_FIELDS, values)
        symbol.section = None if number is None else code.sections[number]
    for section, (values, size, relocations) in zip(code.sections, sections, strict=True):
        _fill(section, _SECTION_FIELDS, values)
        section.data, start = bytearray(data[start : start + size]), start + size
        section.relocations = [Relocation(at, kind, code.symbols[to], addend) for at, kind, to, addend in relocations]
    return code


def _fill(made: Section | Symbol, fields: tuple[str, ...], values: list[object]) -> None:
    for field, value in zip(fields, values, strict=True):
        setattr(made, field, value)
