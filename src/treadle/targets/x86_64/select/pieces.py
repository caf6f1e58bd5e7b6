"""Values that take several registers: aggregates and wide integers.

Legalising leaves them only beside arguments, calls and returns, where they are put together and taken apart. Those
steps make no code: they only say which register is which piece.
"""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantInt, as_constant, wrap
from treadle.ir.types import I64, Type
from treadle.ir.values import Instruction, Value
from treadle.targets.x86_64.abi import in_xmm, is_single, pieces_of, refusal
from treadle.targets.x86_64.machine import NONE
from treadle.targets.x86_64.select.selector import Selector, stripped
from treadle.targets.x86_64.select.vectors import lane_number, lane_of


def pieces(s: Selector, value: Value) -> list[int]:
    """The registers of any value. The caller must not change the list."""
    opcode, type = value.opcode, value.type
    if is_single(type):
        return [s.reg(value)]
    if isinstance(value, Constant):
        return _of_constant(s, value)
    if opcode == op.NONE or opcode == op.CALL or opcode == op.CMPXCHG:
        if value not in s.groups:
            found = pieces_of(type, s.layout, s.root.loc)
            s.groups[value] = [s.machine.new_register(in_xmm(piece.type)) for piece in found]
        return s.groups[value]
    assert isinstance(value, Instruction)
    source = value.operands[0]
    if opcode == op.INSERT_VALUE or opcode == op.INSERT_ELEMENT:
        return _of_insertions(s, value)
    if opcode == op.EXTRACT_VALUE:
        return member(s, value)
    if op.is_resize(opcode):
        return _resized(s, source, type, opcode == op.SEXT)
    if opcode == op.BITCAST and not type.is_float and not source.type.is_float:
        return halves(s, source) if is_single(source.type) else pieces(s, source)
    raise refusal(f"a value of type {source.type if source.type.is_float else type}", value.loc)


def _of_constant(s: Selector, constant: Constant) -> list[int]:
    type = constant.type
    if type.is_int:
        number = constant.value if isinstance(constant, ConstantInt) else 0
        return [s.load_number(wrap(number >> start, 64)) for start in range(0, type.bits, 64)]
    if type.is_float:
        raise refusal(f"a value of type {type}", s.root.loc)
    found: list[int] = []
    for index in range(type.member_count if s.layout.size_of(type) else 0):
        found += pieces(s, as_constant(s.function.module.constants.member(constant, index) or constant))
    return found


def _span(s: Selector, inst: Instruction) -> tuple[int, int]:
    """The pieces of an aggregate that an instruction's indices name."""
    type, start = inst.operands[0].type, 0
    if type.is_vector:
        return lane_number(inst), lane_number(inst) + 1
    for index in inst.indices:
        if type.fields:
            start += sum([_count(s, field) for field in type.fields[:index]])
        else:
            start += index * _count(s, type.element)
        type = type.member(index)
    return start, start + _count(s, type)


def _count(s: Selector, type: Type) -> int:
    return 1 if is_single(type) else len(pieces_of(type, s.layout, s.root.loc))


def member(s: Selector, extraction: Instruction) -> list[int]:
    whole = pieces(s, extraction.operands[0])
    start, end = _span(s, extraction)
    return whole[start:end]


def _of_insertions(s: Selector, last: Instruction) -> list[int]:
    chain: list[Instruction] = []
    base: Value = last
    while isinstance(base, Instruction) and base.opcode == last.opcode:
        chain.append(base)
        base = base.operands[0]
    start = len(s.code)
    found = pieces(s, base).copy()
    of_base = s.code[start:] if isinstance(base, Constant) else []
    del s.code[start : start + len(of_base)]
    for inst in reversed(chain):
        first, end = _span(s, inst)
        found[first:end] = pieces(s, inst.operands[1])
    kept = set(found)  # usually the base is poison, and none of it is left
    if any(inst.out in kept for inst in of_base):
        s.code += of_base
    return found


def _resized(s: Selector, source: Value, type: Type, signed: bool) -> list[int]:
    found, count = pieces(s, source).copy(), (type.bits + 63) // 64
    if type.bits > source.type.bits:
        if source.type.bits % 64:
            found[-1] = s.extend(found[-1], source.type.bits % 64, signed, 8)
        if len(found) < count:
            found += [s.integer("sar.i", 8, found[-1], NONE, 63) if signed else s.load_number(0)] * count
    return found[:count]


def halves(s: Selector, vector: Value) -> list[int]:
    """The two words of a vector. One that only carries an i128 never enters an xmm register."""
    vector = stripped(vector)
    if vector.opcode == op.BITCAST and vector.operands[0].type.bits == 128:
        return pieces(s, vector.operands[0])
    inner = vector.operands[0] if vector.opcode == op.INSERT_ELEMENT and vector.type.element is I64 else vector
    if inner is not vector and inner.opcode == op.INSERT_ELEMENT and lane_number(inner) == 0 and lane_number(vector):
        return [s.reg(inner.operands[1]), s.reg(vector.operands[1])]
    register = s.reg(vector)
    return [lane_of(s, register, 0, I64), lane_of(s, register, 8, I64)]
