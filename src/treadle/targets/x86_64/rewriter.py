"""Puts an allocation into the code: machine registers, spill code, two-address forms and ordered moves.

Nothing that is added here changes the flags, so it may stand between a comparison and its use.
"""

from __future__ import annotations

from typing import Final, final

from treadle.targets.x86_64 import forms
from treadle.targets.x86_64.allocator import Allocation
from treadle.targets.x86_64.forms import FORMS, MOVE, MOVES
from treadle.targets.x86_64.frame import Frame
from treadle.targets.x86_64.machine import (
    NONE,
    R10,
    R11,
    RSP,
    VIRTUAL,
    XMM14,
    XMM15,
    Inst,
    MachineFunction,
    Memory,
    in_slot,
)

_LOAD: Final = FORMS["mov"]
_STORE: Final = FORMS["mov.m"]
_LOAD_XMM: Final = FORMS["movaps"]
_STORE_XMM: Final = FORMS["movups.m"]
_LEA: Final = FORMS["lea"]
_ADD: Final = FORMS["add"]
_ADD_IMMEDIATE: Final = FORMS["add.i"]


def rewrite(function: MachineFunction, allocation: Allocation, frame: Frame) -> None:
    rewriter, calls = _Rewriter(function, allocation), 0
    for block in function.blocks:
        rewriter.code = frame.prologue() if block is function.blocks[0] else []
        for inst in block.code:
            if inst.form is MOVE:
                rewriter.move(allocation.places[inst.out], allocation.places[inst.left], function.is_xmm[inst.out])
            elif inst.form is MOVES:
                rewriter.move_together(inst.moves)
            elif inst.form is forms.LEAVE:
                rewriter.code += frame.epilogue()
            elif inst.form.traits & forms.CALLS:
                kept, calls = allocation.around_calls.get(calls, []), calls + 1
                for register in kept:
                    rewriter.move(allocation.homes[register], register, function.is_xmm[register])
                rewriter.place(inst)
                for register in kept:
                    rewriter.move(register, allocation.homes[register], function.is_xmm[register])
            else:
                rewriter.place(inst)
        block.code = rewriter.code


@final
class _Rewriter:
    """r11 and xmm15 stand in for a spilled source or address, and r10 and xmm14 for the other operand."""

    def __init__(self, function: MachineFunction, allocation: Allocation) -> None:
        self.is_xmm = function.is_xmm
        self.places = allocation.places
        self.slots = allocation.slots
        self.code: list[Inst] = []

    def _home(self, place: int) -> Memory:
        return in_slot(self.slots[place - VIRTUAL])

    def move(self, to: int, source: int, is_xmm: bool) -> None:
        if to == source:
            return
        size, load = 4 if is_xmm else 8, _LOAD_XMM if is_xmm else _LOAD
        if source >= VIRTUAL:
            register = to if to < VIRTUAL else XMM14 if is_xmm else R10
            self.code.append(Inst(load, size, register, NONE, self._home(source)))
            source = register
        if to >= VIRTUAL:
            self.code.append(Inst(_STORE_XMM if is_xmm else _STORE, size, NONE, source, self._home(to)))
        elif to != source:
            self.code.append(Inst(load, size, to, NONE, source))

    def move_together(self, moves: list[int]) -> None:
        """Writes a place once nothing more is to be read from it. What is then left are cycles."""
        sources: dict[int, int] = {}
        readers: dict[int, int] = {}
        vectors: set[int] = set()
        for index in range(0, len(moves), 2):
            to, source = self.places[moves[index]], self.places[moves[index + 1]]
            if to != source:
                sources[to] = source
                readers[source] = readers.get(source, 0) + 1
                if self.is_xmm[moves[index]]:
                    vectors.add(to)
        ready = [to for to in sources if to not in readers]
        while ready:
            to = ready.pop()
            source = sources.pop(to)
            self.move(to, source, to in vectors)
            readers[source] -= 1
            if readers[source] == 0 and source in sources:
                ready.append(source)
        for first in list(sources):
            if first in sources:
                is_xmm, to = first in vectors, first
                spare = XMM15 if is_xmm else R11
                self.move(spare, first, is_xmm)
                while to in sources:
                    source = sources.pop(to)
                    self.move(to, spare if source == first else source, is_xmm)
                    to = source

    def _in_register(self, register: int, general: int, vector: int) -> int:
        place = self.places[register]
        if place < VIRTUAL:
            return place
        is_xmm = self.is_xmm[register]
        self.move(vector if is_xmm else general, place, is_xmm)
        return vector if is_xmm else general

    def _address(self, memory: Memory) -> Memory:
        made = memory.plus(0)
        if memory.base != NONE:
            made.base = self._in_register(memory.base, R11, R11)
        if memory.index != NONE:
            made.index = self._in_register(memory.index, R10 if made.base == R11 else R11, R11)
            if made.index == R10:
                self.code.append(Inst(_LEA, 8, R11, NONE, made))
                return Memory(R11)
        return made

    def place(self, inst: Inst) -> None:
        form, places = inst.form, self.places
        if form.traits & forms.COMMUTES and inst.right != NONE:
            out, left = places[inst.out], places[inst.left]
            if out != left and (out == places[inst.right] or left >= VIRTUAL):
                inst.left, inst.right = inst.right, inst.left
        if inst.memory is not None:
            if inst.memory.base != NONE or inst.memory.index != NONE:
                inst.memory = self._address(inst.memory)
        elif inst.right != NONE:
            if places[inst.right] < VIRTUAL or form.traits & forms.REGISTER_ONLY:
                inst.right = self._in_register(inst.right, R11, XMM15)
            else:
                inst.memory, inst.right = self._home(places[inst.right]), NONE
        if inst.out == NONE:
            if inst.left != NONE:
                inst.left = self._in_register(inst.left, R10, XMM14)
            self.code.append(inst)
            return
        out, is_xmm = places[inst.out], self.is_xmm[inst.out]
        inst.out = out if out < VIRTUAL else XMM14 if is_xmm else R10
        if form.shape == forms.COMBINES or form.shape == forms.CHANGES:
            self._tie(inst, places[inst.left], is_xmm)
        elif inst.left != NONE:
            inst.left = self._in_register(inst.left, R11, XMM15)
        self.code.append(inst)
        if inst.out != out:
            self.move(out, inst.out, is_xmm)

    def _tie(self, inst: Inst, left: int, is_xmm: bool) -> None:
        """Brings the left operand to where the result is made. No one reads the flags of an addition."""
        out, memory = inst.out, inst.memory
        if left == out:
            return
        if (
            left < VIRTUAL
            and memory is None
            and inst.right != RSP
            and (inst.form is _ADD or inst.form is _ADD_IMMEDIATE)
        ):
            inst.form, inst.memory, inst.right = _LEA, Memory(left, inst.immediate, inst.right), NONE
            return
        if out == inst.right or (memory is not None and (out == memory.base or out == memory.index)):
            inst.out = XMM14 if is_xmm else R10
        self.move(inst.out, left, is_xmm)
