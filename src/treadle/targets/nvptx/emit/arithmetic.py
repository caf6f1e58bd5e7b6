"""PTX for operators, comparisons, selects and the generic intrinsics."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, TRUE, ConstantFloat, ConstantInt
from treadle.ir.floats import sign_bit
from treadle.ir.types import FLOAT, I1, I64, VOID
from treadle.ir.values import Instruction, Value
from treadle.targets.nvptx.emit.folding import factor_of, is_widening, wide_sign
from treadle.targets.nvptx.emit.frame import REGISTER_TYPES, Frame
from treadle.targets.nvptx.selection import FLOAT_NAMES, Rule, rule_for

_INTEGER: Final = {
    op.ADD: "add.s", op.SUB: "sub.s", op.MUL: "mul.lo.s", op.UDIV: "div.u", op.SDIV: "div.s", op.UREM: "rem.u",
    op.SREM: "rem.s", op.SHL: "shl.b", op.LSHR: "shr.u", op.ASHR: "shr.s",
}  # fmt: skip
_INTEGER_TESTS: Final = {
    op.EQ: "eq.s", op.NE: "ne.s", op.UGT: "gt.u", op.UGE: "ge.u", op.ULT: "lt.u", op.ULE: "le.u", op.SGT: "gt.s",
    op.SGE: "ge.s", op.SLT: "lt.s", op.SLE: "le.s",
}  # fmt: skip
_FLOAT_TESTS: Final = "- eq gt ge lt le ne num nan equ gtu geu ltu leu neu".split()
_KEEP_SUBNORMALS: Final = ("neg", "abs", "copysign", "tanh.approx")  # these take no .ftz, or only move the sign


def emit_integer(frame: Frame, inst: Instruction) -> None:
    opcode, left, right, bits = inst.opcode, inst.operands[0], inst.operands[1], inst.type.bits
    if op.is_logic(opcode):
        _logic(frame, inst)
    elif opcode == op.ADD and _is_folded_product(frame, left):
        _product(frame, "mad", left, f", {frame.operand(right)}", inst)
    elif opcode == op.ADD and _is_folded_product(frame, right):
        _product(frame, "mad", right, f", {frame.operand(left)}", inst)
    elif opcode == op.MUL or (opcode == op.SHL and left in frame.folded and wide_sign(inst)):
        _product(frame, "mul", inst, "", inst)
    else:
        second = _amount(frame, right) if op.is_shift(opcode) else frame.operand(right)
        frame.put(f"{_INTEGER[opcode]}{bits} {frame.result(inst)}, {frame.operand(left)}, {second};")


def _is_folded_product(frame: Frame, value: Value) -> bool:
    return (value.opcode == op.MUL or value.opcode == op.SHL) and value in frame.folded


def _product(frame: Frame, head: str, product: Value, addend: str, inst: Instruction) -> None:
    left, right = product.operands[0], product.operands[1]
    sign, factor = wide_sign(product), factor_of(product)
    first = frame.operand(left.operands[0] if sign else left)
    second = str(factor) if factor is not None else frame.operand(right.operands[0] if sign else right)
    how = f"wide.{sign}32" if sign else f"lo.s{inst.type.bits}"
    frame.put(f"{head}.{how} {frame.result(inst)}, {first}, {second}{addend};")


def _amount(frame: Frame, value: Value) -> str:
    """A shift's amount has 32 bits, whatever is shifted."""
    if isinstance(value, ConstantInt):
        return str(min(value.unsigned, 64))
    if value.type.bits == 32 or is_widening(value):
        return frame.operand(value if value.type.bits == 32 else value.operands[0])
    amount = frame.fresh(32)
    frame.put(f"cvt.u32.u{value.type.bits} {amount}, {frame.operand(value)};")
    return amount


def _logic(frame: Frame, inst: Instruction) -> None:
    left, right, type = inst.operands[0], inst.operands[1], REGISTER_TYPES[inst.type.bits]
    if isinstance(right, ConstantInt) and inst.opcode == op.XOR and right.value == -1:
        frame.put(f"not.{type} {frame.result(inst)}, {frame.operand(left)};")
    elif isinstance(right, ConstantInt) and left.opcode == op.LSHR and left in frame.folded:
        field = f"{frame.operand(left.operands[0])}, {_amount(frame, left.operands[1])}, {right.value.bit_length()}"
        frame.put(f"bfe.u32 {frame.result(inst)}, {field};")
    else:
        name = op.TABLE[inst.opcode].name
        frame.put(f"{name}.{type} {frame.result(inst)}, {frame.operand(left)}, {frame.operand(right)};")


def _rule(frame: Frame, operation: str, inst: Instruction) -> Rule:
    type = inst.type if inst.opcode == op.CALL and len(inst.operands) == 1 else inst.operands[0].type
    rule = rule_for(operation, type, inst.flags)
    assert rule is not None, "the legaliser leaves only what has a rule"
    if rule.sm > 20:
        frame.require(rule.sm, rule.version, f"'{rule.head}'")
    return rule


