"""Lowers neutral IR to AMDGPU IR, which calls ROCm's device libraries. A warp is 32 lanes of a wavefront."""

from __future__ import annotations

import math

from treadle.ir import opcodes as op
from treadle.ir.attributes import STRING, Attributes
from treadle.ir.gpu import spaces
from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.ir.gpu.launches import most_threads, required_threads
from treadle.ir.gpu.opencl import SYNC_SCOPES
from treadle.ir.gpu.scopes import Scope, ordered
from treadle.ir.intrinsic_index import math_rows
from treadle.ir.module import Function, Module
from treadle.ir.terms import Term
from treadle.ir.types import I1, I32, I64
from treadle.passes.spaces.renumbering import respace
from treadle.passes.utilities.edits import copy_pointee
from treadle.targets.neutral import kernels, lowering, printf
from treadle.targets.neutral.calls import CONVERGENT, Call, Rule, Rules, by_lane, in_float

_SPACES = {space: space for space in (spaces.GENERIC, spaces.GLOBAL, spaces.SHARED, spaces.CONSTANT, spaces.LOCAL)}
_SCOPES = {**SYNC_SCOPES, Scope.WARP: "wavefront", Scope.DEVICE: "agent"}
_SIZES = {"treadle.block.size": "__ockl_get_local_size", "treadle.grid.size": "__ockl_get_num_groups"}
_IDS = {"treadle.thread.id": "workitem.id", "treadle.block.id": "workgroup.id"}
_MATH = {row.name: row.c_name for row in math_rows() if row.needs_library}
_MATH |= {"llvm.powi": "pown", "treadle.approximate.rsqrt": "rsqrt"}
_ARGUMENTS_AT_ONCE = 7


def _amdgcn(c: Call, name: str, *arguments: Term | int) -> Term:
    return c.intrinsic(f"llvm.amdgcn.{name}", [], *arguments)


def _ocml(c: Call, name: str, *operands: Term) -> Term:
    def call(*x: Term) -> Term:
        arguments = [each.resized(32, True) if each.type.is_int else each for each in x]
        return c.external(f"__ocml_{name}_f{x[0].bits}", x[0].type, arguments)

    if operands[0].bits > 64:
        raise c.refusal(f"has no equal in AMDGPU IR at the type {operands[0].type}")
    return in_float(lambda *wide: by_lane(call, *wide), *operands)


def _sine_and_cosine(c: Call, x: Term) -> Term:
    both = [_ocml(c, name + c.name.removeprefix("llvm.sincos"), x).value for name in ("sin", "cos")]
    return x.of(c.builder.structure(c.type, both))


def _barrier(c: Call, intrinsic: str, scope: Scope) -> None:
    c.builder.fence(ordered(op.RELEASE, scope))
    _amdgcn(c, intrinsic)
    c.builder.fence(ordered(op.ACQUIRE, scope))


def _block_barrier(c: Call, number: Term, threads: Term, is_aligned: Term) -> None:
    lowering.require_whole_block(c, threads, is_aligned)
    _barrier(c, "s.barrier", Scope.BLOCK)


def _wave_lane(c: Call) -> Term:
    return _amdgcn(c, "mbcnt.hi", -1, _amdgcn(c, "mbcnt.lo", -1, 0))


def _ballot(c: Call, condition: Term) -> Term:
    return (c.intrinsic("llvm.amdgcn.ballot", [I64], condition) >> (_wave_lane(c) & WARP_SIZE).resized(64)).resized(32)


def _shuffle(c: Call, mask: Term, x: Term, lane: Term) -> Term | None:
    if x.type.is_aggregate or (x.type.is_vector and x.type.scalar.is_pointer):
        return None
    address = (_wave_lane(c) & WARP_SIZE | lane & WARP_SIZE - 1) * 4
    words = c.builder.repack([x.value], [I32] * math.ceil(c.module.layout.bits_of(x.type) / 32))
    return x.of(c.builder.repack([_amdgcn(c, "ds.bpermute", address, x.of(word)).value for word in words], [x.type])[0])


