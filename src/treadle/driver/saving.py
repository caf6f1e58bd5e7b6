"""Turns modules and programs into the bytes of a file, whose suffix says the format."""

from __future__ import annotations

from typing import Final

from treadle.driver.collector import PausedCollector
from treadle.driver.lazy import find
from treadle.errors import OptionError
from treadle.formats.table import BITCODE, LLVM_TEXT, LLVM_VERSION, PEXE, SPIRV, SPIRV_TEXT, decode, encode, format_of
from treadle.ir.module import Module
from treadle.targets.target import Program

_WRITTEN: Final = {each.suffix: each for each in (LLVM_TEXT, BITCODE, SPIRV, SPIRV_TEXT, PEXE)}
# By the suffix of a back end's own files: what they hold, and each suffix that they can be written with.
_FORMS: Final[dict[str, tuple[str, tuple[str, ...]]]] = {
    ".ptx": ("PTX", (".ptx", ".cubin", ".fatbin")),
    ".spv": ("SPIR-V", (".spv", ".spvasm")),
    ".bc": ("AMDGPU IR", (".bc", ".ll")),
    ".o": ("an ELF object", (".o", ".obj")),
}
_NEVER_WRITTEN: Final = ".a .co .cu .cuh .dll .dylib .exe .hsaco .lib .ltoir .optixir .pexe .sass .so .wasm".split()


def serialise(module: Module, suffix: str, version: int = LLVM_VERSION) -> bytes:
    """The module as a file of the kind that this suffix names, for that version of LLVM."""
    kind = _WRITTEN.get(suffix)
    if kind is None:
        raise OptionError(f"cannot write a '{suffix}' file: the suffix must be one of {', '.join(_WRITTEN)}")
    if kind not in (LLVM_TEXT, BITCODE) and version != LLVM_VERSION:
        raise OptionError(f"a '{suffix}' file is for no version of LLVM")
    with PausedCollector():
        if kind in (SPIRV, SPIRV_TEXT):
            from treadle.driver.pipelines import to_spirv

            return file_for(to_spirv(module), suffix)
        if version != LLVM_VERSION:
            from treadle.passes.downgrade import downgrade

            module = downgrade(module, version)
        return kind.write(module, version)


def file_for(program: Program, suffix: str) -> bytes:
    """What a file with this suffix should hold: the program, its text, or what NVIDIA's tools make of it."""
    check_suffix(format_of(program.data).suffix, suffix)
    suffix = suffix.lower()
    if suffix in (".cubin", ".fatbin"):
        assembled: bytes = find("driver.assembling:assemble")(program, suffix == ".fatbin")
        return assembled
    return encode(program.text) if suffix in (LLVM_TEXT.suffix, SPIRV_TEXT.suffix) else program.data


def check_suffix(own: str, suffix: str) -> None:
    """Refuses one that names a format which a back end's file, whose `own` suffix is given, cannot take."""
    (what, forms), named = _FORMS[own], suffix.lower()
    if named not in forms and (named in _NEVER_WRITTEN or any(named in others for _, others in _FORMS.values())):
        choice = f"{', '.join(forms[:-1])} or {forms[-1]}"
        raise OptionError(f"{what} cannot be written as a '{suffix}' file: give {choice}")


def respell_spirv(data: bytes, name: str, suffix: str) -> bytes | None:
    """SPIR-V as binary or as assembly, instruction for instruction. None unless both sides are SPIR-V."""
    if _WRITTEN.get(suffix) not in (SPIRV, SPIRV_TEXT) or format_of(data) not in (SPIRV, SPIRV_TEXT):
        return None
    from treadle.formats.spirv.assembly import assemble

    if format_of(data) is SPIRV_TEXT:
        data = assemble(decode(data, name), name)
    text = SPIRV.as_text(data, name)  # which also finds damage
    return data if suffix == SPIRV.suffix else encode(text)
