"""Translates the calls that are steps: of intrinsics and builtins that do not wait, and of the run-time library."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Final

import numpy as np

from treadle.errors import LinkError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.module import Function
from treadle.ir.types import I1, I32, I64, PTR
from treadle.ir.values import Instruction, Value
from treadle.simulator import library
from treadle.simulator.code.accesses import ADDRESS, access_for, emit_load, emit_store
from treadle.simulator.code.emitter import Emitter
from treadle.simulator.code.expressions import Expressions
from treadle.simulator.machine import Machine
from treadle.simulator.numeric.formats import Array
from treadle.simulator.numeric.functions import FUNCTIONS, PAIRS, combiner
from treadle.simulator.state.races import MemoryAccess
from treadle.simulator.state.regions import WINDOWS, base_of
from treadle.simulator.waiting import lane_bits

Rule = Callable[[Expressions, Instruction], list[int]]


def _literal(value: Value) -> int:
    if not isinstance(value, ConstantInt):
        raise UnsupportedError("the simulator needs a constant for this intrinsic's immediate operand")
    return value.unsigned


def _lanewise(x: Expressions, call: Instruction, name: str) -> list[int]:
    emit, found = x.emit, []
    results = call.type.fields or [call.type]
    given = [emit.scalar(argument.type) for argument in call.arguments()]
    for make, type in zip(PAIRS.get(name) or [FUNCTIONS[name]], results, strict=True):
        function = make(given, emit.scalar(type))
        found += [
            emit.compute(function, lane, emit.scalar(type)) for lane in x.columns(call.arguments(), type.count or 1)
        ]
    return found


def _reduce(x: Expressions, call: Instruction, name: str) -> list[int]:
    combine, slots = combiner(name, call.type), [slot for each in call.arguments() for slot in x.of(each)]
    return [functools.reduce(lambda total, slot: x.emit.compute(combine, [total, slot], call.type), slots)]


def _query(read: Callable[..., Array | int]) -> Rule:
    """A number that the machine knows. `read` also takes the call's arguments, which are axes."""

    def rule(x: Expressions, call: Instruction) -> list[int]:
        axes, dtype = [_literal(each) for each in call.arguments()], np.dtype(f"u{call.type.bits // 8}")
        if any(axis > 2 for axis in axes):
            raise UnsupportedError(f"there is no axis {axes[0]}")
        return x.emit.act(lambda machine: [np.atleast_1d(read(machine, *axes)).astype(dtype)], [], [call.type])

    return rule


def _warp_in_block(machine: Machine) -> Array:
    x, y, z = (machine.batch.thread_ids(machine.lanes, axis) for axis in range(3))
    width, height, _ = machine.batch.block
    number: Array = ((z * height + y) * width + x) >> 5
    return number


def _is_in_space(x: Expressions, call: Instruction) -> list[int]:
    space = _literal(call.operands[1])
    if space not in WINDOWS and space != spaces.GLOBAL:
        raise UnsupportedError(f"the simulator cannot tell whether a pointer is in address space {space}")
    start, end = WINDOWS.get(space, (WINDOWS[spaces.LOCAL][1], 0))
    return [x.emit.compute(lambda at: (at >= start) & (at < end if end else True), x.of(call.operands[0]), I1)]


def _bytes_at(x: Expressions, call: Instruction, index: int, verb: str) -> MemoryAccess:
    align = call.site.attributes.parameter(index).number("align") or 1
    space, volatile = call.operands[index].type.space, bool(_literal(call.operands[3]))
    return MemoryAccess(call.loc, verb, space, 1, align, 1, strong=volatile)


def _copy(x: Expressions, call: Instruction) -> list[int]:
    writing, reading = _bytes_at(x, call, 0, "writes"), _bytes_at(x, call, 1, "reads")
    inputs = [x.one(operand) for operand in call.operands[:3]]
    return x.emit.act(lambda machine, *given: library.copy(machine, writing, reading, *given), inputs, (), ADDRESS * 3)


def _fill(x: Expressions, call: Instruction) -> list[int]:
    writing, inputs = _bytes_at(x, call, 0, "writes"), [x.one(operand) for operand in call.operands[:3]]
    sinks = (*ADDRESS, "a store", *ADDRESS)
    return x.emit.act(lambda machine, *given: library.fill(machine, writing, *given), inputs, (), sinks)


def stack_top(emit: Emitter) -> int:
    """The flat address at which each lane's stack ends."""

    def read(machine: Machine) -> list[Array]:
        return [(machine.memory.tops[machine.lanes] + machine.memory.stack.start).astype(np.uint64)]

    return emit.act(read, [], [I64])[0]


def cut_stack(emit: Emitter, top: int) -> None:
    loc = emit.loc

    def cut(machine: Machine, top: Array) -> None:
        tops, height = machine.memory.tops, top.view(np.int64) - machine.memory.stack.start
        wrong = (height < 0) | (height > tops[machine.lanes])
        if wrong.any():
            raise machine.batch.fault("out-of-bounds", loc, machine.lanes[wrong.argmax()], "restores no saved stack")
        tops[machine.lanes] = height

    emit.act(cut, [top], (), ADDRESS)


