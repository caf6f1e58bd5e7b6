"""How the child process tells its parent why it ended, if the program did not exit."""

from __future__ import annotations

import ctypes
import mmap
import os
import traceback
from typing import NoReturn

from treadle.errors import TreadleError
from treadle.runtime.nacl import system

# Causes, besides the faults of `targets.pnacl_sandbox.interface`.
SIGNALLED = 100  # plus the signal's number
REFUSED = -1
BROKEN = -2  # a fault of treadle's own


class Record(ctypes.Structure):
    """The glue writes the first five words too."""

    _fields_ = (
        ("claims", ctypes.c_int64),  # only the first thread to fault writes the rest
        ("cause", ctypes.c_int64),
        ("code_address", ctypes.c_uint64),
        ("data_address", ctypes.c_uint64),
        ("stack_address", ctypes.c_uint64),
        ("base", ctypes.c_uint64),  # of the program's memory
        ("text", ctypes.c_char * 8192),
    )


class Report:
    """A record in memory that both processes share, and that lies outside the sandbox."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, ctypes.sizeof(Record), mmap.MAP_SHARED)
        self.address = system.buffer_address(self._memory)
        self.record = Record.from_buffer(self._memory)

    def fail(self, error: BaseException) -> NoReturn:
        """Ends the child process because of an exception."""
        is_refusal = isinstance(error, TreadleError)
        text = error.message if isinstance(error, TreadleError) else "".join(traceback.format_exception(error))
        self.record.text = text.encode(errors="replace")[1 - Record.text.size :]
        self.record.cause = REFUSED if is_refusal else BROKEN
        os._exit(1)
