"""Translates a function's control flow, calls and stack.

A call is a jump. A function has one set of slots, among them the number of the call to return to, and a recursive
call saves those that are live.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import Loop, loops_of
from treadle.errors import TreadleError
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.core import Primitive
from treadle.ir.gpu.nvvm.matrices import MatrixIntrinsic
from treadle.ir.metadata import Location
from treadle.ir.module import Function, called_function, intrinsic_name
from treadle.ir.types import I32, I64, PTR
from treadle.ir.values import Block, Instruction
from treadle.simulator import library
from treadle.simulator.code import accesses, intrinsics, primitives
from treadle.simulator.code.expressions import Expressions
from treadle.simulator.machine import Machine
from treadle.simulator.numeric.formats import Array
from treadle.simulator.program import WHOLE_WARP, Edge, Segment, Wait

_WAITS = ("treadle.barrier", "treadle.warp.")


@dataclass
class Callee:
    """How a function is entered and left. A variadic one's last parameter points at its other arguments."""

    entry: Segment
    exit: Segment
    parameters: list[list[int]]
    results: list[int]
    caller: int
    is_recursive: bool
    sites: list[Location] = field(default_factory=list)  # of its calls, by number
    segments: list[Segment] = field(default_factory=list)
    calls: list[tuple[Segment, Segment, Callee]] = field(default_factory=list)  # before each, after it, and of what


def declare(x: Expressions, function: Function, is_recursive: bool) -> Callee:
    emit = x.emit
    types = function.value_type.fields + [PTR] * function.value_type.variadic
    parameters, results = [emit.slots(type) for type in types], emit.slots(function.result_type)
    return Callee(Segment(function.loc), Segment(function.loc), parameters, results, emit.slot(I32), is_recursive)


def _layout(function: Function) -> list[Block | Loop]:
    """The reachable blocks, with each loop's together. After those comes the loop, which stands for its way back."""
    forest, paths = loops_of(function), dict[Loop | None, tuple[float, ...]]({None: ()})
    for loop in forest.loops:
        paths[loop] = (*paths[loop.parent], loop.header.number)
    keys: dict[Block | Loop, tuple[float, ...]] = {loop: (*paths[loop], math.inf) for loop in forest.loops}
    for block in dominators_of(function).order:
        keys[block] = (*paths[forest.innermost.get(block)], block.number)
    return sorted(keys, key=keys.__getitem__)


def _is_variable(alloca: Instruction) -> bool:
    """Whether an alloca is only ever loaded and stored whole, and so can live in slots."""
    for use in alloca.uses:
        user = use.user
        if user.opcode == op.LOAD or (user.opcode == op.STORE and use.index == 1):
            moved = user if user.opcode == op.LOAD else user.operands[0]
            if moved.type is not alloca.source_type:
                return False
        elif not intrinsic_name(user).startswith("llvm.lifetime"):
            return False
    return not alloca.source_type.is_aggregate


