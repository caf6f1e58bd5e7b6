"""The intrinsics that `info` says the target has, and the operations that become calls of libm or libgcc."""

from __future__ import annotations

from typing import Final

from treadle.ir.constants import ConstantInt
from treadle.ir.types import FLOAT, I32
from treadle.ir.values import Instruction, Value
from treadle.targets.x86_64.abi import refusal
from treadle.targets.x86_64.info import LIBM, LIBM_PAIRS
from treadle.targets.x86_64.machine import NONE, RAX, RDX, RSP, XMM0, in_slot
from treadle.targets.x86_64.select import floats, integers
from treadle.targets.x86_64.select.calls import MAX_INLINE_BYTES, Callee, chunks, copy_memory, library_call, store_chunk
from treadle.targets.x86_64.select.lanes import in_every_lane
from treadle.targets.x86_64.select.memory import load
from treadle.targets.x86_64.select.selector import RESERVABLE, Selector, register_name, word_size

_TRAPS: Final = {"llvm.trap": "ud2", "llvm.ubsantrap": "ud2", "llvm.debugtrap": "int3"}
_VA_LIST_BYTES: Final = 24
_MAX_UNROLLED_BYTES: Final = 1 << 16  # of memcpy.inline and memset.inline, which may call nothing


def call_math(s: Selector, name: str, arguments: list[Value]) -> int:
    """`name` is an intrinsic's or an opcode's."""
    is_float = arguments[0].type is FLOAT
    if len(arguments) > 1 and arguments[1].type.is_int and arguments[1].type is not I32:
        raise refusal(f"'{name}' with an exponent of type {arguments[1].type}", s.root.loc)
    for_float, for_double = (LIBM[name] + "f", LIBM[name]) if name in LIBM else ("__powisf2", "__powidf2")
    return library_call(s, for_float if is_float else for_double, [s.reg(argument) for argument in arguments], XMM0)


def _call_for_pair(s: Selector, name: str, call: Instruction) -> None:
    types, slot, outs = call.type.fields, s.machine.new_slot(16, 8), s.groups[call]
    if types[1].is_int and types[1] is not I32:
        raise refusal(f"'{name}' with an exponent of type {types[1]}", call.loc)
    indirect = [0, 1] if name == "llvm.sincos" else [1]
    arguments = [s.reg(call.operands[0]), *[s.lea(in_slot(slot, 8 * index)) for index in indirect]]
    s.move(outs[0], library_call(s, name.removeprefix("llvm.") + ("f" if types[0] is FLOAT else ""), arguments, XMM0))
    for index in indirect:
        s.bind(outs[index], load(s, types[index], in_slot(slot, 8 * index)))


def select_intrinsic(s: Selector, callee: Callee, name: str, call: Instruction) -> int:
    """Gives the result's register, or NONE if there is no result."""
    first = call.operands[0]
    if name.startswith("llvm.mem"):
        _transfer(s, name, call)
    elif name in LIBM_PAIRS:
        _call_for_pair(s, name, call)
    elif name in _TRAPS:
        s.emit(_TRAPS[name], 4, NONE, NONE)
    elif name == "llvm.va_start":
        callee.start_variable_arguments(s.address(first))
    elif name == "llvm.va_copy":
        copy_memory(s, s.address(first), s.address(call.operands[1]), _VA_LIST_BYTES)
    elif name == "llvm.stackrestore":
        s.machine.has_frame_pointer = True
        s.move(RSP, s.reg(first))
    elif name == "llvm.write_register":
        s.move(_named_register(s, call, call.operands[1]), s.reg(call.operands[1]))
    elif name != "llvm.va_end":
        return _value(s, name, call)
    return NONE


def _value(s: Selector, name: str, call: Instruction) -> int:
    first = call.operands[0]
    if name == "llvm.sqrt":
        return floats.square_root(s, first)
    if name == "llvm.fmuladd":
        return floats.multiply_and_add(s, first, call.operands[1], call.operands[2])
    if name == "llvm.fabs":
        return floats.magnitude(s, first)
    if name in LIBM or name == "llvm.powi":
        return call_math(s, name, call.arguments())
    if name == "llvm.fshl" or name == "llvm.fshr":
        return integers.select_funnel(s, call, name == "llvm.fshl")
    if name == "llvm.ctlz" or name == "llvm.cttz":
        return integers.select_zero_count(s, call, name == "llvm.ctlz")
    if name == "llvm.bswap":
        return s.integer("bswap", word_size(call.type), s.low(first))
    if name == "treadle.x86.mul.high" or name == "treadle.x86.imul.high":
        return integers.select_high_product(s, call, name == "treadle.x86.imul.high")
    if name == "llvm.threadlocal.address":
        return s.reg(first)
    if name == "llvm.stacksave" or (name == "llvm.read_register" and register_name(call) == "rsp"):
        return RSP
    if name == "llvm.read_register":
        return _named_register(s, call, call)
    if name == "llvm.readcyclecounter":
        s.emit("rdtsc", 4, NONE, NONE).writes = 1 << RAX | 1 << RDX
        low = s.copy(RAX)
        return s.integer("or", 8, s.integer("shl.i", 8, s.copy(RDX), NONE, 32), low)
    raise refusal(f"'{name}'", call.loc)


def _named_register(s: Selector, call: Instruction, value: Value) -> int:
    name = register_name(call)
    if name not in RESERVABLE or not s.machine.reserved >> RESERVABLE[name] & 1 or value.type.bits != 64:
        raise refusal(
            f"the register '{name}' as {value.type}, unless \"+reserve-\" names it and it is an i64,", call.loc
        )
    return RESERVABLE[name]


def _transfer(s: Selector, name: str, call: Instruction) -> None:
    target, source, length = call.operands[:3]
    is_fill, is_inline = name.startswith("llvm.memset"), name.endswith(".inline")
    size = length.unsigned if isinstance(length, ConstantInt) else -1
    if not 0 <= size <= (_MAX_UNROLLED_BYTES if is_inline else MAX_INLINE_BYTES):
        if is_inline:
            raise refusal(f"'{name}' of more than {_MAX_UNROLLED_BYTES} bytes, or of a variable number,", call.loc)
        arguments = [s.lea(s.address(target)), s.reg(source) if is_fill else s.lea(s.address(source))]
        library_call(s, name.removeprefix("llvm."), [*arguments, s.extended(length, False, 8)])
    elif is_fill:
        _fill(s, target, source, size)
    else:
        to, start = s.address(target), s.address(source)
        for offset in range(0, size, MAX_INLINE_BYTES):
            part = min(size - offset, MAX_INLINE_BYTES)
            copy_memory(s, to.plus(offset), start.plus(offset), part, name == "llvm.memmove")


def _fill(s: Selector, target: Value, byte: Value, size: int) -> None:
    if not isinstance(byte, ConstantInt):
        register = s.times(s.extended(byte, False, 8), in_every_lane(1, 8) >> 64, 8)
        if size >= 16:
            register = s.sse("pshufd", NONE, s.sse("movd", NONE, register), 0)
    elif size < 16:
        register = s.load_number(in_every_lane(byte.unsigned, 8) >> 64)
    elif byte.value:
        register = s.sse("movaps", NONE, s.pooled(in_every_lane(byte.unsigned, 8)))
    else:
        register = s.sse("xorps.zero", NONE)
    memory = s.address(target)
    for offset, unit in chunks(size):
        store_chunk(s, register, memory.plus(offset), unit)
