"""What the optimiser and the legaliser may assume of x86-64 with SSE2."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantAggregate, ConstantInt
from treadle.ir.intrinsic_index import math_rows
from treadle.ir.module import intrinsic_name
from treadle.ir.types import DOUBLE, FLOAT, HALF, I1, I8, I16, I32, I64, Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality

_NOT_FROM_LIBM: Final = ("sqrt", "fabs", "copysign", "powi")
LIBM: Final = {row.name: row.c_name for row in math_rows("llvm.") if row.c_name not in _NOT_FROM_LIBM} | {
    "frem": "fmod"
}
"""The operations that become calls, with the name of each for a double."""

LIBM_PAIRS: Final = ("llvm.frexp", "llvm.modf", "llvm.sincos")
"""Those with two results, of which C gives one or both through pointers."""

_ON_FLOATS: Final = frozenset("fadd fsub fmul fdiv fneg fcmp llvm.sqrt llvm.fabs llvm.fmuladd llvm.powi".split())
_ON_WORDS: Final = frozenset([f"llvm.{name}" for name in "ctpop ctlz cttz bswap bitreverse fshl fshr".split()])
_ON_ANYTHING: Final = frozenset(
    [
        f"llvm.{name}"
        for name in (
            "memcpy memcpy.inline memmove memset memset.inline trap debugtrap ubsantrap va_start va_end va_copy "
            "stacksave stackrestore threadlocal.address read_register write_register readcyclecounter"
        ).split()
    ]
)
_LANES: Final = (I8, I16, I32, I64, FLOAT, DOUBLE)
_MIN_TABLE_CASES: Final = 4
_MAX_ENTRIES_PER_CASE: Final = 8


def fits_xmm(type: Type) -> bool:
    """Whether it is a vector that lives in one register. A short one takes the low lanes."""
    if not type.is_vector or type.scalable or type.count == 1:
        return False
    if type.element is I1:
        return type.count in (2, 4, 8, 16)
    return type.element in _LANES and type.count * type.element.bits in (32, 64, 128)


def lane_bits(type: Type) -> int:
    """A vector of i1 fills the register, and each of its lanes is all ones or all zeros."""
    return 128 // type.count if type.element is I1 else type.element.bits


def splat_number(value: Value) -> int:
    """The unsigned integer in every lane of a constant, or -1."""
    if isinstance(value, ConstantAggregate):
        first = value.operands[0]
        if isinstance(first, ConstantInt) and value.operands.count(first) == len(value.operands):
            return first.unsigned
    return -1


def case_numbers(switch: Instruction) -> list[int]:
    return [case.value for case in switch.operands[2::2] if isinstance(case, ConstantInt)]


def _has_vector_instruction(inst: Instruction) -> bool:
    opcode, type, first = inst.opcode, inst.type, inst.operands[0].type
    if opcode == op.CALL:
        name = intrinsic_name(inst)
        return not name or name in ("llvm.sqrt", "llvm.fabs", "llvm.fmuladd")
    if opcode == op.LOAD or opcode == op.STORE:
        return (type if opcode == op.LOAD else first).element is not I1
    if opcode == op.EXTRACT_ELEMENT or opcode == op.INSERT_ELEMENT:
        index = inst.operands[-1]
        return isinstance(index, ConstantInt) and index.unsigned < first.count
    if opcode == op.SHUFFLE:
        return lane_bits(type) == lane_bits(first) and (lane_bits(type) >= 32 or max(inst.indices) <= 0)
    if opcode == op.ICMP or opcode == op.FCMP:
        return first.element is not I1 and first.element is not I64
    if opcode == op.SITOFP or opcode == op.FPTOSI:
        return first.element.bits == 32 and type.element.bits == 32
    if op.is_integer_binary(opcode) and not op.is_logic(opcode):
        bits = type.element.bits
        if op.is_shift(opcode):
            return splat_number(inst.operands[1]) >= 0 and (bits in (16, 32) or (bits == 64 and opcode != op.ASHR))
        return bits in (16, 32) if opcode == op.MUL else opcode in (op.ADD, op.SUB) and bits > 1
    return not (opcode == op.FREM or op.is_float_conversion(opcode) or opcode in (op.PTRTOINT, op.INTTOPTR))


class X86Info(Legality):
    def __init__(self) -> None:
        super().__init__([8, 16, 32, 64])
        self.access_bytes = 16
        self.atomic_bits = 8
        self.immediate_bits = 32
        self.needs_alignment = False

    def is_legal_address(self, space: int, has_global: bool, offset: int, has_base: bool, scale: int) -> bool:
        if has_global:  # position-independent code reaches a global from the instruction pointer, and nothing else
            return not has_base and scale == 0 and self.is_legal_immediate(offset)
        return self.is_legal_immediate(offset) and (scale in (0, 1, 2, 4, 8) or (not has_base and scale in (3, 5, 9)))

    def is_truncation_free(self, source: Type, target: Type) -> bool:
        return source.bits <= 64

    def high_product(self, bits: int, is_signed: bool) -> str:
        return "" if bits != 64 else "treadle.x86.imul.high" if is_signed else "treadle.x86.mul.high"

    def holds(self, vector: Type) -> bool:
        return fits_xmm(vector)

    def splits(self, inst: Instruction) -> bool:
        is_vector = inst.type.is_vector or (bool(inst.operands) and inst.operands[0].type.is_vector)
        return is_vector and not _has_vector_instruction(inst)

    def keeps_switch(self, switch: Instruction) -> bool:
        numbers = case_numbers(switch)
        if len(numbers) < _MIN_TABLE_CASES or switch.operands[0].type.bits not in self.widths:
            return False
        return max(numbers) - min(numbers) < _MAX_ENTRIES_PER_CASE * len(numbers)

    def supports(self, operation: str, type: Type, flags: int = 0) -> bool:
        if type.scalar is FLOAT or type.scalar is DOUBLE:
            return operation in _ON_FLOATS or operation in LIBM or operation in LIBM_PAIRS
        return operation in _ON_ANYTHING or (operation in _ON_WORDS and (type is I32 or type is I64))

    def converts(self, source: Type, target: Type) -> bool:
        if source is HALF or target is HALF:
            return source is FLOAT or target is FLOAT
        return source.scalar in _LANES and target.scalar in _LANES

    def has_atomic(self, operation: str, type: Type, access: Instruction) -> bool:
        is_word = type.is_pointer or (type.is_int and type.bits in self.widths)
        return is_word and operation in ("load", "store", "cmpxchg", "xchg", "add")
