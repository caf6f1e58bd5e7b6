"""Where each element of a matrix lies among a warp's registers, and the product of matrices that are held so."""

from __future__ import annotations

import numpy as np

from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.ir.gpu.nvvm.matrices import Fragment, MatrixIntrinsic
from treadle.simulator.numeric.formats import Array


def places(fragment: Fragment) -> Array:
    """For each lane and each of its elements, that element's number in the matrix, by rows.

    mma's layouts are the PTX ISA's. It leaves wmma's open, and those simply deal the matrix out in order.
    """
    packed = max(32 // fragment.bits, 1)
    lane, element = np.ogrid[:WARP_SIZE, : fragment.count * packed]
    if fragment.is_opaque:
        return np.asarray((lane * fragment.count * packed + element) % (fragment.rows * fragment.columns))
    run, halves = packed if fragment.role in "ab" else 2, fragment.rows // 8
    row = lane // 4 + 8 * (element // run % halves)
    column = (element // run // halves * 4 + lane % 4) * run + element % run
    return np.asarray(row * fragment.columns + column)


def _numbers(fragment: Fragment, words: Array) -> Array:
    """The elements of registers that lie side by side, exactly."""
    kind, bits = fragment.kind, fragment.bits
    if kind == "bf16":
        words = words.view(np.uint16).astype(np.uint32) << 16
    elif kind == "tf32":
        words = words & 0xFFFFE000
    elif "f" not in kind:
        parts = words[:, :, None].astype(np.int64) >> np.arange(0, 32, bits) & (1 << bits) - 1
        sign = 1 << bits - 1 if fragment.is_signed else 0
        return np.asarray((parts ^ sign) - sign).reshape(len(words), -1)
    return words.view({"f16": "f2", "f64": "f8"}.get(kind, "f4")).astype(np.float64)


class Product:
    """D = A B + C, for many warps at once. A float sum is made in double precision, and rounded once."""

    def __init__(self, row: MatrixIntrinsic) -> None:
        self.result, *self.operands = row.fragments
        self._row = row
        self._sources = [np.unique(places(each), return_index=True)[1] for each in self.operands]
        self._targets = places(self.result).ravel()

    def _matrices(self, elements: list[Array]) -> list[Array]:
        return [
            each.reshape(len(each) // WARP_SIZE, -1).take(source, 1).reshape(-1, fragment.rows, fragment.columns)
            for each, source, fragment in zip(elements, self._sources, self.operands, strict=True)
        ]

    def _dealt(self, matrices: Array) -> Array:
        return matrices.reshape(len(matrices), -1).take(self._targets, 1).reshape(len(matrices) * WARP_SIZE, -1)

    def of(self, registers: list[Array]) -> Array:
        """Each fragment has a row of registers for each lane, and so has the result."""
        a, b, c = self._matrices([_numbers(*each) for each in zip(self.operands, registers, strict=True)])
        b = b.transpose(0, 2, 1)
        total = self._dealt(c + (a @ (1 - b) + (1 - a) @ b if self._row.counts_differences else a @ b))
        if self._row.saturates:
            total = total.clip(-(1 << 31), (1 << 31) - 1)
        return total.astype({"f16": "f2", "f32": "f4", "f64": "f8", "s32": "u4"}[self.result.kind])

    def greatest_marks(self, marks: list[Array]) -> Array:
        """From a number for each operand's register, the greatest among those that each result depends on."""
        widened = [each.repeat(max(32 // f.bits, 1), 1) for each, f in zip(marks, self.operands, strict=True)]
        a, b, c = self._matrices(widened)
        return self._dealt(np.maximum(np.maximum(a.max(2)[:, :, None], b.max(2)[:, None, :]), c))
