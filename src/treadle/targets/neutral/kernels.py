"""What moving a module changes besides its builtins: conventions, attributes, scopes and kernels' parameters."""

from __future__ import annotations

from collections.abc import Callable

from treadle.analysis.target_info import TargetInfo
from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTES, STRING, AttributeList, Attributes
from treadle.ir.builder import Builder
from treadle.ir.gpu import spaces
from treadle.ir.gpu.launches import BLOCKS_ARE_CLUSTERS, required_threads
from treadle.ir.gpu.scopes import Scope, scope_of
from treadle.ir.metadata import MDNode, MDValue
from treadle.ir.module import Function, Module, called_function
from treadle.ir.types import I32, PTR, Type, pointer
from treadle.ir.values import Argument, Atomicity, CallSite, InlineAsm, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.modules.globaldce import GLOBALDCE
from treadle.passes.spaces.placement import PLACE_ALLOCAS, PLACE_VARIABLES
from treadle.passes.utilities.edits import copy_pointee
from treadle.passes.utilities.inline_call import inline_call

_VENDORS = tuple(STRING + prefix for prefix in ("target-", "nvvm.", "uniform-work-group-size", "frame-pointer"))
_ANNOTATIONS = ("nvvm", "opencl.", "spirv.")


def run(module: Module, *passes: Pass) -> None:
    Context(module, TargetInfo(), 0).run(list(passes))


def tidy(module: Module) -> None:
    """Deletes what nothing uses, so that it need not be moved, and makes kernels that are called plain code."""
    for name in ("llvm.used", "llvm.compiler.used"):  # these guard a variable against one vendor's linker
        if name in module.symbols:
            holders = module.symbols[name].operands.copy()
            module.remove(module.symbols[name])
            while holders:
                holder = holders.pop()
                if holder not in module.globals and not holder.uses:
                    holders += holder.operands
                    holder.release()
    if module.assembly:
        raise UnsupportedError(f"the module-level assembly of {module.name} cannot be moved to another target")
    for kernel in [function for function in module.definitions() if function.is_kernel]:
        for call in kernel.users():
            if call.opcode == op.CALL and called_function(call) is kernel and call.block.function is not kernel:
                inline_call(call, kernel)
    run(module, GLOBALDCE)


def refuse_calls_of_kernels(module: Module) -> None:
    """Those that `tidy` could not inline, for a target where only the host calls a kernel."""
    for kernel in module.functions():
        for call in kernel.users() if kernel.is_kernel else []:
            if called_function(call) is kernel:
                why = "is only declared" if kernel.is_declaration else "calls itself"
                raise UnsupportedError(f"the kernel {kernel} {why}, so it cannot be called there", call.loc.place())


def restyle(module: Module, kernel_convention: str, convention: str, scopes: dict[Scope, str]) -> None:
    """Sets every convention and scope, and drops the attributes and annotations of the vendor that is being left."""
    for name in [name for name in module.named_metadata if name.startswith(_ANNOTATIONS)]:
        del module.named_metadata[name]
    for function in module.functions():
        if not function.name.startswith(("llvm.", "treadle.")):
            function.convention = kernel_convention if function.is_kernel else convention
        if function.attributes.function.string(BLOCKS_ARE_CLUSTERS) is not None:
            raise UnsupportedError(
                f"{function} counts its grid in clusters, which have no equal there", function.loc.place()
            )
        function.attributes = _without_vendors(function.attributes)
        function.metadata = [each for each in function.metadata if each[0] in ("dbg", "reqd_work_group_size")]
    for inst in module.instructions():
        atomic = inst.atomic
        if atomic is not None:
            scope = scope_of(atomic, inst.loc)
            if scope not in scopes:
                raise UnsupportedError(f"the scope '{atomic.scope}' has no equal there", inst.loc.place())
            inst.atomic = Atomicity(atomic.ordering, scopes[scope], atomic.failure)
        elif inst.opcode == op.CALL:
            if isinstance(inst.callee, InlineAsm):
                raise UnsupportedError("this inline assembly cannot be moved to another target", inst.loc.place())
            callee = called_function(inst)
            kind = convention if callee is None else callee.convention
            inst.site = CallSite(_without_vendors(inst.site.attributes), kind, inst.site.bundles)


def _without_vendors(attributes: AttributeList) -> AttributeList:
    def kept(each: Attributes) -> Attributes:
        return each.without(*[name for name in each.items if name.startswith(_VENDORS)])

    return AttributeList(kept(attributes.function), attributes.result, [kept(each) for each in attributes.parameters])


def state_required_size(kernel: Function) -> None:
    """Says what "nvvm.reqntid" says, in the way of OpenCL and AMDGPU."""
    if sizes := required_threads(kernel):
        node = MDNode([MDValue(kernel.module.constants.integer(I32, size)) for size in sizes])
        kernel.metadata.append(("reqd_work_group_size", node))


def retype(argument: Argument, type: Type, attributes: Attributes, restore: Callable[[Builder], Value]) -> None:
    """Changes a kernel's parameter. `restore` computes from it the value that the body had."""
    kernel, before = argument.function, Value(argument.type)
    argument.replace_uses(before)
    argument.type = type
    kernel.attributes = kernel.attributes.with_parameter(argument.index, attributes)
    _mend_signature(kernel)
    before.replace_uses(restore(Builder.before(kernel.entry.first_non_phi())))


def add_parameter(kernel: Function, type: Type) -> Argument:
    kernel.arguments.append(Argument(type, kernel, len(kernel.arguments)))
    _mend_signature(kernel)
    return kernel.arguments[-1]


def _mend_signature(kernel: Function) -> None:
    if any(called_function(user) is kernel for user in kernel.users()):
        raise UnsupportedError(f"the kernel {kernel} calls itself", kernel.loc.place())
    kernel.mend_signature()


def move_to_space(argument: Argument, space: int, attributes: Attributes) -> None:
    old = argument.type
    retype(argument, pointer(space), attributes, lambda builder: builder.cast(op.ADDRSPACECAST, argument, old))


def give_everything_a_space(module: Module) -> None:
    """NVPTX alone lets variables, allocas and arguments be generic. A kernel's `byval` is the caller's to place."""
    for function in module.functions():
        if function.is_kernel:
            for argument in function.arguments if not function.is_declaration else []:
                if argument.type is PTR and not argument.attributes.has("byval"):
                    move_to_space(argument, spaces.GLOBAL, argument.attributes)
            continue
        for argument in function.arguments:
            type = argument.attributes.type("byval")
            if type is not None and not function.is_declaration:
                copy_pointee(argument, type)
        function.attributes = _by_plain_pointer(function.attributes)
    for inst in module.instructions():
        if inst.opcode == op.CALL:
            inst.site = inst.site.with_attributes(_by_plain_pointer(inst.site.attributes))
    run(module, PLACE_VARIABLES, PLACE_ALLOCAS)


def _by_plain_pointer(attributes: AttributeList) -> AttributeList:
    """A callee that makes its own copy reads the caller's, whatever its attributes said of memory."""
    copies = any(each.has("byval") for each in attributes.parameters)
    parameters = [NO_ATTRIBUTES if each.has("byval") else each.without("sret") for each in attributes.parameters]
    function = attributes.function.without("memory") if copies else attributes.function
    return AttributeList(function, attributes.result, parameters)