def _is_in_space(c: Call, address: Term, space: Term) -> Term | None:
    is_shared, is_private = _amdgcn(c, "is.shared", address), _amdgcn(c, "is.private", address)
    answers = {spaces.SHARED: is_shared, spaces.LOCAL: is_private, spaces.GLOBAL: ~(is_shared | is_private)}
    return answers.get(space.known or 0)


def _print(c: Call, template: Term, block: Term) -> Term:
    text, values = printf.unpack(c, template, block)
    words = [each.cast(op.PTRTOINT, I64) if each.type.is_pointer else each.as_integer().resized(64) for each in values]
    nothing, string = c.number(0, I64), printf.new_string(c, text, spaces.GENERIC)
    message = c.external("__ockl_printf_begin", I64, [nothing], CONVERGENT)
    arguments = [message, string, c.number(len(text) + 1, I64), c.number(not words)]
    message = c.external("__ockl_printf_append_string_n", I64, arguments, CONVERGENT)
    while words:
        some, words = words[:_ARGUMENTS_AT_ONCE], words[_ARGUMENTS_AT_ONCE:]
        arguments = [message, c.number(len(some)), *some, *[nothing] * (_ARGUMENTS_AT_ONCE - len(some))]
        message = c.external("__ockl_printf_append_args", I64, [*arguments, c.number(not words)], CONVERGENT)
    return c.number(len(values))


_BUILTINS = Rules(
    [
        Rule(" ".join(_IDS), "", lambda c, axis: _amdgcn(c, f"{_IDS[c.name]}.{'xyz'[lowering.axis_of(c, axis)]}")),
        Rule(" ".join(_SIZES), "", lambda c, axis: c.external(_SIZES[c.name], I64, [axis]).resized(32)),
        Rule(" ".join(_MATH), "", lambda c, *x: _ocml(c, _MATH[c.name], *x)),
        Rule("llvm.sincos llvm.sincospi", "", _sine_and_cosine),
        Rule("treadle.barrier", "", _block_barrier),
        Rule("treadle.exit", "", lambda c: _amdgcn(c, "endpgm")),
        Rule("treadle.is.space", "", _is_in_space),
        Rule("treadle.lane.id", "", lambda c: _wave_lane(c) & WARP_SIZE - 1),
        Rule("treadle.warp.sync", "", lambda c, mask: _barrier(c, "wave.barrier", Scope.WARP)),
        Rule("treadle.warp.ballot", "", lambda c, mask, condition: _ballot(c, condition) & mask),
        Rule("treadle.warp.active", "", lambda c: _ballot(c, c.number(1, I1))),
        Rule("treadle.warp.shuffle", "", _shuffle),
        Rule("vprintf", "i32: p0 p0", _print),
    ]
)


def lower(module: Module, triple: str) -> Module:
    lowering.count_in_shared_memory(module)
    lowering.lower_calls(module, _BUILTINS, "AMDGPU IR")
    for function in module.definitions():
        for inst in function.instructions():
            if inst.opcode == op.FREM:  # llc's is x - trunc(x / y) * y, which a large quotient makes wrong
                call = Call(inst, "frem", [])
                inst.replace_with(_ocml(call, "fmod", *call.arguments).value)
        if function.is_kernel:
            _lower_kernel(function)
    kernels.give_everything_a_space(module)
    kernels.tidy(module)
    kernels.refuse_calls_of_kernels(module)
    module = respace(module, triple, _SPACES, {})
    kernels.restyle(module, "amdgpu_kernel", "", _SCOPES)
    return module


def _lower_kernel(kernel: Function) -> None:
    kernels.state_required_size(kernel)
    exact, most = required_threads(kernel), most_threads(kernel)
    if exact or most:
        threads = math.prod(exact or most)
        kernel.add_attribute(STRING + "amdgpu-flat-work-group-size", f"{threads if exact else 1},{threads}")
    for argument in kernel.arguments:
        type = argument.attributes.type("byval")
        if type is not None:
            align = argument.attributes.number("align") or kernel.module.layout.align_of(type)
            copy_pointee(argument, type)
            kernels.move_to_space(argument, spaces.CONSTANT, Attributes({"byref": type, "align": align}))
