"""The table of file formats. Each is imported only when a file of its kind is met, which keeps start-up short."""

from __future__ import annotations

import re
from typing import Final

from treadle.errors import OptionError, ParseError, Place, UnsupportedError
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice

LLVM_VERSION: Final = 22  # whose IR treadle's is


class Format:
    """A binary format is told by the bytes that its files start with, and one of text by a pattern."""

    def __init__(self, suffix: str, magic: tuple[bytes, ...] = (), pattern: str = "") -> None:
        self.suffix = suffix
        self.magic = magic
        self.pattern = pattern

    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        """`lazily` allows it to leave function bodies until they are needed. The module is not yet verified."""
        raise NotImplementedError

    def write(self, module: Module, llvm_version: int) -> bytes:
        """For a format that holds IR as it is. A back end makes the others."""
        raise NotImplementedError

    def as_text(self, data: bytes, name: str) -> str:
        if not self.magic:
            return decode(data, name)
        from treadle.formats.llvm.printer import print_module

        return print_module(self.read(data, name, TripleChoice(), False))


class _LlvmText(Format):
    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        from treadle.formats.llvm.parser import parse_module

        return parse_module(decode(data, name), name, choice)

    def write(self, module: Module, llvm_version: int) -> bytes:
        from treadle.formats.llvm.printer import print_module

        return encode(print_module(module))


class _Bitcode(Format):
    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        from treadle.formats.llvm.bitcode.reader import read_bitcode

        return read_bitcode(encode(data), name, choice, lazily)

    def write(self, module: Module, llvm_version: int) -> bytes:
        from treadle.formats.llvm.bitcode.writer import write_bitcode

        return write_bitcode(module, llvm_version)


class _Spirv(Format):
    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        from treadle.formats.spirv.reader import read_spirv

        return read_spirv(encode(data), name)

    def as_text(self, data: bytes, name: str) -> str:
        from treadle.formats.spirv.assembly import disassemble

        return disassemble(data, name)


class _SpirvText(Format):
    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        from treadle.formats.spirv.assembly import read_assembly

        return read_assembly(decode(data, name), name)


class _Pexe(Format):
    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        from treadle.formats.pnacl.reader import read_pexe

        return read_pexe(encode(data), name)

    def write(self, module: Module, llvm_version: int) -> bytes:
        from treadle.formats.pnacl.writer import write_pexe

        return write_pexe(module)


class _Ptx(Format):
    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        from treadle.formats.ptx.reader import parse_ptx

        return parse_ptx(decode(data, name), name)


class _Elf(Format):
    def read(self, data: str | bytes, name: str, choice: TripleChoice, lazily: bool) -> Module:
        raise UnsupportedError("this is an ELF file, which treadle does not read", Place(name))

    def as_text(self, data: bytes, name: str) -> str:
        raise OptionError(f"{name} is an ELF object, and has no text")


LLVM_TEXT: Final[Format] = _LlvmText(".ll")
BITCODE: Final[Format] = _Bitcode(".bc", (b"BC\xc0\xde", b"\xde\xc0\x17\x0b"))
SPIRV: Final[Format] = _Spirv(".spv", (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03"))
SPIRV_TEXT: Final[Format] = _SpirvText(".spvasm", pattern=r"(?:\s|;[^\r\n]*+)*+(?:%\w+\s*=\s*)?Op[A-Z]")
PEXE: Final[Format] = _Pexe(".pexe", (b"PEXE",))
PTX: Final[Format] = _Ptx(".ptx", pattern=r"(?s)(?:\s|//[^\r\n]*+|/\*.*?\*/)*+\.version\b")
ELF: Final[Format] = _Elf(".o", (b"\x7fELF",))
FORMATS: Final = [LLVM_TEXT, BITCODE, SPIRV, SPIRV_TEXT, PEXE, PTX, ELF]


def format_of(data: str | bytes) -> Format:
    """What no other format claims is LLVM's text."""
    if isinstance(data, bytes):
        for each in FORMATS:
            if data.startswith(each.magic):
                return each
    text = data.removeprefix("\ufeff") if isinstance(data, str) else data.decode("utf-8-sig", "replace")
    for each in FORMATS:
        if each.pattern and re.match(each.pattern, text):
            return each
    return LLVM_TEXT


def decode(data: str | bytes, name: str) -> str:
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or 0 in data[:2]:
        raise ParseError("this is UTF-16 or binary data: text must be saved as UTF-8", Place(name))
    return data.decode("utf-8-sig", "surrogateescape")


def encode(data: str | bytes) -> bytes:
    return data.encode("utf-8", "surrogateescape") if isinstance(data, str) else data
