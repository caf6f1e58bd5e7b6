"""Prints variables, each after those whose addresses it holds."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir.constants import ConstantInt, Undef
from treadle.ir.gpu import spaces
from treadle.ir.memory_image import Image, Relocation
from treadle.ir.module import Function, GlobalVariable, Module
from treadle.targets.nvptx.abi import checked_align, checked_size
from treadle.targets.nvptx.emit.headers import Headers, linkage_of

_REFERENCES: Final = {"texture": ".texref", "surface": ".surfref", "sampler": ".samplerref"}
_ADDRESS_MODES: Final = ["wrap", "clamp_to_border", "clamp_to_edge", "wrap", "mirror"]


def emit_variables(module: Module, headers: Headers) -> list[str]:
    return _Variables(module, headers).in_order()


def _refusal(variable: GlobalVariable, problem: str) -> UnsupportedError:
    return UnsupportedError(f"{variable} {problem}, which PTX does not allow", variable.loc.place())


class _Variables:
    def __init__(self, module: Module, headers: Headers) -> None:
        self.layout = module.layout
        self.subtarget = headers.subtarget
        self.names = headers.names
        self.annotations = headers.annotations
        self.variables = [each for each in module.variables() if headers.names.is_named(each)]
        self.images: dict[GlobalVariable, Image] = {}
        self.announced: set[GlobalVariable] = set()  # those in a cycle, which are declared before they are defined

    def in_order(self) -> list[str]:
        lines: list[str] = []
        finished: dict[GlobalVariable, bool] = {}
        for variable in self.variables:
            self._read(variable)
        for root in self.variables:
            work = [(root, False)] if root.is_emitted or root in self.names.used else []
            while work:
                variable, is_ready = work.pop()
                if is_ready:
                    lines.append(self._definition(variable))
                    finished[variable] = True
                elif variable not in finished:
                    finished[variable] = False
                    work.append((variable, True))
                    work += [(each, False) for each in self._held(variable)]
                elif not finished[variable] and variable not in self.announced:
                    self.announced.add(variable)
                    lines.append(f".extern {self._declaration(variable)};")
        return lines

    def _read(self, variable: GlobalVariable) -> None:
        contents, space = variable.initializer, variable.type.space
        if not variable.is_emitted or contents is None:
            return
        checked_align(variable.align, variable.loc)
        checked_size(variable.value_type, self.layout, variable.loc)
        if not isinstance(contents, Undef) and not contents.is_zero():
            if space != spaces.GLOBAL and space != spaces.CONSTANT:
                raise _refusal(variable, f"has an initialiser in address space {space}")
            try:
                self.images[variable] = Image(contents, self.layout)
            except UnsupportedError as error:
                raise UnsupportedError(f"in {variable}, {error.message}", variable.loc.place()) from None

    def _held(self, variable: GlobalVariable) -> list[GlobalVariable]:
        relocations = self.images[variable].relocations if variable in self.images else []
        return [each.symbol for each in relocations if isinstance(each.symbol, GlobalVariable)]

    def _word_size(self, variable: GlobalVariable) -> int:
        """PTX lists addresses among integers of their own size, or else a byte at a time."""
        image, size = self.images.get(variable), self.layout.pointer_bits() // 8
        if image is None or not image.relocations or len(image.data) % size:
            return 1
        return size if all(each.size == size and each.offset % size == 0 for each in image.relocations) else 1

    def _declaration(self, variable: GlobalVariable) -> str:
        space, type, word = variable.type.space, variable.value_type, self._word_size(variable)
        if space not in (spaces.GLOBAL, spaces.SHARED, spaces.CONSTANT):
            raise _refusal(variable, f"is a variable in address space {space}")
        if "thread_local" in variable.properties:
            raise _refusal(variable, "is thread-local")
        managed = ""
        if self.annotations.has(variable, "managed"):
            self.subtarget.require(30, 40, "a managed variable", variable.loc)
            managed = " .attribute(.managed)"
        size = self.layout.size_of(type) if type.is_sized() else 0
        align = max(variable.align or (self.layout.preferred_align(type) if type.is_sized() else 1), word)
        count = str(size // word) if size else "1" if variable.is_emitted else ""
        element = f".u{8 * word}" if variable in self.images and self.images[variable].relocations else ".b8"
        return f".{spaces.NAMES[space]}{managed} .align {align} {element} {self.names.of(variable)}[{count}]"

    def _definition(self, variable: GlobalVariable) -> str:
        linkage = linkage_of(variable)
        for key, kind in _REFERENCES.items():
            if self.annotations.has(variable, key):
                return f".global {kind} {self.names.of(variable)}{self._sampler(variable) if key == 'sampler' else ''};"
        if variable.linkage == "common" and variable.type.space == spaces.GLOBAL and self.subtarget.has(20, 50):
            self.subtarget.require(20, 50, "common linkage", variable.loc)
            linkage = ".common "
        if variable in self.announced:  # only a symbol that other modules see can be declared first
            linkage = linkage or ".visible "
        contents = f" = {{{', '.join(self._contents(variable))}}}" if variable in self.images else ""
        return f"{linkage}{self._declaration(variable)}{contents};"

    def _sampler(self, variable: GlobalVariable) -> str:
        """From the low bits up: three for addressing, one for normalised coordinates, one for a linear filter."""
        contents = variable.initializer
        if not isinstance(contents, ConstantInt):
            return ""
        if contents.value & 7 >= len(_ADDRESS_MODES) or contents.value & 32:
            raise _refusal(variable, f"is a sampler with the mode {contents.value}")
        fields = [f"addr_mode_{axis} = {_ADDRESS_MODES[contents.value & 7]}" for axis in range(3)]
        fields.append(f"filter_mode = {'linear' if contents.value & 16 else 'nearest'}")
        return f" = {{ {', '.join(fields)}{'' if contents.value & 8 else ', force_unnormalized_coords = 1'} }}"

    def _contents(self, variable: GlobalVariable) -> list[str]:
        image, size = self.images[variable], self._word_size(variable)
        data = image.data
        if not image.relocations:
            return [str(byte) for byte in data.rstrip(b"\0")] or ["0"]
        words = [str(int.from_bytes(data[at : at + size], "little")) for at in range(0, len(data), size)]
        for relocation in image.relocations:
            address = self._address(variable, relocation)
            if size > 1:
                words[relocation.offset // size] = address
                continue
            self.subtarget.require(20, 71, f"the unaligned address in {variable}", variable.loc)
            for byte in range(min(relocation.size, 8)):
                words[relocation.offset + byte] = f"0xFF{'00' * byte}({address})"
        return words

    def _address(self, variable: GlobalVariable, relocation: Relocation) -> str:
        symbol = relocation.symbol
        is_code = isinstance(symbol, Function)
        if not self.names.is_named(symbol) or not (is_code or symbol.type.space in (spaces.GLOBAL, spaces.CONSTANT)):
            raise _refusal(variable, f"holds the address of {symbol}")
        name = self.names.use(symbol)
        if relocation.space == spaces.GENERIC and not is_code:
            name = f"generic({name})"
        return f"{name}+{relocation.addend}" if relocation.addend else name
