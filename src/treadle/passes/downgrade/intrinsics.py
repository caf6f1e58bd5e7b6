"""LLVM's own intrinsics that an older LLVM lacks, or declares another way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTES, AttributeList
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.layout import is_scalable
from treadle.ir.module import Function, Module, intrinsic_name
from treadle.ir.types import Type
from treadle.ir.values import CallSite, Instruction, Value
from treadle.passes.downgrade.refusal import refusal
from treadle.passes.legalise.legality import Legality
from treadle.passes.legalise.maker import Maker
from treadle.passes.legalise.operations import expand_operation
from treadle.passes.legalise.vectors import reduce_lanes

_ADDED: Final = {
    8: "sadd.sat uadd.sat ssub.sat usub.sat minimum maximum is.constant",
    9: "lround llround lrint llrint fshl fshr",  # the funnel shifts are older, but not known to libNVVM
    10: "ptrmask",
    11: "roundeven expect.with.probability vscale memcpy.inline",
    12: "abs smax smin umax umin sshl.sat ushl.sat fptosi.sat fptoui.sat ubsantrap experimental.noalias.scope.decl "
    "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor vector.reduce.smax "
    "vector.reduce.smin vector.reduce.umax vector.reduce.umin vector.reduce.fmax vector.reduce.fmin "
    "vector.reduce.fadd vector.reduce.fmul",
    13: "arithmetic.fence",
    15: "is.fpclass memset.inline",
    16: "threadlocal.address",
    17: "ldexp frexp vector.reduce.fmaximum vector.reduce.fminimum",
    18: "exp10",
    19: "scmp ucmp tan asin acos atan sinh cosh tanh readsteadycounter",
    20: "atan2 sincos minimumnum maximumnum",
    21: "sincospi modf",
}
_SINCE: Final = {f"llvm.{name}": version for version, names in _ADDED.items() for name in names.split()}
_OVERLOADED_SINCE: Final = {
    "llvm.va_start": 19, "llvm.va_end": 19, "llvm.va_copy": 19, "llvm.stacksave": 18, "llvm.stackrestore": 18,
    "llvm.prefetch": 10,
}  # fmt: skip
_IN_LIBM: Final = "exp10 tan asin acos atan sinh cosh tanh atan2 ldexp".split()


class _OldIntrinsics(Legality):
    def __init__(self, version: int) -> None:
        super().__init__()
        self.version = version

    def supports(self, operation: str, type: Type, flags: int = 0) -> bool:
        return _SINCE.get(operation, 0) <= self.version and not (flags & op.AFN and operation == "llvm.exp2")


def downgrade_intrinsics(module: Module, version: int) -> None:
    legality = _OldIntrinsics(version)
    for function in module.definitions():
        work = function.instructions()
        while work:
            call = work.pop()
            name = intrinsic_name(call)
            if call.parent is None or not name:
                continue
            if _SINCE.get(name, 0) > version or (call.site.bundles and version < 11):
                make = Maker(call)
                _replace(make, legality, name.removeprefix("llvm."), call)
                work += make.made
    for function in module.functions():
        if function.name.startswith(("llvm.", "treadle.")) and not function.uses:
            module.remove(function)


def _replace(make: Maker, legality: _OldIntrinsics, name: str, call: Instruction) -> None:
    arguments, type = call.arguments(), call.type
    found: Value | None
    if name.startswith("vector.reduce.") and not arguments[-1].type.scalable:
        found = reduce_lanes(make, call, arguments[:-1] + make.lanes(arguments[-1]))
    elif type.is_vector and not type.scalable:
        lanes = [make.lanes(each) if each.type.is_vector else [each] * type.count for each in arguments]
        callee = make.module.intrinsic(f"llvm.{name}", [each.scalar for each in _overloads(call)])
        found = make.structure(type, [make.call(callee, list(given), call.flags) for given in zip(*lanes, strict=True)])
    elif name.endswith(".inline"):
        found = make.call(make.module.intrinsic(f"llvm.{name.removesuffix('.inline')}", _overloads(call)), arguments)
        found.site = call.site
    elif name == "threadlocal.address":
        found = arguments[0]
    elif name in _IN_LIBM and type in (types.FLOAT, types.DOUBLE) and arguments[-1].type in (type, types.I32):
        found = _call_library(make, name, call)
    elif type.scalable or name in (
        "vscale",
        "readsteadycounter",
        "ubsantrap",
        "frexp",
        "modf",
        "sincos",
        "sincospi",
        *_IN_LIBM,
    ):
        raise refusal(f"llvm.{name} on {type}", legality.version, call.loc)
    else:
        found = expand_operation(make, legality, call)
    if found is not None:
        call.replace_uses(found)
    call.erase()


def _overloads(call: Instruction) -> list[Type]:
    callee = call.callee
    assert isinstance(callee, Function) and callee.intrinsic is not None
    return callee.intrinsic.overloads(call.source_type) or []


def _call_library(make: Maker, name: str, call: Instruction) -> Value:
    """As the function of C's library, or of libdevice, that the intrinsic stands for."""
    module = make.module
    symbol = ("__nv_" if module.triple.startswith("nvptx") else "") + name + ("f" if call.type is types.FLOAT else "")
    callee = module.symbols.get(symbol) or module.add_function(symbol, call.type, call.source_type.fields)
    return make.call_through(call.source_type, callee, call.arguments(), call.flags & op.FAST)


def restore_old_signatures(module: Module, version: int) -> None:
    """Comes after all else that looks at calls, since these are no longer treadle's intrinsics."""
    for function in module.functions():
        name = "" if function.intrinsic is None else function.intrinsic.name
        if _OVERLOADED_SINCE.get(name, 0) > version:
            if any(each.space for each in [function.result_type, *function.value_type.fields]):
                raise refusal(f"{function}, outside address space 0,", version, function.loc)
            module.rename(function, name)
        elif name == "llvm.objectsize" and version < 9:
            _reshape(function, function.value_type.fields[:3], lambda call: call.operands[:3], 0)
        elif name.startswith("llvm.lifetime."):
            _reshape(function, [types.I64, *function.value_type.fields], _with_size, 1)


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
