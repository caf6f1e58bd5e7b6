"""Moves the constants of integer sums outwards, and adds up first what a loop does not change.

The unrolled turns of a loop then share one sum, to which each adds its constant. Where that indexes a small object,
the access adds the constant. The identities hold in wrapping arithmetic, but what does not wrap before may wrap after.
So the pass has a form that keeps every promise of that, for use before the passes that need those.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.known_bits import is_non_negative, known_bits
from treadle.analysis.pointers import object_of
from treadle.analysis.variance import loop_depths
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.scalar.instcombine.patterns import constant_of
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.edits import erase_if_unused

_MAX_CONSTANT: Final = 1 << 20  # that is taken out of an index, or keeps a flag


def reassociate(function: Function, context: Context) -> bool:
    return _run(function, context, False)


def reassociate_exactly(function: Function, context: Context) -> bool:
    return _run(function, context, True)


def _run(function: Function, context: Context, keeps_flags: bool) -> bool:
    if not context.target.is_gpu:
        return False
    changed = remove_unreachable(function)
    return _Reassociation(function, context, keeps_flags).run() or changed


def _greatest(value: Value) -> int:
    return ~known_bits(value)[0] & ((1 << value.type.bits) - 1)


def _added(value: Value) -> int:
    """C, if the value is `x + C` and no loop's next turn needs it: `x` would then have to outlive it. Otherwise 0."""
    constant = constant_of(value, op.ADD)
    if constant is None or not isinstance(value, Instruction):
        return 0
    x = value.operands[0]
    return 0 if x.opcode == op.PHI and len(x.operands) == 2 and value in x.operands else constant.value


