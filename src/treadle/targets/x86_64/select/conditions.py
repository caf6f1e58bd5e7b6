"""Comparisons and selections: conditions in the flags, and as masks in xmm registers."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import TRUE, Constant
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.targets.x86_64 import forms
from treadle.targets.x86_64.abi import in_xmm
from treadle.targets.x86_64.forms import CONDITIONS
from treadle.targets.x86_64.info import lane_bits
from treadle.targets.x86_64.machine import NONE
from treadle.targets.x86_64.select.lanes import ALL_ONES, blend, resize_lanes
from treadle.targets.x86_64.select.selector import Selector, is_immediate, number_of, size_of, word_size

_INTEGER: Final = {
    op.EQ: forms.EQUAL, op.NE: forms.NOT_EQUAL, op.UGT: forms.ABOVE, op.UGE: forms.ABOVE_OR_EQUAL, op.ULT: forms.BELOW,
    op.ULE: forms.BELOW_OR_EQUAL, op.SGT: forms.GREATER, op.SGE: forms.GREATER_OR_EQUAL, op.SLT: forms.LESS,
    op.SLE: forms.LESS_OR_EQUAL,
}  # fmt: skip
# After ucomiss, an unordered pair looks both equal and below. A predicate that is not here may be once it is swapped.
_FLOAT: Final = {
    op.OGT: forms.ABOVE, op.OGE: forms.ABOVE_OR_EQUAL, op.ONE: forms.NOT_EQUAL, op.ORD: forms.NO_PARITY,
    op.UNO: forms.PARITY, op.F_UEQ: forms.EQUAL, op.F_ULT: forms.BELOW, op.F_ULE: forms.BELOW_OR_EQUAL,
}  # fmt: skip
_MASKS: Final = [op.OEQ, op.OLT, op.OLE, op.UNO, op.F_UNE, op.F_UGE, op.F_UGT, op.ORD]  # by cmpps's immediate


def float_suffix(type: Type) -> str:
    if type.is_vector:
        return "ps" if type.element.bits == 32 else "pd"
    return "ss" if type.bits == 32 else "sd"


def float_size(type: Type) -> int:
    return 16 if type.is_vector else type.bits // 8


def set_flags(s: Selector, condition: Value) -> int:
    """Leaves an i1 in the flags, and gives the condition that holds if it is true."""
    flip = 0
    if condition.opcode == op.XOR and condition.operands[1] is TRUE and s.is_nearby(condition):
        condition, flip = condition.operands[0], 1
    if isinstance(condition, Instruction) and condition.parent is s.block and _sets_flags(condition):
        return _compare(s, condition) ^ flip
    register = s.reg(condition)
    s.emit("test", 1, NONE, register, register)
    return forms.NOT_EQUAL ^ flip


def _sets_flags(inst: Instruction) -> bool:
    if inst.opcode == op.FCMP:
        return inst.predicate in _FLOAT or op.swapped(inst.predicate) in _FLOAT
    return inst.opcode == op.ICMP


def _compare(s: Selector, inst: Instruction) -> int:
    left, right, predicate = inst.operands[0], inst.operands[1], inst.predicate
    if inst.opcode == op.FCMP:
        if predicate not in _FLOAT:
            left, right, predicate = right, left, op.swapped(predicate)
        s.emit("ucomi" + float_suffix(left.type), 4, NONE, s.reg(left), s.xmm_operand(right, float_size(left.type)))
        return _FLOAT[predicate]
    if not isinstance(right, Constant) and (isinstance(left, Constant) or s.is_foldable(left)):
        left, right, predicate = right, left, op.swapped(predicate)
    size = size_of(left.type)
    if not is_immediate(right):
        s.emit("cmp", size, NONE, s.low(left), s.operand(right, size))
    elif number_of(right) or s.is_foldable(left):
        s.emit("cmp.i", size, NONE, NONE, s.operand(left, size), number_of(right))
    elif left.opcode == op.AND and len(left.uses) == 1 and s.is_nearby(left):
        first, second = left.operands
        if is_immediate(second):
            s.emit("test.i", size, NONE, NONE, s.operand(first, size), number_of(second))
        else:
            s.emit("test", size, NONE, s.low(first), s.operand(second, size))
    else:
        register = s.low(left)
        s.emit("test", size, NONE, register, register)
    return _INTEGER[predicate]


def select_comparison(s: Selector, inst: Instruction) -> int:
    if _sets_flags(inst):
        return s.integer("set" + CONDITIONS[_compare(s, inst)], 4, NONE)
    return s.integer("and.i", 4, s.integer("movd.out", 4, float_mask(s, inst)), NONE, 1)


def float_mask(s: Selector, inst: Instruction) -> int:
    """An fcmp, as all ones in the lanes where it holds."""
    left, right, predicate = inst.operands[0], inst.operands[1], inst.predicate
    name = "cmp" + float_suffix(left.type)
    if predicate == op.FALSE or predicate == op.TRUE:
        return s.sse("movaps", NONE, s.pooled(ALL_ONES if predicate == op.TRUE else 0))
    if predicate == op.ONE or predicate == op.F_UEQ:
        first, second = s.reg(left), s.reg(right)
        join, one, other = ("pand", op.F_UNE, op.ORD) if predicate == op.ONE else ("por", op.OEQ, op.UNO)
        return s.sse(
            join, s.sse(name, first, second, _MASKS.index(one)), s.sse(name, first, second, _MASKS.index(other))
        )
    if predicate not in _MASKS:
        left, right, predicate = right, left, op.swapped(predicate)
    return s.sse(name, s.reg(left), s.xmm_operand(right, float_size(left.type)), _MASKS.index(predicate))


def select_choice(s: Selector, inst: Instruction) -> int:
    condition, if_true, if_false = inst.operands
    if not in_xmm(inst.type):
        otherwise, chosen = s.low(if_false), s.low(if_true)  # before the flags are set, since making a zero sets them
        return s.integer("cmov" + CONDITIONS[set_flags(s, condition)], word_size(inst.type), otherwise, chosen)
    if isinstance(condition, Instruction) and condition.opcode == op.FCMP and condition.parent is s.block:
        left, right = condition.operands
        if left.type is inst.type:
            name = _extreme(condition.predicate, left, right, if_true, if_false)
            if name:
                return s.sse(name + float_suffix(inst.type), s.reg(if_true), s.reg(if_false))
            return blend(s, float_mask(s, condition), s.reg(if_true), s.reg(if_false))
    if condition.type.is_vector:
        mask = resize_lanes(s, s.reg(condition), lane_bits(condition.type), lane_bits(inst.type), True)
    else:
        mask = s.sse("pshufd", NONE, s.sse("movd", NONE, s.extended(condition, True, 4)), 0)
    return blend(s, mask, s.reg(if_true), s.reg(if_false))


def _extreme(predicate: int, left: Value, right: Value, if_true: Value, if_false: Value) -> str:
    """minss is exactly `a < b ? a : b`, for NaNs and zeros too."""
    if left is if_false and right is if_true:
        predicate = op.swapped(predicate)
    elif left is not if_true or right is not if_false:
        return ""
    return "min" if predicate == op.OLT else "max" if predicate == op.OGT else ""
