"""Makes kernels fit OpenCL's environment, which allows less than SPIR-V does, or refuses them."""

from __future__ import annotations

from typing import Final

from treadle.analysis.call_graph import CallGraph
from treadle.errors import UnsupportedError
from treadle.formats.spirv import spaces
from treadle.formats.spirv.modes import CHANGING_RESULTS, refuse_modes
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import Attributes
from treadle.ir.builder import Builder
from treadle.ir.gpu.launches import UNTYPED
from treadle.ir.module import Function, Module
from treadle.ir.types import I1, Type
from treadle.ir.values import Argument, Value
from treadle.passes.manager import Context, Pass
from treadle.targets.spir.info import SpirInfo, info_of
from treadle.targets.spir.symbols import bytes_for

_FLOATS: Final = {"float": types.FLOAT, "double": types.DOUBLE}


def fit_entries(module: Module, context: Context) -> bool:
    kernels, graph = [each for each in module.definitions() if each.is_kernel], CallGraph(module)
    reached = dict.fromkeys(kernels)
    for function in reversed(graph.order):
        if function in reached:
            if function in graph.recursive:
                raise UnsupportedError(f"{function} is recursive, which OpenCL forbids", function.loc.place())
            reached.update(dict.fromkeys(graph.callees[function]))
    if context.level > 0:
        refuse_modes(module, CHANGING_RESULTS, "which the optimiser would not keep to: compile it at -O0")
    for kernel in kernels:
        for argument in kernel.arguments.copy():
            _fit_parameter(kernel, argument, info_of(context))
    return True


def _has_bool(type: Type) -> bool:
    if type.kind == types.STRUCT:
        return any(_has_bool(field) for field in type.fields)
    return _has_bool(type.element) if type.kind == types.ARRAY else type.scalar is I1


def _fit_parameter(kernel: Function, argument: Argument, info: SpirInfo) -> None:
    module, type, attributes = kernel.module, argument.type, argument.attributes
    pointee = attributes.type("byval")
    if pointee is not None:
        if pointee.kind != types.STRUCT or not info.is_stored(pointee, module.layout):
            _retype(argument, type, _by_value(module, attributes, pointee, info))
    elif type.is_pointer and type.space == spaces.PRIVATE:
        message = f"parameter {argument.index + 1} of {kernel} points to private memory, which OpenCL cannot pass"
        raise UnsupportedError(message + ": give it addrspace(1)", kernel.loc.place())
    elif type.is_pointer and type.space == spaces.GENERIC:
        new = _retype(argument, types.pointer(spaces.GLOBAL), attributes)
        argument.replace_uses(_at_start(kernel).cast(op.ADDRSPACECAST, new, type))
    elif (meant := _FLOATS.get(attributes.string(UNTYPED) or "", type)) is not type and meant.bits == type.bits:
        new = _retype(argument, meant, Attributes({}))  # SPIR-V has no parameters of plain bits
        argument.replace_uses(_at_start(kernel).cast(op.BITCAST, new, type))
    elif not type.bits and (type.kind == types.ARRAY or _has_bool(type) or not info.is_value(type)):
        new = _retype(argument, types.pointer(spaces.PRIVATE), _by_value(module, Attributes({}), type, info))
        argument.replace_uses(_at_start(kernel).load(type, new))


def _by_value(module: Module, attributes: Attributes, type: Type, info: SpirInfo) -> Attributes:
    """Only a structure can be passed so."""
    member = type if info.is_stored(type, module.layout) else bytes_for(module, type)
    align = attributes.number("align") or module.layout.align_of(type)
    return attributes.adding("byval", module.types.struct([member])).adding("align", align)


def _at_start(kernel: Function) -> Builder:
    return Builder.before(kernel.entry.first_non_phi())


def _retype(old: Argument, type: Type, attributes: Attributes) -> Value:
    """The parameter that takes its place. Nothing calls a kernel by now."""
    kernel = old.function
    kernel.attributes = kernel.attributes.with_parameter(old.index, attributes)
    if type is old.type:
        return old
    new = kernel.arguments[old.index] = Argument(type, kernel, old.index)
    new.name = old.name
    kernel.mend_signature()
    return new


FIT_ENTRIES: Final = Pass(
    "spir-fit-entries", "give kernels only parameters that OpenCL can pass", on_module=fit_entries, required=True
)
