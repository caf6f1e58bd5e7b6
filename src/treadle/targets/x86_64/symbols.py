"""The symbols and sections of the object that is being made, and its pool of constants."""

from __future__ import annotations

from treadle.ir.module import Function, GlobalValue, Module
from treadle.ir.types import FUNCTION
from treadle.targets.x86_64.abi import refusal
from treadle.targets.x86_64.objects import ObjectCode, Section, Symbol


def is_near(value: GlobalValue) -> bool:
    """Whether it is certain to be in the same program or library as the code, and so needs no table to reach it."""
    if value.linkage == "extern_weak" or "thread_local" in value.properties:
        return False
    properties = value.properties
    return value.is_local or properties.get("preemption") == "dso_local" or _visibility(value) != "default"


def _visibility(value: GlobalValue) -> str:
    return value.properties.get("visibility", "default")


def reserve(section: Section, align: int) -> int:
    """Pads a section, and gives the offset of whatever comes next."""
    section.align = max(section.align, align)
    padding = -(len(section.data) + section.zeros) % align
    if section.zeros:
        section.zeros += padding
    else:
        section.data += (b"\xcc" if section.is_code else b"\0") * padding
    return len(section.data) + section.zeros


class Symbols:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.code = ObjectCode()
        self._globals: dict[GlobalValue, Symbol] = {}
        self._externals: dict[str, Symbol] = {}
        self._sections: dict[str, Section] = {}
        self._starts: dict[Section, Symbol] = {}
        self._constants: dict[bytes, Symbol] = {}

    def _add(self, name: str, is_function: bool) -> Symbol:
        self.code.symbols.append(Symbol(name, is_function))
        return self.code.symbols[-1]

    def of(self, value: GlobalValue) -> Symbol:
        symbol = self._globals.get(value)
        if symbol is None:
            name = value.name.removeprefix("\1") or f"__unnamed_{len(self._globals)}"
            if "\0" in name or (isinstance(value, Function) and name.startswith("llvm.")):
                raise refusal(f"the symbol {value}", value.loc)
            symbol = self._globals[value] = self._add(name, value.value_type.kind == FUNCTION)
            symbol.is_local = value.is_local
            symbol.is_weak = value.linkage.startswith(("weak", "linkonce", "extern_weak"))
            symbol.is_thread_local = "thread_local" in value.properties
            symbol.visibility = _visibility(value)
        return symbol

    def library_function(self, name: str) -> Symbol:
        """A function of the C library. One that the module keeps to itself is another, whatever its name."""
        own = self.module.symbols.get(name)
        if own is not None and not own.is_local:
            return self.of(own)
        if name not in self._externals:
            self._externals[name] = self._add(name, True)
        return self._externals[name]

    def label(self) -> Symbol:
        symbol = self._add("", False)
        symbol.is_local = True
        return symbol

    def section(self, name: str, is_code: bool, is_writable: bool) -> Section:
        if name not in self._sections:
            self._sections[name] = Section(name, is_code, is_writable)
            self.code.sections.append(self._sections[name])
        return self._sections[name]

    def start_of(self, section: Section) -> Symbol:
        if section not in self._starts:
            self._starts[section] = self.label()
            self._starts[section].section = section
        return self._starts[section]

    def put_read_only(self, symbol: Symbol, data: bytes, align: int) -> Section:
        section = symbol.section = self.section(".rodata", False, False)
        symbol.offset, symbol.size = reserve(section, align), len(data)
        section.data += data
        return section

    def constant(self, number: int, size: int) -> Symbol:
        data = number.to_bytes(size, "little")
        if data not in self._constants:
            self._constants[data] = self.label()
            self.put_read_only(self._constants[data], data, size)
        return self._constants[data]
