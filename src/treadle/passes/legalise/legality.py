"""What the legalising passes ask about a target."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from treadle.analysis.target_info import TargetInfo
from treadle.ir.layout import align_up
from treadle.ir.types import Type, integer
from treadle.ir.values import Instruction
from treadle.passes.manager import Context


@mypyc_attr(allow_interpreted_subclasses=True)
class Legality(TargetInfo):
    """The answers for a plain machine with 32- and 64-bit registers. A back end's `TargetInfo` is a subclass.

    Every target has i1 for logic and conditions, the integer operators at each of its widths, and loads, stores,
    truncations and extensions of narrower integers.
    """

    def __init__(self, widths: list[int] | None = None) -> None:
        super().__init__()
        self.widths = widths or [32, 64]  # of the integers that it computes with; the last is the widest
        self.access_bytes = 8  # the most that one aligned load or store moves
        self.access_lanes = 1  # and in how many registers
        self.needs_alignment = True  # whether an access must be aligned to its size
        self.aligns_atomics = True  # whether a misaligned one is refused
        self.atomic_bits = 32  # the narrowest compare-and-swap

    def container(self, type: Type) -> Type:
        """The integer type that holds this one: itself, at least an i32, or a whole number of the widest."""
        if type.bits == 1 or type.bits in self.widths:
            return type
        return integer(32 if type.bits < 32 else align_up(type.bits, self.widths[-1]))

    def high_product(self, bits: int, is_signed: bool) -> str:
        """An intrinsic for the upper half of a product, if there is one."""
        return ""

    def packs(self, element: Type) -> bool:
        """Whether a pair of these lives in one register."""
        return False

    def holds(self, vector: Type) -> bool:
        """Whether the whole of this vector lives in one register."""
        return False

    def splits(self, inst: Instruction) -> bool:
        """Whether an instruction on vectors that it `holds` must be done lane by lane all the same."""
        return False

    def keeps_switch(self, switch: Instruction) -> bool:
        """Whether it makes a switch itself, as a table of jumps."""
        return False

    def supports(self, operation: str, type: Type, flags: int = 0) -> bool:
        """Whether there is an instruction for an intrinsic ("llvm.fma") or a float operator ("fdiv") on a type."""
        return type.is_float and type.bits in (32, 64) and operation in ("fadd", "fsub", "fmul", "fdiv", "fneg", "fcmp")

    def converts(self, source: Type, target: Type) -> bool:
        """Whether there is an instruction between two floats, or between a float and one of the target's integers."""
        return source.bits in (32, 64) and target.bits in (32, 64)

    def has_atomic(self, operation: str, type: Type, access: Instruction) -> bool:
        """Whether "load", "store", "cmpxchg" or an atomicrmw's operation exists, at the address of `access`."""
        return type.is_int and type.bits in self.widths and operation in ("load", "store", "cmpxchg")

    def joins_accesses(self, access: Instruction) -> bool:
        """Whether a plain load or store may become a lane of a vector access."""
        return True

    def is_private_space(self, space: int) -> bool:
        """Whether no other thread can reach it."""
        return False


def legality_of(context: Context) -> Legality:
    target = context.target
    return target if isinstance(target, Legality) else Legality()
