"""Rules for select, and for the condition of a branch."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, TRUE, ConstantInt, Undef
from treadle.ir.types import I1
from treadle.ir.values import Instruction, Value
from treadle.passes.scalar.instcombine.patterns import has_one_use, is_integer, is_negation, is_not

_EXTREMES: Final = {op.UGT: "llvm.umax", op.ULT: "llvm.umin", op.SGT: "llvm.smax", op.SLT: "llvm.smin"}


def rewrite(b: Builder, inst: Instruction) -> Value | None:
    condition, x, y = inst.operands[0], inst.operands[1], inst.operands[2]
    # (!c ? x : y) = (c ? y : x)
    if is_not(condition):
        inst.set_operand(0, condition.operands[0])
        inst.set_operand(1, y)
        inst.set_operand(2, x)
        inst.drop_attachment("prof")
        return inst
    if inst.opcode == op.COND_BR:
        return None
    # (true ? x : y) = (c ? x : x) = (c ? x : poison) = x
    if condition is TRUE or x is y or (isinstance(y, Undef) and y.is_poison):
        return x
    if condition is FALSE or (isinstance(x, Undef) and x.is_poison):
        return y
    # (c ? (c ? x : y) : z) = (c ? x : z)
    for index in (1, 2):
        arm = inst.operands[index]
        if arm.opcode == op.SELECT and arm.operands[0] is condition:
            inst.set_operand(index, arm.operands[index])
            return inst
    if not inst.type.is_int:
        return None
    if inst.type is I1:
        return _logical(b, condition, x, y)
    # (c ? 1 : 0) = zext(c),  (c ? -1 : 0) = sext(c)
    if is_integer(y, 0) and (is_integer(x, 1) or is_integer(x, -1)):
        return b.resize(condition, inst.type, is_integer(x, -1))
    if isinstance(condition, Instruction) and condition.opcode == op.ICMP:
        return _on_comparison(b, condition, x, y)
    # (a cmpxchg succeeded ? what it expected : what it found) = what it found
    if condition.opcode == op.EXTRACT_VALUE == y.opcode and condition.operands[0] is y.operands[0]:
        exchange = y.operands[0]
        return y if exchange.opcode == op.CMPXCHG and exchange.operands[1] is x else None
    return None


def _logical(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    """`c ? x : false` and `c ? true : y` are `&&` and `||`, which unlike `&` and `|` hide poison on the right."""
    # (c ? true : false) = c,  (c ? false : true) = !c
    if (x is TRUE or x is condition) and (y is FALSE or y is condition):
        return condition
    if x is FALSE and y is TRUE:
        return b.binary(op.XOR, condition, TRUE)
    # (a < b ? false : y) = (a >= b ? y : false),  (a < b ? x : true) = (a >= b ? true : x)
    is_comparison = condition.opcode == op.ICMP or condition.opcode == op.FCMP
    if (x is FALSE or y is TRUE) and is_comparison and isinstance(condition, Instruction) and has_one_use(condition):
        left, right = condition.operands
        return b.select(b.compare(op.inverse(condition.predicate), left, right, condition.flags), y, x)
    return None


def _on_comparison(b: Builder, comparison: Instruction, x: Value, y: Value) -> Value | None:
    predicate, left, right = comparison.predicate, comparison.operands[0], comparison.operands[1]
    if left is y:
        predicate, x, y = op.inverse(predicate), y, x
    if left is not x:
        return None
    if op.is_equality(predicate):
        # (x == y ? x : y) = y,  (x != y ? x : y) = x
        return None if right is not y else y if predicate == op.EQ else x
    # (x < y ? x : y) = min(x, y), also where law 5 has moved the constant by one
    if right is y or _is_same_bound(predicate, right, y):
        return b.intrinsic(_EXTREMES[op.as_strict(predicate)], [x.type], [x, y])
    # (x >= 0 ? x : -x) = abs(x)
    is_sign_test = (predicate == op.SGE and is_integer(right, 0)) or (
        predicate == op.SGT and (is_integer(right, 0) or is_integer(right, -1))
    )
    if is_sign_test and is_negation(y) and y.operands[1] is x:
        return b.intrinsic("llvm.abs", [x.type], [x, TRUE if y.flags & op.NSW else FALSE])
    return None


def _is_same_bound(predicate: int, tested: Value, chosen: Value) -> bool:
    """Whether comparing with `tested` differs from comparing with `chosen` only at `chosen` itself."""
    if not isinstance(tested, ConstantInt) or not isinstance(chosen, ConstantInt):
        return False
    step = tested.value - chosen.value if op.is_signed(predicate) else tested.unsigned - chosen.unsigned
    return step == (1 if predicate in (op.UGE, op.ULT, op.SGE, op.SLT) else -1)
