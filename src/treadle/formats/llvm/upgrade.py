"""Brings what an older LLVM wrote up to date. Both readers use it, so no pass meets an old form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.errors import InvalidIRError
from treadle.formats.llvm.keywords import RECORD_OPERANDS
from treadle.ir import opcodes as op
from treadle.ir.attributes import ACCESSES, NO_ATTRIBUTE_LIST, STRING, Argument, AttributeList, Attributes
from treadle.ir.constants import FALSE, ConstantInt, as_constant
from treadle.ir.intrinsics import find_intrinsic, full_name
from treadle.ir.layout import DataLayout
from treadle.ir.metadata import DebugRecord, MDLiteral, MDNode, Metadata
from treadle.ir.module import Function, GlobalValue, Module
from treadle.ir.rules import accessed_type
from treadle.ir.types import METADATA, PTR, Type
from treadle.ir.values import Block, InlineAsm, Instruction, MetadataOperand, Value

_OLD_ACCESSES: Final = {"readnone": 0, "readonly": op.READS, "writeonly": op.WRITES}
_OLD_LOCATIONS: Final = {
    "argmemonly": ["argmem"],
    "inaccessiblememonly": ["inaccessiblemem"],
    "inaccessiblemem_or_argmemonly": ["argmem", "inaccessiblemem"],
}


def upgrade_attributes(items: dict[str, Argument], of_function: bool) -> Attributes:
    """Makes a set of these attributes, in which `memory` and `captures` have replaced their forerunners."""
    if not of_function:
        if "nocapture" in items:
            del items["nocapture"]
            items["captures"] = "none"
        return Attributes(items)
    access, locations, is_old = op.READS | op.WRITES, [""], False
    for name in [name for name in items if name in _OLD_ACCESSES or name in _OLD_LOCATIONS]:
        del items[name]
        access &= _OLD_ACCESSES.get(name, access)
        locations, is_old = _OLD_LOCATIONS.get(name, locations), True
    if is_old:
        parts = [f"{location}: {ACCESSES[access]}" if location else ACCESSES[access] for location in locations]
        items["memory"] = ", ".join(parts) if access else "none"
    return Attributes(items)


def _dereferenced(expression: MDNode) -> MDNode:
    words = [item.text for item in expression.operands if isinstance(item, MDLiteral)]
    words = words[2:] if words[:2] == ["DW_OP_plus_uconst", "0"] else words
    words.insert(len(words) - 3 if words[-3:-2] == ["DW_OP_LLVM_fragment"] else len(words), "DW_OP_deref")
    return MDNode([MDLiteral(word) for word in words], expression.kind)


def _to_record(call: Instruction, name: str) -> None:
    """llvm.dbg.value and its kin."""
    kind = name.split(".")[2]
    operands: list[Metadata] = [each.metadata for each in call.arguments() if isinstance(each, MetadataOperand)]
    location = call.loc.debug
    if not operands:
        raise InvalidIRError(f"{name} takes metadata", call.loc.place())
    if kind in ("declare", "value") and len(operands) == 2:  # before LLVM 3.6 there was no expression
        operands.append(MDNode([], "DIExpression"))
    if kind != "label" and isinstance(operands[0], MDNode) and operands[0].kind != "DIArgList":
        operands[0] = MDNode([])  # the value was deleted
    expression = operands[-1]
    if kind == "addr" and isinstance(expression, MDNode):
        kind, operands[-1] = "value", _dereferenced(expression)
    offsets = [each for each in call.arguments() if isinstance(each, ConstantInt) and each.value]
    if location is not None and not offsets and len(operands) == RECORD_OPERANDS.get(kind):
        call.records = [*(call.records or []), DebugRecord(kind, operands, location)]
    call.erase()  # which hands its records to the next instruction


def _recall(call: Instruction, name: str, arguments: list[Value], attributes: AttributeList) -> None:
    """Replaces a call by one of today's intrinsic of that name, on these arguments."""
    module = call.block.function.module
    intrinsic = find_intrinsic(name)
    type = module.types.function(call.type, [argument.type for argument in arguments])
    overloads = None if intrinsic is None else intrinsic.overloads(type)
    if intrinsic is None or overloads is None:
        raise InvalidIRError(f"the arguments do not fit {name}", call.loc.place())
    made = call.copy([*arguments, module.intrinsic(intrinsic.name, overloads)])
    made.source_type = type
    made.site = call.site.with_attributes(attributes)
    call.block.insert(made, call)
    made.records, call.records = call.records, None
    call.replace_with(made)


