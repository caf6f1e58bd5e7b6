"""What sandboxed code and its runtime agree on: registers, symbols, structures and faults."""

from __future__ import annotations

from typing import Final

from treadle.formats.pnacl.subset import TYPE_NUMBERS
from treadle.ir.types import Type

BASE_REGISTER: Final = "r15"  # where the program's address 0 is
THREAD_REGISTER: Final = "r14"  # the running thread's record
FEATURES: Final = f"+reserve-{BASE_REGISTER},+reserve-{THREAD_REGISTER}"

PAGE: Final = 1 << 16  # the first is never mapped
SPACE: Final = 1 << 32
REACH: Final = 2 * SPACE + PAGE
"""No access ends further above the base: the longest is a memmove, whose address and length have 32 bits each."""

PREFIX: Final = "__sandbox_"
# Symbols that the code defines.
START: Final = PREFIX + "start"  # void (i32 start-up information)
RUN_THREAD: Final = PREFIX + "run_thread"  # void (i32 function)
IMAGE: Final = PREFIX + "image"  # the first contents of memory, from PAGE on
EXTENTS: Final = PREFIX + "extents"  # three i32: where the constants, the image and the variables end
TABLE: Final = PREFIX + "table"  # an i32 signature and a ptr for each function address
# Symbols that the runtime defines. `where` is the function that calls them.
FAULT: Final = PREFIX + "fault"  # void (i32 fault, ptr where)
SETJMP: Final = PREFIX + "setjmp"  # C's _setjmp
LONGJMP: Final = PREFIX + "longjmp"  # void (i64 token, i32 value, ptr where)
C_FUNCTIONS: Final = ("memcpy", "memmove", "memset", "fmod", "fmodf")  # which the back end calls

HOST_SLOTS: Final = 64
"""The table's first entries. The runtime fills them with its own functions, all but the null one."""

# Offsets of the 8-byte fields of a thread's record.
STACK_POINTER: Final = 0  # of the second stack, which is in the program's memory
STACK_LIMIT: Final = 8
THREAD_POINTER: Final = 16
JUMPS: Final = 24  # the list of the jump records of the frames that are alive
LAST_TOKEN: Final = 32
THREAD_RECORD_SIZE: Final = 40

# Offsets in a jump record, of which a native frame has one for each setjmp in its function.
NEXT_JUMP: Final = 0
JUMP_TOKEN: Final = 8  # zero until the setjmp has run
JUMP_STACK_POINTER: Final = 16
JUMP_BUFFER: Final = 32
JUMP_BUFFER_SIZE: Final = 224  # glibc's and musl's jmp_buf have 200 bytes

TRAP: Final = 1
UNREACHABLE: Final = 2
DIVISION_BY_ZERO: Final = 3
STACK_OVERFLOW: Final = 4
NO_FUNCTION: Final = 5
WRONG_SIGNATURE: Final = 6
DEAD_JUMP: Final = 7

_SPELT_OUT: Final = 7


def signature_number(parts: list[Type], longer: dict[tuple[Type, ...], int]) -> int:
    """A nonzero i32 for a result and its parameters.

    A short signature is spelt out, four bits to a type, so the runtime can number its own without the module. The
    others get negative numbers, which `longer` remembers.
    """
    if len(parts) > _SPELT_OUT:
        return longer.setdefault(tuple(parts), -1 - len(longer))
    number = 0
    for part in parts:
        number = number << 4 | TYPE_NUMBERS[part] + 1
    return number
