"""Gives variables, aliases and the lists of constructors their places in an object."""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError, TreadleError
from treadle.ir.constants import Constant, ConstantInt, Undef, as_constant
from treadle.ir.limits import MAX_OBJECT_BYTES
from treadle.ir.memory_image import Image
from treadle.ir.module import GlobalAlias, GlobalValue, GlobalVariable
from treadle.targets.x86_64.abi import refusal
from treadle.targets.x86_64.objects import ABSOLUTE_32, ABSOLUTE_64, RELATIVE_32, Relocation, Section
from treadle.targets.x86_64.symbols import Symbols, reserve

_LISTS: Final = {"llvm.global_ctors": ".init_array", "llvm.global_dtors": ".fini_array"}
_DEFAULT_PRIORITY: Final = 65535
_MAX_ALIGN: Final = 1 << 24


def place_variable(variable: GlobalVariable, symbols: Symbols) -> None:
    contents = variable.initializer
    if contents is None or not variable.is_emitted or variable.properties.get("section") == "llvm.metadata":
        return
    if variable.name in _LISTS:
        _place_list(variable, contents, symbols)
        return
    if variable.name in ("llvm.used", "llvm.compiler.used"):
        return
    layout, symbol = symbols.module.layout, symbols.of(variable)
    symbol.size = layout.size_of(variable.value_type)
    if symbol.size > MAX_OBJECT_BYTES:
        message = f"{variable} has {symbol.size} bytes, past the limit of {MAX_OBJECT_BYTES}"
        raise LimitError(message, variable.loc.place())
    is_padded = symbol.size > 16 and "section" not in variable.properties  # a named section is often read as one array
    align = checked_align(variable, max(layout.preferred_align(variable.value_type), 16 if is_padded else 1))
    if variable.linkage == "common" and not symbol.is_thread_local:
        symbol.common_align = align
        return
    is_blank = (contents.is_zero() or isinstance(contents, Undef)) and not variable.is_constant
    section = symbol.section = _section_for(variable, contents, is_blank, symbols)
    symbol.offset = reserve(section, align)
    if is_blank and "section" not in variable.properties:
        section.zeros += max(symbol.size, 1)
    else:
        _append(section, contents, variable, symbols)


def checked_align(value: GlobalValue, default: int) -> int:
    if value.align > _MAX_ALIGN:
        raise LimitError(f"{value} has align {value.align}, past the limit of {_MAX_ALIGN}", value.loc.place())
    return value.align or default


def _section_for(variable: GlobalVariable, contents: Constant, is_blank: bool, symbols: Symbols) -> Section:
    is_thread_local = "thread_local" in variable.properties
    is_writable = is_thread_local or not variable.is_constant or contents.tracked  # a loader writes addresses in
    if is_thread_local:
        name = ".tbss" if is_blank else ".tdata"
    elif variable.is_constant:
        name = ".data.rel.ro" if contents.tracked else ".rodata"
    else:
        name = ".bss" if is_blank else ".data"
    section = symbols.section(variable.properties.get("section") or name, False, is_writable)
    if (section.data or section.zeros) and section.is_thread_local != is_thread_local:
        raise refusal(f"the section '{section.name}', which holds both thread-local and other variables,", variable.loc)
    section.is_writable |= is_writable
    section.is_thread_local = is_thread_local
    return section


def _image(contents: Constant, owner: GlobalValue) -> Image:
    try:
        return Image(contents, owner.module.layout, takes_distances=True)
    except TreadleError as error:
        error.place = owner.loc.place()
        raise


def _append(section: Section, contents: Constant, owner: GlobalValue, symbols: Symbols) -> None:
    image, start = _image(contents, owner), len(section.data) + section.zeros
    if section.zeros and not image.relocations and not any(image.data):
        section.zeros += len(image.data)
        return
    section.data += bytes(section.zeros)
    section.zeros = 0
    section.data += image.data or b"\0"  # distinct variables have distinct addresses
    for found in image.relocations:
        if found.size not in (4, 8) or "thread_local" in found.symbol.properties:
            raise refusal(f"the {8 * found.size}-bit address of {found.symbol} in {owner}", owner.loc)
        kind, addend, origin = ABSOLUTE_64 if found.size == 8 else ABSOLUTE_32, found.addend, found.origin
        if origin is not None:
            if origin.symbol is not owner or found.size != 4:
                raise refusal(f"the {8 * found.size}-bit distance from {origin.symbol} in {owner}", owner.loc)
            kind, addend = RELATIVE_32, addend - origin.addend + found.offset
        section.relocations.append(Relocation(start + found.offset, kind, symbols.of(found.symbol), addend))


def _place_list(variable: GlobalVariable, contents: Constant, symbols: Symbols) -> None:
    """The linker sorts these sections by the priority in their names."""
    for entry in contents.operands:
        if len(entry.operands) > 1 and not as_constant(entry.operands[1]).is_zero():
            priority, name = entry.operands[0], _LISTS[variable.name]
            if isinstance(priority, ConstantInt) and priority.unsigned != _DEFAULT_PRIORITY:
                name += f".{priority.unsigned}"
            section = symbols.section(name, False, True)
            reserve(section, 8)
            _append(section, as_constant(entry.operands[1]), variable, symbols)


def place_alias(alias: GlobalAlias, symbols: Symbols) -> None:
    """Comes after everything else has its place."""
    target: GlobalValue = alias
    offset, seen = 0, set[GlobalValue]()
    while isinstance(target, GlobalAlias):
        found = _image(as_constant(target.operands[0]), alias).relocations
        if target.is_ifunc or len(found) != 1 or found[0].origin is not None or target in seen:
            raise refusal(f"the ifunc {target}" if target.is_ifunc else f"{alias}, an alias of no object,", alias.loc)
        seen.add(target)
        target, offset = found[0].symbol, offset + found[0].addend
    original, symbol = symbols.of(target), symbols.of(alias)
    if original.section is None:
        raise refusal(f"{alias}, an alias of {target}, which has no place in this object,", alias.loc)
    symbol.section, symbol.offset = original.section, original.offset + offset
    symbol.is_function, symbol.is_thread_local = original.is_function, original.is_thread_local
    symbol.size = symbols.module.layout.size_of(alias.value_type) if alias.value_type.is_sized() else original.size
