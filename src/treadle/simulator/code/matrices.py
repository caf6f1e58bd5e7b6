"""Translates the tensor cores' intrinsics. Whole warps have come together before each of these steps runs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from treadle.ir import types
from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.ir.gpu.nvvm.matrices import MatrixAction, MatrixIntrinsic
from treadle.ir.metadata import Location
from treadle.ir.values import Instruction
from treadle.simulator.code.accesses import ADDRESS
from treadle.simulator.code.emitter import Emitter
from treadle.simulator.code.expressions import Expressions
from treadle.simulator.machine import Machine
from treadle.simulator.numeric.formats import Array
from treadle.simulator.numeric.fragments import Product, places
from treadle.simulator.state.races import MemoryAccess
from treadle.simulator.state.taint import Held, Tainted, joined, picked, plain, tainted
from treadle.simulator.state.threads import spread

_CLEAN = np.zeros(1, np.int32)  # the mark of a value with no unknown bit


def _side_by_side(columns: Sequence[Array], count: int) -> Array:
    table = np.empty((count, len(columns)), columns[0].dtype)
    for index, column in enumerate(columns):
        table[:, index] = column
    return table


def _product(x: Expressions, call: Instruction, row: MatrixIntrinsic) -> list[int]:
    product, arguments = Product(row), iter(call.arguments())
    groups = [[slot for each in itertools.islice(arguments, f.count) for slot in x.of(each)] for f in product.operands]
    spans = list(itertools.pairwise([0, *itertools.accumulate(map(len, groups))]))
    widths = [len(group) // fragment.count for group, fragment in zip(groups, product.operands, strict=True)]

    def multiply(machine: Machine, *values: Held) -> Sequence[Held]:
        count = len(machine.lanes)
        results = product.of([_side_by_side([plain(each) for each in values[a:b]], count) for a, b in spans]).T.copy()
        if not any(isinstance(each, Tainted) for each in values):
            return list(results)
        marks = [(each.mask != 0) * (each.origin + 1) if isinstance(each, Tainted) else _CLEAN for each in values]
        tables = [_side_by_side(marks[a:b], count) for a, b in spans]
        found = product.greatest_marks([t.reshape(count, -1, w).max(2) for t, w in zip(tables, widths, strict=True)])
        everything = np.uint64((1 << 8 * results.itemsize) - 1)
        return [tainted(r, (mark > 0) * everything, mark - 1) for r, mark in zip(results, found.T, strict=True)]

    inputs = [slot for group in groups for slot in group]
    return x.emit.act(multiply, inputs, [leaf for leaf, _ in x.emit.leaves(call.type)])


def _registers(emit: Emitter, pieces: list[int], type: types.Type) -> list[int]:
    bits = emit.types[pieces[0]].bits
    return emit.repack(pieces, list(range(0, bits * len(pieces), bits)), emit.leaves(type))


def _load_tiles(x: Expressions, call: Instruction, row: MatrixIntrinsic) -> list[int]:
    """ldmatrix: each of the first lanes reads a row of 16 bytes, and eight rows make a tile."""
    tiles, unit = len(call.type.fields) or 1, 2 if row.is_transposed else 4
    access = MemoryAccess(call.loc, "reads", call.operands[0].type.space, 16, 16, unit, tuple(range(16 // unit)))
    group, member = np.divmod(np.arange(WARP_SIZE), 4)
    # For each piece of the result, the row that each lane takes it from, and which piece of that row.
    within = [(2 * member + half, group) for half in (0, 1)] if row.is_transposed else [(group, member)]
    sources = [(8 * tile + line, piece) for tile in range(tiles) for line, piece in within]

    def load(machine: Machine, address: Array) -> list[Held]:
        lanes = machine.lanes
        readers = np.flatnonzero(lanes & 31 < 8 * tiles)
        pieces = machine.memory.load(access, lanes[readers], spread(address, len(lanes))[readers])
        rows, starts = joined(pieces, [len(readers)] * len(pieces)), np.arange(0, len(readers), 8 * tiles)[:, None]
        return [picked(rows, (starts + (piece * len(readers) + line)).ravel()) for line, piece in sources]

    pieces = x.emit.act(load, [x.one(call.operands[0])], [types.integer(8 * unit)] * len(sources), ADDRESS)
    return _registers(x.emit, pieces, call.type)


def _move_fragment(x: Expressions, call: Instruction, row: MatrixIntrinsic) -> list[int]:
    """wmma's loads and stores. Elements of less than a byte move in whole bytes."""
    emit, fragment, given = x.emit, row.fragments[0], call.arguments()
    unit, is_store = max(fragment.bits // 8, 1), fragment.role == "d"
    line, along = np.divmod(places(fragment)[:, :: max(8 // fragment.bits, 1)], fragment.columns)
    length = fragment.columns
    if row.is_transposed != (fragment.role == "b"):
        line, along, length = along, line, fragment.rows
    count = line.shape[1]
    access = MemoryAccess(call.loc, "writes" if is_store else "reads", given[0].type.space, unit, unit, unit)
    inputs = [x.one(given[0]), x.one(given[-1]) if row.takes_stride else emit.number(types.I32, length)]

    def reach(machine: Machine, address: Array, stride: Array) -> tuple[Array, Array]:
        """A lane and an address for every piece: all the lanes' first, then their second, and so on."""
        lanes, pitch = machine.lanes, stride.astype(np.int64) * fragment.bits // 8
        _require_alignment(machine, call.loc, address.astype(np.int64) | pitch)
        offsets = line.T[:, lanes & 31] * pitch + along.T[:, lanes & 31] * fragment.bits // 8
        return np.tile(lanes, count), (address + offsets.astype(address.dtype)).ravel()

    def load(machine: Machine, address: Array, stride: Array) -> list[Held]:
        lanes, addresses = reach(machine, address, stride)
        loaded = machine.memory.load(access, lanes, addresses)[0]
        return [picked(loaded, chosen) for chosen in np.arange(len(lanes)).reshape(count, -1)]

    def store(machine: Machine, address: Array, stride: Array, *pieces: Held) -> None:
        machine.memory.store(access, *reach(machine, address, stride), [joined(pieces, [len(machine.lanes)] * count)])

    piece = types.integer(8 * unit)
    if not is_store:
        return _registers(emit, emit.act(load, inputs, [piece] * count, ADDRESS * 2), call.type)
    slots = [slot for each in given[1 : 1 + fragment.count] for slot in x.of(each)]
    starts = [8 * unit * index for index in range(count)]
    return emit.act(store, inputs + emit.repack(slots, starts, [(piece, bit) for bit in starts]), (), ADDRESS * 2)


def _require_alignment(machine: Machine, loc: Location, bits: Array) -> None:
    if (bits & 15).any():
        what = "moves a matrix whose address or stride is no multiple of 16 bytes"
        raise machine.batch.fault("misaligned", loc, machine.lanes[np.argmax(bits & 15 != 0)], what)


RULES = {
    MatrixAction.MULTIPLY: _product,
    MatrixAction.MOVE_FRAGMENT: _move_fragment,
    MatrixAction.LOAD_TILES: _load_tiles,
}
