"""The stack of a kernel whose need the driver cannot work out: one with recursion, `alloca` or indirect calls."""

from __future__ import annotations

from typing import Final

from treadle.errors import DeviceError
from treadle.formats.ptx.calls import Calls
from treadle.ir.layout import align_up
from treadle.launching.limits import CALL_DEPTH, STACK_BYTES
from treadle.runtime.cuda.bindings import Driver

_UNSAVED_REGISTERS: Final = 12  # ptxas has a function save none of the first 16; the rest is a margin


def saved_bytes(registers: int) -> int:
    """The most that one call saves, in a kernel that has so many registers."""
    return align_up(4 * max(registers - _UNSAVED_REGISTERS, 4), 16)


def default_bytes(calls: Calls, registers: int) -> int:
    """Enough for whatever the simulator lets pass by default. 0 if the driver sizes the stack by itself."""
    if not (calls.recursive or calls.has_alloca or calls.has_indirect_call):
        return 0
    frames = len(calls.local_bytes) + (CALL_DEPTH if calls.recursive else 0)
    repeated = CALL_DEPTH * max((calls.local_bytes[name] for name in calls.recursive), default=0)
    variables = STACK_BYTES if calls.has_alloca else min(repeated, STACK_BYTES)
    return frames * saved_bytes(registers) + variables + sum(calls.local_bytes.values())


def reserve(cuda: Driver, size: int, name: str, is_capturing: bool) -> None:
    """The limit is the whole context's, so it is only ever raised. The driver may give less, and say nothing."""
    key = cuda.api.CUlimit.CU_LIMIT_STACK_SIZE
    problem = f"@{name} may need {size} bytes of stack for each thread"
    advice = "give Kernel what it does need, as stack=BYTES"
    with cuda.lock:
        if cuda.call("cuCtxGetLimit", key) >= size:
            return
        if is_capturing:  # setting the limit waits for the whole context
            raise DeviceError(f"{problem}, which cannot be reserved during a capture: launch it once before")
        try:
            cuda.call("cuCtxSetLimit", key, size)
        except DeviceError as error:
            raise DeviceError(f"{problem}, which the GPU cannot reserve: {advice}\n{error.message}") from None
        if (given := cuda.call("cuCtxGetLimit", key)) < size:
            raise DeviceError(f"{problem}, and the GPU gives {given}: {advice}")
