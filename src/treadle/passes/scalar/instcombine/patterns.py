"""The small shapes that rules of several opcodes look for."""

from __future__ import annotations

from treadle.analysis.known_bits import known_bits
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.values import Instruction, Value


def is_integer(value: Value, number: int) -> bool:
    """Whether it is this scalar constant. Constants are signed, so no `i1` is 1."""
    return isinstance(value, ConstantInt) and value.value == number


def constant_of(value: Value, opcode: int) -> ConstantInt | None:
    """C, if the value is `x opcode C`."""
    if value.opcode != opcode:
        return None
    right = value.operands[1]
    return right if isinstance(right, ConstantInt) else None


def is_not(value: Value) -> bool:
    return value.opcode == op.XOR and is_integer(value.operands[1], -1)


def is_negation(value: Value) -> bool:
    return value.opcode == op.SUB and is_integer(value.operands[0], 0)


def has_one_use(value: Value) -> bool:
    return len(value.uses) == 1 and isinstance(value, Instruction)


def exact_log2(number: int) -> int:
    """-1 unless it is a power of two."""
    return number.bit_length() - 1 if number > 0 and not number & (number - 1) else -1


def without_unseen(value: Value, seen: int) -> Value:
    """An operand of a bitwise value that equals it in the bits of the mask `seen`, or else the value."""
    opcode = value.opcode
    if opcode == op.AND:
        mask = constant_of(value, op.AND)
        if mask is not None and not seen & ~mask.value:
            return value.operands[0]
    elif opcode == op.OR or opcode == op.XOR:
        for index in range(2):
            if not seen & ~known_bits(value.operands[index], 1)[0]:
                return value.operands[1 - index]
    return value