def emit_float(frame: Frame, inst: Instruction) -> None:
    opcode, left, right = inst.opcode, inst.operands[0], inst.operands[1]
    rule = _rule(frame, op.TABLE[opcode].name, inst)
    head, tail = rule.head, frame.ftz + rule.tail if inst.type is FLOAT else rule.tail
    if left.opcode == op.FMUL and left in frame.folded:
        a, b, c = frame.operand(left.operands[0]), frame.operand(left.operands[1]), _signed(frame, right, opcode)
        frame.put(f"fma.rn{tail} {frame.result(inst)}, {a}, {b}, {c};")
    elif right.opcode == op.FMUL and right in frame.folded:
        a, b, c = frame.operand(right.operands[0]), _signed(frame, right.operands[1], opcode), frame.operand(left)
        frame.put(f"fma.rn{tail} {frame.result(inst)}, {a}, {b}, {c};")
    elif opcode == op.FDIV and isinstance(left, ConstantFloat) and left.value == 1.0:
        frame.put(f"rcp.{'rn' if head == 'div.rn' else 'approx'}{tail} {frame.result(inst)}, {frame.operand(right)};")
    else:
        if opcode != op.FDIV and frame.folding.may_contract(inst):
            head = head[:3]  # without a rounding mode, ptxas may fuse it too
        frame.put(f"{head}{tail} {frame.result(inst)}, {frame.operand(left)}, {frame.operand(right)};")


def _signed(frame: Frame, value: Value, opcode: int) -> str:
    """The operand, negated if it is being subtracted."""
    if opcode == op.FADD:
        return frame.operand(value)
    type = value.type
    if isinstance(value, ConstantFloat):
        return frame.operand(frame.function.module.constants.float_bits(type, value.bits ^ sign_bit(type)))
    bits = frame.width(type)
    negated = frame.fresh(bits)
    if type.bits >= 32:
        frame.put(f"neg.{FLOAT_NAMES[type]} {negated}, {frame.operand(value)};")
    else:  # the first targets with 16-bit arithmetic have no neg
        frame.put(f"xor.b{bits} {negated}, {frame.operand(value)}, {'0x8000' if bits == 16 else '0x80008000'};")
    return negated


def emit_by_rule(frame: Frame, operation: str, inst: Instruction) -> None:
    rule, type = _rule(frame, operation, inst), inst.type
    name = rule.head + (frame.ftz if type is FLOAT and rule.head not in _KEEP_SUBNORMALS else "") + rule.tail
    if rule.tail == ".u":
        name += str(frame.width(inst.operands[0].type if type is VOID else type))
    operands = [frame.operand(inst.operands[index]) for index in rule.order]
    counts = type is I64 and (rule.head == "popc" or rule.head == "clz")  # a count has 32 bits
    if type is not VOID:
        operands.insert(0, frame.fresh(32) if counts else frame.result(inst))
    frame.put(f"{name} {', '.join(operands)}{rule.rest};" if operands else f"{name};")
    if counts:
        frame.put(f"cvt.u64.u32 {frame.result(inst)}, {operands[0]};")


def emit_compare(frame: Frame, inst: Instruction) -> None:
    predicate, left = inst.predicate, inst.operands[0]
    if predicate == op.FALSE or predicate == op.TRUE:
        frame.put(f"mov.pred {frame.result(inst)}, {int(predicate == op.TRUE)};")
        return
    if not op.compares_floats(predicate):
        how = _INTEGER_TESTS[predicate] + str(frame.width(left.type))
    else:
        how = _FLOAT_TESTS[predicate] + (frame.ftz if left.type is FLOAT else "") + _rule(frame, "fcmp", inst).tail
    frame.put(f"setp.{how} {frame.result(inst)}, {frame.operand(left)}, {frame.operand(inst.operands[1])};")


def emit_select(frame: Frame, inst: Instruction) -> None:
    condition, first, second = frame.register(inst.operands[0]), inst.operands[1], inst.operands[2]
    if inst.type is not I1:
        bits = frame.width(inst.type)  # ptxas can fold a negation only into a select of floats
        type = f"f{bits}" if inst.type.is_float and bits in (32, 64) else REGISTER_TYPES[bits]
        frame.put(f"selp.{type} {frame.result(inst)}, {frame.bits(first)}, {frame.bits(second)}, {condition};")
    elif second is FALSE:
        frame.put(f"and.pred {frame.result(inst)}, {condition}, {frame.register(first)};")
    elif first is TRUE:
        frame.put(f"or.pred {frame.result(inst)}, {condition}, {frame.register(second)};")
    else:
        opposite = frame.fresh(1)
        frame.put(f"not.pred {opposite}, {condition};")
        if second is TRUE or first is FALSE:
            how, other = ("or", first) if second is TRUE else ("and", second)
            frame.put(f"{how}.pred {frame.result(inst)}, {opposite}, {frame.register(other)};")
            return
        taken, passed = frame.fresh(1), frame.fresh(1)
        frame.put(f"and.pred {taken}, {condition}, {frame.register(first)};")
        frame.put(f"and.pred {passed}, {opposite}, {frame.register(second)};")
        frame.put(f"or.pred {frame.result(inst)}, {taken}, {passed};")
