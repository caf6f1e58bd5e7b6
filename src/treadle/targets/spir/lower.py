"""Lowers neutral IR to OpenCL IR, which the SPIR-V writer takes."""

from __future__ import annotations

from treadle.analysis.call_graph import CallGraph
from treadle.errors import UnsupportedError
from treadle.formats.spirv import spaces as opencl
from treadle.ir import opcodes as op
from treadle.ir.attributes import STRING
from treadle.ir.gpu import spaces
from treadle.ir.gpu.mangling import code_of, mangle
from treadle.ir.gpu.opencl import ROUNDINGS, SYNC_SCOPES
from treadle.ir.intrinsic_index import math_rows
from treadle.ir.module import Function, GlobalVariable, Module
from treadle.ir.terms import Term
from treadle.ir.types import I32, VOID, Type, pointer
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.calls.inline import ALWAYS_INLINE
from treadle.passes.legalise.constants import expand_constants
from treadle.passes.manager import Pass
from treadle.passes.spaces.renumbering import respace
from treadle.targets.neutral import kernels, lowering, printf
from treadle.targets.neutral.calls import CONVERGENT, Call, Rule, Rules, declare
from treadle.targets.spir.barriers import MAY_PART

# A pointer to OpenCL's constant memory cannot be made generic, so CUDA's is global.
_SPACES = {
    spaces.GENERIC: opencl.GENERIC,
    spaces.GLOBAL: opencl.GLOBAL,
    spaces.SHARED: opencl.LOCAL,
    spaces.CONSTANT: opencl.GLOBAL,
    spaces.LOCAL: opencl.PRIVATE,
    opencl.CONSTANT: opencl.CONSTANT,  # neutral IR leaves it free, so printf's format can be put there beforehand
}
_AXES = {
    "treadle.thread.id": "get_local_id", "treadle.block.id": "get_group_id", "treadle.block.size": "get_local_size",
    "treadle.grid.size": "get_num_groups",
}  # fmt: skip
_ROUNDINGS = {rounding: suffix for suffix, rounding in ROUNDINGS.items()}
_BOTH_FENCES = 3


def _builtin(c: Call, name: str, result: Type, *arguments: Term, unsigned: bool = True) -> Term:
    codes = [code_of(each.type, unsigned) for each in arguments]
    if not all(codes) or "DF16b" in "".join(codes):
        raise c.refusal(f"has no equal in SPIR-V at the type {c.inst.source_type}")
    return c.external(mangle(name, codes), result, list(arguments))


def _position(c: Call, axis: Term) -> Term:
    return _builtin(c, _AXES[c.name], c.module.layout.index_type(), c.number(lowering.axis_of(c, axis))).resized(32)


def _barrier(c: Call, number: Term, threads: Term, is_aligned: Term) -> None:
    lowering.require_whole_block(c, threads, is_aligned)
    c.external(mangle("barrier", ["j"]), VOID, [c.number(_BOTH_FENCES)], CONVERGENT)


def _convert(c: Call, x: Term, rounding: Term) -> Term | None:
    if c.type.scalar.name not in ("half", "float", "double") or rounding.known not in _ROUNDINGS:
        return None
    name = f"convert_{c.type.scalar}{c.type.count or ''}_{_ROUNDINGS[rounding.known or 0]}"
    return _builtin(c, name, c.type, x, unsigned=c.name.endswith("uitofp"))


def _exit(c: Call) -> None:
    if not c.inst.block.function.is_kernel:
        raise c.refusal("has no equal in SPIR-V, outside the kernel's own body")
    c.builder.cut()
    c.builder.ret()


def _print(c: Call, template: Term, block: Term) -> Term:
    text, values = printf.unpack(c, template, block)
    signature = c.module.types.function(I32, [pointer(opencl.CONSTANT)], variadic=True)
    callee = declare(c.module, "printf", signature, CONVERGENT)
    arguments = [each.value for each in (printf.new_string(c, text, opencl.CONSTANT), *values)]
    return c.number(len(values)).where(template.of(c.builder.call(callee, arguments)).compare(op.EQ, 0), -1)


_BUILTINS = Rules(
    [
        Rule(" ".join(_AXES), "", _position),
        Rule("treadle.barrier", "", _barrier),
        Rule("treadle.exit", "", _exit),
        Rule(
            " ".join([*(row.name for row in math_rows("treadle.")), "treadle.approximate.rsqrt"]),
            "",
            lambda c, *x: _builtin(c, c.name.rpartition(".")[2], c.type, *x),
        ),
        Rule("treadle.rounded.fptrunc treadle.rounded.sitofp treadle.rounded.uitofp", "", _convert),
        Rule("vprintf", "i32: p0 p0", _print),
    ]
)


def lower(module: Module, triple: str) -> Module:
    lowering.count_in_shared_memory(module)
    _pass_dynamic_memory(module)
    lowering.lower_calls(module, _BUILTINS, "SPIR-V")
    kernels.give_everything_a_space(module)
    for kernel in [function for function in module.definitions() if function.is_kernel]:
        kernels.state_required_size(kernel)
        kernel.add_attribute(STRING + MAY_PART, "")
        for argument in kernel.arguments:
            if argument.attributes.has("byval"):
                kernels.move_to_space(argument, spaces.LOCAL, argument.attributes)
    kernels.tidy(module)
    recursive = CallGraph(module).recursive
    for function in [each for each in module.definitions() if each in recursive]:
        raise UnsupportedError(f"{function} is recursive, which OpenCL forbids", function.loc.place())
    module = respace(module, triple, _SPACES, {})
    kernels.restyle(module, "spir_kernel", "spir_func", SYNC_SCOPES)
    return module


def _all_that_reach(variables: list[GlobalVariable]) -> list[Value]:
    """The functions, variables and constants that name one of these, or name another that does."""
    work: list[Value] = list(variables)
    found: dict[Value, None] = {}
    while work:
        for use in work.pop().uses:
            holder = use.user.block.function if isinstance(use.user, Instruction) else use.user
            if holder not in found:
                found[holder] = None
                work.append(holder)
    return list(found)


def _pass_dynamic_memory(module: Module) -> None:
    """A kernel that uses dynamic shared memory takes it as one more, last argument."""
    arrays = [each for each in module.variables() if each.type.space == spaces.SHARED and each.is_declaration]
    if not arrays:
        return
    for holder in _all_that_reach(arrays):
        if isinstance(holder, GlobalVariable):
            message = f"{holder} leads to dynamic shared memory, which SPIR-V gives only to a kernel's own code"
            raise UnsupportedError(message, holder.loc.place())
        if isinstance(holder, Function) and not holder.is_kernel:
            inlined = holder.attributes.function.without("noinline", "optnone").adding("alwaysinline")
            holder.attributes, holder.linkage = holder.attributes.with_function(inlined), "internal"
    kernels.run(module, ALWAYS_INLINE, Pass("expand-constants", "", expand_constants, required=True))
    kernels.tidy(module)
    given: dict[Function, Argument] = {}
    for array in arrays:
        for user in array.users():
            kernel = user.block.function
            if not kernel.is_kernel:
                message = f"{kernel} uses dynamic shared memory, and cannot be inlined into a kernel"
                raise UnsupportedError(message, user.loc.place())
            if kernel not in given:
                given[kernel] = kernels.add_parameter(kernel, array.type)
            user.set_operand(user.operands.index(array), given[kernel])
