"""Rules for the members of aggregates and the lanes of vectors."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt, Undef
from treadle.ir.values import Instruction, Value

_MAX_CHAIN: Final = 64  # insertions that are looked through


def rewrite(b: Builder, inst: Instruction) -> Value | None:
    opcode, whole = inst.opcode, inst.operands[0]
    if opcode == op.EXTRACT_VALUE:
        return _extract_value(b, whole, inst.indices)
    if whole.type.scalable:
        return None
    if opcode == op.EXTRACT_ELEMENT:
        return _extract_element(b, whole, inst.operands[1])
    if opcode == op.SHUFFLE:
        return _shuffle(b, inst, whole)
    member = inst.operands[1]
    # insert(x, extract(x, i), i) = x
    if isinstance(member, Instruction) and member.opcode == opcode - 1 and member.operands[0] is whole:
        is_same = (
            member.indices == inst.indices if opcode == op.INSERT_VALUE else member.operands[1] is inst.operands[2]
        )
        return whole if is_same else None
    return None


def _extract_value(b: Builder, start: Value, path: list[int]) -> Value | None:
    whole = start
    for _ in range(_MAX_CHAIN):
        if not isinstance(whole, Instruction) or whole.opcode != op.INSERT_VALUE:
            break
        depth = len(whole.indices)
        # extract(insert(x, y, i), i) = y
        if path[:depth] == whole.indices:
            return b.extract_value(whole.operands[1], path[depth:]) if path[depth:] else whole.operands[1]
        # A member that has had parts inserted is built from them alone, so that the rest can die.
        if whole.indices[: len(path)] == path:
            if whole is not start or len(whole.uses) > 1:
                break
            return b.insert_value(
                b.extract_value(whole.operands[0], path), whole.operands[1], whole.indices[len(path) :]
            )
        # extract(insert(x, y, j), i) = extract(x, i)
        whole = whole.operands[0]
    # extract(extract(x, i), j) = extract(x, i, j)
    if isinstance(whole, Instruction) and whole.opcode == op.EXTRACT_VALUE:
        return b.extract_value(whole.operands[0], whole.indices + path)
    return None if whole is start else b.extract_value(whole, path)


def _extract_element(b: Builder, start: Value, index: Value) -> Value | None:
    if not isinstance(index, ConstantInt) or index.unsigned >= start.type.count:
        return None
    whole, lane = start, index.unsigned
    for _ in range(_MAX_CHAIN):
        if not isinstance(whole, Instruction):
            break
        # extract(insert(x, y, i), i) = y,  extract(insert(x, y, j), i) = extract(x, i)
        position = whole.operands[2] if whole.opcode == op.INSERT_ELEMENT else None
        if isinstance(position, ConstantInt):
            if position.unsigned == lane:
                return whole.operands[1]
            whole = whole.operands[0]
        # extract(shuffle(x, y, mask), i) = extract(x ++ y, mask[i])
        elif whole.opcode == op.SHUFFLE:
            lane, count = whole.indices[lane], whole.operands[0].type.count
            if lane < 0:
                return b.constants.poison(start.type.element)
            whole, lane = whole.operands[lane // count], lane % count
        else:
            break
    return None if whole is start else b.extract_element(whole, b.i32(lane))


def _shuffle(b: Builder, inst: Instruction, first: Value) -> Value | None:
    mask, count = inst.indices, first.type.count
    if max(mask) >= count:
        return None
    # shuffle(x, y, [0, 1, 2, ...]) = x
    if len(mask) == count and all(lane == index or lane < 0 for index, lane in enumerate(mask)):
        return first
    # shuffle(shuffle(x, poison, a), y, b) = shuffle(x, poison, a[b])
    if isinstance(first, Instruction) and first.opcode == op.SHUFFLE and isinstance(first.operands[1], Undef):
        return b.shuffle(
            first.operands[0], first.operands[1], [-1 if lane < 0 else first.indices[lane] for lane in mask]
        )
    return None
