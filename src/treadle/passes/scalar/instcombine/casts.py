"""Rules for casts and freeze."""

from __future__ import annotations

from treadle.analysis.known_bits import is_non_negative, known_bits
from treadle.ir import opcodes as op
from treadle.ir import typing_rules
from treadle.ir.builder import Builder
from treadle.ir.values import Instruction, Value
from treadle.passes.scalar.instcombine.patterns import has_one_use, without_unseen


def rewrite(b: Builder, inst: Instruction, flat_space: int) -> Value | None:
    opcode, x = inst.opcode, inst.operands[0]
    if op.is_resize(opcode):
        if inst.type.is_vector:
            return None
        return _truncate(b, inst, x) if opcode == op.TRUNC else _extend(b, inst, x)
    # freeze(freeze(x)) = freeze(x)
    if opcode == op.FREEZE:
        return x if x.opcode == op.FREEZE else None
    if x.type is inst.type:
        return x
    if not op.is_cast(x.opcode):
        return None
    source = x.operands[0]
    # bitcast(bitcast(x)) = bitcast(x)
    if opcode == op.BITCAST == x.opcode and typing_rules.can_cast(op.BITCAST, source.type, inst.type):
        return b.cast(op.BITCAST, source, inst.type)
    # sitofp(sext(x)) = sitofp(x),  sitofp(zext(x)) = uitofp(zext(x)) = uitofp(x)
    if (opcode == op.SITOFP and x.opcode == op.SEXT) or (opcode in (op.UITOFP, op.SITOFP) and x.opcode == op.ZEXT):
        return b.cast(op.SITOFP if x.opcode == op.SEXT else op.UITOFP, source, inst.type)
    return source if source.type is inst.type and _undoes(b, inst, x, flat_space) else None


def _undoes(b: Builder, outer: Value, inner: Value, flat_space: int) -> bool:
    """Whether a cast there and back loses nothing."""
    opcode, layout = outer.opcode, b.module.layout
    if opcode == op.FPTRUNC:
        return inner.opcode == op.FPEXT
    if opcode == op.ADDRSPACECAST:  # a flat pointer that is cast to a space and back tells where it points
        return inner.opcode == opcode and inner.type.scalar.space == flat_space
    if opcode != op.PTRTOINT or inner.opcode != op.INTTOPTR:  # the other way round forgets which object it is in
        return False
    pointer = inner.type.scalar
    return pointer.space not in layout.non_integral_spaces and outer.type.scalar.bits <= layout.bits_of(pointer)


def _truncate(b: Builder, inst: Instruction, x: Value) -> Value | None:
    # trunc(trunc(x)) = trunc(x),  trunc(ext(x)) = x at the final width
    if op.is_resize(x.opcode):
        return b.resize(x.operands[0], inst.type, x.opcode == op.SEXT)
    # What only changes the bits that are dropped is skipped.
    simpler = without_unseen(x, (1 << inst.type.bits) - 1)
    return None if simpler is x else b.cast(op.TRUNC, simpler, inst.type)


def _extend(b: Builder, inst: Instruction, x: Value) -> Value | None:
    opcode = inst.opcode
    # ext(zext(x)) = zext(x),  sext(sext(x)) = sext(x)
    if x.opcode == op.ZEXT or x.opcode == opcode:
        return b.cast(x.opcode, x.operands[0], inst.type, x.flags)
    if x.opcode == op.TRUNC and x.operands[0].type is inst.type:
        source, kept = x.operands[0], (1 << x.type.bits) - 1
        # ext(trunc(x)) = x, if nothing was lost
        if x.flags & (op.NUW if opcode == op.ZEXT else op.NSW):
            return source
        # zext(trunc(x)) = x & mask
        if opcode == op.ZEXT and (has_one_use(x) or known_bits(source)[0] | kept == (1 << inst.type.bits) - 1):
            return b.immediate(op.AND, source, kept)
    # sext(x) = zext(x), if x is not negative
    if opcode == op.SEXT and is_non_negative(x):
        return b.cast(op.ZEXT, x, inst.type, op.NNEG)
    return None
