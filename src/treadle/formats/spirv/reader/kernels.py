"""The metadata that describes a kernel to OpenCL: its arguments, and its execution modes."""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv import handles, spaces
from treadle.formats.spirv.binary import Operation
from treadle.formats.spirv.builtins import c_name
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.modes import CHANGING_RESULTS, FOR_THE_DRIVER, IR_DEFAULTS
from treadle.formats.spirv.operators import HINTED_TYPES, KERNEL_SIZES
from treadle.formats.spirv.reader.ids import Ids
from treadle.ir import types
from treadle.ir.metadata import MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function, Module
from treadle.ir.types import I32, Type

_ACCESSES: Final = ["read_only", "write_only", "read_write"]
_QUALIFIERS: Final = {"NoWrite": "const", "NoAlias": "restrict", "Volatile": "volatile"}


def numbers_node(module: Module, numbers: list[int]) -> MDNode:
    return MDNode([MDValue(module.constants.integer(I32, number)) for number in numbers])


def _strings_node(texts: list[str]) -> MDNode:
    return MDNode([MDString(text) for text in texts])


def _type_name(type: Type) -> str:
    if handles.is_image(type):
        return handles.image_stem(type) + "_t"
    if type.kind == types.TARGET:
        return handles.PLAIN.get(handles.kind_of(type), "pipe") + "_t"
    if type.kind == types.STRUCT:
        return type.name.replace(".", " ", 1)
    return "bool" if type is types.I1 else c_name(type, False) or "void"


def describe_arguments(ids: Ids, kernel: Function, parameters: list[Operation]) -> None:
    numbers, accesses, names, qualifiers = list[int](), list[str](), list[str](), list[str]()
    for argument, parameter in zip(kernel.arguments, parameters, strict=True):
        type, kind = argument.type, handles.kind_of(argument.type)
        has_access = kind in ("Image", "Pipe") and type.numbers[-1] < len(_ACCESSES)
        numbers.append(spaces.GLOBAL if has_access else type.space)
        accesses.append(_ACCESSES[type.numbers[-1]] if has_access else "none")
        name = _type_name(ids.pointee(parameter, parameter.type) if type.is_pointer else type)
        names.append(name + "*" if type.is_pointer and not argument.attributes.has("byval") else name)
        words = [word for key, word in _QUALIFIERS.items() if ids.decoration(parameter.result, key) is not None]
        qualifiers.append("pipe" if kind == "Pipe" else " ".join(words))
    kernel.metadata += [
        ("kernel_arg_addr_space", numbers_node(ids.module, numbers)),
        ("kernel_arg_access_qual", _strings_node(accesses)),
        ("kernel_arg_type", _strings_node(names)),
        ("kernel_arg_type_qual", _strings_node(qualifiers)),
        ("kernel_arg_base_type", _strings_node(names)),
    ]


def read_mode(ids: Ids, kernel: Function, operation: Operation) -> None:
    """A mode that OpenCL has no metadata for goes into `!spirv.ExecutionMode`."""
    module, modes = ids.module, table("ExecutionMode")
    row, given = modes.numbered(operation.words[1]), operation.words[2:]
    if row is None:
        raise operation.refusal(f"the execution mode {operation.words[1]}")
    if len(given) != row.least:
        raise operation.error("its operands do not fit")
    name = row.name
    if "I" in row.kinds:
        name, given = name.removesuffix("Id"), [ids.number(operation, id) for id in given]
    if name in KERNEL_SIZES:
        kernel.metadata.append((KERNEL_SIZES[name], numbers_node(module, given)))
    elif name == "VecTypeHint" and given[0] & 0xFFFF < len(HINTED_TYPES):
        scalar, lanes = HINTED_TYPES[given[0] & 0xFFFF], given[0] >> 16
        hint = MDValue(module.constants.undef(types.vector(scalar, lanes) if lanes > 1 else scalar))
        kernel.metadata.append(("vec_type_hint", MDNode([hint, *numbers_node(module, [1]).operands])))
    elif name == "ContractionOff":
        module.named_metadata.pop("opencl.enable.FP_CONTRACT", None)
    elif name != "VecTypeHint":
        if name not in {*IR_DEFAULTS, *CHANGING_RESULTS, *FOR_THE_DRIVER}:
            raise operation.refusal(f"the execution mode {name}")
        operands: list[Metadata | None] = [MDValue(kernel)]
        operands += numbers_node(module, [(modes.find(name) or row).number, *given]).operands
        module.named_metadata.setdefault("spirv.ExecutionMode", []).append(MDNode(operands))
