"""Decides which instructions get no code of their own, because their users do the work or share their register."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.layout import DataLayout
from treadle.ir.types import I32, I64, Type
from treadle.ir.values import Argument, Block, InlineAsm, Instruction, Value


def is_pair(type: Type) -> bool:
    """Whether it is two 16-bit floats, which share a register."""
    return type.count == 2 and type.is_vector and type.element.is_float and type.element.bits == 16


def is_composite(type: Type) -> bool:
    """Whether it lies in several registers."""
    return type.is_aggregate or (type.is_vector and not is_pair(type))


def register_bits(type: Type, layout: DataLayout) -> int:
    """An integer of an odd width lies in a wider register, whose other bits hold anything."""
    bits = type.bits or layout.bits_of(type)
    return bits if bits == 1 or bits == 16 or bits > 64 else 32 if bits <= 32 else 64


def is_widening(value: Value) -> bool:
    """Whether it extends an i32 to an i64. Its users may read the i32 instead, whether or not it is folded."""
    return (value.opcode == op.SEXT or value.opcode == op.ZEXT) and value.type is I64 and value.operands[0].type is I32


def is_narrow_load(value: Value) -> bool:
    """Whether it is a load whose only user extends it, which the load can do."""
    if value.opcode != op.LOAD or len(value.uses) != 1 or not (value.type.bits == 8 or value.type.bits == 16):
        return False
    user = value.uses[0].user
    return (user.opcode == op.SEXT or user.opcode == op.ZEXT) and user.type.bits in (16, 32, 64)


def factor_of(product: Value) -> int | None:
    """The constant that a multiplication or a left shift multiplies by."""
    right = product.operands[1]
    if not isinstance(right, ConstantInt):
        return None
    if product.opcode == op.MUL:
        return right.value
    return 1 << right.value if 0 <= right.value < min(product.type.bits - 1, 31) else None


def wide_sign(product: Value) -> str:
    """ "s" or "u" if a 64-bit product has two 32-bit factors of that sign, and otherwise ""."""
    left, right = product.operands[0], product.operands[1]
    if not is_widening(left):
        return ""
    factor, signed = factor_of(product), left.opcode == op.SEXT
    if factor is None:
        fits = product.opcode == op.MUL and right.opcode == left.opcode and is_widening(right)
    else:
        fits = -(1 << 31) <= factor < 1 << 31 if signed else 0 <= factor < 1 << 32
    return "" if not fits else "s" if signed else "u"


class Folding:
    def __init__(self, order: list[Block], layout: DataLayout, fma: bool | None) -> None:
        self.layout = layout
        self.fma = fma
        self.folded: set[Value] = set()
        self.displaced: set[Value] = set()  # addresses whose constant part is left to the accesses that use them
        self.assembly: list[Instruction] = []  # the calls of inline assembly
        for block in reversed(order):  # so that a value's users have been seen
            inst = block.last
            while inst is not None:
                if self._is_free(inst):
                    self.folded.add(inst)
                elif inst.opcode == op.CALL:
                    if isinstance(inst.callee, InlineAsm):
                        self.assembly.append(inst)
                elif inst not in self.folded:
                    self._absorb(inst)
                inst = inst.previous

    def may_contract(self, inst: Value) -> bool:
        return bool(inst.flags & op.CONTRACT) if self.fma is None else self.fma

    def _is_free(self, inst: Instruction) -> bool:
        opcode = inst.opcode
        if op.is_binary(opcode) or opcode == op.LOAD or opcode == op.STORE:
            return False
        if opcode == op.GEP:
            return self._displace(inst)
        if opcode == op.ZEXT or opcode == op.SEXT:
            return is_narrow_load(inst.operands[0]) or (is_widening(inst) and self._is_seen_through(inst))
        if opcode == op.TRUNC or opcode == op.PTRTOINT or opcode == op.PTRTOADDR or opcode == op.INTTOPTR:
            return register_bits(inst.type, self.layout) == register_bits(inst.operands[0].type, self.layout)
        if opcode == op.BITCAST:
            return not is_composite(inst.type) and not is_composite(inst.operands[0].type)
        if opcode == op.ADDRSPACECAST:
            source = inst.operands[0]
            return inst.type.space == spaces.PARAM and isinstance(source, Argument) and source.attributes.has("byval")
        if op.is_member_access(opcode):
            return is_composite(inst.operands[0].type)
        return opcode == op.FREEZE

    def _displace(self, gep: Instruction) -> bool:
        for use in gep.uses:
            opcode = use.user.opcode
            is_access = opcode == op.LOAD or opcode == op.ATOMIC_RMW or opcode == op.CMPXCHG
            if not (
                use.index == 1 if opcode == op.STORE else use.index == 0 and (is_access or use.user in self.displaced)
            ):
                return False
        self.displaced.add(gep)
        for index in range(1, len(gep.operands)):
            if not isinstance(gep.operands[index], ConstantInt):
                return False
        return True

    def _is_seen_through(self, extension: Instruction) -> bool:
        for use in extension.uses:
            user = use.user
            is_amount = op.is_shift(user.opcode) and use.index == 1
            is_factor = (user.opcode == op.MUL or user.opcode == op.SHL) and wide_sign(user) != ""
            if not (user.opcode == op.GEP or is_amount or is_factor):
                return False
        return True

    def _absorb(self, inst: Instruction) -> None:
        opcode = inst.opcode
        if not (
            opcode == op.ADD
            or opcode == op.FADD
            or opcode == op.FSUB
            or opcode == op.AND
            or opcode == op.INSERT_ELEMENT
        ):
            return
        for operand in inst.operands:
            if len(operand.uses) == 1 and isinstance(operand, Instruction) and self._can_absorb(inst, operand):
                self.folded.add(operand)
                return

    def _can_absorb(self, inst: Instruction, inner: Instruction) -> bool:
        opcode, other = inst.opcode, inst.operands[1]
        if inner.parent is not inst.parent:
            return False
        if opcode == op.ADD:
            is_product = inner.opcode == op.MUL or (inner.opcode == op.SHL and factor_of(inner) is not None)
            return is_product and not wide_sign(inner)  # ptxas makes more instructions of mad.wide
        if opcode == op.AND:  # (x >> start) & mask is a bit field
            if inner.opcode != op.LSHR or inst.type is not I32 or not isinstance(other, ConstantInt):
                return False
            return (
                isinstance(inner.operands[1], ConstantInt) and other.value > 0 and not other.value & (other.value + 1)
            )
        if opcode == op.INSERT_ELEMENT:
            return inner.opcode == opcode and inner.operands[2] is not inst.operands[2]
        return inner.opcode == op.FMUL and self.may_contract(inst) and self.may_contract(inner)
