"""Translates asynchronous copies, and the mbarriers by which threads may wait for them and for each other.

An mbarrier's word holds, from its low end, the arrivals that are pending, those that a phase expects, and the phase.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Final

import numpy as np

from treadle.ir import opcodes as op
from treadle.ir.gpu import spaces
from treadle.ir.types import I32, I64
from treadle.ir.values import Instruction
from treadle.simulator import library
from treadle.simulator.code.accesses import ADDRESS, emit_atomic, emit_load, emit_store
from treadle.simulator.code.expressions import Expressions
from treadle.simulator.machine import Machine
from treadle.simulator.numeric.formats import Array
from treadle.simulator.state import atomics
from treadle.simulator.state.races import Access
from treadle.simulator.state.threads import spread

_EXPECTED: Final = 20
_PHASE: Final = 40
_COUNT: Final = (1 << _EXPECTED) - 1


def translate(x: Expressions, call: Instruction, name: str) -> list[int]:
    words = name.split(".")
    if "mbarrier" in words:
        return _barrier(x, call, words)
    if "global" in words:
        return _copy(x, call, int(words[words.index("global") + 1]))
    if "commit" in words:
        return x.emit.act(lambda machine: machine.memory.copies and machine.memory.copies.commit(machine.lanes), [])
    return _wait(x, x.emit.number(I32, -1) if "all" in words else x.one(call.operands[0]))


def _wait(x: Expressions, spare: int) -> list[int]:
    def wait(machine: Machine, spare: Array) -> None:
        if machine.memory.copies is not None:
            machine.memory.copies.wait(machine.lanes, int(spare.view(np.int32)[0]))

    return x.emit.act(wait, [spare], (), ("a wait",))


def _copy(x: Expressions, call: Instruction, size: int) -> list[int]:
    """What is not taken from the source becomes zero."""
    reading = Access(call.loc, "reads", spaces.GLOBAL, size, size, 4, tuple(range(size // 4)))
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


def _barrier(x: Expressions, call: Instruction, words: list[str]) -> list[int]:
    emit, given = x.emit, [x.one(each) for each in call.arguments()]
    if "pending" in words:
        return [emit.cast(op.TRUNC, emit.immediate(op.AND, given[0], _COUNT), I32)]
    access = Access(call.loc, "writes", call.operands[0].type.space, 8, 8, 8)
    number = emit.cast(op.ZEXT, given[1], I64) if len(given) > 1 else emit.number(I64, int("inval" not in words))
    if "init" in words or "inval" in words:
        emit_store(emit, access, given[0], I64, [emit.immediate(op.MUL, number, 1 + (1 << _EXPECTED))])
        return []
    if "test" in words:
        word = emit_load(emit, replace(access, verb="reads", strong=True, observes=True), given[0], I64)[0]
        awaited = emit.immediate(op.SHL, number, _PHASE if "parity" in words else 0)
        flipped = emit.immediate(op.AND, emit.binary(op.XOR, word, awaited), 1 << _PHASE)
        return [emit.compare(op.NE, flipped, emit.number(I64, 0))]
    if "cp" in words:
        _wait(x, emit.number(I32, -1))
        number = emit.number(I64, int("noinc" in words))
    state = _arrive(x, replace(access, verb="arrives at", strong=True), given[0], number, words)
    return [] if "cp" in words else [state]


def _arrive(x: Expressions, access: Access, address: int, count: int, words: list[str]) -> int:
    emit, must_stay = x.emit, int("noComplete" in words)

    def release(machine: Machine) -> None:
        if machine.ordering is not None:
            machine.ordering.fence(machine.lanes, False)

    def check(machine: Machine, word: Array, count: Array) -> None:
        wrong = word & _COUNT < np.maximum(count + must_stay, 1)
        if wrong.any():
            what = "arrives at an mbarrier that is not initialised, or that expects too few arrivals for this"
            raise machine.batch.fault("barrier", access.loc, machine.lanes[wrong.argmax()], what)

    emit.act(release, [])
    change = emit.immediate(op.MUL, count, 1 + ("drop" in words) * (1 << _EXPECTED))
    state = emit_atomic(emit, access, atomics.updating(_arrived), address, [change])
    emit.act(check, [state, count], (), ("an mbarrier",) * 2)
    return state