class _Reassociation:
    def __init__(self, function: Function, context: Context, keeps_flags: bool) -> None:
        self.target = context.target
        self.keeps_flags = keeps_flags
        self.dominators = dominators_of(function)
        self.depths: dict[Value, int] = {} if keeps_flags else loop_depths(function)
        self.builder = Builder(function.entry)
        self.made: dict[object, Instruction] = {}

    def run(self) -> bool:
        replaced: list[Value] = []
        for block in self.dominators.preorder():
            following = block.first
            while following is not None:
                inst, following = following, following.next
                opcode = inst.opcode
                if opcode == op.GEP or (op.is_integer_binary(opcode) and inst.type.bits in (32, 64)):
                    self.builder.move_before(inst)
                    found = self._address(inst) if opcode == op.GEP else self._rewrite(inst)
                    if found is not None:
                        inst.replace_uses(found)
                        replaced.append(inst)
        for old in reversed(replaced):
            erase_if_unused(old)
        return bool(replaced)

    def _make(self, opcode: int, left: Value, right: Value, flags: int = 0) -> Value:
        """One that is there already is used again, so that the next turn finds the same operands."""
        key, builder = (opcode, left, right), self.builder
        known = self.made.get(key)
        if known is not None and self.dominators.dominates(known.block, builder.block):
            known.flags &= flags
            return known
        made = builder.binary(opcode, left, right, flags)
        if isinstance(made, Instruction):
            self.made[key] = made
            if self.depths:
                self.depths[made] = max(self.depths.get(left, 0), self.depths.get(right, 0))
        return made

    def _plus(self, value: Value, constant: int, flags: int = 0) -> Value:
        number = self.builder.integer(value.type, constant)
        return value if number.is_zero() else self._make(op.ADD, value, number, flags)

    def _rewrite(self, inst: Instruction) -> Value | None:
        opcode, left, right = inst.opcode, inst.operands[0], inst.operands[1]
        first = _added(left)
        x = left.operands[0] if first else left
        if isinstance(right, ConstantInt):
            if not first:
                return None
            if op.is_wrapping(opcode) or opcode == op.SHL:
                return self._scaled(inst, x, first, right)
            return self._field(opcode, left, first, right)
        if opcode != op.ADD and opcode != op.SUB:
            return None
        second = _added(right)
        y = right.operands[0] if second else right
        if not first and not second:
            return self._regrouped(x, y) if opcode == op.ADD else None
        # (x + C1) + (y + C2) = (x + y) + (C1 + C2), and likewise for a difference
        flags = inst.flags & (left.flags if first else -1) & (right.flags if second else -1)
        if flags & op.NSW and not (is_non_negative(x) or is_non_negative(y)):  # or the sum can only wrap upwards
            flags &= ~op.NSW
        constant = first + (second if opcode == op.ADD else -second)
        if opcode == op.SUB or min(first, second) < 0 or constant >= _MAX_CONSTANT:
            flags = 0
        if self.keeps_flags and flags != inst.flags:
            return None
        total = self._regrouped(x, y) if opcode == op.ADD else None
        return (
            self._plus(self._make(opcode, x, y, flags), constant, flags)
            if total is None
            else self._plus(total, constant)
        )

    def _scaled(self, inst: Instruction, x: Value, added: int, c: ConstantInt) -> Value | None:
        """(x + C1) * C2 = x * C2 + C1 * C2, which wraps no more than it did if nothing is negative."""
        opcode = inst.opcode
        if opcode == op.SUB or (opcode == op.SHL and c.unsigned >= x.type.bits):
            return None
        constant = added + c.value if opcode == op.ADD else added * c.value if opcode == op.MUL else added << c.value
        flags = inst.flags & inst.operands[0].flags if added > 0 < c.value and constant < _MAX_CONSTANT else 0
        if flags & op.NSW and opcode != op.ADD and not is_non_negative(x):
            flags &= ~op.NSW
        if self.keeps_flags and flags != inst.flags:
            return None
        return self._plus(x if opcode == op.ADD else self._make(opcode, x, c, flags), constant, flags)

    def _field(self, opcode: int, total: Value, added: int, c: ConstantInt) -> Value | None:
        """Some of the bits of `total`, which is `x + added`."""
        x = total.operands[0]
        if opcode == op.AND:
            # (x + C) & M = x & M, if C starts above M
            if 0 <= c.value < added & -added:
                return self._make(opcode, x, c)
            # (x + C) & -2^n = (x & -2^n) + C, if C is a multiple of 2^n
            is_rounding = c.value < 0 and c.value == -(c.value & -c.value) and not added & ~c.value
            return self._plus(self._make(opcode, x, c), added) if is_rounding else None
        if not op.is_shift(opcode) or c.unsigned >= x.type.bits or added < 0:
            return None
        # (x + C) >> n = (x >> n) + (C >> n), if nothing carries into bit n, nor out of the top
        most, low = _greatest(x), (1 << c.value) - 1
        is_exact = not added & most or total.flags & (op.NUW if opcode == op.LSHR else op.NSW) != 0
        if added & most & low or not (is_exact or most + added < 1 << x.type.bits - 1):
            return None
        return self._plus(self._make(opcode, x, c), added >> c.value, op.NSW if c.value else 0)

    def _regrouped(self, x: Value, y: Value) -> Value | None:
        """(a + i) + b = (a + b) + i, if `i` changes in a loop that the others do not."""
        depths = self.depths
        if depths.get(x, 0) < depths.get(y, 0):
            x, y = y, x
        if x.opcode != op.ADD or len(x.uses) > 1 or depths.get(y, 0) == depths.get(x, 0):
            return None
        a, i = x.operands[0], x.operands[1]
        if depths.get(i, 0) < depths.get(a, 0):
            a, i = i, a
        if isinstance(a, ConstantInt) or depths.get(a, 0) >= depths.get(i, 0):
            return None
        return self._make(op.ADD, self._make(op.ADD, a, y), i)

    def _address(self, gep: Instruction) -> Value | None:
        """&a[x + C] = &a[x] + C, even if the sum may wrap: within a small object it is small, and so then is x."""
        index = gep.operands[-1]
        narrow = index.operands[0] if index.opcode == op.SEXT or index.opcode == op.ZEXT else index
        added = _added(narrow) if narrow.type.bits == 32 else 0
        if not 0 < abs(added) < _MAX_CONSTANT or not gep.flags & op.INBOUNDS or not gep.type.is_pointer:
            return None
        base, builder = object_of(gep), self.builder
        steps = builder.module.layout.offsets(gep)
        if base is None or not self.target.is_small_object(base) or steps is None:
            return None
        if steps.indices.count(index) != gep.operands.count(index):  # what it indexes has no size
            return None
        indices = [*gep.operands[1:-1], narrow.operands[0]]
        return builder.offset(builder.gep(gep.source_type, gep.operands[0], indices), added * steps.scales[-1])


REASSOCIATE: Final = Pass("reassociate", "move constants out of sums, and group what loops do not change", reassociate)
REASSOCIATE_EXACTLY: Final = Pass("reassociate-exactly", "do that where no flag is lost", reassociate_exactly)
