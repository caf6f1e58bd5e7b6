"""The rules of calls, and of the attributes that calls and functions share."""

from __future__ import annotations

import re
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import AttributeList, Attributes
from treadle.ir.constants import Constant, ConstantFloat, ConstantInt, Undef
from treadle.ir.module import Function
from treadle.ir.tables.attributes import ATTRIBUTES
from treadle.ir.types import VOID, Type
from treadle.ir.values import InlineAsm, Instruction, Value

_PLACES: Final = {"f": "a function", "p": "a parameter", "r": "a result"}
_EXCLUSIVE: Final = [
    "byval inalloca preallocated nest byref sret", "byval inalloca preallocated nest byref inreg", "inalloca readonly",
    "sret returned", "zeroext signext noext", "readnone readonly writeonly", "noinline alwaysinline",
    "writable readnone", "writable readonly", "optnone optsize optdebug", "optnone minsize optdebug",
    "sanitize_realtime sanitize_realtime_blocking",
]  # fmt: skip
_RIVALS: Final = {
    name: [other for group in _EXCLUSIVE if name in group.split() for other in group.split() if other != name]
    for name in " ".join(_EXCLUSIVE).split()
}
_ONCE: Final = ("nest", "returned", "sret", "swiftself", "swiftasync", "swifterror")
_UNIQUE_BUNDLES: Final = (
    "deopt funclet gc-transition cfguardtarget ptrauth kcfi preallocated gc-live clang.arc.attachedcall".split()
)
_RANGE: Final = re.compile(r"i(\d{1,8}) (-?\d{1,400}), (-?\d{1,400})")


def check_attributes(attributes: AttributeList, result: Type, parameters: list[Type]) -> str:
    problem = check_set(attributes.function, "f", VOID) or check_set(attributes.result, "r", result)
    if len(attributes.parameters) > len(parameters):
        return "there are attributes for a parameter that does not exist"
    sizes = attributes.function.text("allocsize")
    for index in [] if sizes is None else [int(each) for each in sizes.split(",")]:
        if index >= len(parameters) or not parameters[index].is_int:
            return "'allocsize' must name integer parameters"
    seen = ""
    for index, each in enumerate(attributes.parameters):
        problem = problem or check_set(each, "p", parameters[index])
        if not each.items or (len(each.items) == 1 and each.has("noundef")):
            continue
        for name in _ONCE:
            if each.has(name):
                if name in seen.split():
                    return f"only one parameter may be '{name}'"
                seen += f" {name}"
        if each.has("sret") and (index > 1 or result is not VOID):
            return "'sret' belongs on the first or second parameter of a void function"
        if each.has("inalloca") and index != len(parameters) - 1:
            return "'inalloca' belongs on the last parameter"
        if each.has("returned") and result.scalar.kind != parameters[index].scalar.kind:
            return "a 'returned' parameter must have the result's type"
    return problem


def check_set(attributes: Attributes, place: str, type: Type) -> str:
    if not attributes.items or (attributes.sound_as is type and attributes.sound_in == place):
        return ""
    problem = _check_set(attributes, place, type)
    if not problem:
        attributes.sound_as, attributes.sound_in = type, place
    return problem


def _check_set(attributes: Attributes, place: str, type: Type) -> str:
    for name, argument in attributes.items.items():
        kind = ATTRIBUTES.get(name)
        if kind is None:
            continue
        if place not in kind.places:
            return f"'{name}' cannot be an attribute of {_PLACES[place]}"
        if place != "f" and not kind.describes(type):
            return f"'{name}' cannot be an attribute of {type}"
        for rival in _RIVALS.get(name, ()):
            if attributes.has(rival):
                return f"the attributes '{name}' and '{rival}' exclude each other"
        if argument is not None and not _is_sound_argument(name, argument, type):
            return f"'{name}' cannot have the argument {argument}"
    if attributes.has("optnone") and not attributes.has("noinline"):
        return "'optnone' needs 'noinline'"
    return ""


def _is_sound_argument(name: str, argument: Type | int | str, type: Type) -> bool:
    if isinstance(argument, Type):
        return name == "elementtype" or argument.is_sized()
    if isinstance(argument, int):
        return argument > 0 and (
            not name.startswith("align") or (argument <= 1 << 32 and not argument & (argument - 1))
        )
    if name == "vscale_range":
        low, high = int(argument.partition(",")[0]), int(argument.rpartition(",")[2])
        return low > 0 and (low <= high or high == 0) and not low & (low - 1) and not high & (high - 1)
    if name == "range":
        parts = _RANGE.fullmatch(argument)
        return parts is not None and int(parts[1]) == type.scalar.bits and (parts[2] != parts[3] or parts[2] == "0")
    return bool(argument)


