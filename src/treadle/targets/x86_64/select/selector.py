"""What all of selection shares: the register of each value, constants, addresses, and shorthand for emitting.

A function is selected backwards, and a value is computed only if a later instruction has asked for its register. So an
instruction that is folded into all its users, such as an address or a comparison, needs no marking.

In a register, an i32 has its upper half clear, an i1 is 0 or 1 in the low byte, and any other integer has anything
above its own bits. An undefined value is zero.
"""

from __future__ import annotations

from typing import Final, final

from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantInt, ConstantZero, Undef, as_int, wrap
from treadle.ir.memory_image import bits_of
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, GlobalValue, intrinsic_name
from treadle.ir.types import I1, I32, Type
from treadle.ir.values import Block, Instruction, MetadataOperand, Value
from treadle.targets.x86_64.abi import in_xmm, is_single, refusal
from treadle.targets.x86_64.forms import FORMS, MOVE, MOVES
from treadle.targets.x86_64.info import lane_bits
from treadle.targets.x86_64.machine import NONE, VIRTUAL, Inst, MachineFunction, Memory, Slot, at_symbol, in_slot
from treadle.targets.x86_64.objects import GOT_32, GOT_THREAD_32
from treadle.targets.x86_64.symbols import Symbols, is_near

RESERVABLE: Final = {"rbx": 3, "r12": 12, "r13": 13, "r14": 14, "r15": 15}
_MAX_OFFSET: Final = 1 << 29  # so that a slot's own offset can still be added
_MAX_SYMBOL_OFFSET: Final = 1 << 24
_MAX_STEPS: Final = 6  # of looking through the parts of an address


def size_of(type: Type) -> int:
    """The bytes of an integer or a pointer, as an operand in memory or of a comparison."""
    bits = type.bits or 64
    return 8 if bits > 32 else 4 if bits > 16 else 2 if bits > 8 else 1


def word_size(type: Type) -> int:
    """The bytes in which an integer or a pointer is computed."""
    return 4 if 0 < type.bits <= 32 else 8


def is_immediate(value: Value) -> bool:
    if isinstance(value, ConstantInt):
        return -(1 << 31) <= value.value < 1 << 31
    return isinstance(value, (ConstantZero, Undef))


def number_of(value: Value) -> int:
    return (value.value & 1 if value.type is I1 else value.value) if isinstance(value, ConstantInt) else 0


def register_name(call: Value) -> str:
    """The register that a call of llvm.read_register or llvm.write_register names."""
    operand = call.operands[0]
    node = operand.metadata if isinstance(operand, MetadataOperand) else None
    return node.string_at(0) if isinstance(node, MDNode) else ""


def _is_transparent(value: Value) -> bool:
    """Whether it leaves its first operand's register as it is."""
    opcode, type, source = value.opcode, value.type, value.operands[0]
    if opcode == op.ZEXT or opcode == op.INTTOPTR:  # a narrow load clears the rest of its register
        is_clear = source.type is I32 or (source.opcode == op.LOAD and source.type.is_int)
        return type.bits <= 64 and (is_clear or source.type.bits == 64)
    if opcode == op.TRUNC or opcode == op.PTRTOINT or opcode == op.PTRTOADDR:
        return type.bits > 1 and type is not I32 and source.type.bits <= 64
    if opcode == op.BITCAST:
        if not is_single(type) or not is_single(source.type) or type.scalar is I1 or source.type.scalar is I1:
            return type is source.type
        return in_xmm(type) == in_xmm(source.type)
    if opcode == op.EXTRACT_ELEMENT:
        return type.is_float and is_single(source.type) and number_of(value.operands[1]) == 0
    return opcode == op.FREEZE or opcode == op.ADDRSPACECAST


def stripped(value: Value) -> Value:
    while (op.is_unary(value.opcode) or value.opcode == op.EXTRACT_ELEMENT) and _is_transparent(value):
        value = value.operands[0]
    return value


