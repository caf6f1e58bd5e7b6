"""NVIDIA's intrinsics, and what marks a kernel, for an older LLVM and for libNVVM."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, STRING, Argument, Attributes
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant
from treadle.ir.gpu.launches import stated_numbers
from treadle.ir.gpu.nvvm.core import LIBNVVM, NvvmIntrinsic
from treadle.ir.gpu.nvvm.templates import template_of
from treadle.ir.metadata import MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function, Module
from treadle.ir.types import DOUBLE, FLOAT, I1, I16, I32, I64, Type
from treadle.ir.values import CallSite, InlineAsm, Instruction
from treadle.passes.downgrade.refusal import refusal

_NEW_BARRIER: Final = "llvm.nvvm.barrier.cta.sync.aligned.all"
_CONSTRAINTS: Final = {FLOAT: "f", DOUBLE: "d", I1: "b", I16: "h", I32: "r", I64: "l"}
_COUNTS: Final = ("minctasm", "maxnreg", "maxclusterrank")
_EXTENTS: Final = {"maxntid": "maxntid", "reqntid": "reqntid", "cluster_dim": "cluster_dim_"}
_LIBNVVM_LAYOUT: Final = (
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-"
    "v64:64:64-v128:128:128-n16:32:64"
)


def downgrade_nvvm_calls(module: Module, version: int) -> None:
    for function in module.functions():
        row = function.intrinsic
        if function.name.startswith("treadle.") and function.uses:
            raise refusal(f"treadle's own builtin {function}", version, function.loc)
        if not isinstance(row, NvvmIntrinsic) or not row.ptx:
            continue
        stays = version == LIBNVVM if row.is_only_in_libnvvm else row.since <= version
        for call in [] if stays else function.users():
            first = call.operands[0]
            if row.name == _NEW_BARRIER and isinstance(first, Constant) and first.is_zero():
                Builder.before(call).intrinsic("llvm.nvvm.barrier0", [], [])
                call.erase()
            else:
                _as_assembly(call, row, version)
    for function in module.definitions() if version < 9 and module.triple.startswith("nvptx") else []:
        for inst in function.instructions():
            if inst.opcode == op.ATOMIC_RMW:
                _as_old_atomic(inst)


def _as_old_atomic(inst: Instruction) -> None:
    names = {"fadd": f"add.f{inst.type.bits}", "uinc_wrap": "inc.32", "udec_wrap": "dec.32"}
    name = names.get(op.RMW_OPERATIONS[inst.predicate])
    is_relaxed = inst.atomic is not None and inst.atomic.ordering == op.MONOTONIC
    if name is not None and is_relaxed and inst.type in (I32, FLOAT, DOUBLE):
        builder = Builder.before(inst)
        inst.replace_with(builder.intrinsic(f"llvm.nvvm.atomic.load.{name}", [inst.address.type], inst.operands.copy()))


def _carrier(module: Module, type: Type) -> Type:
    """The type in which a value enters or leaves inline assembly."""
    return type if type in _CONSTRAINTS else types.integer(module.layout.bits_of(type))


def _as_assembly(call: Instruction, row: NvvmIntrinsic, version: int) -> None:
    builder, module, result = Builder.before(call), call.block.function.module, call.type
    outputs = [] if result is types.VOID else result.fields or [result]
    carriers = [_carrier(module, type) for type in outputs + call.source_type.fields]
    if not all(type in _CONSTRAINTS for type in carriers) or (len(outputs) > 1 and carriers[: len(outputs)] != outputs):
        raise refusal(row.name, version, call.loc)
    letters = [("=" if at < len(outputs) else "") + _CONSTRAINTS[type] for at, type in enumerate(carriers)]
    for at, word in enumerate(row.words()[1:], len(outputs)):
        letters[at] = "n" if word in ("#i16", "#i32", "#i64") else letters[at]
    letters += ["~{memory}"] if row.effects & (op.READS | op.WRITES) else []
    arguments = [
        builder.cast(op.PTRTOINT if each.type.is_pointer else op.BITCAST, each, _carrier(module, each.type))
        for each in call.arguments()
    ]
    signature = module.types.function(carriers[0] if len(outputs) == 1 else result, carriers[len(outputs) :])
    assembly = InlineAsm(template_of(row, call), ",".join(letters), ["sideeffect"] if row.effects else [])
    made = builder.call_through(signature, assembly, arguments)
    names = ["nounwind", *(["convergent"] if row.effects & op.CONVERGENT else [])]
    items: dict[str, Argument] = dict.fromkeys(names)
    made.site = CallSite(
        NO_ATTRIBUTE_LIST.with_function(Attributes(items if row.effects else items | {"memory": "none"}))
    )
    call.replace_with(builder.cast(op.INTTOPTR if result.is_pointer else op.BITCAST, made, result))


def downgrade_kernels(module: Module, version: int) -> None:
    """Says in `nvvm.annotations` what today's IR says with a convention and attributes."""
    nodes = module.named_metadata.setdefault("nvvm.annotations", [])
    for function in module.functions():
        nodes += [MDNode([MDValue(function), MDString(key), item]) for key, item in _annotations(function, version)]
        if version < 14 and function.convention in ("ptx_kernel", "ptx_device"):
            function.convention = ""
    if version < 14:
        module.named_metadata["nvvmir.version"] = [
            MDNode([_number(module, each) for each in (2, 0, *_debug_version(module))])
        ]
        if module.layout.pointer_bits() == module.layout.pointer_bits(3) == 64:
            module.set_target("nvptx64-nvidia-cuda", _LIBNVVM_LAYOUT)


def _debug_version(module: Module) -> list[int]:
    return [3, 1] if "llvm.dbg.cu" in module.named_metadata else []


def _number(module: Module, value: int) -> MDValue:
    return MDValue(module.constants.integer(I32, value))


def _annotations(function: Function, version: int) -> list[tuple[str, Metadata]]:
    attributes, module = function.attributes, function.module
    numbers = [("kernel", 1)] if function.convention == "ptx_kernel" and version < 20 else []
    for key in [*_COUNTS, *_EXTENTS] if version < 21 else []:
        names = [key] if key in _COUNTS else [_EXTENTS[key] + axis for axis in "xyz"]
        numbers += list(zip(names, stated_numbers(function, f"nvvm.{key}", len(names)), strict=False))
        attributes = attributes.with_function(attributes.function.without(f"{STRING}nvvm.{key}"))
    function.attributes = attributes
    for index, each in enumerate([attributes.result, *attributes.parameters] if version < 19 else []):
        if each.has("alignstack"):
            numbers.append(("align", index << 16 | each.number("alignstack")))
    found: list[tuple[str, Metadata]] = [(key, _number(module, number)) for key, number in numbers]
    constant = [
        each.index + 1 for each in function.arguments if each.attributes.string("nvvm.grid_constant") is not None
    ]
    return [*found, ("grid_constant", MDNode([_number(module, index) for index in constant]))] if constant else found
