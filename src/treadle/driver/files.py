"""Reads modules in whatever format they come, and writes files whole or not at all."""

from __future__ import annotations

import copyreg
import os
import re
import time
from collections.abc import Callable
from typing import Final

from treadle.analysis.verifier import verify_module
from treadle.driver.collector import PausedCollector
from treadle.driver.lazy import find
from treadle.errors import OptionError, ParseError, Place, TreadleError, UnsupportedError
from treadle.formats.llvm.parser import parse_module
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice
from treadle.passes.manager import Instruments
from treadle.targets.target import Program

LLVM_VERSION: Final = 22
_BITCODE: Final = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
SPIRV: Final = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
PEXE: Final = b"PEXE"
SUFFIXES: Final = (".ll", ".bc", ".spv", ".spvasm", ".pexe")
_SPIRV_ASSEMBLY: Final = re.compile(r"(?:\s|;[^\r\n]*+)*+(?:%\w+\s*=\s*)?Op[A-Z]")
_PTX: Final = re.compile(r"(?:\s|//[^\r\n]*+|/\*.*?\*/)*+\.version\b", re.DOTALL)


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise TreadleError(f"cannot read the file: {error.strerror}", Place(path)) from None


def decode(data: bytes, name: str) -> str:
    if data.startswith(b"\x7fELF"):
        raise UnsupportedError("this is an ELF file, which treadle does not read", Place(name))
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or 0 in data[:2]:
        raise ParseError("this is UTF-16 or binary data: text must be saved as UTF-8", Place(name))
    return data.decode("utf-8-sig", "surrogateescape")


def is_binary(data: bytes) -> bool:
    return data.startswith((*_BITCODE, *SPIRV, PEXE))


def is_ptx(text: str) -> bool:
    return _PTX.match(text) is not None


def read_module(
    data: str | bytes,
    name: str,
    choice: TripleChoice | None = None,
    lazily: bool = False,
    instruments: Instruments | None = None,
) -> Module:
    """A verified module, in a format that is told from the content. `lazily` leaves bitcode's bodies until needed."""
    start = time.perf_counter()
    with PausedCollector():
        module: Module
        if isinstance(data, str):
            module = _read_text(data.removeprefix("\ufeff"), name, choice)
        elif data.startswith(_BITCODE):
            module = find("formats.llvm.bitcode.reader:read_bitcode")(data, name, choice or TripleChoice(), lazily)
        elif data.startswith(SPIRV):
            module = find("formats.spirv.reader:read_spirv")(data, name)
        elif data.startswith(PEXE):
            module = find("formats.pnacl.reader:read_pexe")(data, name)
        else:
            module = _read_text(decode(data, name), name, choice)
        verify_module(module)
        module.is_untouched = True
    if instruments is not None:
        instruments.add_time("read and verify", time.perf_counter() - start)
    return module


def verify_if_touched(module: Module) -> None:
    """For a module that its owner may have built or changed."""
    if not module.is_untouched:
        verify_module(module)


def _read_text(text: str, name: str, choice: TripleChoice | None) -> Module:
    if not is_ptx(text) and _SPIRV_ASSEMBLY.match(text) is None:
        return parse_module(text, name, choice)
    read: Callable[[str, str], Module] = find(
        "formats.ptx.reader:parse_ptx" if is_ptx(text) else "formats.spirv.assembly:read_assembly"
    )
    return read(text, name)


def serialise(module: Module, suffix: str, version: int = LLVM_VERSION) -> bytes:
    """The module as a file of the kind that this suffix names, for that version of LLVM."""
    if suffix not in SUFFIXES:
        raise OptionError(f"cannot write a '{suffix}' file: the suffix must be one of {', '.join(SUFFIXES)}")
    if suffix not in (".ll", ".bc") and version != LLVM_VERSION:
        raise OptionError(f"a '{suffix}' file is for no version of LLVM")
    with PausedCollector():
        if version != LLVM_VERSION:
            module = find("passes.downgrade:downgrade")(module, version)
        data: bytes
        if suffix == ".ll":
            data = find("formats.llvm.printer:print_module")(module).encode("utf-8", "surrogateescape")
        elif suffix == ".bc":
            data = find("formats.llvm.bitcode.writer:write_bitcode")(module, version)
        elif suffix == ".pexe":
            data = find("formats.pnacl.writer:write_pexe")(module)
        else:
            data = file_for(find("driver.pipelines:to_spirv")(module), suffix)
        return data


def file_for(program: Program, suffix: str) -> bytes:
    """What a file with this suffix should hold: the program, or its text."""
    return program.text.encode("utf-8", "surrogateescape") if suffix in (".ll", ".spvasm") else program.data


def respell_spirv(data: bytes, name: str, suffix: str) -> bytes | None:
    """SPIR-V as binary or as assembly, instruction for instruction. None unless both sides are SPIR-V."""
    if suffix not in (".spv", ".spvasm") or data.startswith((*_BITCODE, PEXE)):
        return None
    if not data.startswith(SPIRV):
        if _SPIRV_ASSEMBLY.match(decode(data, name)) is None:
            return None
        data = find("formats.spirv.assembly:assemble")(decode(data, name), name)
    text: str = find("formats.spirv.assembly:disassemble")(data, name)  # which also finds damage
    return data if suffix == ".spv" else text.encode("utf-8", "surrogateescape")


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


def _as_bitcode(module: Module) -> tuple[Callable[[bytes, str], Module], tuple[bytes, str]]:
    """A module pickles so, since its linked lists would overflow the stack."""
    return read_module, (serialise(module, ".bc"), module.name)


copyreg.pickle(Module, _as_bitcode)
