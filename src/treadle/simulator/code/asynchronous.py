"""Translates asynchronous copies, and the mbarriers by which threads may wait for them and for each other.

An mbarrier's word holds, from its low end, the arrivals that are pending, those that a phase expects, and the phase.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Final

import numpy as np

from treadle.ir import opcodes as op
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.asynchronous import BarrierAction, BarrierIntrinsic, CopyAction, CopyIntrinsic
from treadle.ir.types import I32, I64
from treadle.ir.values import Instruction
from treadle.simulator import library
from treadle.simulator.code.accesses import ADDRESS, emit_atomic, emit_load, emit_store
from treadle.simulator.code.expressions import Expressions
from treadle.simulator.machine import Machine
from treadle.simulator.numeric.formats import Array
from treadle.simulator.state import atomics
from treadle.simulator.state.races import MemoryAccess
from treadle.simulator.state.threads import spread

_EXPECTED: Final = 20
_PHASE: Final = 40
_COUNT: Final = (1 << _EXPECTED) - 1


def _commit(x: Expressions, call: Instruction, row: CopyIntrinsic) -> list[int]:
    return x.emit.act(lambda machine: machine.memory.copies and machine.memory.copies.commit(machine.lanes), [])


def _wait(x: Expressions, spare: int) -> list[int]:
    """`spare` holds how many of the newest groups may stay pending, or -1 to end the open group too."""

    def wait(machine: Machine, spare: Array) -> None:
        if machine.memory.copies is not None:
            machine.memory.copies.wait(machine.lanes, int(spare.view(np.int32)[0]))

    return x.emit.act(wait, [spare], (), ("a wait",))


def _copy(x: Expressions, call: Instruction, row: CopyIntrinsic) -> list[int]:
    size = row.size
    reading = MemoryAccess(call.loc, "reads", spaces.GLOBAL, size, size, 4, tuple(range(size // 4)))
    writing = replace(reading, verb="writes", space=spaces.SHARED)
    zeros = [np.zeros(1, np.uint32)] * (size // 4)

    def copy(machine: Machine, target: Array, source: Array, taken: Array) -> None:
        memory, lanes = machine.memory, machine.lanes
        if taken.max() > size:
            what = f"takes {taken.max()} bytes for a copy of {size}"
            raise machine.batch.fault("out-of-bounds", call.loc, lanes[taken.argmax()], what)
        if (taken == size).all():
            memory.store(writing, lanes, target, memory.load(reading, lanes, source))
        else:
            whole = spread(taken == size, len(lanes))
            memory.store(writing, lanes, target, zeros)
            if whole.any():
                pieces = memory.load(reading, lanes[whole], spread(source, len(lanes))[whole])
                memory.store(writing, lanes[whole], spread(target, len(lanes))[whole], pieces)
            if (taken % size).any():
                bytewise = [replace(access, size=1, unit=1, offsets=(0,)) for access in (writing, reading)]
                library.copy(machine, bytewise[0], bytewise[1], target, source, taken % size)
        if memory.copies is not None:
            for region, _, members, index in memory.locate(writing, lanes, target):
                memory.copies.start(writing, region, members, index)

    inputs = [x.one(each) for each in call.arguments()] + [x.emit.number(I32, size)]
    return x.emit.act(copy, inputs[:3], (), ADDRESS * 3)


def _arrived(word: Array, change: Array) -> Array:
    """The last arrival of a phase starts the next."""
    after = word - change
    return np.where(after & _COUNT, after, after + (1 << _PHASE) + (after >> _EXPECTED & _COUNT))


def _barrier_access(call: Instruction, row: BarrierIntrinsic, verb: str, strong: bool = True) -> MemoryAccess:
    return MemoryAccess(call.loc, verb, row.space, 8, 8, 8, strong=strong, observes=verb == "reads")


def _second(x: Expressions, call: Instruction) -> int:
    return x.emit.cast(op.ZEXT, x.one(call.operands[1]), I64)


def _initialise(x: Expressions, call: Instruction, row: BarrierIntrinsic) -> list[int]:
    """An invalid barrier is one that expects nothing."""
    count = _second(x, call) if row.action is BarrierAction.INITIALISE else x.emit.number(I64, 0)
    word = x.emit.immediate(op.MUL, count, 1 + (1 << _EXPECTED))
    emit_store(x.emit, _barrier_access(call, row, "writes", strong=False), x.one(call.operands[0]), I64, [word])
    return []


def _test(x: Expressions, call: Instruction, row: BarrierIntrinsic) -> list[int]:
    emit = x.emit
    word = emit_load(emit, _barrier_access(call, row, "reads"), x.one(call.operands[0]), I64)[0]
    awaited = emit.immediate(op.SHL, _second(x, call), _PHASE if row.takes_parity else 0)
    flipped = emit.immediate(op.AND, emit.binary(op.XOR, word, awaited), 1 << _PHASE)
    return [emit.compare(op.NE, flipped, emit.number(I64, 0))]


def _count_pending(x: Expressions, call: Instruction, row: BarrierIntrinsic) -> list[int]:
    return [x.emit.cast(op.TRUNC, x.emit.immediate(op.AND, x.one(call.operands[0]), _COUNT), I32)]


def _after_copies(x: Expressions, call: Instruction, row: BarrierIntrinsic) -> list[int]:
    _wait(x, x.emit.number(I32, -1))
    _arrive(x, call, row, arrivals=int(row.action is BarrierAction.ARRIVE_AFTER_COPIES))
    return []


def _arrive(x: Expressions, call: Instruction, row: BarrierIntrinsic, arrivals: int = 1) -> list[int]:
    emit, access, must_stay = x.emit, _barrier_access(call, row, "arrives at"), int(not row.may_complete)
    count = _second(x, call) if row.takes_count else emit.number(I64, arrivals)

    def release(machine: Machine) -> None:
        if machine.ordering is not None:
            machine.ordering.fence(machine.lanes, False)

    def check(machine: Machine, word: Array, count: Array) -> None:
        wrong = word & _COUNT < np.maximum(count + must_stay, 1)
        if wrong.any():
            what = "arrives at an mbarrier that is not initialised, or that expects too few arrivals for this"
            raise machine.batch.fault("barrier", access.loc, machine.lanes[wrong.argmax()], what)

    emit.act(release, [])
    change = emit.immediate(op.MUL, count, 1 + row.drops * (1 << _EXPECTED))
    state = emit_atomic(emit, access, atomics.updating(_arrived), x.one(call.operands[0]), [change])
    emit.act(check, [state, count], (), ("an mbarrier",) * 2)
    return [state]


COPY_RULES: Final[dict[CopyAction, Callable[[Expressions, Instruction, CopyIntrinsic], list[int]]]] = {
    CopyAction.COPY: _copy,
    CopyAction.COMMIT: _commit,
    CopyAction.WAIT: lambda x, call, row: _wait(x, x.one(call.operands[0])),
    CopyAction.WAIT_FOR_ALL: lambda x, call, row: _wait(x, x.emit.number(I32, -1)),
}
BARRIER_RULES: Final[dict[BarrierAction, Callable[[Expressions, Instruction, BarrierIntrinsic], list[int]]]] = {
    BarrierAction.INITIALISE: _initialise,
    BarrierAction.INVALIDATE: _initialise,
    BarrierAction.ARRIVE: _arrive,
    BarrierAction.ARRIVE_AFTER_COPIES: _after_copies,
    BarrierAction.AWAIT_COPIES: _after_copies,
    BarrierAction.TEST: _test,
    BarrierAction.COUNT_PENDING: _count_pending,
}
