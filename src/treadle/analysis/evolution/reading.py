"""Turns values into expressions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.expressions import MAX_SIZE, Expr
from treadle.analysis.evolution.extensions import extend_value
from treadle.analysis.evolution.ranges import bounds, low_zeros
from treadle.analysis.evolution.steps import sides
from treadle.analysis.loops import Loop, loops_of
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.module import intrinsic_name
from treadle.ir.values import Instruction, Value

if TYPE_CHECKING:
    from treadle.analysis.evolution import Evolution

MAX_DEPTH: Final = 8
"""How many phis and trip counts may wait for one another."""

_MAX_USES: Final = 16
_MAX_CYCLE: Final = 512  # values between a phi and its next value
_EXTREMES: Final = {"llvm.smax": kinds.SMAX, "llvm.smin": kinds.SMIN, "llvm.umax": kinds.UMAX, "llvm.umin": kinds.UMIN}


def read(evolution: Evolution, root: Value) -> Expr:
    """Reads the operands first, from a work list, so that a long chain costs no stack."""
    known, work = evolution.known, [root]
    while work:
        value, waiting = work[-1], len(work)
        if value in known:
            work.pop()
            continue
        is_open = _is_transparent(value)
        if is_open:
            for operand in value.operands:
                if operand not in known and evolution.describes(operand.type) and _is_needed(value, operand):
                    work.append(operand)
        if len(work) == waiting:
            if isinstance(value, ConstantInt):
                known[value] = evolution.constant(value.type.bits, value.value)
            else:
                found = _compute(evolution, value) if is_open else _read_recurrence(evolution, value)
                evolution.record(value, evolution.unknown(value) if found is None or found.size > MAX_SIZE else found)
    return known[root]


def _is_needed(user: Value, operand: Value) -> bool:
    return operand is not user.operands[-1] if user.opcode == op.CALL else True


def _is_transparent(value: Value) -> bool:
    """Whether its expression may be made from its operands', none of which can depend on it."""
    opcode = value.opcode
    if not isinstance(value, Instruction):
        return opcode == op.GEP or opcode == op.PTRTOINT
    number = value.block.number
    if number < 0:
        return False
    if opcode == op.PHI:
        return len(value.incoming) <= 4 and all(0 <= source.number < number for source in value.incoming)
    if opcode == op.CALL:
        return intrinsic_name(value) in _EXTREMES
    if op.is_shift(opcode) or op.is_logic(opcode):
        return isinstance(value.operands[1], ConstantInt) or value.flags & op.DISJOINT != 0
    is_cast = op.is_resize(opcode) or opcode == op.PTRTOINT
    return op.is_wrapping(opcode) or op.is_division(opcode) or is_cast or opcode == op.GEP or opcode == op.SELECT


def _compute(evolution: Evolution, value: Value) -> Expr | None:
    opcode, operands, bits = value.opcode, value.operands, value.type.bits
    if opcode == op.GEP:
        return _address(evolution, value)
    if opcode == op.SELECT:
        return _select(evolution, value)
    if not evolution.describes(operands[0].type):
        return None
    first = evolution.of(operands[0])
    if op.is_integer_binary(opcode):
        return _binary(evolution, value, first, evolution.of(operands[1]))
    if opcode == op.PHI:
        return first if all(evolution.of(operand) is first for operand in operands) else None
    if opcode == op.CALL:
        return evolution.extreme(_EXTREMES[intrinsic_name(value)], [first, evolution.of(operands[1])])
    if opcode == op.TRUNC:
        return evolution.truncate(first, bits)
    if opcode == op.PTRTOINT:
        address = evolution.as_integer(first)
        return None if address is None else evolution.resize(address, bits, False)
    return _extended(evolution, value, operands[0], bits, opcode == op.SEXT)


