"""Keeps CUDA's rule that a barrier does not wait for threads that have exited. In OpenCL, all must reach it.

A kernel whose threads may part before a barrier becomes one loop. In each round a work-item runs to its next barrier
or to its end, and then all meet at the loop's own barrier. The loop ends when all have.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.call_graph import CallGraph
from treadle.formats.spirv import spaces
from treadle.formats.spirv.builtins import call_named
from treadle.ir import opcodes as op
from treadle.ir.attributes import Attributes
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant
from treadle.ir.module import Function, Module, called_function
from treadle.ir.types import I32
from treadle.ir.values import Atomicity, Block, Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.inline_call import inline_call
from treadle.passes.utilities.ssa import demote_escaping, new_slot, promote
from treadle.targets.spir.divergence import divergent_blocks

MAY_PART: Final = "treadle.exits-before-barriers"
"""The attribute of a kernel to which the rule applies."""

_BARRIER: Final = "_Z7barrierj"
_BOTH_FENCES: Final = 3


def join_barriers(module: Module, context: Context) -> bool:
    barrier, changed = module.function(_BARRIER), False
    kernels = [each for each in module.definitions() if each.attributes.function.string(MAY_PART) is not None]
    if barrier is None or not kernels:
        return False
    graph = CallGraph(module)
    waiting = graph.with_callers({user.block.function for user in barrier.users()})
    for kernel in [each for each in kernels if each in waiting]:
        changed = True
        _inline(kernel, {each for each in waiting if each not in graph.recursive})
        remove_unreachable(kernel)
        divergent = divergent_blocks(kernel)
        waits = [inst for inst in kernel.instructions() if called_function(inst) is barrier]
        if any(wait.block in divergent for wait in waits):
            _make_rounds(kernel, barrier, waits)
    return changed


def _inline(kernel: Function, callees: set[Function]) -> None:
    calls = kernel.instructions()
    while calls:
        calls = [inst for inst in kernel.instructions() if called_function(inst) in callees]
        for call in calls:
            callee = called_function(call)
            assert callee is not None
            inline_call(call, callee)


def _make_rounds(kernel: Function, barrier: Function, waits: list[Instruction]) -> None:
    module, atomic = kernel.module, Atomicity(op.MONOTONIC, "workgroup")
    ended = module.add_variable(module.free_name("ended"), I32, spaces.LOCAL, module.constants.undef(I32))
    ended.linkage = "internal"
    resumes = [_after_allocas(kernel), *[wait.block.split(_following(wait)) for wait in waits]]
    slots: list[Instruction] = []
    for block in kernel.blocks()[1:]:
        demote_escaping(block, slots)
    ends = [block for block in kernel.blocks() if block.terminator.opcode == op.RET]
    state = new_slot(kernel, I32, "resume")
    start, meet, done = kernel.add_block(), kernel.add_block(), kernel.add_block()

    make = _reopened(kernel.entry)
    make.store(make.i32(0), ended, atomic=atomic)
    make.call(barrier, [make.i32(_BOTH_FENCES)])
    _go(make, state, 0, start)
    for number, wait in enumerate(waits):
        make = _reopened(wait.block)
        wait.erase()
        _go(make, state, number + 1, meet)
    for block in ends:
        make = _reopened(block)
        make.atomic_rmw("add", ended, make.i32(1), atomic)
        _go(make, state, -1, meet)

    make.move_to_end(start)
    make.switch(make.load(I32, state), meet, list(enumerate(resumes)))
    make.move_to_end(meet)
    make.call(barrier, [make.i32(_BOTH_FENCES)])
    count = make.load(I32, ended)
    make.call(barrier, [make.i32(_BOTH_FENCES)])  # before any counts itself in the next round
    make.branch_if(make.compare(op.EQ, count, _group_size(make)), done, start)
    make.move_to_end(done)
    make.ret()
    promote(kernel, [*slots, state])


def _following(inst: Instruction) -> Instruction:
    following = inst.next
    assert following is not None
    return following


def _after_allocas(kernel: Function) -> Block:
    """Leaves only its allocas in the first block, and gives the block with the rest."""
    entry = kernel.entry
    allocas = [
        inst for inst in entry.instructions() if inst.opcode == op.ALLOCA and isinstance(inst.operands[0], Constant)
    ]
    rest = entry.split(entry.first_non_phi())
    for alloca in allocas:
        alloca.move_before(entry.terminator)
    return rest


def _reopened(block: Block) -> Builder:
    """A builder in the place of the block's terminator."""
    make = Builder.before(block.terminator)
    block.terminator.erase()
    make.move_to_end(block)
    return make


def _go(make: Builder, state: Instruction, number: int, target: Block) -> None:
    make.store(make.i32(number), state)
    make.branch(target)


def _group_size(make: Builder) -> Value:
    word, pure = make.module.layout.index_type(), Attributes({"nounwind": None, "memory": "none"})
    x, y, z = [call_named(make, "_Z14get_local_sizej", word, [make.i32(axis)], pure) for axis in range(3)]
    return make.resize(make.binary(op.MUL, make.binary(op.MUL, x, y), z), I32)


JOIN_BARRIERS: Final = Pass(
    "spir-join-barriers", "have threads that exit early still reach barriers", on_module=join_barriers, required=True
)