def _drop_size(call: Instruction, name: str) -> None:
    """A lifetime marker now covers a whole alloca, and may mark nothing else."""
    pointer = call.operands[1]
    for _ in range(64):
        is_start = pointer.opcode == op.GEP and all(
            isinstance(i, ConstantInt) and not i.value for i in pointer.operands[1:]
        )
        if is_start or pointer.opcode == op.BITCAST or pointer.opcode == op.ADDRSPACECAST:
            pointer = pointer.operands[0]
    if pointer.opcode != op.ALLOCA:
        call.erase()
        return
    call.flags = 0
    _recall(call, name, [pointer], NO_ATTRIBUTE_LIST)


def _move_alignment(call: Instruction, name: str) -> None:
    """memcpy, memmove and memset took their alignment as an argument."""
    arguments, old = call.arguments(), call.site.attributes
    align = arguments.pop(3)
    attributes = AttributeList(old.function, old.result, old.parameters[:3] + old.parameters[4:])
    for index in (0, 1):
        if isinstance(align, ConstantInt) and align.value and arguments[index].type.is_pointer:
            attributes = attributes.with_parameter(index, attributes.parameter(index).adding("align", align.unsigned))
    _recall(call, name, arguments, attributes)


def _add_false(call: Instruction, name: str) -> None:
    """Flags that were added later."""
    intrinsic, arguments = find_intrinsic(name), call.arguments()
    assert intrinsic is not None
    missing: list[Value] = [FALSE] * (len(intrinsic.words()) - 1 - len(arguments))
    _recall(call, name, arguments + missing, call.site.attributes)


# The start of the name, the number of parameters in the old form, and how to rewrite a call.
_RETIRED: Final[list[tuple[str, tuple[int, ...], Callable[[Instruction, str], None]]]] = [
    ("llvm.dbg.", (1, 2, 3, 4, 6), _to_record),
    ("llvm.lifetime.", (2,), _drop_size),
    ("llvm.mem", (5,), _move_alignment),
    ("llvm.ctlz", (1,), _add_false),
    ("llvm.cttz", (1,), _add_false),
    ("llvm.objectsize", (2, 3), _add_false),
]
_DEBUG_CALLS: Final = [f"llvm.dbg.{kind}" for kind in ("declare", "value", "addr", "assign", "label")]
_OLD: Final = ".old"
_RENAMED: Final = {
    "llvm.experimental.vector.reduce.v2.": "llvm.vector.reduce.",
    "llvm.experimental.vector.reduce.": "llvm.vector.reduce.",
    "llvm.invariant.group.barrier": "llvm.launder.invariant.group",
}


def current_name(name: str, type: Type) -> str:
    """Today's name, with its suffixes, for an intrinsic of this function type."""
    intrinsic = find_intrinsic(name)
    for old, new in _RENAMED.items():
        if intrinsic is None and name.startswith(old):
            intrinsic = find_intrinsic(new + name[len(old) :])
    overloads = intrinsic.overloads(type) if intrinsic is not None and intrinsic.is_overloaded else None
    return name if intrinsic is None or overloads is None else full_name(intrinsic.name, overloads)