def check_site(call: Instruction) -> str:
    """The rules that depend only on a call's `site` and the types of its arguments."""
    site = call.site
    tags = [bundle[0] for bundle in site.bundles if bundle[0] in _UNIQUE_BUNDLES]
    if len(tags) != len(set(tags)):
        return "a call has two operand bundles of one kind"
    rest = [] if call.callee.name.startswith("llvm.") else site.attributes.parameters[len(call.source_type.fields) :]
    if any(each.has("sret") for each in rest):
        return "a variadic argument cannot be 'sret'"
    if site.convention == "amdgpu_kernel":
        return f"a function under {site.convention} cannot be called"
    return check_attributes(site.attributes, call.type, [argument.type for argument in call.arguments()])


def check_callee(call: Instruction) -> str:
    callee = call.callee
    problem = _check_musttail(call) if call.flags & op.MUSTTAIL else ""
    is_speculatable = call.site.attributes.function.has("speculatable")
    if is_speculatable and not (isinstance(callee, Function) and callee.has_attribute("speculatable")):
        return "a call can be 'speculatable' only if its callee is"
    if isinstance(callee, InlineAsm):
        return problem or _check_assembly(call, callee)
    if isinstance(callee, Function) and (callee.intrinsic is not None or callee.name.startswith("llvm.")):
        return problem or _check_intrinsic_call(call, callee)
    if call.opcode == op.CALL_BR:
        return "callbr is only for inline assembly"
    is_special = call.type is types.TOKEN or call.type is types.METADATA
    for type in call.source_type.fields:
        is_special = is_special or type is types.TOKEN or type is types.METADATA
    return "only an intrinsic can take metadata, or take or give a token" if is_special else problem


def _check_musttail(call: Instruction) -> str:
    function, following = call.block.function, call.next
    if following is not None and following.opcode == op.BITCAST:
        following = following.next
    if following is None or following.opcode != op.RET:
        return "a musttail call must be followed by ret"
    if (
        following.operands
        and following.operands[0] not in (call, call.next)
        and not isinstance(following.operands[0], Undef)
    ):
        return "the result of a musttail call must be returned"
    is_tail_convention = function.convention in ("tailcc", "swifttailcc")
    if call.site.convention != function.convention or not (
        is_tail_convention or call.source_type is function.value_type
    ):
        return "a musttail call must have its caller's type and convention"
    return ""


def _unmet(given: Value, values: range | None) -> str:
    """What an argument that must be a constant should have been."""
    if values is not None and isinstance(given, ConstantInt) and given.value not in values:
        span = f"from {values[0]} to {values[-1]}" if len(values) > 1 else str(values[0])
        return f"{span}, not {given.value}"
    return "" if isinstance(given, (ConstantInt, ConstantFloat)) else "a constant"


def _check_intrinsic_call(call: Instruction, callee: Function) -> str:
    if callee.value_type is not call.source_type:
        return f"{callee} is called at a type other than its own"
    for index, each in enumerate(callee.attributes.parameters):
        if each.has("immarg") and not isinstance(call.operands[index], Constant):
            return f"argument {index + 1} of {callee} must be a constant"
    intrinsic = callee.intrinsic
    if intrinsic is None:
        return ""
    if "#" in intrinsic.signature:
        for index, word in enumerate(intrinsic.words()[1:]):
            wanted = _unmet(call.operands[index], intrinsic.values_for(index)) if word[0] == "#" else ""
            if wanted:
                return f"argument {index + 1} of {callee} must be {wanted}"
    if intrinsic.name.startswith("llvm.lifetime."):
        pointer = call.operands[0]
        if pointer.opcode != op.ALLOCA and not (isinstance(pointer, Undef) and pointer.is_poison):
            return f"{callee} can only mark an alloca"
    if intrinsic.name == "llvm.va_start" and not call.block.function.value_type.variadic:
        return f"{callee} is only for a variadic function"
    if intrinsic.name == "llvm.bswap" and call.type.scalar.bits % 16:
        return "llvm.bswap needs an even number of bytes"
    return f"{callee} cannot be invoked" if call.opcode != op.CALL and intrinsic.name != "llvm.donothing" else ""


def _check_assembly(call: Instruction, assembly: InlineAsm) -> str:
    constraints = assembly.constraints.split(",") if assembly.constraints else []
    outputs = len([each for each in constraints if each.startswith("=") and "*" not in each[:3]])
    labels = len([each for each in constraints if each.startswith("!")])
    inputs = len([each for each in constraints if not each.startswith(("~", "!"))]) - outputs
    result = call.type
    results = 0 if result is VOID else len(result.fields) if result.kind == types.STRUCT else 1
    if results != outputs or (outputs == 1 and result.kind == types.STRUCT):
        return f"the inline assembly has {outputs} outputs, and the call gives {result}"
    if inputs != len(call.source_type.fields) or call.source_type.variadic:
        return f"the inline assembly has {inputs} inputs, and the call passes {len(call.source_type.fields)}"
    if not all(constraints) or any(each[0] == "~" and not each.startswith("~{") for each in constraints):
        return "the inline assembly has a malformed constraint"
    targets = len(call.block.successors()) - 1 if call.opcode == op.CALL_BR else 0
    return "" if labels == targets else f"the inline assembly has {labels} labels, and the call {targets} other targets"
