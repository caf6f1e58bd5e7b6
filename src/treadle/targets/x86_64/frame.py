"""Lays out a function's stack frame, and makes the code that enters and leaves it.

From high addresses to low: incoming arguments, the return address, saved registers, variables, spill slots, dynamic
allocas, and outgoing arguments. Only a function that moves rsp while it runs has a frame pointer.
"""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError
from treadle.ir.layout import align_up
from treadle.ir.module import Function
from treadle.targets.x86_64.allocator import Allocation
from treadle.targets.x86_64.forms import FORMS
from treadle.targets.x86_64.machine import NONE, R11, RBP, RSP, Inst, MachineFunction, Memory

MAX_FRAME_BYTES: Final = 1 << 30
_UNPROBED_BYTES: Final = 4096 - 16  # with a call's return address, this stays within a page of the last push


class Frame:
    def __init__(self, function: MachineFunction, allocation: Allocation, source: Function) -> None:
        self.has_pointer = function.has_frame_pointer
        self.saved = allocation.saved
        pushed = 8 * (1 + len(self.saved) + (1 if self.has_pointer else 0))
        slots = allocation.slots + function.slots
        size = function.floor.offset = align_up(function.outgoing.size, 16)
        for slot in slots:
            slot.offset = align_up(size, slot.align)
            size = slot.offset + slot.size
        if size + function.incoming.size > MAX_FRAME_BYTES:
            message = (
                f"the frame of {source} has {size + function.incoming.size} bytes, past the limit of {MAX_FRAME_BYTES}"
            )
            raise LimitError(message, source.loc.place())
        is_aligned = bool(slots) or function.has_calls or self.has_pointer
        self.size = align_up(size + pushed, 16) - pushed if is_aligned else 0
        function.incoming.offset = self.size + pushed
        if self.has_pointer:
            for slot in [*slots, function.incoming]:
                slot.base = RBP
                slot.offset -= self.size + 8 * len(self.saved)

    def prologue(self) -> list[Inst]:
        code: list[Inst] = []
        if self.has_pointer:
            code += [Inst(FORMS["push"], 4, NONE, NONE, RBP), Inst(FORMS["mov"], 8, RBP, NONE, RSP)]
        code += [Inst(FORMS["push"], 4, NONE, NONE, register) for register in self.saved]
        if self.size > _UNPROBED_BYTES:
            code += [Inst(FORMS["mov.i"], 8, R11, NONE, NONE, self.size), Inst(FORMS["probe"], 4, NONE, NONE)]
        elif self.size:
            code.append(Inst(FORMS["sub.i"], 8, RSP, RSP, NONE, self.size))
        return code

    def epilogue(self) -> list[Inst]:
        code: list[Inst] = []
        if self.has_pointer:
            code.append(Inst(FORMS["lea"], 8, RSP, NONE, Memory(RBP, -8 * len(self.saved))))
        elif self.size:
            code.append(Inst(FORMS["add.i"], 8, RSP, RSP, NONE, self.size))
        restored = self.saved[::-1] + ([RBP] if self.has_pointer else [])
        return code + [Inst(FORMS["pop"], 4, NONE, NONE, register) for register in restored]