class IntrinsicUpgrades:
    """Renames a module's old intrinsics when it is made. Call `rewrite_calls` whenever bodies have been read.

    A declaration with an old signature stays, unused and out of the way of the new one, so that LLVM makes the same
    module of the upgraded file as of the original.
    """

    def __init__(self, module: Module) -> None:
        self._module = module
        self._retired: list[tuple[Function, str, Callable[[Instruction, str], None]]] = []
        self._merged: list[tuple[Function, Function]] = []
        for function in module.functions():
            if function.name.startswith("llvm.") and function.is_declaration and not self._retire(function):
                self._rename(function)

    def _retire(self, function: Function) -> bool:
        parameters = function.value_type.fields
        for start, counts, rewrite in _RETIRED:
            known = function.intrinsic is not None or (function.name in _DEBUG_CALLS and parameters[:1] == [METADATA])
            if known and function.name.startswith(start) and len(parameters) in counts:
                self._retired.append((function, function.name.removesuffix(_OLD), rewrite))
                if rewrite is _to_record:
                    self._module.remove(function)
                elif not function.name.endswith(_OLD):
                    self._module.rename(function, self._module.free_name(function.name + _OLD))
                return True
        return False

    def _rename(self, function: Function) -> None:
        name = current_name(function.name, function.value_type)
        namesake = self._module.symbols.get(name)
        if namesake is None:
            self._module.rename(function, name)
        elif namesake is not function and isinstance(namesake, Function) and namesake.value_type is function.value_type:
            self._merged.append((function, namesake))
            self._module.remove(function)

    def rewrite_calls(self) -> None:
        for function, namesake in self._merged:
            function.replace_uses(namesake)
        for function, name, rewrite in self._retired:
            for call in function.users():
                if call.opcode != op.CALL or call.callee is not function or call.source_type is not function.value_type:
                    break
                if call.uses and rewrite is not _add_false:
                    break
                rewrite(call, name)
            if function.uses:
                raise InvalidIRError(f"{function} may only be called, and at its own type", function.loc.place())


_SCALAR_ANNOTATIONS: Final = {
    "maxclusterrank": "nvvm.maxclusterrank",
    "cluster_max_blocks": "nvvm.maxclusterrank",
    "minctasm": "nvvm.minctasm",
    "maxnreg": "nvvm.maxnreg",
}
_AXIS_ANNOTATIONS: Final = {"maxntid": "nvvm.maxntid", "reqntid": "nvvm.reqntid", "cluster_dim_": "nvvm.cluster_dim"}


def upgrade_annotations(module: Module) -> None:
    """Turns the `nvvm.annotations` that describe a kernel into its convention and attributes."""
    nodes = module.named_metadata.get("nvvm.annotations")
    if nodes is None:
        return
    kept: list[MDNode] = []
    for node in dict.fromkeys(nodes):
        function = node.value_at(0)
        rest = node.operands[:1]
        for index in range(1, len(node.operands), 2):
            if not isinstance(function, Function) or not _apply_annotation(function, node, index):
                rest += node.operands[index : index + 2]
        if len(rest) > 1 and function is not None:
            kept.append(node if len(rest) == len(node.operands) else MDNode(rest))
    module.named_metadata["nvvm.annotations"] = kept


def _apply_annotation(function: Function, node: MDNode, index: int) -> bool:
    key, value, attributes = node.string_at(index), node.value_at(index + 1), function.attributes
    listed = node.operands[index + 1] if index + 1 < len(node.operands) else None
    if key == "grid_constant" and isinstance(listed, MDNode):
        for position in range(len(listed.operands)):
            number = listed.value_at(position)
            if isinstance(number, ConstantInt) and 0 < number.value <= len(function.arguments):
                _add_to_parameter(function, number.value - 1, STRING + "nvvm.grid_constant", "")
        return True
    if not isinstance(value, ConstantInt):
        return False
    count = value.unsigned
    if key == "kernel":
        function.convention = "ptx_kernel" if count else function.convention
    elif key == "align" and count >> 16 == 0:
        function.attributes = attributes.with_result(attributes.result.adding("alignstack", count))
    elif key == "align" and count >> 16 <= len(function.arguments):
        _add_to_parameter(function, (count >> 16) - 1, "alignstack", count & 0xFFFF)
    elif key in _SCALAR_ANNOTATIONS:
        name = STRING + _SCALAR_ANNOTATIONS[key]
        function.attributes = attributes.with_function(attributes.function.adding(name, str(count)))
    elif key[:-1] in _AXIS_ANNOTATIONS and key[-1] in "xyz":
        name, axis = STRING + _AXIS_ANNOTATIONS[key[:-1]], "xyz".index(key[-1])
        sizes = (attributes.function.text(name) or "1").split(",")
        sizes += ["1"] * (axis + 1 - len(sizes))
        sizes[axis] = str(count)
        function.attributes = attributes.with_function(attributes.function.adding(name, ",".join(sizes)))
    else:
        return False
    return True


