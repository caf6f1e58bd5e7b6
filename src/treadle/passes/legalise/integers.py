"""Integer intrinsics, and wide division, in terms of simpler operations. Each works at any width."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.intrinsics import Intrinsic
from treadle.ir.types import I8, I32, Type, integer
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality

_EXTREMES: Final = {"smin": op.SLT, "smax": op.SGT, "umin": op.ULT, "umax": op.UGT}
_ORDERS: Final = {True: (op.SGT, op.SLT), False: (op.UGT, op.ULT)}  # by whether they are signed
_REVERSALS: Final = ("bitreverse", "bswap")
_BIT_COUNTS: Final = ("ctpop", "ctlz", "cttz", "bitreverse", "bswap")


def expand_integer_intrinsic(make: Expander, legality: Legality, row: Intrinsic, call: Instruction) -> Value | None:
    name, first, second = row.name.removeprefix("llvm."), call.operands[0], call.operands[1]
    if name in _EXTREMES:
        wider = legality.container(first.type)
        if wider is first.type or not legality.supports(row.name, wider):
            return make.choose(make.test(_EXTREMES[name], first, second), first, second)
        arguments = [make.resize(each, wider, row.is_signed) for each in (first, second)]
        return make.resize(make.call_on(row.name, arguments), first.type)
    if name == "abs":
        return _magnitude(make, first)
    if name in _BIT_COUNTS:
        return _bitwise(make, legality, name, first)
    if name == "fshl" or name == "fshr":
        return _funnel(make, name == "fshl", first, second, call.operands[2])
    if name == "scmp" or name == "ucmp":
        above, below = [make.test(each, first, second) for each in _ORDERS[row.is_signed]]
        return make.choose(below, make.integer(call.type, -1), make.resize(above, call.type))
    if name.endswith(".with.overflow"):
        return make.structure(call.type, _checked(make, row, first, second))
    return _saturating(make, row, first, second) if name.endswith(".sat") else None


def _magnitude(make: Expander, value: Value) -> Value:
    return make.choose(make.test(op.SLT, value, 0), make.subtract_from(0, value), value)


def _checked(make: Expander, row: Intrinsic, left: Value, right: Value) -> list[Value]:
    """The wrapped result of the row's operator, and whether that differs from the true one."""
    opcode, signed, type = row.opcode, row.is_signed, left.type
    if opcode == op.SHL:
        result = make.shl(left, right)
        return [result, make.test(op.NE, make.apply(op.ASHR if signed else op.LSHR, result, right), left)]
    if opcode == op.MUL:
        double = integer(2 * type.bits)
        product = make.mul(make.resize(left, double, signed), make.resize(right, double, signed))
        result = make.resize(product, type)
        return [result, make.test(op.NE, make.resize(result, double, signed), product)]
    result = make.apply(opcode, left, right)
    if not signed:
        return [result, make.test(op.ULT, result, left) if opcode == op.ADD else make.test(op.ULT, left, right)]
    other = make.xor(result, right) if opcode == op.ADD else make.xor(left, right)
    return [result, make.test(op.SLT, make.and_(make.xor(result, left), other), 0)]


def _saturating(make: Expander, row: Intrinsic, left: Value, right: Value) -> Value:
    result, overflows = _checked(make, row, left, right)
    top = left.type.bits - 1
    limit = make.like(left, 0 if row.opcode == op.SUB else -1)
    if row.is_signed:  # an overflow always goes further in the direction of the left operand's sign
        limit = make.xor(make.ashr(left, top), (1 << top) - 1)
    return make.choose(overflows, limit, result)


def _funnel(make: Expander, to_left: bool, high: Value, low: Value, given: Value) -> Value:
    bits = high.type.bits
    if bits == 1:
        return high if to_left else low
    if isinstance(given, ConstantInt) or bits & (bits - 1):
        amount = make.immediate(op.UREM, given, bits)
    else:
        amount = make.and_(given, bits - 1)
    if isinstance(amount, ConstantInt) and amount.value:
        up = amount.unsigned if to_left else bits - amount.unsigned
        return make.or_(make.shl(high, up), make.lshr(low, bits - up))
    rest = make.subtract_from(bits - 1, amount)  # the other shift is in two steps, since the whole width is poison
    if to_left:
        return make.or_(make.shl(high, amount), make.lshr(make.lshr(low, 1), rest))
    return make.or_(make.shl(make.shl(high, 1), rest), make.lshr(low, amount))


