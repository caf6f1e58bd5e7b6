"""The vector operations that `info` leaves whole, in SSE2; and bitcasts between the two kinds of register."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt, Undef
from treadle.ir.types import I1, Type
from treadle.ir.values import Instruction, Value
from treadle.targets.x86_64.abi import in_xmm
from treadle.targets.x86_64.info import lane_bits, splat_number
from treadle.targets.x86_64.machine import NONE
from treadle.targets.x86_64.select.conditions import float_mask
from treadle.targets.x86_64.select.lanes import ALL_ONES, LETTERS, UNPACKS, blend, in_every_lane, resize_lanes
from treadle.targets.x86_64.select.selector import Selector, word_size

_LOGIC: Final = {op.AND: "pand", op.OR: "por", op.XOR: "pxor"}
_SHIFTS: Final = {op.SHL: "psll", op.LSHR: "psrl", op.ASHR: "psra"}


def select_vector_arithmetic(s: Selector, inst: Instruction) -> int:
    opcode, bits, (first, right) = inst.opcode, lane_bits(inst.type), inst.operands
    left = s.reg(first)
    if opcode in _SHIFTS:
        return s.sse(f"{_SHIFTS[opcode]}{LETTERS[bits]}.i", left, NONE, min(splat_number(right), bits))
    if opcode in _LOGIC:
        return s.sse(_LOGIC[opcode], left, s.xmm_operand(right))
    if opcode != op.MUL:
        return s.sse(("padd" if opcode == op.ADD else "psub") + LETTERS[bits], left, s.xmm_operand(right))
    if bits == 16:
        return s.sse("pmullw", left, s.xmm_operand(right))
    factor = s.reg(right)  # pmuludq multiplies lanes 0 and 2
    odd = s.sse("pmuludq", s.sse("pshufd", NONE, left, 0xF5), s.sse("pshufd", NONE, factor, 0xF5))
    even = s.sse("pmuludq", left, factor)
    return s.sse("punpckldq", s.sse("pshufd", NONE, even, 0xE8), s.sse("pshufd", NONE, odd, 0xE8))


def select_vector_comparison(s: Selector, inst: Instruction) -> int:
    bits = lane_bits(inst.operands[0].type)
    mask = float_mask(s, inst) if inst.opcode == op.FCMP else _integer_mask(s, inst, bits)
    return resize_lanes(s, mask, bits, lane_bits(inst.type), True)


def _integer_mask(s: Selector, inst: Instruction, bits: int) -> int:
    """The machine has only "equal" and "greater, signed"."""
    predicate = inst.predicate
    left, right = s.reg(inst.operands[0]), s.reg(inst.operands[1])
    is_inverted = predicate in (op.NE, op.UGE, op.ULE, op.SGE, op.SLE)
    predicate = op.inverse(predicate) if is_inverted else predicate
    if predicate == op.ULT or predicate == op.SLT:
        left, right = right, left
    if predicate == op.ULT or predicate == op.UGT:
        signs = in_every_lane(1 << (bits - 1), bits)
        left, right = s.sse("pxor", left, s.pooled(signs)), s.sse("pxor", right, s.pooled(signs))
    mask = s.sse(("pcmpeq" if predicate == op.EQ else "pcmpgt") + LETTERS[bits], left, right)
    return s.sse("pxor", mask, s.pooled(ALL_ONES)) if is_inverted else mask


def mask_from_low_bits(s: Selector, register: int, type: Type) -> int:
    bits = lane_bits(type)
    ones = s.sse("pand", register, s.pooled(in_every_lane(1, bits)))
    return s.sse("psub" + LETTERS[bits], s.sse("xorps.zero", NONE), ones)


def select_vector_resize(s: Selector, inst: Instruction) -> int:
    source, type, signed = inst.operands[0], inst.type, inst.opcode == op.SEXT
    register = resize_lanes(s, s.reg(source), lane_bits(source.type), lane_bits(type), signed)
    if type.element is I1:
        return mask_from_low_bits(s, register, type)
    if source.type.element is I1 and not signed:
        return s.sse("pand", register, s.pooled(in_every_lane(1, lane_bits(type))))
    return register


def select_bitcast(s: Selector, inst: Instruction) -> int:
    source, type = inst.operands[0], inst.type
    register = s.reg(source)
    if source.type.is_vector and source.type.element is I1:
        register = _bits_of_mask(s, register, source.type.count)
    elif in_xmm(source.type):
        register = s.integer("movd.out", 8 if s.layout.bits_of(type) == 64 else 4, register)
    if type.is_vector and type.element is I1:
        return _mask_of_bits(s, register, type.count)
    return s.sse("movd", NONE, register, 0, 8 if s.layout.bits_of(type) == 64 else 4) if in_xmm(type) else register


def _bits_of_mask(s: Selector, mask: int, count: int) -> int:
    if count == 8:
        mask = s.sse("packsswb", mask, mask)
    return s.integer("movmskpd" if count == 2 else "movmskps" if count == 4 else "pmovmskb", 4, NONE, mask)


def _mask_of_bits(s: Selector, bits: int, count: int) -> int:
    """Gives each byte a copy of the byte that has its lane's bit, and tests that bit."""
    spread = s.sse("pshufd", NONE, _doubled(s, s.sse("movd", NONE, bits), 8), 0x50 if count == 16 else 0)
    wanted = sum([1 << (byte * count // 16 % 8) << 8 * byte for byte in range(16)])
    return s.sse("pcmpeqb", s.sse("pand", spread, s.pooled(wanted)), s.pooled(wanted))


def _doubled(s: Selector, register: int, bits: int) -> int:
    """Repeats each of the low lanes until it fills 32 bits."""
    while bits < 32:
        register, bits = s.sse(UNPACKS[bits], register, register), 2 * bits
    return register


def lane_number(inst: Value) -> int:
    index = inst.operands[-1]
    assert isinstance(index, ConstantInt), "a variable index is a chain of selections by now"
    return index.unsigned


def lane_of(s: Selector, register: int, offset: int, type: Type) -> int:
    """The scalar that starts `offset` bytes into a vector."""
    if offset % 4:
        register = s.sse("psrldq.i", register, NONE, offset)
    elif offset:
        register = s.sse("pshufd", NONE, register, 0xE4 >> offset // 2)
    if type.is_float:
        return register
    found = s.integer("movd.out", word_size(type), register)
    return s.integer("and.i", 4, found, NONE, 1) if type is I1 else found


def _in_low_lane(s: Selector, value: Value) -> int:
    if value.type.is_float:
        return s.reg(value)
    if value.type is I1:
        return s.sse("movd", NONE, s.extended(value, True, 8), 0, 8)
    return s.sse("movd", NONE, s.low(value), 0, word_size(value.type))


def gather(s: Selector, lanes: list[int], bits: int) -> int:
    """A vector of the low lanes of these registers. NONE stands for a lane that may hold anything."""
    while len(lanes) > 1:
        pairs: list[int] = []
        for index in range(0, len(lanes), 2):
            low, high = lanes[index], lanes[index + 1]
            pairs.append(low if high == NONE else s.sse(UNPACKS[bits], high if low == NONE else low, high))
        lanes, bits = pairs, 2 * bits
    return lanes[0]


def select_insertion(s: Selector, inst: Instruction) -> int:
    """A chain of insertions that leaves nothing of its first vector is built afresh."""
    type, bits = inst.type, lane_bits(inst.type)
    chosen: dict[int, Value] = {}
    base: Value = inst
    for _ in range(type.count):
        if base.opcode == op.INSERT_ELEMENT and (base is inst or (len(base.uses) == 1 and s.is_nearby(base))):
            chosen.setdefault(lane_number(base), base.operands[1])
            base = base.operands[0]
    if len(chosen) == type.count or isinstance(base, Undef):
        zero = s.sse("xorps.zero", NONE) if type.element is I1 and len(chosen) < type.count else NONE
        return gather(
            s, [_in_low_lane(s, chosen[lane]) if lane in chosen else zero for lane in range(type.count)], bits
        )
    start, lane = bits * lane_number(inst), _in_low_lane(s, inst.operands[1])
    placed = s.sse("pslldq.i", lane, NONE, start // 8) if start else lane
    return blend(s, s.sse("movaps", NONE, s.pooled(((1 << bits) - 1) << start)), placed, s.reg(inst.operands[0]))


def select_shuffle(s: Selector, inst: Instruction) -> int:
    bits, count = lane_bits(inst.type), inst.operands[0].type.count
    if bits < 32:
        return s.sse("pshufd", NONE, _doubled(s, s.reg(inst.operands[0]), bits), 0)
    sources: list[Value] = []  # for each 32 bits of the result
    words: list[int] = []
    for word in range(4):
        lane, part = divmod(word, bits // 32)
        index = max(inst.indices[lane] if lane < len(inst.indices) else 0, 0)
        sources.append(inst.operands[index // count])
        words.append(index % count * (bits // 32) + part)
    registers = {source: s.reg(source) for source in dict.fromkeys(sources)}
    first, second, third, fourth = [registers[source] for source in sources]
    order = words[0] | words[1] << 2 | words[2] << 4 | words[3] << 6
    if len(registers) == 1:
        return s.sse("pshufd", NONE, first, order)
    if first == second and third == fourth:
        return s.sse("shufps", first, third, order)
    low = s.sse("shufps", first, second, words[0] | words[1] << 4)
    return s.sse("shufps", low, s.sse("shufps", third, fourth, words[2] | words[3] << 4), 0x88)