def _extended(evolution: Evolution, user: Value, value: Value, bits: int, signed: bool) -> Expr:
    narrow = evolution.of(value)
    found = extend_value(evolution, value, bits, signed)
    if narrow.loop is not None and found.loop is None and user.opcode == op.ZEXT and user.flags & op.NNEG:
        found = extend_value(evolution, value, bits, True)
    if value.opcode != op.NONE and found is not evolution.extend(narrow, bits, signed):
        evolution.trusting.add(user)
    return found


def _address(evolution: Evolution, gep: Value) -> Expr | None:
    offsets = evolution.layout.offsets(gep)
    if offsets is None:
        return None
    base = evolution.of(gep.operands[0])
    terms = [base, evolution.constant(base.bits, offsets.constant)]
    for position, index in enumerate(offsets.indices):
        if not evolution.describes(index.type):
            return None
        if index.type.bits < base.bits:
            term = _extended(evolution, gep, index, base.bits, True)
        else:
            term = evolution.truncate(evolution.of(index), base.bits)
        terms.append(evolution.scale(term, offsets.scales[position]))
    return evolution.sum(terms)


def _binary(evolution: Evolution, value: Value, left: Expr, right: Expr) -> Expr | None:
    opcode, bits = value.opcode, left.bits
    if opcode == op.ADD:
        return evolution.add(left, right)
    if opcode == op.SUB:
        return evolution.subtract(left, right)
    if opcode == op.MUL:
        return evolution.multiply(left, right)
    if opcode == op.OR and value.flags & op.DISJOINT:
        evolution.trusting.add(value)
        return evolution.add(left, right)
    if op.is_division(opcode):
        is_signed = opcode == op.SDIV or opcode == op.SREM
        if is_signed and (bounds(evolution, left, True)[0] < 0 or bounds(evolution, right, True)[0] < 0):
            return None
        quotient = evolution.divide(left, right)
        return evolution.subtract(left, evolution.multiply(quotient, right)) if op.is_remainder(opcode) else quotient
    if right.kind != kinds.CONSTANT:
        return None
    number = right.unsigned
    if opcode == op.AND:
        return _masked(evolution, left, number)
    if opcode == op.XOR:
        return evolution.subtract(right, left) if right.number == -1 else None
    if opcode == op.OR:
        return evolution.add(left, right) if number.bit_length() <= low_zeros(left) else None
    if number >= bits:
        return None
    if opcode == op.SHL:
        return evolution.scale(left, 1 << number)
    if opcode == op.LSHR:
        return evolution.divide(left, evolution.constant(bits, 1 << number))
    shifted = value.operands[0]
    if shifted.opcode == op.SHL and shifted.operands[1] is value.operands[1]:  # a sign extension in place
        return evolution.extend(evolution.truncate(evolution.of(shifted.operands[0]), bits - number), bits, True)
    return None


