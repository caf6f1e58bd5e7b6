"""NVIDIA's intrinsics, and what marks a kernel, for an older LLVM and for libNVVM."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.attributes import STRING
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant
from treadle.ir.gpu.launches import stated_numbers
from treadle.ir.gpu.nvvm.core import LIBNVVM, NvvmIntrinsic
from treadle.ir.metadata import MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function, Module
from treadle.ir.types import DOUBLE, FLOAT, I32
from treadle.ir.values import Instruction
from treadle.passes.downgrade.assembly import call_as_assembly
from treadle.passes.downgrade.refusal import refusal

_NEW_BARRIER: Final = "llvm.nvvm.barrier.cta.sync.aligned.all"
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
                call_as_assembly(call, row)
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
