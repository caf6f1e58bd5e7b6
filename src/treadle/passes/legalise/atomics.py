"""Makes the atomic operations that a target lacks out of its compare-and-swap."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.expander import Expander
from treadle.ir.module import Function
from treadle.ir.types import Type, integer
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Atomicity, Instruction, Value
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.manager import Context

_OPERATORS: Final = {
    "add": op.ADD, "sub": op.SUB, "and": op.AND, "or": op.OR, "xor": op.XOR, "fadd": op.FADD, "fsub": op.FSUB,
}  # fmt: skip
_INTRINSICS: Final = {
    "max": "smax", "min": "smin", "umax": "umax", "umin": "umin", "usub_sat": "usub.sat", "fmax": "maxnum",
    "fmin": "minnum", "fmaximum": "maximum", "fminimum": "minimum",
}  # fmt: skip


def operation_of(access: Instruction) -> str:
    return op.RMW_OPERATIONS[access.predicate] if access.opcode == op.ATOMIC_RMW else op.TABLE[access.opcode].name


def is_legal_atomic(access: Instruction, legality: Legality) -> bool:
    type = accessed_type(access)
    if access.align < access.block.function.module.layout.store_size(type) and legality.aligns_atomics:
        raise UnsupportedError(
            f"an atomic access of {type} with align {access.align} is misaligned", access.loc.place()
        )
    if legality.is_private_space(access.address.type.space):
        return False
    return legality.has_atomic(operation_of(access), type, access)


def lower_atomics(function: Function, context: Context) -> bool:
    changed, legality = False, legality_of(context)
    for inst in reversed(function.instructions()):  # so that each cut moves few instructions
        if inst.atomic is not None and inst.opcode != op.FENCE and not is_legal_atomic(inst, legality):
            expansion = _Expansion(inst, inst.atomic, legality)
            result = expansion.run()
            for made in expansion.make.made:
                if made.opcode in (op.LOAD, op.STORE, op.CMPXCHG, op.ATOMIC_RMW):
                    made.flags |= inst.flags & op.VOLATILE
            if inst.opcode != op.STORE:
                inst.replace_uses(result)
            inst.erase()
            changed = True
    return changed


def _update(make: Expander, operation: str, old: Value, value: Value) -> Value:
    """What an operation leaves in memory."""
    if operation in _OPERATORS:
        return make.binary(_OPERATORS[operation], old, value)
    if operation in _INTRINSICS:
        return make.call_on(f"llvm.{_INTRINSICS[operation]}", [old, value])
    if operation == "nand":
        return make.xor(make.and_(old, value), -1)
    if operation == "uinc_wrap":
        return make.choose(make.test(op.ULT, old, value), make.add(old, 1), 0)
    if operation == "udec_wrap":
        wraps = make.or_(make.test(op.EQ, old, 0), make.test(op.UGT, old, value))
        return make.choose(wraps, value, make.sub(old, 1))
    if operation == "usub_cond":
        return make.choose(make.test(op.UGE, old, value), make.sub(old, value), old)
    return value


class _Expansion:
    def __init__(self, access: Instruction, atomic: Atomicity, legality: Legality) -> None:
        self.access = access
        self.atomic = atomic
        self.legality = legality
        self.make = Expander.before(access)
        self.operation = operation_of(access)
        self.type = accessed_type(access)
        self.value = access.operands[0 if access.opcode == op.STORE else -1]

    def run(self) -> Value:
        access, make, operation, type = self.access, self.make, self.operation, self.type
        if self.legality.is_private_space(access.address.type.space):
            return self._plainly()
        if operation in ("sub", "fsub") and self.legality.has_atomic(operation[:-3] + "add", type, access):
            negated = make.subtract_from(0, self.value) if type.is_int else make.unary(op.FNEG, self.value)
            return make.atomic_rmw(operation[:-3] + "add", access.address, negated, self.atomic, access.align)
        bits = make.integer_like(type)
        if operation == "load" and self.legality.has_atomic(operation, bits, access):
            return make.from_integer(make.load(bits, access.address, access.align, atomic=self.atomic), type)
        if operation == "store" and self.legality.has_atomic(operation, bits, access):
            return make.store(make.as_integer(self.value), access.address, access.align, atomic=self.atomic)
        word = integer(max(bits.bits, self.legality.atomic_bits))
        if not self.legality.has_atomic("load" if operation == "load" else "cmpxchg", word, access):
            raise make.refusal(f"atomic '{operation}' of {type} through {access.address.type}")
        return self._loop(word, bits)

    def _plainly(self) -> Value:
        access, make = self.access, self.make
        if access.opcode == op.STORE:
            return make.store(self.value, access.address, access.align)
        old = make.load(self.type, access.address, access.align)
        if access.opcode == op.CMPXCHG:
            same = make.test(op.EQ, old, access.operands[1])
            make.store(make.choose(same, self.value, old), access.address, access.align)
            return make.structure(access.type, [old, same])
        if access.opcode == op.ATOMIC_RMW:
            make.store(_update(make, self.operation, old, self.value), access.address, access.align)
        return old

    def _loop(self, word: Type, bits: Type) -> Value:
        """Swaps the whole word around the value until no other thread has changed it in between."""
        access, make, size = self.access, self.make, word.bits // 8
        address = access.address
        shift: Value = make.integer(word, 0)
        align = access.align if word is bits else size
        if access.align < align:
            within = make.and_(make.as_integer(address), size - 1)
            address = make.advance(address, make.subtract_from(0, within))
            shift = make.shl(make.resize(within, word), 3)
        if access.opcode == op.LOAD:
            return self._field(make.load(word, address, align, atomic=self.atomic), shift, bits)
        others = make.xor(make.shl(make.integer(word, (1 << bits.bits) - 1), shift), -1)
        scope, ordering = self.atomic.scope, max(self.atomic.ordering, op.MONOTONIC)
        phis = make.begin_loop([make.load(word, address, align, atomic=Atomicity(op.MONOTONIC, scope))])
        seen: Value = phis[0]
        rest = make.and_(seen, others)
        if access.opcode == op.CMPXCHG:
            seen = make.or_(rest, make.shl(make.resize(make.as_integer(access.operands[1]), word), shift))
            new = self.value
        else:
            new = _update(make, self.operation, self._field(seen, shift, bits), self.value)
        if bits is not word:  # poison must not reach the neighbours
            new = make.unary(op.FREEZE, new)
        placed = make.or_(rest, make.shl(make.resize(make.as_integer(new), word), shift))
        pair = make.cmpxchg(
            address, seen, placed, Atomicity(ordering, scope, self.atomic.failure or op.MONOTONIC), align
        )
        found, swapped = make.extract_value(pair, [0]), make.extract_value(pair, [1])
        if access.opcode != op.CMPXCHG:
            make.end_loop(phis, [found], make.test(op.NE, found, seen))
            return self._field(found, shift, bits)
        make.end_loop(phis, [found], make.test(op.NE, make.and_(found, others), rest))
        return make.structure(access.type, [self._field(found, shift, bits), swapped])

    def _field(self, word: Value, shift: Value, bits: Type) -> Value:
        return self.make.from_integer(self.make.resize(self.make.lshr(word, shift), bits), self.type)
