"""Expands, in IR, the few legal operations for which x86-64 with SSE2 has neither an instruction nor a library call."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.expander import Expander
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import I32, I64, PTR, Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.accesses import is_regular
from treadle.passes.manager import Context, Pass
from treadle.targets.x86_64 import abi


def expand_missing(function: Function, context: Context) -> bool:
    changed = False
    for inst in function.instructions():
        opcode = inst.opcode
        if opcode == op.CALL or opcode == op.UITOFP or opcode == op.FPTOUI or opcode == op.VA_ARG:
            found = _expansion(inst)
            if found is not None:
                inst.replace_with(found)
                changed = True
    return changed


def _expansion(inst: Instruction) -> Value | None:
    opcode, first = inst.opcode, inst.operands[0]
    if opcode == op.CALL:
        name = intrinsic_name(inst)
        if name == "llvm.ctpop":
            return _population(Expander.before(inst), first)
        return _reversed_bits(Expander.before(inst), first) if name == "llvm.bitreverse" else None
    if opcode == op.UITOFP:
        return _from_unsigned(Expander.before(inst), first, inst.type) if first.type is I64 else None
    if opcode == op.FPTOUI:
        return _to_unsigned(Expander.before(inst), first) if inst.type is I64 else None
    return _next_argument(Expander.before(inst), first, inst.type)


def _in_each_byte(value: Value, byte: int) -> int:
    return ((1 << value.type.bits) - 1) // 255 * byte


def _population(make: Expander, value: Value) -> Value:
    """Counts in each pair of bits, then in each four and each byte; a product sums the bytes."""
    pairs = make.sub(value, make.and_(make.lshr(value, 1), _in_each_byte(value, 0x55)))
    mask = _in_each_byte(value, 0x33)
    fours = make.add(make.and_(pairs, mask), make.and_(make.lshr(pairs, 2), mask))
    eights = make.and_(make.add(fours, make.lshr(fours, 4)), _in_each_byte(value, 0x0F))
    return make.lshr(make.mul(eights, _in_each_byte(value, 1)), value.type.bits - 8)


def _reversed_bits(make: Expander, value: Value) -> Value:
    found = make.call_on("llvm.bswap", [value])
    for distance, byte in ((4, 0x0F), (2, 0x33), (1, 0x55)):
        mask = _in_each_byte(value, byte)
        found = make.or_(make.shl(make.and_(found, mask), distance), make.and_(make.lshr(found, distance), mask))
    return found


def _from_unsigned(make: Expander, value: Value, type: Type) -> Value:
    """A number past the signed range is halved, with the lost bit kept for rounding, and the result doubled."""
    is_large = make.test(op.SLT, value, 0)
    half = make.or_(make.lshr(value, 1), make.and_(value, 1))
    found = make.cast(op.SITOFP, make.choose(is_large, half, value), type)
    return make.choose(is_large, make.binary(op.FADD, found, found), found)


def _to_unsigned(make: Expander, value: Value) -> Value:
    limit = make.constants.real(value.type, 2.0**63)
    large = make.xor(make.cast(op.FPTOSI, make.binary(op.FSUB, value, limit), I64), 1 << 63)
    return make.choose(make.compare(op.OLT, value, limit), make.cast(op.FPTOSI, value, I64), large)


def _next_argument(make: Expander, state: Value, type: Type) -> Value:
    """A va_list is {i32 next general register, i32 next xmm register, ptr next on the stack, ptr saved registers}."""
    if not abi.is_single(type) or not is_regular(type.scalar, make.module.layout):
        raise abi.refusal(f"'va_arg' of {type}", make.loc)
    in_xmm, size = abi.in_xmm(type), 16 if type.is_vector else 8
    counter, on_stack = make.offset(state, 4 if in_xmm else 0), make.offset(state, 8)
    offset, stack = make.load(I32, counter), make.load(PTR, on_stack)
    saved = make.advance(make.load(PTR, make.offset(state, 16)), make.resize(offset, I64))
    is_saved = make.test(op.ULT, offset, abi.SAVE_AREA_BYTES if in_xmm else 8 * len(abi.ARGUMENTS))
    aligned = make.from_integer(make.and_(make.add(make.as_integer(stack), size - 1), -size), PTR)
    make.store(make.choose(is_saved, make.add(offset, 16 if in_xmm else 8), offset), counter)
    make.store(make.choose(is_saved, stack, make.offset(aligned, size)), on_stack)
    return make.load(type, make.choose(is_saved, saved, aligned))


EXPAND_MISSING: Final = Pass("x86-expand", "expand what x86-64 has no instruction for", expand_missing, required=True)
