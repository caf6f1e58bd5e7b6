"""Loads, stores, atomic operations and allocas."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantFloat
from treadle.ir.layout import is_scalable
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.targets.x86_64.abi import in_xmm, refusal
from treadle.targets.x86_64.machine import NONE, R11, RAX, Memory, in_slot
from treadle.targets.x86_64.select.integers import OPERATORS
from treadle.targets.x86_64.select.selector import Selector, is_immediate, is_static, number_of, size_of

_XMM_MOVES: Final = {4: "movss", 8: "movsd", 16: "movups"}
_XCHG: Final = op.RMW_OPERATIONS.index("xchg")


def _xmm_size(s: Selector, type: Type) -> int:
    return 16 if type.scalar.bits == 1 else s.layout.store_size(type)


def load(s: Selector, type: Type, memory: Memory) -> int:
    if not in_xmm(type):
        size = size_of(type)
        return s.extend(memory, 8 * size, False, 4) if size < 4 else s.integer("mov", size, NONE, memory)
    if type.bits == 16:
        return s.sse("movd", NONE, s.extend(memory, 16, False, 4))
    return s.sse(_XMM_MOVES[_xmm_size(s, type)], NONE, memory)


def store(s: Selector, type: Type, register: int, memory: Memory) -> None:
    if not in_xmm(type):
        s.emit("mov.m", size_of(type), NONE, register, memory)
    elif type.bits == 16:
        s.emit("mov.m", 2, NONE, s.integer("movd.out", 4, register), memory)
    else:
        s.emit(_XMM_MOVES[_xmm_size(s, type)] + ".m", 4, NONE, register, memory)


def select_store(s: Selector, inst: Instruction) -> None:
    value, pointer = inst.operands
    type, size, atomic = value.type, size_of(value.type), inst.atomic
    if atomic is not None and atomic.ordering == op.SEQ_CST:
        s.integer("xchg", size, s.low(value), s.address(pointer))
    elif is_immediate(value) and not type.is_vector and type.bits <= 64:
        s.emit("mov.mi", size, NONE, NONE, s.address(pointer), number_of(value))
    elif isinstance(value, ConstantFloat) and type.bits <= 64 and (type.bits <= 32 or value.bits == 0):
        s.emit("mov.mi", size, NONE, NONE, s.address(pointer), value.bits)
    elif not inst.is_plain_access() or not _update_in_place(s, value, pointer):
        store(s, type, s.low(value), s.address(pointer))


def _update_in_place(s: Selector, value: Value, pointer: Value) -> bool:
    """*p = *p + x"""
    opcode = value.opcode
    if opcode not in OPERATORS or opcode == op.MUL or len(value.uses) > 1 or not value.type.is_int:
        return False
    old, other = value.operands
    if opcode != op.SUB and other.opcode == op.LOAD and other.operands[0] is pointer:
        old, other = other, old
    if not s.is_foldable(old) or old.operands[0] is not pointer:
        return False
    if is_immediate(other):
        s.emit(OPERATORS[opcode] + ".mi", size_of(value.type), NONE, NONE, s.address(pointer), number_of(other))
    else:
        s.emit(OPERATORS[opcode] + ".m", size_of(value.type), NONE, s.low(other), s.address(pointer))
    return True


def select_atomic_update(s: Selector, inst: Instruction) -> int:
    pointer, value = inst.operands
    name = "xchg" if inst.predicate == _XCHG else "xadd"
    return s.integer(name, size_of(inst.type), s.low(value), s.address(pointer))


def select_cmpxchg(s: Selector, inst: Instruction) -> None:
    pointer, expected, new = inst.operands
    memory, register = s.address(pointer), s.low(new)
    s.bind(RAX, s.reg(expected))
    swap = s.emit("cmpxchg", size_of(new.type), NONE, register, memory)
    swap.reads = swap.writes = 1 << RAX
    results = s.groups.get(inst)
    if results is not None:
        s.move(results[0], RAX)
        s.emit("sete", 4, results[1], NONE)


def select_fence(s: Selector, inst: Instruction) -> None:
    """The machine keeps every order but that of a store before a load."""
    if inst.atomic is not None and inst.atomic.ordering == op.SEQ_CST and inst.atomic.scope != "singlethread":
        s.emit("mfence", 4, NONE, NONE)


def select_alloca(s: Selector, inst: Instruction) -> int:
    """One that is dynamic, or more aligned than the stack, and so is given room to spare."""
    if is_scalable(inst.source_type):
        raise refusal(f"the scalable type {inst.source_type}", inst.loc)
    spare = max(inst.align - 16, 0)
    if spare >> 30:
        raise refusal(f"an alloca with align {inst.align}", inst.loc)
    if is_static(inst):
        start = s.machine.new_slot(s.static_size(inst) + spare, 16)
    else:
        size = s.times(s.extended(inst.operands[0], False, 8), s.layout.size_of(inst.source_type), 8)
        s.move(R11, s.integer("and.i", 8, s.lea(Memory(size, 15 + spare)), NONE, -16))
        s.emit("probe", 4, NONE, NONE)
        s.machine.has_frame_pointer = True
        start = s.machine.floor
    found = s.lea(in_slot(start, spare))
    return s.integer("and.i", 8, found, NONE, -inst.align) if spare else found
