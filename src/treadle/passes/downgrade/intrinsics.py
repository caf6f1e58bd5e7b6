"""LLVM's own intrinsics that an older LLVM lacks, or declares another way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTES, AttributeList
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.intrinsic_index import find_intrinsic
from treadle.ir.layout import is_scalable
from treadle.ir.module import Function, Module, intrinsic_name
from treadle.ir.types import Type
from treadle.ir.values import CallSite, Instruction, Value
from treadle.passes.downgrade.refusal import refusal
from treadle.passes.legalise.legality import Legality
from treadle.passes.legalise.operations import expand_operation
from treadle.passes.legalise.portable import EXPANSIONS
from treadle.passes.legalise.vectors import reduce_lanes

_HAVE_NO_EXPANSION: Final = "vscale readsteadycounter ubsantrap frexp modf sincos sincospi".split()


def _library_function(operation: str) -> str:
    """The function of C's library, or of libdevice, that serves instead. libNVVM needs it for all but two."""
    row = find_intrinsic(operation)
    if row is None:
        return "fmod" if operation == "frem" else ""
    return "" if operation in ("llvm.sqrt", "llvm.fma") else row.c_name


class _OldIntrinsics(Legality):
    def __init__(self, module: Module, version: int) -> None:
        super().__init__()
        self.version = version
        self.is_nvvm = module.triple.startswith("nvptx")

    def supports(self, operation: str, type: Type, flags: int = 0) -> bool:
        if self.is_nvvm and self.version < 14:
            is_odd = operation.endswith(".with.overflow") and type.bits not in (16, 32, 64)
            if is_odd or _library_function(operation):
                return False
        row = find_intrinsic(operation)
        return row is None or row.since <= self.version


def downgrade_intrinsics(module: Module, version: int) -> None:
    legality = _OldIntrinsics(module, version)
    for function in module.definitions():
        work = function.instructions()
        while work:
            inst = work.pop()
            name = "frem" if inst.opcode == op.FREM else intrinsic_name(inst)
            if inst.parent is None or not name:
                continue
            if not legality.supports(name, inst.operands[0].type) or (inst.site.bundles and version < 11):
                make = Expander.before(inst)
                found = _replacement(make, legality, name.removeprefix("llvm."), inst)
                if found is not None:
                    inst.replace_uses(found)
                inst.erase()
                work += make.made
    for value in list(module.globals):  # libNVVM refuses a weak declaration, even one that nothing uses
        is_unwanted = value.name.startswith(("llvm.", "treadle.")) or (legality.is_nvvm and version < 14)
        if is_unwanted and value.is_declaration and not value.uses and value.handles is None:
            module.remove(value)


def _replacement(make: Expander, legality: _OldIntrinsics, name: str, inst: Instruction) -> Value | None:
    arguments, type = inst.arguments() if inst.opcode == op.CALL else inst.operands.copy(), inst.type
    if f"llvm.{name}" in EXPANSIONS:
        return EXPANSIONS[f"llvm.{name}"](make, inst)
    if name.startswith("vector.reduce.") and not arguments[-1].type.scalable:
        return reduce_lanes(make, inst, arguments[:-1] + make.lanes(arguments[-1]))
    if type.is_vector and not type.scalable:
        columns = [make.lanes(each) if each.type.is_vector else [each] * type.count for each in arguments]
        return make.structure(type, [_one_lane(make, name, inst, list(given)) for given in zip(*columns, strict=True)])
    if name.endswith(".inline"):
        made = make.call(make.module.intrinsic(f"llvm.{name.removesuffix('.inline')}", _overloads(inst)), arguments)
        made.site = inst.site
        return None
    if name == "threadlocal.address":
        return arguments[0]
    function = _library_function(intrinsic_name(inst) or name)
    if function and type.is_float and type.bits <= 64 and arguments[-1].type in (type, types.I32):
        return _call_library(make, ("__nv_" if legality.is_nvvm else "") + function, type, arguments)
    if function or name in _HAVE_NO_EXPANSION or any(each.type.is_vector for each in arguments):
        raise refusal(f"llvm.{name} on {type}", legality.version, inst.loc)
    return expand_operation(make, legality, inst)


