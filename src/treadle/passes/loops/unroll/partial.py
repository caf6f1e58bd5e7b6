"""Puts several turns of a loop into one."""

from __future__ import annotations

from treadle.analysis.loops import Loop
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.loops.unroll.copies import Copier, Edge
from treadle.passes.loops.unroll.hints import already_unrolled


class Counter:
    """A loop that goes on while `phi + step` is short of `bound`, or at it."""

    def __init__(self, phi: Instruction, step: Value, bound: Value, is_rising: bool, is_signed: bool) -> None:
        self.phi = phi
        self.step = step
        self.bound = bound
        self.is_rising = is_rising
        self.is_signed = is_signed


def counter_of(loop: Loop) -> Counter | None:
    """The counter of a loop that is only left at its latch."""
    latch = loop.latches[0]
    branch = latch.terminator
    test = branch.operands[0]
    edges = loop.exit_edges()
    if len(edges) != 1 or edges[0][0] is not latch or branch.opcode != op.COND_BR:
        return None
    if not isinstance(test, Instruction) or test.opcode != op.ICMP:
        return None
    predicate = test.predicate if branch.operands[1] is loop.header else op.inverse(test.predicate)
    following, bound = test.operands[0], test.operands[1]
    if loop.is_invariant(following):
        predicate, following, bound = op.swapped(predicate), bound, following
    if predicate == op.EQ or following.opcode != op.ADD or following.type.bits < 16 or not loop.is_invariant(bound):
        return None
    phi, step = following.operands[0], following.operands[1]
    if not isinstance(phi, Instruction) or phi.opcode != op.PHI or phi.parent is not loop.header:
        return None
    if phi.value_from(latch) is not following or not loop.is_invariant(step):
        return None
    if predicate == op.NE:
        return Counter(phi, step, bound, step.value > 0, True) if isinstance(step, ConstantInt) else None
    return Counter(phi, step, bound, predicate in (op.ULT, op.ULE, op.SLT, op.SLE), op.is_signed(predicate))


def lengthen(copier: Copier, count: int, test: Instruction | None, last: int) -> None:
    """Replaces the loop by one of `count` turns. The branch `test` can only leave in turn `last` of them, from 0."""
    top = copier.enter(copier.loop.header, copier.entries(), True)
    _close(copier, top, top, count, test, last)


def run_ahead(copier: Copier, count: int, counter: Counter) -> None:
    """Puts a loop of `count` turns in front, which runs while that many are left. The original does the rest."""
    loop, header, latch = copier.loop, copier.loop.header, copier.loop.latches[0]
    top = copier.enter(header, copier.entries(), True)
    body = copier.function.add_block(header.name, header)
    builder = Builder(top)
    builder.loc = latch.terminator.loc
    builder.branch_if(_has_room(builder, counter, copier.value(counter.phi), count - 1), body, header)
    for phi in header.phis():
        phi.add_incoming(copier.value(phi), top)
    _close(copier, top, body, count, latch.terminator, count - 1)
    latch.terminator.attach("llvm.loop", already_unrolled(loop.hints()))
    copier.keep_exit(latch)


def _has_room(b: Builder, counter: Counter, at: Value, steps: int) -> Value:
    """Whether the counter is still short of its bound after this many steps, none of which wraps."""
    type = at.type
    low, high = (at, counter.bound) if counter.is_rising else (counter.bound, at)
    stride = counter.step if counter.is_rising else b.binary(op.SUB, b.integer(type, 0), counter.step)
    fits = b.compare(op.ULE, stride, b.integer(type, ((1 << type.bits) - 1) // steps))
    reach = b.select(fits, b.immediate(op.MUL, stride, steps), b.integer(type, -1))
    is_short = b.compare(op.SLT if counter.is_signed else op.ULT, low, high)
    is_far = b.compare(op.UGT, b.binary(op.SUB, high, low), reach)
    return b.unary(op.FREEZE, b.binary(op.AND, is_short, is_far))


def _close(copier: Copier, top: Block, start: Block, count: int, test: Instruction | None, last: int) -> None:
    edges: list[Edge] = []
    for turn in range(count):
        if turn:
            start = copier.enter(copier.loop.header, edges, False)
        edges = copier.turn(start, None if turn == last else test, True)
        if not edges:
            return
    hints = already_unrolled(copier.loop.hints())
    for edge in edges:
        edge.connect(top, top.phis())
        edge.block.terminator.attach("llvm.loop", hints)
