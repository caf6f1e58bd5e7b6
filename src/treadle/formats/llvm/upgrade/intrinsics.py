"""Gives old intrinsics today's names and arguments, and turns the calls of `llvm.dbg.*` into debug records."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.errors import InvalidIRError
from treadle.formats.llvm.keywords import RECORD_OPERANDS
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, AttributeList
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.intrinsic_index import find_intrinsic
from treadle.ir.intrinsics import full_name
from treadle.ir.metadata import DebugRecord, MDLiteral, MDNode, Metadata
from treadle.ir.module import Function, Module
from treadle.ir.types import METADATA, VOID, Type
from treadle.ir.values import Instruction, MetadataOperand, Value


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


def _move_masked_alignment(call: Instruction, name: str) -> None:
    """It followed the pointer. Zero meant a lane's own."""
    arguments, old, pointer = call.arguments(), call.site.attributes, int(call.type is VOID)
    align, lane = arguments.pop(pointer + 1), (arguments[0] if pointer else call).type.scalar
    if not isinstance(align, ConstantInt) or not lane.is_sized():
        raise InvalidIRError(f"the arguments do not fit {name}", call.loc.place())
    aligned = old.parameter(pointer).adding("align", align.unsigned or call.block.function.module.layout.align_of(lane))
    _recall(call, name, arguments, AttributeList(old.function, old.result, []).with_parameter(pointer, aligned))


def _add_null(call: Instruction, name: str) -> None:
    """An annotation had no arguments of its own."""
    nothing = call.block.function.module.constants.zero(call.operands[1].type)
    _recall(call, name, [*call.arguments(), nothing], call.site.attributes)


def _add_false(call: Instruction, name: str) -> None:
    """Flags that were added later."""
    intrinsic, arguments = find_intrinsic(name), call.arguments()
    assert intrinsic is not None
    missing: list[Value] = [FALSE] * (len(intrinsic.words()) - 1 - len(arguments))
    _recall(call, name, arguments + missing, call.site.attributes)


def _use_cluster_space(call: Instruction, name: str) -> None:
    """A cluster's shared memory had no address space of its own, and a copy through a tensor map had no CTA group."""
    intrinsic, builder = find_intrinsic(name), Builder.before(call)
    assert intrinsic is not None
    type, given = intrinsic.type_at([], builder.module.types), call.arguments()
    given += [builder.i32(0)] * (len(type.fields) - len(given))
    arguments = [builder.cast(op.ADDRSPACECAST, each, type.fields[at]) for at, each in enumerate(given)]
    made = builder.call(builder.module.intrinsic(name, []), arguments)
    made.records, call.records = call.records, None
    made.name, call.name = call.name, ""  # the name stays with the call, as in LLVM
    call.replace_with(builder.cast(op.ADDRSPACECAST, made, call.type))


def _predates_cluster_space(function: Function) -> bool:
    intrinsic, old = function.intrinsic, function.value_type
    if intrinsic is None or not intrinsic.name.startswith(_WITH_CLUSTER_SPACE):
        return False
    new = intrinsic.type_at([], function.module.types)
    wanted = [new.element, *new.fields]
    if ".g2s." in intrinsic.name and "p7" in intrinsic.signature and len(old.fields) < len(new.fields):
        wanted.pop()
    shared = [types.pointer(spaces.SHARED) if each is types.pointer(spaces.SHARED_CLUSTER) else each for each in wanted]
    return old is not new and [old.element, *old.fields] in (wanted, shared)


_WITH_CLUSTER_SPACE: Final = ("llvm.nvvm.mapa.", "llvm.nvvm.cp.async.bulk.")
# The start of the name, the number of parameters in the old form, and how to rewrite a call.
_RETIRED: Final[list[tuple[str, tuple[int, ...], Callable[[Instruction, str], None]]]] = [
    ("llvm.dbg.", (1, 2, 3, 4, 6), _to_record),
    ("llvm.lifetime.", (2,), _drop_size),
    ("llvm.mem", (5,), _move_alignment),
    ("llvm.masked.", (4,), _move_masked_alignment),
    ("llvm.var.annotation", (4,), _add_null),
    ("llvm.ptr.annotation", (4,), _add_null),
    ("llvm.ctlz", (1,), _add_false),
    ("llvm.cttz", (1,), _add_false),
    ("llvm.objectsize", (2, 3), _add_false),
]
_DEBUG_CALLS: Final = [f"llvm.dbg.{kind}" for kind in ("declare", "value", "addr", "assign", "label")]
_RENAMED: Final = {
    "llvm.experimental.vector.reduce.v2.": "llvm.vector.reduce.",
    "llvm.experimental.vector.": "llvm.vector.",
    "llvm.experimental.stepvector": "llvm.stepvector",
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
    """Renames a module's old intrinsics when it is made. Call `rewrite_calls` whenever bodies have been read."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._retired: list[tuple[Function, str, Callable[[Instruction, str], None]]] = []
        self._merged: list[tuple[Function, Function]] = []
        for function in module.functions():
            if function.name.startswith("llvm.") and function.is_declaration and not self._retire(function):
                self._rename(function)

    def _retire(self, function: Function) -> bool:
        if _predates_cluster_space(function):
            self._retired.append((function, function.name, _use_cluster_space))
            self._module.remove(function)
            return True
        parameters = function.value_type.fields
        for start, counts, rewrite in _RETIRED:
            known = function.intrinsic is not None or (function.name in _DEBUG_CALLS and parameters[:1] == [METADATA])
            if known and function.name.startswith(start) and len(parameters) in counts:
                self._retired.append((function, function.name, rewrite))
                self._module.remove(function)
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
                if call.uses and rewrite in (_to_record, _drop_size):
                    break
                rewrite(call, name)
            if function.uses:
                raise InvalidIRError(f"{function} may only be called, and at its own type", function.loc.place())