def _bitwise(make: Expander, legality: Legality, name: str, value: Value) -> Value | None:
    type, full_name = value.type, f"llvm.{name}"
    wider = I32 if type.bits < 32 else legality.container(type)
    if wider is not type:
        held, spare = make.resize(value, wider), wider.bits - type.bits
        result = _count(make, name, make.or_(held, 1 << type.bits) if name == "cttz" else held)
        if name == "ctlz":
            result = make.sub(result, spare)
        return make.resize(make.lshr(result, spare) if name in _REVERSALS else result, type)
    if name == "cttz" and legality.supports("llvm.bitreverse", type):
        return make.leading_zeros(make.call_on("llvm.bitreverse", [value]))
    if type.bits == 32:
        return make.repack(make.repack([value], [I8] * 4)[::-1], [type])[0] if name == "bswap" else None
    widest = integer(legality.widths[-1])
    part = widest if type.bits > widest.bits and legality.supports(full_name, widest) else I32
    pieces = make.repack([value], [part] * (type.bits // part.bits))
    results = [_count(make, name, piece) for piece in pieces]
    if name in _REVERSALS:
        return make.repack(results[::-1], [type])[0]
    if name == "cttz":
        pieces.reverse()
        results.reverse()
    total = results[0]
    for index in range(1, len(pieces)):
        counts = total if name == "ctpop" else make.choose(make.test(op.EQ, pieces[index], 0), total, 0)
        total = make.add(counts, results[index])
    return make.resize(total, type)


def _count(make: Expander, name: str, value: Value) -> Value:
    return make.call_on(f"llvm.{name}", [value, FALSE] if name == "ctlz" or name == "cttz" else [value])


def expand_division(make: Expander, widest: Type, opcode: int, left: Value, right: Value) -> Value:
    if opcode == op.UDIV or opcode == op.UREM:
        if isinstance(right, ConstantInt) and right.unsigned.bit_count() == 1:
            divisor = right.unsigned
            return make.lshr(left, divisor.bit_length() - 1) if opcode == op.UDIV else make.and_(left, divisor - 1)
        return _long_division(make, widest, opcode, make.unary(op.FREEZE, left), right)  # it decides a branch
    unsigned = op.UDIV if opcode == op.SDIV else op.UREM
    negative = make.test(op.SLT, make.xor(left, right) if opcode == op.SDIV else left, 0)
    result = expand_division(make, widest, unsigned, _magnitude(make, left), _magnitude(make, right))
    return make.choose(negative, make.subtract_from(0, result), result)


def _long_division(make: Expander, widest: Type, opcode: int, left: Value, right: Value) -> Value:
    """One instruction if both operands fit in a register, and otherwise a bit at a time."""
    type, head, rest = left.type, make.block, make.cut()
    quick, loop = make.block_before(rest), make.block_before(rest)
    make.branch_if(make.test(op.EQ, make.lshr(make.or_(left, right), widest.bits), 0), quick, loop)
    make.move_to_end(quick)
    short = make.resize(make.binary(opcode, make.resize(left, widest), make.resize(right, widest)), type)
    make.branch(rest)
    make.move_to_end(loop)
    phis = [make.merge(start, head) for start in (left, make.like(left, 0), make.i32(type.bits))]
    # The dividend's bits leave `digits` at the top, while the quotient's come in at the bottom.
    digits, remainder, steps = phis
    raised = make.or_(make.shl(remainder, 1), make.lshr(digits, type.bits - 1))
    goes = make.or_(make.test(op.SLT, remainder, 0), make.test(op.UGE, raised, right))
    updates = [
        make.or_(make.shl(digits, 1), make.resize(goes, type)),
        make.choose(goes, make.sub(raised, right), raised),
        make.sub(steps, 1),
    ]
    make.end_loop(phis, updates, make.test(op.NE, updates[2], 0))
    result = make.merge(short, quick)
    result.add_incoming(updates[0 if opcode == op.UDIV else 1], loop)
    return result
