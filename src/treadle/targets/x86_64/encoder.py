"""Turns machine instructions into bytes, and gives each jump its shortest encoding."""

from __future__ import annotations

from typing import Final

from treadle.targets.x86_64 import forms
from treadle.targets.x86_64.forms import ALWAYS, FORMS, JUMP, Form
from treadle.targets.x86_64.machine import NONE, RBP, RSP, Inst, MachineBlock, Memory
from treadle.targets.x86_64.objects import Relocation, Section

_XOR: Final = FORMS["xor"]
_MOVE_SIGNED: Final = FORMS["mov.mi"]
_MOVE_IMMEDIATE: Final = FORMS["mov.i"]
_SCALES: Final = [0, 0, 0x40, 0, 0x80, 0, 0, 0, 0xC0]
_LOOP_ALIGN: Final = 16
_MAX_ROUNDS: Final = 12  # of lengthening the jumps that do not reach, before all are made long
_NOP_CODES: Final = ",90,6690,0f1f00,0f1f4000,0f1f440000,660f1f440000,0f1f8000000000,0f1f840000000000"
_NOPS: Final = [bytes.fromhex(text) for text in _NOP_CODES.split(",")]  # by length


class Encoder:
    """Appends instructions whose registers are all the machine's own."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.relocations: list[Relocation] = []

    def encode(self, inst: Inst) -> None:
        form, shape = inst.form, inst.form.shape
        if shape <= forms.COMBINES:
            self._operation(form, inst.size, inst.out, inst.right, inst.memory, inst.immediate)
        elif shape == forms.READS:
            self._operation(form, inst.size, inst.left, inst.right, inst.memory, inst.immediate)
        elif shape == forms.CHANGES or shape == forms.SETS:
            self._operation(form, inst.size, inst.left if form.digit < 0 else NONE, inst.out, None, inst.immediate)
        elif shape == forms.CONSTANT:
            self._constant(form, inst.out, inst.immediate)
        else:
            assert shape == forms.BARE or shape == forms.DIRECT, f"'{form.name}' has no encoding"
            self.data += form.prefix + (b"\x48" if inst.size == 8 else b"") + form.stem
            self.data.append(form.opcode)
            if inst.memory is not None:
                self._reference(inst.memory, 0)

    def _constant(self, form: Form, out: int, number: int) -> None:
        """A zero changes the flags."""
        if number == 0:
            self._operation(_XOR if form is _MOVE_IMMEDIATE else form, 4, out, out, None, 0)
        elif -(1 << 31) <= number < 0:
            self._operation(_MOVE_SIGNED, 8, NONE, out, None, number)
        else:
            is_wide = number < 0 or number >= 1 << 32
            if is_wide or out >= 8:
                self.data.append((0x48 if is_wide else 0x40) | out >> 3)
            self.data.append(form.opcode | out & 7)
            self._number(number, 8 if is_wide else 4)

    def _number(self, number: int, size: int) -> None:
        for index in range(size):
            self.data.append(number >> 8 * index & 255)

    def _operation(self, form: Form, size: int, register: int, rm: int, memory: Memory | None, number: int) -> None:
        data, traits, opcode = self.data, form.traits, form.opcode
        rex = 0x48 if size == 8 else 0
        width = 1 if traits & forms.IMM8 else min(size, 4) if traits & forms.IMM else 0
        if size == 1 and traits & forms.HAS_BYTE:
            opcode -= 1
            if register >= RSP or rm >= RSP:  # without REX these would be ah to bh
                rex = 0x40
        elif traits & forms.SHORT and -128 <= number < 128:
            opcode, width = opcode + 2, 1
        elif traits & forms.BYTE_RM and rm >= RSP:
            rex |= 0x40
        field = form.digit if form.digit >= 0 else 0 if traits & forms.IN_OPCODE else register & 15
        base = rm if memory is None else memory.base if memory.slot is None else memory.slot.base
        if field >= 8:
            rex |= 0x44
        if base >= 0 and base & 8:
            rex |= 0x41
        if memory is not None and memory.index >= 8:
            rex |= 0x42
        if size == 2:
            data.append(0x66)
        if form.prefix:
            data += form.prefix
        if rex:
            data.append(rex)
        if form.stem:
            data += form.stem
        if traits & forms.IN_OPCODE:
            data.append(opcode | rm & 7)
            return
        data.append(opcode)
        if memory is None:
            data.append(0xC0 | (field & 7) << 3 | rm & 7)
        else:
            self._address((field & 7) << 3, base, memory, width)
        if width:
            self._number(number, width)

    def _address(self, field: int, base: int, memory: Memory, trailing: int) -> None:
        data = self.data
        if memory.symbol is not None:
            data.append(field | RBP)
            self._reference(memory, trailing)
            return
        offset = memory.offset if memory.slot is None else memory.offset + memory.slot.offset
        assert -(1 << 31) <= offset < 1 << 31, "a displacement does not fit"
        if base == NONE:
            mode, width, base = 0, 4, RBP
            needs_index = True
        else:
            width = 0 if offset == 0 and base & 7 != RBP else 1 if -128 <= offset < 128 else 4
            mode = 0x80 if width == 4 else width << 6
            needs_index = memory.index != NONE or base & 7 == RSP
        if needs_index:
            data.append(mode | field | RSP)
            data.append(_SCALES[memory.scale] | (RSP if memory.index == NONE else memory.index & 7) << 3 | base & 7)
        else:
            data.append(mode | field | base & 7)
        self._number(offset, width)

    def _reference(self, memory: Memory, trailing: int) -> None:
        """Four bytes that count from the end of the instruction."""
        assert memory.symbol is not None
        addend = memory.offset - 4 - trailing
        self.relocations.append(Relocation(len(self.data), memory.relocation, memory.symbol, addend))
        self.data += b"\0\0\0\0"


class _Gap:
    """A point in the encoded bytes where a block starts (and may be padded), or where a jump to it belongs."""

    __slots__ = ("block", "condition", "offset", "position", "size")

    def __init__(self, position: int, block: MachineBlock, condition: int) -> None:
        self.position = position
        self.block = block
        self.condition = condition  # NONE for the start of the block
        self.size = 0 if condition == NONE else 2
        self.offset = 0  # in the section

    def distance(self) -> int:
        return self.block.offset - self.offset - self.size

    def contents(self) -> bytes:
        if self.condition == NONE:
            return _NOPS[8] * (self.size // 8) + _NOPS[self.size % 8]
        if self.size == 2:
            return bytes([0xEB if self.condition == ALWAYS else 0x70 | self.condition, self.distance() & 255])
        opcode = b"\xe9" if self.condition == ALWAYS else bytes([0x0F, 0x80 | self.condition])
        return opcode + self.distance().to_bytes(4, "little", signed=True)


def _settle(gaps: list[_Gap], start: int) -> None:
    """Jumps start short and only grow, so this ends."""
    rounds, grew = 0, True
    while grew:
        added = start
        for gap in gaps:
            gap.offset = gap.position + added
            if gap.condition == NONE:
                gap.size = -gap.offset % _LOOP_ALIGN if gap.block.is_loop_header else 0
                gap.block.offset = gap.offset + gap.size
            added += gap.size
        rounds, grew = rounds + 1, False
        for gap in gaps:
            if gap.size == 2 and gap.condition != NONE and (rounds >= _MAX_ROUNDS or not -128 <= gap.distance() < 128):
                gap.size, grew = 5 if gap.condition == ALWAYS else 6, True


def encode_blocks(blocks: list[MachineBlock], section: Section) -> None:
    """Appends a function's code to a section, and sets each block's offset."""
    encoder = Encoder()
    gaps: list[_Gap] = []
    for block in blocks:
        gaps.append(_Gap(len(encoder.data), block, NONE))
        for inst in block.code:
            if inst.form is JUMP:
                assert inst.target is not None
                gaps.append(_Gap(len(encoder.data), inst.target, inst.immediate))
            else:
                encoder.encode(inst)
    _settle(gaps, len(section.data))
    done, passed, shift = 0, 0, len(section.data)
    for gap in gaps:
        if gap.size:
            section.data += encoder.data[done : gap.position]
            section.data += gap.contents()
            done = gap.position
    section.data += encoder.data[done:]
    for relocation in encoder.relocations:
        while passed < len(gaps) and gaps[passed].position <= relocation.offset:
            shift += gaps[passed].size
            passed += 1
        relocation.offset += shift
    section.relocations += encoder.relocations
