"""The rules of globals and of module flags. A problem with a global is worded to follow its name."""

from __future__ import annotations

from typing import Final

from treadle.analysis.verifier.calls import check_attributes
from treadle.analysis.verifier.overloads import check_overloads
from treadle.errors import LimitError
from treadle.ir import types
from treadle.ir.attributes import AttributeList
from treadle.ir.constants import ConstantAggregate, ConstantInt
from treadle.ir.layout import is_scalable
from treadle.ir.limits import MAX_NESTING
from treadle.ir.metadata import MDNode, MDString
from treadle.ir.module import Function, GlobalAlias, GlobalValue, GlobalVariable, Module
from treadle.ir.types import Type
from treadle.ir.typing_rules import is_value_type
from treadle.ir.values import Value

# How a linker treats a module flag. The behaviours are numbered from 1.
_BEHAVIOURS: Final = ["error", "warning", "require", "override", "append", "append unique", "max", "min"]
_BOOLEAN: Final = ("", "true", "false")
_STRING_VALUES: Final[dict[str, tuple[str, ...]]] = {  # where none are listed, the value is a number
    "frame-pointer": ("all", "non-leaf", "non-leaf-no-reserve", "none", "reserved"),
    "no-jump-tables": _BOOLEAN, "no-nans-fp-math": _BOOLEAN, "no-infs-fp-math": _BOOLEAN,
    "no-signed-zeros-fp-math": _BOOLEAN, "patchable-function-entry": (), "patchable-function-prefix": (),
    "warn-stack-size": (),
}  # fmt: skip


def check_global(value: GlobalValue, sound: dict[AttributeList, set[Type]]) -> str:
    """`sound` has the signatures that each list of attributes has been found to fit, and gains this one's."""
    linkage, properties, align = value.linkage, value.properties, value.align
    if value.is_declaration:
        if linkage != "external" and linkage != "extern_weak":
            return f"is only declared, and so cannot be {linkage}"
        if value.comdat is not None:
            return "is only declared, and so cannot be in a comdat"
    elif linkage == "extern_weak":
        return "is defined, and so cannot be extern_weak"
    if value.is_local and ("visibility" in properties or "dll" in properties):
        return f"is {linkage}, and so can have no visibility or DLL storage"
    if properties.get("dll") == "dllimport" and ("preemption" in properties or "visibility" in properties):
        return "is dllimport, and so can be neither dso_local nor hidden"
    if properties.get("dll") == "dllimport" and not value.is_declaration and linkage != "available_externally":
        return "is dllimport, and so cannot be defined here"
    if properties.get("dll") == "dllexport" and properties.get("visibility") == "hidden":
        return "is dllexport, and so cannot be hidden"
    if align & (align - 1) or align > 1 << 32:
        return "has an alignment that is not a power of two up to 2^32"
    if isinstance(value, GlobalVariable):
        return _check_variable(value)
    if linkage == "common" or linkage == "appending":
        return f"is no variable, and so cannot be {linkage}"
    if isinstance(value, Function):
        return _check_function(value) or _check_signature(value, sound)
    assert isinstance(value, GlobalAlias)
    return _check_alias(value)


def _check_variable(variable: GlobalVariable) -> str:
    type, contents, name = variable.value_type, variable.initializer, variable.name
    if not is_value_type(type) or type.kind == types.SPECIAL or is_scalable(type):
        return f"cannot be of type {type}"
    if contents is not None and (contents.type is not type or not type.is_sized()):
        return f"is of type {type}, and cannot be initialised with {contents.type}"
    if variable.linkage == "appending" and type.kind != types.ARRAY:
        return "is appending, and so must be an array"
    if variable.linkage == "common" and (
        variable.is_constant or variable.comdat or not (contents and contents.is_zero())
    ):
        return "is common, and so must be zero, not constant, and in no comdat"
    if name in ("llvm.used", "llvm.compiler.used", "llvm.global_ctors", "llvm.global_dtors"):
        if (contents is not None and variable.linkage != "appending") or variable.uses:
            return "must be appending, and nothing may use it"
        if name.endswith("used") and type.kind == types.ARRAY and contents is not None and type.count:
            members = contents.operands if isinstance(contents, ConstantAggregate) else [contents]
            if not all(isinstance(base := _base_of(member), GlobalValue) and base.name for member in members):
                return "must be an array of pointers to named globals"
        fields = type.element.fields
        if name.endswith("tors") and not (len(fields) in (2, 3) and fields[0] is types.I32 and fields[1].is_pointer):
            return "must be an array of { i32, ptr, ptr }"
    return ""


def _base_of(value: Value) -> Value:
    while value.operands and not isinstance(value, GlobalValue):
        value = value.operands[0]
    return value