def _masked(evolution: Evolution, expr: Expr, mask: int) -> Expr | None:
    """`expr & mask`, where the mask is one run of ones."""
    unit = mask & -mask
    if mask == 0 or (mask + unit) & mask:
        return None
    field = evolution.divide(expr, evolution.constant(expr.bits, unit))
    if mask.bit_length() < expr.bits:
        field = evolution.extend(evolution.truncate(field, (mask // unit).bit_length()), expr.bits, False)
    return evolution.scale(field, unit)


def _select(evolution: Evolution, select: Value) -> Expr | None:
    """A minimum or a maximum, plus what both arms add to it."""
    test = select.operands[0]
    if not isinstance(test, Instruction) or test.opcode != op.ICMP or not select.type.is_int:
        return None
    if test.operands[0].type is not select.type:
        return None
    left, right = evolution.of(test.operands[0]), evolution.of(test.operands[1])
    chosen, other, predicate = evolution.of(select.operands[1]), evolution.of(select.operands[2]), test.predicate
    if op.is_equality(predicate):
        if predicate == op.NE:
            chosen, other = other, chosen
        added = evolution.subtract(other, left)
        floor = evolution.subtract(chosen, added)  # x == 0 ? 1 + y : x + y
        is_maximum = right.equals(0) and floor.kind == kinds.CONSTANT and floor.unsigned <= 1
        return evolution.add(evolution.extreme(kinds.UMAX, [left, floor]), added) if is_maximum else None
    if not op.is_greater(predicate):
        left, right = right, left
    signed, added = op.is_signed(predicate), evolution.subtract(chosen, left)
    if added is evolution.subtract(other, right):
        return evolution.add(evolution.extreme(kinds.SMAX if signed else kinds.UMAX, [left, right]), added)
    added = evolution.subtract(chosen, right)
    if added is evolution.subtract(other, left):
        return evolution.add(evolution.extreme(kinds.SMIN if signed else kinds.UMIN, [left, right]), added)
    return None


def _read_recurrence(evolution: Evolution, phi: Value) -> Expr | None:
    """Reads what comes round the back edge while the phi stands for itself, and sees what that adds to it."""
    if phi.opcode != op.PHI or not isinstance(phi, Instruction) or evolution.depth >= MAX_DEPTH:
        return None
    loop = loops_of(evolution.function).innermost.get(phi.block)
    both = None if loop is None else sides(phi, loop)
    if loop is None or both is None:
        return None
    back = both[1]
    is_plain = back.opcode == op.ADD and back.operands[0] is phi and loop.is_invariant(back.operands[1])
    if not is_plain and not _is_arithmetic(back, loop):
        return None
    itself, mark = evolution.unknown(phi), len(evolution.history)
    evolution.known[phi] = itself
    evolution.depth += 1
    start, later = evolution.of(both[0]), evolution.of(back.operands[1] if is_plain else back)
    evolution.depth -= 1
    if not start.is_invariant(loop):
        return None
    found = evolution.recurrence(start, later, loop) if is_plain else _solve(evolution, itself, start, later, loop)
    if found is not None:
        for value in evolution.history[mark:]:
            if value in evolution.known and evolution.known[value].holds(itself):
                del evolution.known[value]
        if is_plain and found.loop is loop and back.flags and _is_tested(back, loop):
            found.flags |= back.flags
    return found


def _is_arithmetic(root: Value, loop: Loop) -> bool:
    """A quick look at what a loop makes a value from, which spares reading its hashes and sums of loads."""
    work, seen = [root], {root}
    while work:
        value = work.pop()
        if loop.is_invariant(value):
            continue
        if not _is_transparent(value):
            if value.opcode != op.PHI:
                return False
            continue
        for operand in value.operands[1:] if value.opcode == op.SELECT else value.operands:
            if operand not in seen:
                seen.add(operand)
                work.append(operand)
        if len(seen) > _MAX_CYCLE:
            return False
    return True


def _solve(evolution: Evolution, itself: Expr, start: Expr, later: Expr, loop: Loop) -> Expr | None:
    if later is itself or later is start:
        return start
    if later.kind == kinds.SUM and itself in later.operands:
        step = evolution.sum([term for term in later.operands if term is not itself])
        return evolution.recurrence(start, step, loop) if step.loop is loop or step.is_invariant(loop) else None
    if later.is_affine(loop) and evolution.add(start, later.step) is later.start:  # another counter, a step behind
        return evolution.recurrence(start, later.step, loop)
    return None


def _is_tested(value: Value, loop: Loop) -> bool:
    """Whether every iteration that goes on has branched on a comparison of the value, which so is not poison."""
    if len(value.uses) > _MAX_USES or len(loop.latches) != 1:
        return False
    for use in value.uses:
        test = use.user
        if test.opcode == op.ICMP and len(test.uses) <= _MAX_USES:
            for branch in test.users():
                block = branch.block
                is_inside = branch.opcode == op.COND_BR and loop.contains(block)
                if is_inside and dominators_of(block.function).dominates(block, loop.latches[0]):
                    return True
    return False
