"""Reads SPIR-V for the Kernel execution model as IR. The result is for the verifier to check, as any reader's is."""

from __future__ import annotations

from typing import Final

from treadle.errors import InvalidIRError, OptionError, ParseError, UnsupportedError
from treadle.formats.spirv.binary import Binary, Operation, WordSource
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.modes import CHANGING_RESULTS
from treadle.formats.spirv.opencl import call_builtin, drop_unused_sampling
from treadle.formats.spirv.opencl.forms import EXACT
from treadle.formats.spirv.operators import EXTENSIONS
from treadle.formats.spirv.reader.bodies import is_debug_info
from treadle.formats.spirv.reader.declarations import Declarations
from treadle.formats.spirv.reader.decorations import check_decoration, check_places, volatile_pointers
from treadle.formats.spirv.reader.functions import Functions
from treadle.formats.spirv.reader.ids import Ids
from treadle.formats.spirv.reader.kernels import numbers_node, read_mode
from treadle.formats.spirv.variables import are_only_read, replace_variables
from treadle.ir.module import Module
from treadle.ir.types import Type

_TRIPLES: Final = {"Physical32": "spir-unknown-unknown", "Physical64": "spir64-unknown-unknown"}
_ANNOTATIONS: Final = ("Name", "Decorate", "DecorateId", "DecorateString", "MemberDecorate", "MemberDecorateString")
_REMARKS: Final = (
    "Nop Capability Extension ExtInstImport MemoryModel String Source SourceContinued SourceExtension MemberName "
    "ModuleProcessed DecorationGroup GroupMemberDecorate Line NoLine"
).split()
_OPENCL_C: Final = 3


def read_spirv(
    data: bytes, name: str, environment: str = EXACT, specialisations: dict[int, tuple[Type, int]] | None = None
) -> Module:
    """`environment` says how builtins are spelt: see `opencl/forms.py`. A specialisation is a type and its bits."""
    return read_binary(Binary(data, WordSource(name)), environment, specialisations)


def read_binary(
    binary: Binary, environment: str = EXACT, specialisations: dict[int, tuple[Type, int]] | None = None
) -> Module:
    module = _Reader(binary, environment, False).run(specialisations or {})
    if not are_only_read(module):  # a built-in variable's address is passed about, so it must be that of real memory
        module = _Reader(binary, environment, True).run(specialisations or {})
    replace_variables(module, lambda make, it: call_builtin(make, it, environment))
    drop_unused_sampling(module)
    return module


class _Reader:
    def __init__(self, binary: Binary, environment: str, copies_inputs: bool) -> None:
        self.binary = binary
        self.module = Module(binary.source.name)
        self.ids = Ids(self.module, environment, copies_inputs)
        self.entries: list[Operation] = []
        self.modes: list[Operation] = []

    def run(self, specialisations: dict[int, tuple[Type, int]]) -> Module:
        ids, operations = self.ids, self.binary.operations
        self._check_kind()
        for operation in operations:
            if operation.result and ids.definitions.setdefault(operation.result, operation) is not operation:
                raise operation.error(f"%{operation.result} is defined twice")
        first = next((at for at, each in enumerate(operations) if each.row.name == "Function"), len(operations))
        rest = [operation for operation in operations[:first] if not self._annotate(operation)]
        check_places(ids)
        ids.volatile = volatile_pointers(ids, operations)
        ids.rounds_otherwise = any(table("ExecutionMode").name_of(it.words[1]) in CHANGING_RESULTS for it in self.modes)
        numbered = {each["SpecId"].words[2] for each in ids.decorations.values() if "SpecId" in each}
        for number in specialisations:
            if number not in numbered:
                raise OptionError(f"the module has no specialisation constant {number}")
        reserved = {entry.string(2)[0] for entry in self.entries}
        reserved |= {ids.linkage(id)[0] for id in ids.decorations}
        declarations = Declarations(ids, specialisations, reserved - {""})
        for operation in rest:
            try:
                if not is_debug_info(ids, operation) and not declarations.read(operation):
                    raise operation.error("it cannot stand outside a function")
            except InvalidIRError as error:
                raise operation.error(error.message) from None
        functions = Functions(ids, declarations, self.entries)
        functions.read(operations[first:])
        for operation in self.modes:
            if not functions.kernels.get(operation.words[0]):
                raise operation.error(f"%{operation.words[0]} is no entry point")
            for kernel in functions.kernels[operation.words[0]]:
                read_mode(ids, kernel, operation)
        return self.module

    def _check_kind(self) -> None:
        """Refuses a shader or an extension by its name, before anything that follows from it is met."""
        binary, model = self.binary, None
        for operation in binary.operations:
            name = operation.row.name
            if name == "EntryPoint" and table("ExecutionModel").name_of(operation.words[0]) != "Kernel":
                kind = table("ExecutionModel").name_of(operation.words[0])
                message = f"this is a {kind} shader, for Vulkan or OpenGL: only OpenCL's Kernel model is supported"
                raise UnsupportedError(message, binary.source.place(operation.at))
            if name == "MemoryModel":
                model = operation
            elif name == "Function":
                break
        for operation in binary.operations:
            if operation.row.name == "Extension" and operation.string(0)[0] not in EXTENSIONS:
                raise operation.refusal(f"the extension {operation.string(0)[0]}")
        if binary.unknown is not None:
            raise binary.unknown
        if model is None:
            raise ParseError("the module has no OpMemoryModel, or is cut short", binary.source.place(binary.size))
        addressing = table("AddressingModel").name_of(model.words[0])
        memory = table("MemoryModel").name_of(model.words[1])
        if addressing not in _TRIPLES or memory != "OpenCL":
            raise model.refusal(f"{addressing} addressing with the {memory} memory model, as in a Vulkan shader,")
        self.module.set_target(_TRIPLES[addressing])
        self.module.named_metadata["opencl.enable.FP_CONTRACT"] = []

    def _annotate(self, operation: Operation) -> bool:
        """Whether it is one of the instructions that come before the declarations."""
        name, words, ids = operation.row.name, operation.words, self.ids
        if name in _ANNOTATIONS:
            self._check_defined(operation, words[0])
            if name == "Name":
                ids.names[words[0]] = operation.string(1)[0]
                return True
            check_decoration(operation, 2 if "Member" in name else 1)
            if name.startswith("Decorate"):
                ids.decorate(operation)
        elif name == "GroupDecorate":
            for target in words[1:]:
                self._check_defined(operation, target)
                ids.decorations.setdefault(target, {}).update(ids.decorations.get(words[0], {}))
        elif name == "EntryPoint":
            if self._check_defined(operation, words[1]).row.name != "Function":
                raise operation.error(f"%{words[1]} is no function")
            self.entries.append(operation)
        elif name == "ExecutionMode" or name == "ExecutionModeId":
            self.modes.append(operation)
        elif name == "Source":
            self._describe_source(words[0], words[1])
        else:
            return name in _REMARKS
        return True

    def _check_defined(self, user: Operation, id: int) -> Operation:
        found = self.ids.definitions.get(id)
        if found is None:
            raise user.error(f"%{id} is never defined: the module is inconsistent, or cut short")
        return found

    def _describe_source(self, language: int, version: int) -> None:
        module = self.module
        module.named_metadata["spirv.Source"] = [numbers_node(module, [language, version])]
        if language == _OPENCL_C:
            module.named_metadata["opencl.ocl.version"] = [
                numbers_node(module, [version // 100000, version // 1000 % 100])
            ]
