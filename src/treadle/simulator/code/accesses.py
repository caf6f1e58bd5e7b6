"""Translates loads, stores, atomic operations and fences."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.gpu.nvvm.caching import is_meant_to_race
from treadle.ir.gpu.scopes import Scope, scope_of
from treadle.ir.types import Type
from treadle.ir.values import Instruction
from treadle.simulator.code.emitter import Emitter, Leaf
from treadle.simulator.code.expressions import Expressions
from treadle.simulator.machine import Machine
from treadle.simulator.numeric.formats import Array, dtype_of
from treadle.simulator.numeric.functions import combiner
from treadle.simulator.state import atomics
from treadle.simulator.state.races import MemoryAccess
from treadle.simulator.state.taint import Held

ADDRESS: Final = ("an address",)


def access_for(emit: Emitter, verb: str, space: int, type: Type, align: int) -> MemoryAccess:
    """Cuts a value into the widest equal pieces that its alignment and scalars allow, and leaves out padding."""
    size, leaves = emit.layout.store_size(type), emit.leaves(type)
    spans = [(bit // 8, (bit + leaf.bits + 7) // 8) for leaf, bit in leaves]
    unit = math.gcd(8, align, size, *[edge for span in spans for edge in span])
    offsets = sorted({offset for start, end in spans for offset in range(start // unit, end // unit)})
    return MemoryAccess(emit.loc, verb, space, size, align, unit, tuple(offsets))


def _pieces(access: MemoryAccess) -> list[Leaf]:
    return [(types.integer(8 * access.unit), 8 * access.unit * offset) for offset in access.offsets]


def emit_load(emit: Emitter, access: MemoryAccess, address: int, type: Type) -> list[int]:
    def load(machine: Machine, address: Array) -> list[Held]:
        machine.polled |= access.strong
        return machine.memory.load(access, machine.lanes, address)

    pieces = _pieces(access)
    slots = emit.act(load, [address], [piece for piece, _ in pieces], ADDRESS) if pieces else []
    return emit.repack(slots, [bit for _, bit in pieces], emit.leaves(type))


def emit_store(emit: Emitter, access: MemoryAccess, address: int, type: Type, slots: list[int]) -> None:
    def store(machine: Machine, address: Array, *pieces: Held) -> None:
        machine.memory.store(access, machine.lanes, address, pieces)

    if access.offsets:
        emit.act(
            store, [address, *emit.repack(slots, [bit for _, bit in emit.leaves(type)], _pieces(access))], (), ADDRESS
        )


def _access(x: Expressions, inst: Instruction, verb: str, type: Type) -> MemoryAccess:
    access = access_for(x.emit, verb, inst.address.type.space, type, inst.align)
    return replace(access, strong=is_meant_to_race(inst), observes=bool(inst.uses))


def _fence(x: Expressions, inst: Instruction) -> list[int]:
    """Only releasing is modelled: a strong read always acquires."""
    atomic = inst.atomic
    if atomic is not None and op.releases(atomic.ordering) and scope_of(atomic, inst.loc) > Scope.THREAD:
        wide = scope_of(atomic, inst.loc) > Scope.BLOCK

        def fence(machine: Machine) -> None:
            if machine.ordering is not None:
                machine.ordering.fence(machine.lanes, wide)

        x.emit.act(fence, [])
    return []


def _load(x: Expressions, inst: Instruction) -> list[int]:
    return emit_load(x.emit, _access(x, inst, "reads", inst.type), x.one(inst.address), inst.type)


def _store(x: Expressions, inst: Instruction) -> list[int]:
    value = inst.operands[0]
    _fence(x, inst)
    emit_store(x.emit, _access(x, inst, "writes", value.type), x.one(inst.address), value.type, x.of(value))
    return []


def emit_atomic(
    emit: Emitter, access: MemoryAccess, turns: atomics.Turns, address: int, operands: list[int], flushes: bool = False
) -> int:
    type = emit.types[operands[0]]
    if type.bits not in (8, 16, 32, 64) or access.align < type.bits // 8:
        raise UnsupportedError(
            f"the simulator does not support an atomic operation on {type} aligned to {access.align}"
        )
    atomic = atomics.Atomic(replace(access, size=type.bits // 8, unit=type.bits // 8), dtype_of(type), turns, flushes)

    def update(machine: Machine, address: Array, *operands: Array) -> list[Array]:
        old, changed = atomic.run(machine.memory, machine.lanes, address, list(operands))
        machine.polled = True
        machine.progressed |= changed
        machine.memory.changed |= changed
        return [old]

    return emit.act(update, [address, *operands], [type], ADDRESS + ("a store",) * len(operands))[0]


def _read_modify_write(x: Expressions, inst: Instruction) -> list[int]:
    emit, name, found = x.emit, op.RMW_OPERATIONS[inst.predicate], []
    turns = atomics.exchanging if name == "xchg" else atomics.updating(combiner(name, emit.scalar(inst.type)))
    access = _access(x, inst, "atomically updates", inst.type)
    flushes = name == "fadd" and inst.type.scalar is types.FLOAT
    _fence(x, inst)
    for slot, (_, bit) in zip(x.of(inst.operands[1]), emit.leaves(inst.type), strict=True):
        address = emit.immediate(op.ADD, x.one(inst.address), bit // 8)
        lane = replace(access, align=math.gcd(inst.align, bit // 8))
        found.append(emit_atomic(emit, lane, turns, address, [slot], flushes))
    return found


def _compare_exchange(x: Expressions, inst: Instruction) -> list[int]:
    address, expected, new = map(x.one, inst.operands)
    access = _access(x, inst, "atomically updates", inst.operands[1].type)
    _fence(x, inst)
    old = emit_atomic(x.emit, access, atomics.comparing, address, [expected, new])
    return [old, x.emit.compare(op.EQ, old, expected)]


RULES: Final[dict[int, Callable[[Expressions, Instruction], list[int]]]] = {
    op.LOAD: _load,
    op.STORE: _store,
    op.FENCE: _fence,
    op.ATOMIC_RMW: _read_modify_write,
    op.CMPXCHG: _compare_exchange,
}
