"""Frees the allocas that stay in memory only because a pointer is one of two: `(c ? a : b).x += 1`, or `a[c ? 0 : 1]`.

Each access through such a pointer becomes a branch between two accesses at fixed addresses, which `sroa` can take.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.known_bits import known_bits
from treadle.analysis.pointers import LIFETIME_MARKERS, is_plain_transfer
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, TRUE, ConstantInt
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import I1
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.sroa import SROA, entry_allocas
from treadle.passes.utilities.cfg import remove_unreachable, replace_terminator
from treadle.passes.utilities.edits import erase_if_unused

_MAX_BRANCHES: Final = 64  # in one function
_MAX_POINTERS: Final = 1024  # looked at for one alloca


class _Access:
    """Operand `index` of `user` lies `offset` bytes after `choice`."""

    def __init__(self, user: Instruction, index: int, choice: Instruction, offset: int) -> None:
        self.user = user
        self.index = index
        self.choice = choice
        self.offset = offset


def branch_on_choices(function: Function, context: Context) -> bool:
    allocas, room = entry_allocas(function), _MAX_BRANCHES
    changed = bool(allocas) and remove_unreachable(function)
    for alloca in allocas:
        accesses = _chosen_accesses(alloca, function.module.layout)
        while 0 < len(accesses) <= room:
            room -= len(accesses)
            for access in accesses:
                if access.user.parent is not None:  # or it was a copy between two choices, whose other end is next
                    _branch(access)
            accesses = _chosen_accesses(alloca, function.module.layout)
    if room < _MAX_BRANCHES:
        context.run_on(function, [SROA])
    return changed or room < _MAX_BRANCHES


def _is_two_valued(index: Value) -> bool:
    if index.opcode == op.ZEXT or index.opcode == op.SEXT:
        index = index.operands[0]
    if index.opcode == op.SELECT and index.type is not I1:
        return isinstance(index.operands[1], ConstantInt) and isinstance(index.operands[2], ConstantInt)
    return index.type.is_int and known_bits(index)[0] | 1 == (1 << index.type.bits) - 1


def _chosen_accesses(alloca: Instruction, layout: DataLayout) -> list[_Access]:
    """The accesses through choices, each with its last, or none if something else keeps the alloca in memory."""
    found: list[_Access] = []
    work: list[tuple[Value, Instruction | None, int]] = [(alloca, None, 0)]
    for _ in range(_MAX_POINTERS):
        if not work:
            return found
        pointer, choice, offset = work.pop()
        for use in pointer.uses:
            user = use.user
            assert isinstance(user, Instruction)
            steps = layout.offsets(user) if user.opcode == op.GEP and user.type.is_pointer else None
            if steps is not None and not steps.indices:
                work.append((user, choice, offset + steps.constant))
            elif user.opcode == op.SELECT or (
                steps is not None and len(steps.indices) == 1 and _is_two_valued(steps.indices[0])
            ):
                work.append((user, user, 0))
            elif _is_access(user, use.index):
                if choice is not None:
                    found.append(_Access(user, use.index, choice, offset))
            elif choice is not None or intrinsic_name(user) not in LIFETIME_MARKERS:
                return []
    return []


def _is_access(user: Instruction, index: int) -> bool:
    if user.opcode == op.LOAD or (user.opcode == op.STORE and index == 1):
        return user.is_plain_access()
    return is_plain_transfer(user)


def _alternatives(b: Builder, choice: Instruction) -> list[Value]:
    """The condition, and the pointer if it is true and if it is false."""
    if choice.opcode == op.SELECT:
        return choice.operands.copy()
    index = next(each for each in choice.operands[1:] if not isinstance(each, ConstantInt))
    narrow = index.operands[0] if index.opcode == op.ZEXT or index.opcode == op.SEXT else index
    found: list[Value] = [narrow, TRUE, FALSE]
    if narrow.type is not I1:
        one, zero = b.integer(narrow.type, 1), b.integer(narrow.type, 0)
        found = narrow.operands.copy() if narrow.opcode == op.SELECT else [b.resize(narrow, I1), one, zero]
    for side in (1, 2):
        number = b.resize(found[side], index.type, index.opcode == op.SEXT)
        indices = [number if each is index else each for each in choice.operands[1:]]
        found[side] = b.gep(choice.source_type, choice.operands[0], indices)
    return found


def _branch(access: _Access) -> None:
    user, head = access.user, access.user.block
    builder, pointer = Builder.before(user), user.operands[access.index]
    condition, first, second = _alternatives(builder, access.choice)
    condition = builder.unary(op.FREEZE, condition)  # a copy of no bytes may have a poison address
    rest = head.split(user)
    arms = [head.function.add_block("chosen", rest), head.function.add_block("other", rest)]
    replace_terminator(head, op.COND_BR, [condition, arms[0], arms[1]])
    result = Builder.before(user).phi(user.type) if user.opcode == op.LOAD else None
    for arm, start in zip(arms, (first, second), strict=True):
        builder.move_to_end(arm)
        operands = user.operands.copy()
        operands[access.index] = builder.offset(start, access.offset)
        copy = builder.insert(user.copy(operands))
        builder.branch(rest)
        if result is not None:
            result.add_incoming(copy, arm)
    if result is not None:
        user.replace_uses(result)
    user.erase()
    erase_if_unused(pointer)


SPLIT_CHOICES: Final = Pass("split-choices", "free allocas that are reached through selects", branch_on_choices)