@final
class Selector:
    def __init__(self, function: Function, symbols: Symbols) -> None:
        self.function = function
        self.symbols = symbols
        self.layout = function.module.layout
        self.machine = MachineFunction()
        self.code: list[Inst] = []
        self.root: Instruction = function.entry.terminator  # the instruction that is being selected
        self.block: Block = function.entry
        self.registers: dict[Value, int] = {}  # of the values that have been asked for
        self.groups: dict[Value, list[int]] = {}  # the same for arguments and results of several pieces
        self.epochs: dict[Value, int] = {}  # for this block's loads that have one user: how many writes come before
        self.epoch = 0  # and how many before the root
        self.pinned = 0  # the reserved registers that the function never writes
        self._slots: dict[Value, Slot] = {}

    # Emitting. What gives a register gives a new one.

    def emit(self, name: str, size: int, out: int, left: int, source: int | Memory = NONE, number: int = 0) -> Inst:
        inst = Inst(FORMS[name], size, out, left, source, number)
        self.code.append(inst)
        return inst

    def integer(self, name: str, size: int, left: int, source: int | Memory = NONE, number: int = 0) -> int:
        return self.emit(name, size, self.machine.new_register(False), left, source, number).out

    def sse(self, name: str, left: int, source: int | Memory = NONE, number: int = 0, size: int = 4) -> int:
        return self.emit(name, size, self.machine.new_register(True), left, source, number).out

    def move(self, out: int, source: int) -> None:
        self.code.append(Inst(MOVE, 8, out, source))

    def copy(self, source: int) -> int:
        out = self.machine.new_register(self.machine.is_xmm[source])
        self.move(out, source)
        return out

    def move_together(self, moves: list[int]) -> None:
        if moves:
            self.code.append(Inst(MOVES, 8, NONE, NONE))
            self.code[-1].moves = moves

    def bind(self, out: int, result: int) -> None:
        """Puts a result in `out`: directly, if the last instruction has just made it."""
        if result >= VIRTUAL and self.code and self.code[-1].out == result:
            self.code[-1].out = out
        else:
            self.move(out, result)

    def load_number(self, number: int) -> int:
        return self.integer("mov.i", 8, NONE, NONE, number)

    def lea(self, memory: Memory, size: int = 8) -> int:
        if size == 8 and memory.base != NONE and memory.index == NONE and memory.offset == 0:
            return memory.base
        return self.integer("lea", size, NONE, memory)

    def pooled(self, number: int, size: int = 16) -> Memory:
        return at_symbol(self.symbols.constant(number, size))

    # Values.

    def is_nearby(self, value: Value) -> bool:
        """Whether it is computed in this block, so that folding it moves no work into a loop."""
        return isinstance(value, Instruction) and value.parent is self.block

    def is_foldable(self, value: Value) -> bool:
        """Whether it is a load that the root may make itself."""
        return value.opcode == op.LOAD and self.epochs.get(value, -1) == self.epoch

    def has_slot(self, value: Value) -> bool:
        """Whether it is an alloca with a fixed and aligned place in the frame."""
        return isinstance(value, Instruction) and value.opcode == op.ALLOCA and value.align <= 16 and is_static(value)

    def is_recomputed(self, value: Value) -> bool:
        """Whether it is made again wherever it is needed, from no register."""
        for _ in range(_MAX_STEPS):
            if value.opcode != op.GEP:
                return isinstance(value, Constant) or self.has_slot(value)
            for index in range(1, len(value.operands)):
                if not isinstance(value.operands[index], ConstantInt):
                    return False
            value = value.operands[0]
        return False

    def reg(self, given: Value) -> int:
        found = self.registers.get(given)
        if found is not None:
            return found
        value = stripped(given)
        if isinstance(value, Constant) and not isinstance(value, GlobalValue):
            return self._constant(value)
        if value.type.is_pointer and self.is_recomputed(value):
            return self.lea(self.sum(value) if value.opcode == op.GEP else self._base(value))
        if self.pinned and value.opcode == op.CALL and self.pinned_register(value) != NONE:
            return self.pinned_register(value)
        found = self.registers.get(value)
        if found is None:
            if not is_single(value.type):
                raise refusal(f"a value of type {value.type}", self.root.loc)
            found = self.registers[value] = self.machine.new_register(in_xmm(value.type))
        return found

    def low(self, value: Value) -> int:
        """A register that has the value in its low bits, and maybe anything above them."""
        if value.type is I32 and (value.opcode == op.TRUNC or value.opcode == op.PTRTOINT):
            return self.reg(value.operands[0] if value.operands[0].type.bits <= 64 else value)
        return self.reg(value)

    def operand(self, value: Value, size: int) -> int | Memory:
        """An integer as the source of an instruction that reads `size` bytes."""
        if self.is_foldable(value) and size_of(value.type) == size:
            return self.address(value.operands[0])
        return self.low(value)

    def xmm_operand(self, value: Value, size: int = 16) -> int | Memory:
        if isinstance(value, Constant) and not value.is_zero():
            return self.pooled(self.image(value), size)
        is_aligned = size < 16 or (isinstance(value, Instruction) and value.align >= 16)
        if is_aligned and self.is_foldable(value) and self.layout.store_size(value.type) == size:
            return self.address(value.operands[0])
        return self.reg(value)

    def extended(self, value: Value, signed: bool, size: int) -> int:
        """An integer of any width, extended to `size` bytes."""
        bits = value.type.bits or 64
        if isinstance(value, ConstantInt):
            return self.load_number((value.value if signed else value.unsigned) & (-1 if size == 8 else 0xFFFFFFFF))
        if bits == 8 * size or (not signed and (bits == 32 or value.opcode == op.LOAD)):
            return self.reg(value)
        return self.extend(self.operand(value, size_of(value.type)), bits, signed, size)

    def extend(self, source: int | Memory, bits: int, signed: bool, size: int) -> int:
        if bits == 8 or bits == 16:
            name = ("movs" if signed else "movz") + ("b" if bits == 8 else "w")
            return self.integer(name, size if signed else 4, NONE, source)
        if bits == 32 and signed and size == 8:
            return self.integer("movsxd", 8, NONE, source)
        if bits == 32:
            return self.integer("mov", 4, NONE, source)
        assert isinstance(source, int), "only whole bytes are loaded"
        if bits == 1:
            bit = self.integer("movzb", 4, NONE, source)
            return self.integer("neg", size, bit) if signed else bit
        raised = self.integer("shl.i", size, source, NONE, 8 * size - bits)
        return self.integer("sar.i" if signed else "shr.i", size, raised, NONE, 8 * size - bits)

    def image(self, constant: Value) -> int:
        """The bits of a float or vector constant in a register."""
        type, bits = constant.type, bits_of(constant, self.layout)
        assert bits is not None, "constant expressions are instructions by now"
        if type.scalar is not I1:
            return bits
        width = lane_bits(type)
        return sum([((1 << width) - 1) << lane * width for lane in range(type.count) if bits >> lane & 1])

    def _constant(self, value: Constant) -> int:
        type = value.type
        if not is_single(type):
            raise refusal(f"a value of type {type}", self.root.loc)
        if not in_xmm(type):
            return self.load_number(number_of(value) & 0xFFFFFFFF if 0 < type.bits <= 32 else number_of(value))
        bits = self.image(value)
        if bits == 0:
            return self.sse("xorps.zero", NONE)
        name, size = ("movaps", 16) if type.is_vector else ("movsd", 8) if type.bits == 64 else ("movss", 4)
        return self.sse(name, NONE, self.pooled(bits, size))

    def pinned_register(self, value: Value) -> int:
        if intrinsic_name(value) != "llvm.read_register" or value.type.bits != 64:
            return NONE
        register = RESERVABLE.get(register_name(value), NONE)
        return register if register != NONE and self.pinned >> register & 1 else NONE

    # Addresses.

    def address(self, pointer: Value, steps: int = _MAX_STEPS) -> Memory:
        if pointer.type.space >= 256:
            raise refusal(f"an access through {pointer.type}", self.root.loc)
        value = stripped(pointer)
        if value.opcode == op.GEP and steps and self._folds(value):
            return self.sum(value, steps - 1)
        return self._base(value)

    def _folds(self, gep: Value) -> bool:
        """A constant offset is always folded. An index is if that is free, and does not move it into a loop."""
        variables = 0
        for index in range(1, len(gep.operands)):
            variables += 0 if isinstance(gep.operands[index], ConstantInt) else 1
        if variables == 0 or (self.is_nearby(gep) and len(gep.uses) == 1):
            return True
        base, offsets = stripped(gep.operands[0]), self.layout.offsets(gep)
        if offsets is None or len(offsets.scales) != 1 or offsets.scales[0] not in (1, 2, 4, 8):
            return False
        if offsets.indices[0].type.bits != 64 or isinstance(base, GlobalValue):
            return False
        return (self.is_nearby(gep) and base.opcode != op.GEP) or self.pinned_register(base) != NONE

    def sum(self, gep: Value, steps: int = _MAX_STEPS) -> Memory:
        """A getelementptr as an address."""
        offsets = self.layout.offsets(gep)
        if offsets is None:
            raise refusal(f"the scalable type {gep.source_type}", self.root.loc)
        memory = self.address(gep.operands[0], steps)
        for position, index in enumerate(offsets.indices):
            memory = self._with_index(memory, index, offsets.scales[position])
        return self._with_offset(memory, offsets.constant)

    def _with_offset(self, memory: Memory, offset: int) -> Memory:
        limit = _MAX_OFFSET if memory.symbol is None else _MAX_SYMBOL_OFFSET
        if -limit < memory.offset + offset < limit:
            memory.offset += offset
            return memory
        return Memory(self.lea(memory), 0, self.load_number(wrap(offset, 64)))

    def _with_index(self, given: Memory, value: Value, scale: int) -> Memory:
        offset = 0
        for _ in range(_MAX_STEPS if value.type.bits == 64 else 0):
            if value.opcode != op.ADD and value.opcode != op.SHL:
                break
            number = value.operands[1]
            if not isinstance(number, ConstantInt) or not self.is_nearby(value):
                break
            if value.opcode == op.ADD and abs(number.value * scale) < _MAX_SYMBOL_OFFSET:
                offset += number.value * scale
            elif value.opcode == op.SHL and 0 <= number.value <= 3 and scale << number.value in (2, 4, 8):
                scale <<= number.value
            else:
                break
            value = value.operands[0]
        index, step = self.extended(value, True, 8), min(scale & -scale, 8)
        memory = given if given.symbol is None and given.index == NONE else Memory(self.lea(given))
        memory.index, memory.scale = self.times(index, scale // step, 8), step
        return self._with_offset(memory, offset)

    def times(self, register: int, factor: int, size: int) -> int:
        if factor == 1 and size == 8:
            return register
        if factor == 3 or factor == 5 or factor == 9:
            return self.lea(Memory(register, 0, register, factor - 1), size)
        if factor > 1 and not factor & (factor - 1) and factor.bit_length() <= 8 * size:
            return self.integer("shl.i", size, register, NONE, factor.bit_length() - 1)
        if -(1 << 31) <= factor < 1 << 31:
            return self.integer("imul.i", size, NONE, register, factor)
        return self.integer("imul", size, register, self.load_number(factor & ((1 << 64) - 1)))

    def _base(self, value: Value) -> Memory:
        if isinstance(value, GlobalValue):
            symbol = self.symbols.of(value)
            if is_near(value):
                return at_symbol(symbol)
            if symbol.is_thread_local:
                distance = self.integer("mov", 8, NONE, at_symbol(symbol, GOT_THREAD_32))
                return Memory(self.integer("mov.fs", 8, NONE, Memory(NONE)), 0, distance)
            return Memory(self.integer("mov", 8, NONE, at_symbol(symbol, GOT_32)))
        if isinstance(value, Instruction) and self.has_slot(value):
            if value not in self._slots:
                self._slots[value] = self.machine.new_slot(max(self.static_size(value), 1), max(value.align, 1))
            return in_slot(self._slots[value])
        return Memory(self.reg(value))

    def static_size(self, alloca: Instruction) -> int:
        return as_int(alloca.operands[0]).unsigned * self.layout.size_of(alloca.source_type)


def is_static(alloca: Instruction) -> bool:
    return isinstance(alloca.operands[0], ConstantInt) and alloca.block.previous is None
