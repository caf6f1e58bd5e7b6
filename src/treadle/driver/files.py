"""Reads modules in whatever format they come, and writes files whole or not at all."""

from __future__ import annotations

import copyreg
import os
import re
import time
from collections.abc import Callable

from treadle.analysis.verifier import verify_module
from treadle.driver.collector import PausedCollector
from treadle.errors import Place, TreadleError, UnsupportedError
from treadle.formats.table import BITCODE, LLVM_TEXT, LLVM_VERSION, encode, format_of
from treadle.ir.module import Module
from treadle.ir.triples import TripleChoice
from treadle.passes.manager import Instruments


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise TreadleError(f"cannot read the file: {error.strerror}", Place(path)) from None


def is_cuda(data: str | bytes, name: str) -> bool:
    """CUDA C++ is told by its file's suffix, or by a kernel's definition, which no line of LLVM's text looks like."""
    if name.lower().endswith((".cu", ".cuh")):
        return not format_of(data).magic
    has_word = b"__global__" in data if isinstance(data, bytes) else "__global__" in data
    kernel = rb"(?m)^(?!\s*module asm)[^;\n@%!]*\b__global__\s+\w"
    return has_word and format_of(data) is LLVM_TEXT and re.search(kernel, encode(data)) is not None


def read_module(
    data: str | bytes,
    name: str,
    choice: TripleChoice | None = None,
    lazily: bool = False,
    instruments: Instruments | None = None,
) -> Module:
    """A verified module, in a format that is told from the content. `lazily` leaves bitcode's bodies until needed."""
    if is_cuda(data, name):
        raise UnsupportedError("this is CUDA C++, which only compile, explain, run and Kernel take", Place(name))
    start = time.perf_counter()
    with PausedCollector():
        module = format_of(data).read(data, name, choice or TripleChoice(), lazily)
        verify_module(module)
        module.is_untouched = True
    if instruments is not None:
        instruments.add_time("read and verify", time.perf_counter() - start)
    return module


def verify_if_touched(module: Module) -> None:
    """For a module that its owner may have built or changed."""
    if not module.is_untouched:
        verify_module(module)


def write_file(path: str, data: bytes) -> None:
    write_files({path: data})


def write_files(contents: dict[str, bytes]) -> None:
    """Replaces files once all are written, so a failure leaves the old ones. A device or a pipe is just written."""
    written: dict[str, str] = {}
    try:
        for path, data in contents.items():
            real = os.path.realpath(path)
            if os.path.isfile(real) or not os.path.exists(path):
                written[path] = os.path.join(os.path.dirname(real), f".treadle-{os.urandom(8).hex()}")
            with open(written.get(path, path), "wb") as file:
                file.write(data)
            if path in written and os.path.exists(real):
                os.chmod(written[path], os.stat(real).st_mode)
        for path, temporary in written.items():
            os.replace(temporary, os.path.realpath(path))
    except OSError as error:
        raise TreadleError(f"cannot write the file: {error.strerror}", Place(path)) from None
    finally:
        for temporary in filter(os.path.exists, written.values()):
            os.unlink(temporary)


def _as_bitcode(module: Module) -> tuple[Callable[[bytes, str], Module], tuple[bytes, str]]:
    """A module pickles so, since its linked lists would overflow the stack."""
    with PausedCollector():
        return read_module, (BITCODE.write(module, LLVM_VERSION), module.name)


copyreg.pickle(Module, _as_bitcode)
