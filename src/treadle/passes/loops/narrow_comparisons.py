"""Compares 64-bit integers by their low halves, where both fit there.

LLVM widens a loop's counter for the sake of its addresses, and with it all that the counter is compared to. On a GPU
each of those comparisons, and each sum that leads to one, is then two instructions.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.evolution import Evolution
from treadle.analysis.evolution.expressions import highest, lowest
from treadle.analysis.evolution.ranges import fits
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.types import I32, I64
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.edits import erase_if_unused


def narrow_comparisons(function: Function, context: Context) -> bool:
    if not _has_wide_phi(function):
        return False
    tests: list[Instruction] = []
    for block in dominators_of(function).order:
        tests += [inst for inst in block.instructions() if inst.opcode == op.ICMP and inst.operands[0].type is I64]
    if not any(_is_extension(test.operands[0]) or _is_extension(test.operands[1]) for test in tests):
        return False
    evolution = Evolution(function)
    predicates = [_narrow_predicate(evolution, test) for test in tests]
    halves: dict[Value, Value] = {}
    for index, test in enumerate(tests):
        if predicates[index]:
            builder = Builder.before(test)
            left, right = [_low_half(builder, operand, halves) for operand in test.operands]
            test.replace_uses(builder.compare(predicates[index], left, right, 0, test.name))
            erase_if_unused(test)
    return any(predicates)


def _has_wide_phi(function: Function) -> bool:
    block = function.first
    while block is not None:
        inst = block.first
        while inst is not None and inst.opcode == op.PHI:
            if inst.type is I64:
                return True
            inst = inst.next
        block = block.next
    return False


def _is_extension(value: Value) -> bool:
    return value.opcode == op.SEXT or value.opcode == op.ZEXT


def _narrow_predicate(evolution: Evolution, test: Instruction) -> int:
    """The one that gives the same answer on the low halves, or else 0."""
    low, high = _bounds(evolution, test.operands[0])
    least, most = _bounds(evolution, test.operands[1])
    low, high = min(low, least), max(high, most)
    if fits(low, high, 32, True):  # extending the sign keeps both orders
        return test.predicate
    return op.as_unsigned(test.predicate) if fits(low, high, 32, False) else 0


def _bounds(evolution: Evolution, value: Value) -> tuple[int, int]:
    """Signed. Scalar evolution looks through an extension, and so forgets what its type and its flag say."""
    added = 0
    if value.opcode == op.ADD and _is_extension(value.operands[0]):
        constant = value.operands[1]
        if isinstance(constant, ConstantInt):
            value, added = value.operands[0], constant.value
    low, high = evolution.bounds(evolution.of(value), True)
    if _is_extension(value):
        bits, signed = value.operands[0].type.bits, value.opcode == op.SEXT
        low, high = max(low, lowest(bits, signed)), min(high, highest(bits, signed or value.flags & op.NNEG != 0))
    return low + added, high + added


def _low_half(builder: Builder, value: Value, halves: dict[Value, Value]) -> Value:
    """ptxas drops the work on a high half that nothing reads, so a truncation is enough."""
    if _is_extension(value) and value.operands[0].type is I32:
        return value.operands[0]
    if not isinstance(value, Instruction):
        return builder.resize(value, I32)
    if value not in halves:
        beside = Builder.before(value)
        beside.move_after(value)
        halves[value] = beside.resize(value, I32)
    return halves[value]


NARROW_COMPARISONS: Final = Pass(
    "narrow-comparisons", "compare 64-bit counters by their low halves, where they fit", narrow_comparisons
)
