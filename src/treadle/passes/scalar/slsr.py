"""Straight-line strength reduction: an index that differs from an earlier one by a constant times a stride is made
from it. After `i = (z * ny + y) * pitch + x`, the index with `z + 2` is `i + 2 * (ny * pitch)`.

The identity holds in wrapping arithmetic, so it needs no flag, and leaves none.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.edits import erase_if_unused

_MAX_DEPTH: Final = 6
_MAX_BASES: Final = 4  # kept for each shape


class _Form:
    """A value as `shape`, a number for its expression without the added constants, plus multiples of products."""

    __slots__ = ("shape", "shifts")

    def __init__(self, shape: int, shifts: dict[tuple[Value, ...], int]) -> None:
        self.shape = shape
        self.shifts = shifts


def reduce_strength(function: Function, context: Context) -> bool:
    changed = remove_unreachable(function)
    return _Reduction(function).run() or changed


class _Reduction:
    def __init__(self, function: Function) -> None:
        self.dominators = dominators_of(function)
        self.shapes: dict[object, int] = {}
        self.forms: dict[Value, _Form] = {}
        self.opened: set[Value] = set()  # those whose forms come from their operands'
        self.bases: dict[int, list[Instruction]] = {}

    def run(self) -> bool:
        plans: list[tuple[Instruction, Instruction, tuple[Value, ...], int]] = []
        for block in self.dominators.preorder():
            inst = block.first
            while inst is not None:
                if inst.opcode == op.ADD and _holds_product(inst) and _is_index(inst):
                    self._plan(inst, plans)
                inst = inst.next
        for index, base, factors, multiple in plans:
            self._drop_flags(base)
            builder, stride = Builder.before(index), factors[0]
            for factor in factors[1:]:
                stride = builder.binary(op.MUL, stride, factor)
            index.replace_uses(builder.binary(op.ADD, base, builder.immediate(op.MUL, stride, multiple), 0, index.name))
        for plan in plans:
            erase_if_unused(plan[0])
        return bool(plans)

    def _plan(self, index: Instruction, plans: list[tuple[Instruction, Instruction, tuple[Value, ...], int]]) -> None:
        form = self._form(index, 0)
        bases = self.bases.setdefault(form.shape, [])
        while bases and not self.dominators.dominates(bases[-1].block, index.block):
            bases.pop()
        for base in bases:
            difference = _combined(form.shifts, self.forms[base].shifts, -1)
            if len(difference) == 1 and () not in difference:
                for factors, multiple in difference.items():
                    plans.append((index, base, factors, multiple))
                return
        if len(bases) < _MAX_BASES:
            bases.append(index)

    def _drop_flags(self, base: Value) -> None:
        """A base that overflows was poison, which the indices that are made from it must not be."""
        work = [base]
        while work:
            value = work.pop()
            if value in self.opened:
                self.opened.remove(value)
                value.flags = 0
                work += value.operands

    def _shape(self, key: object) -> int:
        return self.shapes.setdefault(key, len(self.shapes))

    def _form(self, value: Value, depth: int) -> _Form:
        found = self.forms.get(value)
        if found is None:
            found = self._parts(value, depth + 1) if depth < _MAX_DEPTH else None
            if found is None or len(found.shifts) > _MAX_DEPTH:
                found = _Form(self._shape(value), {})
            else:
                self.opened.add(value)
            self.forms[value] = found
        return found

    def _parts(self, value: Value, depth: int) -> _Form | None:
        opcode = value.opcode
        if not op.is_wrapping(opcode):
            return None
        first, right = self._form(value.operands[0], depth), value.operands[1]
        if opcode == op.MUL:  # the right factor stands for itself
            shifts = {(*factors, right): multiple for factors, multiple in first.shifts.items()}
            is_short = all(len(factors) <= _MAX_DEPTH for factors in shifts)
            return _Form(self._shape((opcode, first.shape, right)), shifts) if is_short else None
        sign = 1 if opcode == op.ADD else -1
        if isinstance(right, ConstantInt):
            return _Form(first.shape, _combined(first.shifts, {(): right.value}, sign))
        second = self._form(right, depth)
        return _Form(self._shape((opcode, first.shape, second.shape)), _combined(first.shifts, second.shifts, sign))


def _combined(
    first: dict[tuple[Value, ...], int], second: dict[tuple[Value, ...], int], sign: int
) -> dict[tuple[Value, ...], int]:
    total = first.copy()
    for factors, multiple in second.items():
        total[factors] = total.get(factors, 0) + sign * multiple
        if not total[factors]:
            del total[factors]
    return total


def _holds_product(total: Value) -> bool:
    for operand in total.operands:
        if operand.opcode == op.MUL and not isinstance(operand.operands[1], ConstantInt):
            return True
    return False


def _is_index(value: Value) -> bool:
    for use in value.uses:
        opcode = use.user.opcode
        if opcode == op.GEP or opcode == op.SEXT or opcode == op.ZEXT:
            return True
    return False


SLSR: Final = Pass("slsr", "make an index from an earlier one and a stride", reduce_strength)
