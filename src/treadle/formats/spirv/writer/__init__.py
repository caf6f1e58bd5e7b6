"""Writes IR as SPIR-V. The IR must be legal for it, as `targets/spir` leaves it; whatever is not gets refused."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointees import Pointees
from treadle.formats.spirv import binary, handles
from treadle.formats.spirv.builtins import builtin_declared
from treadle.formats.spirv.writer.bodies import FunctionWriter
from treadle.formats.spirv.writer.calls import Calls
from treadle.formats.spirv.writer.code import Code
from treadle.formats.spirv.writer.constants import Constants
from treadle.formats.spirv.writer.kernels import EntryPoint, numbers_of
from treadle.formats.spirv.writer.needs import Needs, Settings
from treadle.formats.spirv.writer.output import Output
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, Module
from treadle.ir.values import Value

_NO_WRAP: Final = "SPV_KHR_no_integer_wrap_decoration"


def _is_function(function: Function) -> bool:
    """Whether it is written as a function, and is no instruction or intrinsic."""
    name = function.name
    if not function.is_declaration:
        return True
    if not function.uses or name.startswith(("llvm.", "treadle.")) or name == handles.SAMPLER_INITIALISER:
        return False
    return builtin_declared(function) is None and not function.value_type.variadic


def write_spirv(module: Module, settings: Settings) -> bytes:
    out = Output(settings)
    constants, pointees, calls = Constants(out, module), Pointees(module), Calls()
    functions = [function for function in module.functions() if _is_function(function)]
    ids = {function: out.fresh() for function in functions}
    constants.write_variables()
    written: dict[Function, Code] = {}
    for function in [each for each in functions if each.is_declaration] + module.definitions():
        if function.value_type.variadic:
            out.loc = function.loc
            raise out.refusal(f"the variadic function {function}")
        code = written[function] = Code(out, constants, pointees, ids)
        FunctionWriter(code, calls, function).write()
    stated: dict[Value | None, list[MDNode]] = {}
    for node in module.named_metadata.get("spirv.ExecutionMode", []):
        stated.setdefault(node.value_at(0), []).append(node)
    modes: list[int] = []
    entries = [
        EntryPoint(each, written, stated.get(each, []), modes) for each in module.definitions() if each.is_kernel
    ]
    words = _head(module, out, entries) + modes + out.strings + _source(module, out)
    words += out.names + out.decorations + out.declarations
    for code in written.values():
        words += code.words
    return binary.pack(words)


def _head(module: Module, out: Output, entries: list[EntryPoint]) -> list[int]:
    """From the header to the entry points."""
    bits = module.layout.pointer_bits()
    if bits not in (32, 64):
        raise out.refusal(f"a pointer of {bits} bits")
    model = [out.enumerant("AddressingModel", f"Physical{bits}"), out.enumerant("MemoryModel", "OpenCL")]
    out.capability("Addresses")  # others may imply these two, but drivers look for them
    out.capability("Kernel")
    if not entries:
        out.capability("Linkage")
    needs = Needs(out.settings, out.used, out.least_version)
    if out.hints and (needs.version >= 4 or _NO_WRAP in out.settings.extensions):
        out.decorations += out.hints
        if needs.version < 4:
            out.extensions[_NO_WRAP] = None
    words = binary.header(needs.version, out.bound)
    for capability in sorted(needs.capabilities):
        out.write(words, "Capability", [capability])
    for extension in sorted(needs.extensions | out.extensions):
        out.write(words, "Extension", binary.string_words(extension))
    words += out.imports
    out.write(words, "MemoryModel", model)
    for entry in entries:
        entry.write(words, needs.version)
    return words


def _source(module: Module, out: Output) -> list[int]:
    words: list[int] = []
    for node in module.named_metadata.get("opencl.ocl.version", [])[:1]:
        numbers = numbers_of(node)
        if len(numbers) == 2 and max(numbers) < 100:
            out.write(
                words, "Source", [out.enumerant("SourceLanguage", "OpenCL_C"), numbers[0] * 100000 + numbers[1] * 1000]
            )
    return words
