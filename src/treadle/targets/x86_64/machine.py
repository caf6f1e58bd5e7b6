"""The machine IR: x86-64 instructions in three-address form, on any number of registers.

A register is a number: 0 to 15 are the general ones, 16 to 31 are xmm0 to xmm15, and the rest are virtual.
"""

from __future__ import annotations

from typing import Final, final

from treadle.targets.x86_64.forms import Form
from treadle.targets.x86_64.objects import RELATIVE_32, Symbol

NONE: Final = -1
RAX: Final = 0
RCX: Final = 1
RDX: Final = 2
RBX: Final = 3
RSP: Final = 4
RBP: Final = 5
RSI: Final = 6
RDI: Final = 7
R8: Final = 8
R9: Final = 9
R10: Final = 10
R11: Final = 11
XMM0: Final = 16
XMM14: Final = 30
XMM15: Final = 31
VIRTUAL: Final = 32

SCRATCH: Final = 1 << R10 | 1 << R11 | 1 << XMM14 | 1 << XMM15
"""These are never allocated. They carry spilled values to and from the instruction that needs them."""


@final
class Slot:
    """A part of the stack. It lies at `base` plus `offset` once the frame is laid out."""

    __slots__ = ("align", "base", "offset", "size")

    def __init__(self, size: int, align: int) -> None:
        self.size = size
        self.align = align
        self.base = RSP
        self.offset = 0


@final
class Memory:
    """`offset` plus `index` times `scale`, from `base` or from a `slot`; or `offset` from a `symbol`."""

    __slots__ = ("base", "index", "offset", "relocation", "scale", "slot", "symbol")

    def __init__(self, base: int, offset: int = 0, index: int = NONE, scale: int = 1) -> None:
        self.base = base
        self.offset = offset
        self.index = index
        self.scale = scale
        self.slot: Slot | None = None
        self.symbol: Symbol | None = None
        self.relocation = RELATIVE_32

    def plus(self, offset: int) -> Memory:
        made = Memory(self.base, self.offset + offset, self.index, self.scale)
        made.slot, made.symbol, made.relocation = self.slot, self.symbol, self.relocation
        return made


def in_slot(slot: Slot, offset: int = 0) -> Memory:
    made = Memory(NONE, offset)
    made.slot = slot
    return made


def at_symbol(symbol: Symbol, relocation: int = RELATIVE_32) -> Memory:
    made = Memory(NONE)
    made.symbol, made.relocation = symbol, relocation
    return made


_NO_MOVES: Final[list[int]] = []


@final
class Inst:
    """One instruction on operands of `size` bytes. Its source is `memory` if it has any, and otherwise `right`."""

    __slots__ = ("form", "immediate", "left", "memory", "moves", "out", "reads", "right", "size", "target", "writes")

    def __init__(
        self, form: Form, size: int, out: int, left: int, source: int | Memory = NONE, immediate: int = 0
    ) -> None:
        self.form = form
        self.size = size
        self.out = out
        self.left = left
        self.right = NONE if isinstance(source, Memory) else source
        self.memory = source if isinstance(source, Memory) else None
        self.immediate = immediate
        self.reads = 0  # the set of machine registers that it reads without naming them
        self.writes = 0
        self.moves = _NO_MOVES  # destination, source, destination, source, ...
        self.target: MachineBlock | None = None


@final
class MachineBlock:
    """Straight code that ends in explicit jumps. `frequency` guesses how often it runs."""

    __slots__ = ("code", "frequency", "is_loop_header", "number", "offset", "successors")

    def __init__(self, frequency: int) -> None:
        self.code: list[Inst] = []
        self.successors: list[MachineBlock] = []
        self.frequency = frequency
        self.is_loop_header = False
        self.number = 0  # its place in the function
        self.offset = 0  # in its section, once it is encoded


class JumpTable:
    def __init__(self, symbol: Symbol, targets: list[MachineBlock]) -> None:
        self.symbol = symbol
        self.targets = targets


@final
class MachineFunction:
    def __init__(self) -> None:
        self.blocks: list[MachineBlock] = []
        self.is_xmm = [register >= XMM0 for register in range(VIRTUAL)]  # for every register
        self.reserved = SCRATCH | 1 << RSP
        self.tables: list[JumpTable] = []
        self.slots: list[Slot] = []
        self.incoming = Slot(0, 16)  # the arguments that the caller left on the stack
        self.outgoing = Slot(0, 16)  # those of its own calls, at the very bottom
        self.floor = Slot(0, 16)  # just above those, where the latest dynamic alloca starts
        self.has_frame_pointer = False
        self.has_calls = False
        self.returns_twice = False  # whether one of its calls may

    def new_register(self, is_xmm: bool) -> int:
        self.is_xmm.append(is_xmm)
        return len(self.is_xmm) - 1

    def new_slot(self, size: int, align: int) -> Slot:
        self.slots.append(Slot(size, align))
        return self.slots[-1]
