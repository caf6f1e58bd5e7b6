"""Reads modules in whatever format they come, and writes files whole or not at all."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Final

from treadle.analysis.verifier import verify_module
from treadle.driver.collector import PausedCollector
from treadle.driver.lazy import find
from treadle.errors import OptionError, ParseError, Place, TreadleError, UnsupportedError
from treadle.formats.llvm.parser import parse_module
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice

LLVM_VERSION: Final = 22
_BITCODE: Final = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_UNSUPPORTED: Final = {
    b"\x03\x02\x23\x07": "SPIR-V",
    b"\x07\x23\x02\x03": "SPIR-V",
    b"PEXE": "PNaCl bitcode",
    b"\x7fELF": "an ELF file",
}
_PTX: Final = re.compile(r"(?:\s|//[^\r\n]*+|/\*.*?\*/)*+\.version\b", re.DOTALL)


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise TreadleError(f"cannot read the file: {error.strerror}", Place(path)) from None


def decode(data: bytes, name: str) -> str:
    if data[:4] in _UNSUPPORTED:
        raise UnsupportedError(f"this is {_UNSUPPORTED[data[:4]]}, which treadle does not read", Place(name))
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or 0 in data[:2]:
        raise ParseError("this is UTF-16 or binary data: text must be saved as UTF-8", Place(name))
    return data.decode("utf-8-sig", "surrogateescape")


def is_ptx(text: str) -> bool:
    return _PTX.match(text) is not None


def read_module(data: str | bytes, name: str, choice: TripleChoice | None = None, lazily: bool = False) -> Module:
    """A verified module, in a format that is told from the content. `lazily` leaves bitcode's bodies until needed."""
    with PausedCollector():
        if isinstance(data, bytes) and data.startswith(_BITCODE):
            read: Callable[[bytes, str, TripleChoice, bool], Module] = find("formats.llvm.bitcode.reader:read_bitcode")
            module = read(data, name, TripleChoice() if choice is None else choice, lazily)
        else:
            text = data.removeprefix("\ufeff") if isinstance(data, str) else decode(data, name)
            if is_ptx(text):
                parse_ptx: Callable[[str, str], Module] = find("formats.ptx.reader:parse_ptx")
                module = parse_ptx(text, name)
            else:
                module = parse_module(text, name, choice)
        verify_module(module)
        return module


def serialise(module: Module, suffix: str, version: int = LLVM_VERSION) -> bytes:
    """The module as a file of the kind that this suffix names, for that version of LLVM."""
    if suffix not in (".ll", ".bc"):
        raise OptionError(f"cannot write a '{suffix}' file: the suffix must be .ll or .bc")
    with PausedCollector():
        if version != LLVM_VERSION:
            downgrade: Callable[[Module, int], Module] = find("passes.downgrade:downgrade")
            module = downgrade(module, version)
        if suffix == ".ll":
            print_module: Callable[[Module], str] = find("formats.llvm.printer:print_module")
            return print_module(module).encode("utf-8", "surrogateescape")
        write: Callable[[Module, int], bytes] = find("formats.llvm.bitcode.writer:write_bitcode")
        return write(module, version)


def write_file(path: str, data: bytes) -> None:
    """Replaces a file in one step, so that a failure leaves the old one whole. A device or a pipe is just written."""
    real = os.path.realpath(path)
    in_place = os.path.exists(path) and not os.path.isfile(real)
    temporary = os.path.join(os.path.dirname(real), f".treadle-{os.urandom(8).hex()}")
    try:
        with open(path if in_place else temporary, "wb") as file:
            file.write(data)
        if not in_place:
            if os.path.exists(real):
                os.chmod(temporary, os.stat(real).st_mode)
            os.replace(temporary, real)
    except OSError as error:
        raise TreadleError(f"cannot write the file: {error.strerror}", Place(path)) from None
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)
