"""The intrinsics that a pexe may call, under their names in the file and in the IR, and their constant arguments."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.intrinsics import full_name
from treadle.ir.module import intrinsic_name
from treadle.ir.types import DOUBLE, FLOAT, I8, I16, I32, I64, PTR, Type, vector
from treadle.ir.values import Instruction

ALIGNMENT_ARGUMENT: Final = 3
"""Where the file's memcpy, memmove and memset have an argument that today's lack."""

RMW_OPERATIONS: Final = {1: "add", 2: "sub", 3: "or", 4: "and", 5: "xor", 6: "xchg"}
ORDERINGS: Final = {1: op.MONOTONIC, 2: op.ACQUIRE, 3: op.ACQUIRE, 4: op.RELEASE, 5: op.ACQ_REL, 6: op.SEQ_CST}


class Portable:
    """An intrinsic of the IR at given types. A pexe calls it `frozen_name`."""

    def __init__(self, name: str, overloads: list[Type], frozen_name: str = "") -> None:
        self.name = name
        self.overloads = overloads
        self.full_name = full_name(name, overloads)
        self.frozen_name = frozen_name or self.full_name
        self.takes_alignment = name.startswith("llvm.mem")


def _rows() -> list[Portable]:
    overloaded = [
        ("bswap", [I16, I32, I64]),
        ("ctlz cttz ctpop", [I32, I64]),
        ("sqrt", [FLOAT, DOUBLE]),
        ("fabs", [FLOAT, DOUBLE, vector(FLOAT, 4)]),
        ("nacl.atomic.load nacl.atomic.store nacl.atomic.rmw nacl.atomic.cmpxchg", [I8, I16, I32, I64]),
    ]
    plain = "read.tp setjmp longjmp atomic.fence atomic.fence.all atomic.is.lock.free"
    return [
        Portable("llvm.memcpy", [PTR, PTR, I32], "llvm.memcpy.p0i8.p0i8.i32"),
        Portable("llvm.memmove", [PTR, PTR, I32], "llvm.memmove.p0i8.p0i8.i32"),
        Portable("llvm.memset", [PTR, I32], "llvm.memset.p0i8.i32"),
        Portable("llvm.stacksave", [PTR], "llvm.stacksave"),
        Portable("llvm.stackrestore", [PTR], "llvm.stackrestore"),
        Portable("llvm.trap", []),
        *[Portable(f"llvm.nacl.{name}", []) for name in plain.split()],
        *[Portable(f"llvm.{name}", [type]) for names, types in overloaded for name in names.split() for type in types],
    ]


BY_FROZEN_NAME: Final = {row.frozen_name: row for row in _rows()}
BY_FULL_NAME: Final = {row.full_name: row for row in BY_FROZEN_NAME.values()}

_ANY: Final = [1, 2, 3, 4, 5, 6]
_READING: Final = [1, 2, 3, 6]
# For each argument that must be one of a few constants: its position, what it is, and those constants.
_CONSTANT_ARGUMENTS: Final = {
    "llvm.nacl.atomic.load": [(1, "memory order", _READING)],
    "llvm.nacl.atomic.store": [(2, "memory order", [1, 4, 6])],
    "llvm.nacl.atomic.rmw": [(0, "operation", _ANY), (3, "memory order", _ANY)],
    "llvm.nacl.atomic.cmpxchg": [(3, "memory order", _ANY), (4, "memory order on failure", _READING)],
    "llvm.nacl.atomic.fence": [(0, "memory order", _ANY)],
}


def argument_problem(call: Instruction) -> str:
    """What is wrong with the constant arguments of a call of an atomic intrinsic, or "" if nothing is."""
    name = intrinsic_name(call)
    if name == "llvm.nacl.atomic.is.lock.free" and not isinstance(call.operands[0], ConstantInt):
        return f"the size of {name} must be a constant"
    for position, what, allowed in _CONSTANT_ARGUMENTS.get(name, []):
        given = call.operands[position]
        if not isinstance(given, ConstantInt) or given.value not in allowed:
            return f"the {what} of {name} must be one of the constants {', '.join([str(each) for each in allowed])}"
    return ""