def _check_function(function: Function) -> str:
    type, intrinsic = function.value_type, function.intrinsic
    if function.name.startswith("llvm.") or intrinsic is not None:
        if not function.is_declaration:
            return "is an intrinsic, and so cannot be defined"
        problem = check_overloads(intrinsic, type) if intrinsic is not None and function.uses else ""
        if problem:
            return problem
        if len(function.users()) != len(function.uses):
            return "is an intrinsic, and so has no address"
    if function.is_kernel and function.convention != "ptx_kernel" and type.element is not types.VOID:
        return "is a kernel, and so must return void"
    if type.variadic and (function.is_kernel or function.convention in ("fastcc", "coldcc", "ptx_device")):
        return f"is under {function.convention}, and so cannot be variadic"
    if function.is_declaration and "personality" in function.roles:
        return "is only declared, and so cannot have a personality"
    if function.is_declaration and function.attachment("prof") is not None:
        return "is only declared, and so cannot have a profile"
    if function.has_attribute("builtin"):
        return "cannot be 'builtin', which is for calls"
    if function.has_attribute("jumptable") and function.properties.get("unnamed_addr") != "unnamed_addr":
        return "is 'jumptable', and so must be unnamed_addr"
    if function.has_attribute("naked") and any(argument.uses for argument in function.arguments):
        return "is 'naked', and so cannot use its arguments"
    return ""


def _check_signature(function: Function, sound: dict[AttributeList, set[Type]]) -> str:
    type = function.value_type
    if not function.name.startswith("llvm.") and function.intrinsic is None:
        fitting = sound.setdefault(function.attributes, set())
        if type in fitting:
            return ""
        fitting.add(type)
        if any(each.kind == types.SPECIAL and each is not types.VOID for each in [type.element, *type.fields]):
            return "is no intrinsic, and so cannot take or give a label, a token or metadata"
        if any(each.has("immarg") or each.has("elementtype") for each in function.attributes.parameters):
            return "is no intrinsic, and so cannot have an 'immarg' or 'elementtype' parameter"
    for key, allowed in _STRING_VALUES.items():
        given = function.attributes.function.string(key)
        if given is not None and (given not in allowed if allowed else not given.isdecimal()):
            return f'cannot have "{key}"="{given}"'
    problem = check_attributes(function.attributes, type.element, type.fields)
    return f"is invalid: {problem}" if problem else ""


def _check_alias(alias: GlobalAlias) -> str:
    seen: set[Value] = set()
    target: Value = alias
    while isinstance(target, GlobalAlias) and (target is alias or not target.is_ifunc):
        if target in seen:
            return "is an alias of itself"
        if target is not alias and target.is_interposable:
            return f"stands for {target}, which a linker may replace"
        seen.add(target)
        if len(seen) > MAX_NESTING:  # a back end makes one constant of the chain
            raise LimitError(f"{alias} starts a chain past the limit of {MAX_NESTING} aliases", alias.loc.place())
        target = _base_of(target.operands[0])
    if alias.is_ifunc and not (isinstance(target, Function) and target.result_type.is_pointer):
        return "needs a resolver that is a function, and returns a pointer"
    if isinstance(target, GlobalValue):
        is_elsewhere = target.linkage == "available_externally" and alias.linkage != "available_externally"
        if target.is_declaration or is_elsewhere:
            return f"stands for {target}, which is not defined here"
    return "" if target.tracked or target is not alias.operands[0] else "must stand for a global"


def check_module_flags(module: Module) -> str:
    for name in ("llvm.ident", "llvm.commandline"):
        for node in module.named_metadata.get(name, []):
            if len(node.operands) != 1 or not isinstance(node.operands[0], MDString):
                return f"each entry of !{name} must hold one string"
    seen: set[str] = set()
    for flag in module.named_metadata.get("llvm.module.flags", []):
        behaviour, key = flag.value_at(0), flag.string_at(1)
        if len(flag.operands) != 3 or not isinstance(flag.operands[1], MDString):
            return "a module flag is a behaviour, a name and a value"
        if not isinstance(behaviour, ConstantInt) or not 1 <= behaviour.value <= len(_BEHAVIOURS):
            return f"the module flag '{key}' has no known behaviour"
        how = _BEHAVIOURS[behaviour.value - 1]
        if how in ("require", "append", "append unique") and not isinstance(flag.operands[2], MDNode):
            return f"the module flag '{key}' needs a node as its value"
        if how in ("max", "min") and not isinstance(flag.value_at(2), ConstantInt):
            return f"the module flag '{key}' needs an integer as its value"
        if how != "require":
            if key in seen:
                return f"the module flag '{key}' is given twice"
            seen.add(key)
    return ""