def _add_to_parameter(function: Function, index: int, name: str, argument: Argument) -> None:
    attributes = function.attributes
    function.attributes = attributes.with_parameter(index, attributes.parameter(index).adding(name, argument))


def upgrade_debug_info(module: Module, values: list[GlobalValue]) -> None:
    """Drops debug info, as LLVM does, unless the module says that it is in the format of LLVM 3.7 and later."""
    version = module.flag("Debug Info Version")
    if isinstance(version, ConstantInt) and version.value == 3:
        return
    for name in [name for name in module.named_metadata if name.startswith("llvm.dbg.")]:
        del module.named_metadata[name]
    for value in values:
        if value.metadata:
            value.metadata = [attachment for attachment in value.metadata if attachment[0] != "dbg"]
        for inst in value.instructions() if isinstance(value, Function) else []:
            inst.records = None
            if inst.loc.debug is not None:
                inst.loc = inst.loc.with_debug(None)


def fill_alignment(inst: Instruction, layout: DataLayout) -> None:
    """Gives an alloca or an access that states no alignment that of its type."""
    type = inst.source_type if inst.opcode == op.ALLOCA else accessed_type(inst)
    if not type.is_sized():
        inst.align = 1  # the verifier refuses it
    elif inst.opcode == op.ALLOCA:
        inst.align = layout.preferred_align(type)
    else:
        inst.align = layout.align_of(type) if inst.atomic is None else layout.store_size(type)


def upgrade_structors(module: Module) -> None:
    """The entries of the lists of constructors and destructors have gained a third field."""
    constants = module.constants
    for name in ("llvm.global_ctors", "llvm.global_dtors"):
        listed = module.symbols.get(name)
        if listed is None or not listed.operands or len(listed.value_type.element.fields) != 2:
            continue
        entry = module.types.struct([*listed.value_type.element.fields, PTR])
        old = [constants.members(each) for each in constants.members(as_constant(listed.operands[0])) or []]
        entries = [constants.aggregate(entry, [*fields, constants.zero(PTR)]) for fields in old if fields]
        listed.value_type = module.types.array(entry, len(entries))
        listed.set_operand(0, constants.aggregate(listed.value_type, entries))


def upgrade_linker_options(module: Module) -> None:
    """They were a module flag before LLVM 5."""
    for flag in module.named_metadata.get("llvm.module.flags", []):
        options = flag.operands[-1] if flag.string_at(1) == "Linker Options" else None
        if isinstance(options, MDNode):
            listed = [option for option in options.operands if isinstance(option, MDNode)]
            module.named_metadata.setdefault("llvm.linker.options", listed)


def upgrade_callbr(call: Instruction, module: Module) -> None:
    """Before LLVM 15, the address of each of a callbr's other targets was also one of its last arguments."""
    assembly, arguments, site = call.callee, call.arguments(), call.site
    count = len([operand for operand in call.operands if isinstance(operand, Block)]) - 1
    kept = len(arguments) - count
    if not isinstance(assembly, InlineAsm) or "!" in assembly.constraints or not 0 <= kept < len(arguments):
        return
    constraints = assembly.constraints.split(",")
    inputs = [at for at, each in enumerate(constraints) if "*" in each[:3] or not each.startswith(("=", "~"))]
    for at in inputs[kept:]:
        constraints[at] = "!" + constraints[at]
    operands = arguments[:kept] + call.operands[len(arguments) : -1]
    call.drop_operands()
    for operand in [*operands, InlineAsm(assembly.template, ",".join(constraints), assembly.options)]:
        call.add_operand(operand)
    call.source_type = module.types.function(call.type, call.source_type.fields[:kept])
    old = site.attributes
    call.site = site.with_attributes(AttributeList(old.function, old.result, old.parameters[:kept]))
