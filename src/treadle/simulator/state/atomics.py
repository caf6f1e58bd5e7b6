"""Atomic operations. Lanes that reach one address take their turns in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from treadle.ir.gpu import spaces
from treadle.simulator.numeric.formats import UNSIGNED, Array, DType, Operator, as_bits
from treadle.simulator.state.memory import DeviceMemory, reassembled
from treadle.simulator.state.races import MemoryAccess
from treadle.simulator.state.taint import plain
from treadle.simulator.state.threads import groups, spread

Turns = Callable[..., Array]
"""Takes memory, each lane's cell in it and the operands; changes memory, and gives what each lane found there."""


def _runs(cells: Array) -> tuple[Array, Array]:
    """The lanes in order of their cells, and which of those is the first for its cell."""
    order = np.argsort(cells, kind="stable")
    ranked = cells[order]
    return order, np.concatenate([[True], ranked[1:] != ranked[:-1]])


def updating(combine: Operator) -> Turns:
    def turns(memory: Array, cells: Array, values: Array) -> Array:
        order, first = _runs(cells)
        position = np.arange(len(cells))
        rank, olds = position - np.maximum.accumulate(position * first), np.empty_like(values)
        if isinstance(combine, np.ufunc) and first.sum() <= rank.max():
            for cell, chosen in groups(cells):
                running = combine.accumulate(
                    np.concatenate([memory[cell : cell + 1], values[chosen]]), dtype=values.dtype
                )
                olds[chosen], memory[cell] = running[:-1], running[-1]
            return olds
        for _, turn in groups(rank):
            chosen = order[turn]
            old = olds[chosen] = memory[cells[chosen]]
            memory[cells[chosen]] = combine(old, values[chosen])
        return olds

    return turns


def _flushed(x: Array) -> Array:
    return np.where(np.abs(x) < np.finfo(x.dtype).tiny, np.copysign(x.dtype.type(0), x), x)


def adding_flushed(memory: Array, cells: Array, values: Array) -> Array:
    """A sum that flushes subnormals. Few sums meet one, so the quicker plain sum is tried first."""
    before = memory[cells]
    olds = updating(np.add)(memory, cells, values)
    met = np.concatenate([values, olds, memory[cells]])
    if np.array_equal(_flushed(met), met, equal_nan=True):
        return olds
    memory[cells] = before
    return updating(lambda old, value: _flushed(_flushed(old) + _flushed(value)))(memory, cells, values)


def exchanging(memory: Array, cells: Array, values: Array) -> Array:
    order, first = _runs(cells)
    olds, last = np.empty_like(values), order[np.roll(first, -1)]
    olds[order] = np.where(first, memory[cells[order]], np.roll(values[order], 1))
    memory[cells[last]] = values[last]
    return olds


def comparing(memory: Array, cells: Array, expected: Array, values: Array) -> Array:
    """In each round, the first lane to change a cell does so, and those before it are done too."""
    olds, waiting = np.empty_like(values), np.argsort(cells, kind="stable")
    while len(waiting):
        at = cells[waiting]
        old = olds[waiting] = memory[at]
        changes = (old == expected[waiting]) & (old != values[waiting])
        before = np.cumsum(changes) - changes
        late = before > before[np.searchsorted(at, at)]
        winners = waiting[changes & ~late]
        memory[cells[winners]] = values[winners]
        waiting = waiting[late]
    return olds


@dataclass(frozen=True)
class Atomic:
    access: MemoryAccess
    dtype: DType
    turns: Turns
    flushes: bool  # whether it is a sum of floats, which a GPU flushes in global memory and not in shared

    def run(self, memory: DeviceMemory, lanes: Array, address: Array, operands: list[Array]) -> tuple[Array, bool]:
        """What each lane found, and whether memory changed."""
        access, olds, changed = self.access, [], False
        parts = memory.locate(access, lanes, address)
        for part in parts:
            region, chosen, members, index = part
            memory.require_writable(access, part)
            index = spread(index, len(members))
            cells, view = index // access.unit, region.views[access.unit].view(self.dtype)
            given = [spread(x if chosen is None or len(x) == 1 else x[chosen], len(members)) for x in operands]
            if races := memory.watcher(region):
                races.check(access, region, members, index)
            before = view[cells]
            if region.unknown is not None:
                if self.turns is not exchanging:
                    memory.use(memory.marked(access, region, cells, before), members, "a store", access.loc)
                region.unknown.view(UNSIGNED[access.unit])[cells] = 0
            turns = adding_flushed if self.flushes and region.space == spaces.GLOBAL else self.turns
            olds.append(turns(view, cells, *given))
            changed |= bool((as_bits(view[cells]) != as_bits(before)).any())
            if races:
                wrote = olds[-1] == given[0] if self.turns is comparing else np.ones(len(members), bool)
                races.exchange(region, members, index, wrote)
        return plain(reassembled(parts, olds)), changed