def _one_lane(make: Expander, name: str, inst: Instruction, arguments: list[Value]) -> Value:
    if inst.opcode == op.FREM:
        return make.binary(op.FREM, arguments[0], arguments[1], inst.flags)
    return make.intrinsic(f"llvm.{name}", [each.scalar for each in _overloads(inst)], arguments, inst.flags & op.FAST)


def _overloads(call: Instruction) -> list[Type]:
    callee = call.callee
    assert isinstance(callee, Function) and callee.intrinsic is not None
    return callee.intrinsic.overloads(call.source_type) or []


def _call_library(make: Expander, name: str, type: Type, arguments: list[Value]) -> Value:
    module, wide = make.module, type if type is types.DOUBLE else types.FLOAT
    given = [make.cast(op.FPEXT, each, wide) if each.type is type else each for each in arguments]
    symbol, parameters = name if wide is types.DOUBLE else f"{name}f", [each.type for each in given]
    own = module.symbols.get(symbol)
    if own is not None and own.is_local and not name.startswith("__nv_"):  # libdevice's are local once it is linked
        module.rename(own, module.free_name(symbol))
    callee = module.symbols.get(symbol) or module.add_function(symbol, wide, parameters)
    return make.cast(op.FPTRUNC, make.call_through(module.types.function(wide, parameters), callee, given), type)


def restore_old_signatures(module: Module, version: int) -> None:
    """Comes after all else that looks at calls, since these are no longer treadle's intrinsics."""
    for function in module.functions():
        row = function.intrinsic
        name = "" if row is None else row.name
        if row is not None and row.overloaded_since > version:
            if any(each.space for each in [function.result_type, *function.value_type.fields]):
                raise refusal(f"{function}, outside address space 0,", version, function.loc)
            module.rename(function, name)
        elif name == "llvm.objectsize" and version < 9:
            _reshape(function, function.value_type.fields[:3], lambda call: call.operands[:3], 0)
        elif name.startswith("llvm.lifetime."):
            _reshape(function, [types.I64, *function.value_type.fields], _with_size, 1)
        elif name in ("llvm.masked.load", "llvm.masked.store", "llvm.masked.gather", "llvm.masked.scatter"):
            fields, at = function.value_type.fields, 2 if function.result_type is types.VOID else 1
            _reshape(function, [*fields[:at], types.I32, *fields[at:]], _with_alignment, 4)


def _with_alignment(call: Instruction) -> list[Value]:
    arguments, pointer = call.arguments(), int(call.type is types.VOID)
    arguments.insert(
        pointer + 1, Builder.before(call).i32(call.site.attributes.parameter(pointer).number("align") or 1)
    )
    return arguments


def _with_size(call: Instruction) -> list[Value]:
    module, pointer = call.block.function.module, call.operands[0]
    count = pointer.operands[0] if pointer.opcode == op.ALLOCA and not is_scalable(pointer.source_type) else None
    size = module.layout.size_of(pointer.source_type) * count.unsigned if isinstance(count, ConstantInt) else -1
    return [module.constants.integer(types.I64, size), pointer]


def _reshape(
    old: Function, parameters: list[Type], arguments: Callable[[Instruction], list[Value]], added: int
) -> None:
    module, name = old.module, old.name
    module.rename(old, "")
    new = module.add_function(name, old.result_type, parameters)
    for call in old.users():
        made = Builder.before(call).call(new, arguments(call))
        given = call.site.attributes
        kept = ([NO_ATTRIBUTES] * added + given.parameters)[: len(parameters)]
        made.site = CallSite(AttributeList(given.function, given.result, kept))
        call.replace_with(made)
    module.remove(old)