class FunctionTranslator:
    def __init__(self, x: Expressions, function: Function, callees: dict[Function, Callee]) -> None:
        self.x = x
        self.emit = x.emit
        self.function = function
        self.callees = callees
        self.own = callees[function]
        self.order = _layout(function)
        self.starts = {item: Segment(function.loc) for item in self.order}
        self.ranks = {item: rank for rank, item in enumerate(self.order)}
        self.variables: dict[object, list[int]] = {}
        self.forwarded: dict[object, list[int]] = {}  # what each variable holds, if this segment has used it
        self.gathered: Segment | None = None  # the last one that only whole warps run

    def translate(self) -> None:
        emit, own, instructions = self.emit, self.own, self.function.instructions()
        for argument, slots in zip(self.function.arguments, own.parameters, strict=False):
            self.x.known[argument] = slots
        self._begin(own.entry)
        emit.loc = self.function.loc
        uses_stack = any(inst.opcode == op.ALLOCA and self._is_on_stack(inst) for inst in instructions)
        top = intrinsics.stack_top(emit) if uses_stack else None
        own.entry.edges = [Edge(self.starts[self.function.entry])]
        for item in self.order:
            self._begin(self.starts[item])
            if isinstance(item, Loop):
                emit.segment.loc = item.latches[0].terminator.loc
                emit.segment.edges = [Edge(self.starts[item.header], loops=True)]
            else:
                self._block(item)
        self._begin(own.exit)
        if top is not None:
            intrinsics.cut_stack(emit, top)

    def _begin(self, segment: Segment) -> None:
        self.emit.segment, self.forwarded = segment, {}
        self.own.segments.append(segment)

    def _block(self, block: Block) -> None:
        for inst in block.instructions():
            self.emit.loc = self.emit.segment.loc = inst.loc
            self.emit.segment.weight += 1
            try:
                self.x.known[inst] = self._instruction(inst)
            except TreadleError as error:
                error.place = error.place or inst.loc.user_place()
                raise

    def _instruction(self, inst: Instruction) -> list[int]:
        opcode = inst.opcode
        if opcode == op.PHI:
            return self._phi(inst)
        if opcode == op.ALLOCA:
            return self._alloca(inst)
        if opcode == op.CALL:
            return self._call(inst)
        if opcode in (op.LOAD, op.STORE) and inst.address in self.variables:
            return self._use_variable(inst)
        if opcode in accesses.RULES:
            return accesses.RULES[opcode](self.x, inst)
        if opcode in (op.RET, op.BR, op.COND_BR, op.SWITCH, op.UNREACHABLE):
            self._leave(inst)
            return []
        return self.x.translate(inst)

    def _phi(self, phi: Instruction) -> list[int]:
        if phi not in self.x.known:
            self.x.known[phi] = self.emit.slots(phi.type)
        return self.x.known[phi]

    def _edge(self, source: Block, target: object) -> Edge:
        assert isinstance(target, Block)
        loop = loops_of(self.function).innermost.get(target)
        via = loop if loop is not None and loop.header is target and loop.contains(source) else target
        edge = Edge(self.starts[via], loops=self.ranks[via] <= self.ranks[source])
        for phi in target.phis():
            edge.targets += self._phi(phi)
            edge.sources += self.x.of(phi.value_from(source))
        return edge

    def _leave(self, inst: Instruction) -> None:
        segment, operands, x = self.emit.segment, inst.operands, self.x
        if inst.opcode == op.UNREACHABLE:
            self.emit.act(lambda machine: library.trap("reaches code marked unreachable")(machine, inst.loc), [])
        elif inst.opcode == op.RET:
            segment.edges = [Edge(self.own.exit, self.own.results, x.of(operands[0]) if operands else [])]
        elif inst.opcode == op.BR:
            segment.edges = [self._edge(inst.block, operands[0])]
        elif inst.opcode == op.COND_BR:
            segment.selector, segment.cases = x.one(operands[0]), {1: 1}
            segment.edges = [self._edge(inst.block, operands[2]), self._edge(inst.block, operands[1])]
        else:
            numbers = {target: number for number, target in enumerate(dict.fromkeys(operands[1::2]))}
            segment.selector, segment.edges = x.one(operands[0]), [self._edge(inst.block, each) for each in numbers]
            for case, target in zip(operands[2::2], operands[3::2], strict=True):
                assert isinstance(case, ConstantInt)
                segment.cases[case.unsigned] = numbers[target]

    def _is_fixed(self, alloca: Instruction) -> bool:
        return isinstance(alloca.operands[0], ConstantInt) and alloca.block is self.function.entry

    def _is_on_stack(self, alloca: Instruction) -> bool:
        return not self._is_fixed(alloca) or (self.own.is_recursive and not _is_variable(alloca))

    def _alloca(self, alloca: Instruction) -> list[int]:
        emit, count, size = self.emit, alloca.operands[0], self.emit.layout.size_of(alloca.source_type)
        if self._is_on_stack(alloca):

            def allocate(machine: Machine, total: Array) -> list[Array]:
                return [machine.memory.allocate(alloca.loc, machine.lanes, total, alloca.align).astype(np.uint64)]

            total = emit.immediate(op.MUL, emit.cast(op.ZEXT, self.x.one(count), I64), size)
            flat = emit.act(allocate, [total], [I64], accesses.ADDRESS)[0]
        elif _is_variable(alloca):
            self.variables[alloca] = emit.slots(alloca.source_type)
            return []
        else:
            assert isinstance(count, ConstantInt)
            label = f"the local variable {alloca.name}" if alloca.name else f"a local variable of {self.function.name}"
            region = self.x.variables.addresses.add(label, spaces.LOCAL, size * count.unsigned, alloca.align)
            flat = emit.number(I64, region.start)
        return [intrinsics.as_pointer(emit, flat, alloca.type)]

    def _use_variable(self, inst: Instruction) -> list[int]:
        variable = inst.address
        self.emit.segment.weight -= 1
        if inst.opcode == op.STORE:
            self.forwarded[variable] = self.x.of(inst.operands[0])
            for source, target in zip(self.forwarded[variable], self.variables[variable], strict=True):
                self.emit.copy(source, target)
            return []
        if variable not in self.forwarded:
            self.forwarded[variable] = [self.emit.copy(slot) for slot in self.variables[variable]]
        return self.forwarded[variable]

    def _call(self, call: Instruction) -> list[int]:
        callee, name, x = called_function(call), intrinsic_name(call), self.x
        assert callee is not None
        if callee in self.callees:
            return self._enter(call, self.callees[callee])
        if name.startswith(_WAITS) and name != "treadle.warp.active":
            return self._wait(call, name, callee.name)
        if isinstance(callee.intrinsic, Primitive):
            if isinstance(callee.intrinsic, MatrixIntrinsic):
                self._gather_warp(call)
            return primitives.translate(x, call, callee.intrinsic)
        if name == "treadle.exit":
            self._begin(Segment(call.loc))
        elif name == "llvm.va_start":
            access = intrinsics.pointer_access(x, "writes", call.operands[0])
            accesses.emit_store(self.emit, access, x.one(call.operands[0]), PTR, self.own.parameters[-1])
        else:
            return intrinsics.translate_call(x, call, callee)
        return []

    def _wait(self, call: Instruction, name: str, key: str) -> list[int]:
        arguments, after = call.arguments(), Segment(call.loc)
        if name == "treadle.warp.shuffle":
            arguments = [arguments[0], arguments[2], arguments[1]]
        inputs, outputs = [slot for each in arguments for slot in self.x.of(each)], self.emit.slots(call.type)
        self.emit.segment.wait = Wait(name, key, inputs, outputs, call.loc, after)
        self._begin(after)
        return outputs

    def _gather_warp(self, call: Instruction) -> None:
        """Lanes that have come together stay so to the end of their segment."""
        if self.emit.segment is not self.gathered:
            after, everyone = Segment(call.loc), self.emit.number(I32, -1)
            self.emit.segment.wait = Wait(WHOLE_WARP, f"{WHOLE_WARP} {id(after)}", [everyone], [], call.loc, after)
            self._begin(after)
            self.gathered = after

    def _enter(self, call: Instruction, callee: Callee) -> list[int]:
        emit, before, after = self.emit, self.emit.segment, Segment(call.loc)
        number = len(callee.exit.edges)
        targets = [slot for slots in callee.parameters for slot in slots]
        sources = [slot for each in call.arguments() for slot in self.x.of(each)]
        before.edges = [Edge(callee.entry, [*targets, callee.caller], [*sources, emit.number(I32, number)])]
        callee.exit.edges.append(Edge(after))
        callee.sites.append(call.loc)
        callee.exit.cases[number], callee.exit.selector = number, callee.caller if number else None
        self.own.calls.append((before, after, callee))
        self._begin(after)
        return [emit.copy(slot) for slot in callee.results]