def as_pointer(emit: Emitter, flat: int, type: types.Type) -> int:
    return emit.cast(op.ZEXT, emit.immediate(op.SUB, flat, base_of(type.space)), emit.scalar(type))


def _restore_stack(x: Expressions, call: Instruction) -> list[int]:
    top = x.emit.cast(op.ZEXT, x.one(call.operands[0]), I64)
    cut_stack(x.emit, x.emit.immediate(op.ADD, top, base_of(call.operands[0].type.space)))
    return []


def pointer_access(x: Expressions, verb: str, address: Value) -> MemoryAccess:
    return access_for(x.emit, verb, address.type.space, PTR, x.emit.layout.align_of(PTR))


def _copy_list(x: Expressions, call: Instruction) -> list[int]:
    target, source = call.arguments()
    cursor = emit_load(x.emit, pointer_access(x, "reads", source), x.one(source), PTR)
    emit_store(x.emit, pointer_access(x, "writes", target), x.one(target), PTR, cursor)
    return []


def _trap(x: Expressions, call: Instruction) -> list[int]:
    return x.emit.act(lambda machine: library.trap("executes a trap")(machine, call.loc), [])


def _named(names: str, rule: Rule) -> dict[str, Rule]:
    return {f"llvm.{name}": rule for name in names.split()}


def _zeros(x: Expressions, call: Instruction) -> list[int]:
    return [x.emit.number(leaf, 0) for leaf, _ in x.emit.leaves(call.type)]


_RULES: Final[dict[str, Rule]] = {
    **_named("is.constant va_end", _zeros),
    **_named("memcpy memcpy.inline memmove", _copy),
    **_named("memset memset.inline", _fill),
    **_named("trap debugtrap ubsantrap", _trap),
    **_named("readcyclecounter readsteadycounter", _query(Machine.read_clock)),
    "llvm.objectsize": lambda x, call: [x.emit.number(call.type, _literal(call.operands[1]) - 1)],
    "llvm.stacksave": lambda x, call: [as_pointer(x.emit, stack_top(x.emit), call.type)],
    "llvm.stackrestore": _restore_stack,
    "llvm.va_copy": _copy_list,
    "treadle.thread.id": _query(lambda machine, axis: machine.batch.thread_ids(machine.lanes, axis)),
    "treadle.block.id": _query(lambda machine, axis: machine.batch.block_ids(machine.lanes, axis)),
    "treadle.block.size": _query(lambda machine, axis: machine.batch.block[axis]),
    "treadle.grid.size": _query(lambda machine, axis: machine.batch.grid[axis]),
    "treadle.lane.id": _query(lambda machine: machine.lanes & 31),
    "treadle.shared.size": _query(lambda machine: machine.launch.shared),
    "treadle.warp.active": _query(lambda machine: lane_bits(machine.batch, machine.lanes)),
    # There is one multiprocessor, on which each block has the first places.
    "treadle.processor.id": _query(lambda machine: 0),
    "treadle.processor.count": _query(lambda machine: 1),
    "treadle.processor.slot": _query(_warp_in_block),
    "treadle.processor.slots": _query(lambda machine: 64),
    "treadle.is.space": _is_in_space,
}


def _routine(x: Expressions, call: Instruction, name: str) -> list[int]:
    emit, (signature, routine) = x.emit, library.ROUTINES[name]
    kinds = {"i": I32, "p": emit.scalar(PTR)}
    results, parameters = ([kinds[word] for word in side.split()] for side in signature.split(":"))
    inputs = [slot for argument in call.arguments() for slot in x.of(argument)]
    if [emit.types[slot] for slot in inputs] != parameters or [leaf for leaf, _ in emit.leaves(call.type)] != results:
        raise LinkError(f"{name} is declared as {call.source_type}, which is not its type in the device's library")
    sinks = (f"a call of {name}",) * len(inputs)
    return emit.act(lambda machine, *given: routine(machine, call.loc, *given), inputs, results, sinks)


def translate_call(x: Expressions, call: Instruction, callee: Function) -> list[int]:
    """A call of a function that has no body."""
    row = callee.intrinsic
    name = callee.name if row is None else row.name
    if row is not None and row.is_hint:
        return _zeros(x, call)
    if (row is not None and row.is_identity) or name == "llvm.canonicalize":
        return x.of(call.operands[0])
    if name in _RULES:
        return _RULES[name](x, call)
    if name in FUNCTIONS or name in PAIRS:
        return _lanewise(x, call, name)
    if row is not None and name.startswith("llvm.vector.reduce."):
        return _reduce(x, call, name.rpartition(".")[2])
    if name in library.ROUTINES:
        return _routine(x, call, name)
    if name.startswith("llvm."):
        raise UnsupportedError(f"the simulator does not support the intrinsic {callee.name}")
    raise LinkError(f"the function {name} is called, and has no definition")
