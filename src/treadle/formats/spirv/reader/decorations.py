"""Which decorations are read, and where each may stand. Any other is refused by name."""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv.binary import Operation
from treadle.formats.spirv.builtins import CONVERSIONS
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.operators import ACCESS_CHAINS, PARAMETER_ATTRIBUTES
from treadle.formats.spirv.reader.ids import Ids

HONOURED: Final = (
    "SpecId CPacked BuiltIn Volatile Coherent Constant SaturatedConversion FuncParamAttr FPRoundingMode FPFastMathMode "
    "LinkageAttributes NoContraction Alignment AlignmentId NoSignedWrap NoUnsignedWrap"
).split()
HARMLESS: Final = (
    "RelaxedPrecision Restrict Aliased NonWritable NonReadable Uniform UniformId NonUniform MaxByteOffset "
    "MaxByteOffsetId CounterBuffer UserSemantic UserTypeGOOGLE Binding DescriptorSet Location"
).split()
"""Promises, permissions and remarks: code that ignores them is right."""

_VOLATILE: Final = ("Volatile", "Coherent")
_CASTS: Final = ("CopyObject", "Bitcast", "PtrCastToGeneric", "GenericCastToPtr", "GenericCastToPtrExplicit")


def check_decoration(operation: Operation, at: int) -> None:
    """`at` is the index of the decoration among the operands."""
    name = table("Decoration").name_of(operation.word(at))
    if name == "Offset" or name == "ArrayStride":
        raise operation.refusal(f"an explicit layout ({name})")
    if name not in HONOURED and name not in HARMLESS:
        raise operation.refusal(f"the decoration {name}")
    if name == "FuncParamAttr":
        attribute = table("FunctionParameterAttribute").name_of(operation.word(at + 1))
        if attribute not in PARAMETER_ATTRIBUTES:
            raise operation.refusal(f"the parameter attribute {attribute}")
    if at == 2 and name in HONOURED and name not in _VOLATILE and not name.startswith("Alignment"):
        raise operation.refusal(f"the decoration {name} on a member")


def check_places(ids: Ids) -> None:
    """Refuses a decoration that changes a result, where the reader would not see it."""
    for id, decorations in ids.decorations.items():
        target = ids.definitions[id]
        kind = target.row.name
        if kind == "SpecConstantOp":
            kind = table("Op").name_of(target.words[0])
        for name, operation in decorations.items():
            if name == "BuiltIn":
                fits = kind == "Variable" and table("StorageClass").name_of(target.words[0]) != "Function"
            elif name == "SaturatedConversion" or name == "FPRoundingMode":
                is_default = name == "FPRoundingMode" and operation.words[2] == 0  # to the nearest
                fits = kind in CONVERSIONS or is_default
            else:
                continue
            if not fits and kind != "DecorationGroup":
                raise operation.refusal(f"the decoration {name} on Op{kind}")


def volatile_pointers(ids: Ids, operations: list[Operation]) -> set[int]:
    """The ids of the pointers that may lead into memory which is decorated as volatile or coherent.

    Such a pointer is followed through calls and variables. All of a structure counts if one member does.
    """
    work = [id for id, each in ids.decorations.items() if "Volatile" in each or "Coherent" in each]
    for operation in operations:
        name, words = operation.row.name, operation.words
        if name == "MemberDecorate" and table("Decoration").name_of(words[2]) in _VOLATILE:
            work.append(words[0])
        elif name == "GroupMemberDecorate" and words[0] in work:
            work += words[1::2]
    flows = _flows(operations) if work else {}
    found = set(work)
    while work:
        fresh = [id for id in flows.get(work.pop(), []) if id not in found]
        found.update(fresh)
        work += fresh
    return found


def _flows(operations: list[Operation]) -> dict[int, list[int]]:
    """From each type or pointer to those that are made of it. A negated id is what that pointer or function yields."""
    edges: list[tuple[int, int]] = []
    parameters: dict[int, list[int]] = {}
    function = 0
    for operation in operations:
        if operation.row.name == "Function":
            function = operation.result
        elif operation.row.name == "FunctionParameter":
            parameters.setdefault(function, []).append(operation.result)
    for operation in operations:
        name, words, result = operation.row.name, operation.words, operation.result
        sources = [operation.type] if operation.row.has_type else []
        if name in ACCESS_CHAINS or name in _CASTS or name == "TypeArray":
            sources.append(words[0])
        elif name in ("Phi", "Select", "TypeStruct", "TypePointer", "SpecConstantOp"):
            sources += words[1:] if name == "TypePointer" or name == "SpecConstantOp" else words
        elif name == "Function":
            function = result
        elif name == "Load" or name == "FunctionCall":
            sources.append(-words[0])
            edges += zip(words[1:], parameters.get(words[0], []), strict=False)
        elif name == "Store":
            edges.append((words[1], -words[0]))
        elif name == "ReturnValue":
            edges.append((words[0], -function))
        edges += [(source, result) for source in sources]
    flows: dict[int, list[int]] = {}
    for source, target in edges:
        flows.setdefault(source, []).append(target)
    return flows
