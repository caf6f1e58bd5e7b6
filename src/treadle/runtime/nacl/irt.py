"""NaCl's integrated runtime: the tables of host calls that a program asks for by name, and their native entries."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import time
from _ctypes import CFuncPtr
from collections.abc import Callable

from treadle.errors import UnsupportedError
from treadle.ir.types import I32, I64, VOID
from treadle.runtime.nacl import system
from treadle.runtime.nacl.clocks import Clocks
from treadle.runtime.nacl.files import Descriptors, Paths
from treadle.runtime.nacl.memory import Memory
from treadle.runtime.nacl.report import Report
from treadle.runtime.nacl.threads import Threads
from treadle.targets.pnacl_sandbox import interface

_FDIO = "close dup dup2 read write seek fstat getdents"
_FILENAME = "open stat mkdir rmdir chdir getcwd unlink"
INTERFACES = {
    "basic-0.1": "exit gettod clock nanosleep sched_yield sysconf",
    "fdio-0.1": _FDIO,
    "dev-fdio-0.1": _FDIO,
    "dev-fdio-0.2": f"{_FDIO} fchdir fchmod fsync fsync ftruncate",  # the second fsync serves as fdatasync
    "dev-fdio-0.3": f"{_FDIO} fchdir fchmod fsync fsync ftruncate isatty",
    "filename-0.1": "open stat",
    "dev-filename-0.2": _FILENAME,
    "dev-filename-0.3": f"{_FILENAME} truncate lstat link rename symlink chmod access readlink utimes",
    "memory-0.3": "mmap munmap mprotect",
    "tls-0.1": "tls_init tls_get",
    "thread-0.1": "thread_create thread_exit thread_nice",
    "futex-0.1": "wait_abs wake",
    "clock_get-0.1": "getres gettime",
}

# The result and the parameters of each call: v is void, i an i32, which Python gets unsigned, and l an i64.
_SIGNATURES = {
    "vi": "exit thread_exit",
    "i": "sched_yield tls_get",
    "ii": "gettod clock close fchdir fsync rmdir chdir unlink tls_init thread_nice",
    "iii": "nanosleep sysconf dup dup2 fstat fchmod isatty stat mkdir getcwd lstat link rename symlink chmod access "
    "utimes munmap getres gettime",
    "iiii": "query mprotect thread_create wait_abs wake",
    "iiiii": "read write getdents open readlink",
    "iil": "ftruncate truncate",
    "iilii": "seek",
    "iiiiiil": "mmap",
}
_IR_TYPES = {"v": VOID, "i": I32, "l": I64}
_C_TYPES: dict[str, type[ctypes.c_uint32 | ctypes.c_int64]] = {"i": ctypes.c_uint32, "l": ctypes.c_int64}
_CALLS = [(name, signature) for signature, names in _SIGNATURES.items() for name in names.split()]
ADDRESSES = {name: 1 + index for index, (name, _) in enumerate(_CALLS)}
"""Of each call, as the program sees it."""

_PROCESSORS, _PAGE_SIZE = 1, 2  # sysconf's names


class Runtime:
    """Serves the calls that belong to no other part, and finds the rest among the parts' methods.

    A method returns None for success, or raises the OSError whose errno the program gets.
    """

    def __init__(self, memory: Memory, threads: Threads, files: Descriptors, paths: Paths, report: Report) -> None:
        self._memory = memory
        self._report = report
        self._parts = [self, files, paths, Clocks(memory), threads, threads.futexes]
        self._entries: list[CFuncPtr] = []  # ctypes frees an entry that nothing refers to

    def fill(self, table: memoryview, thread_exit: int) -> None:
        """Puts each call into the program's table of functions. `thread_exit` is the address of the native one."""
        assert len(_CALLS) < interface.HOST_SLOTS
        for name, signature in _CALLS:
            entry = thread_exit if name == "thread_exit" else self._entry(name, signature)
            number = interface.signature_number([_IR_TYPES[letter] for letter in signature], {})
            struct.pack_into("<i4xQ", table, 16 * ADDRESSES[name], number, entry)

    def _entry(self, name: str, signature: str) -> int:
        method: Callable[..., int | None] = next(getattr(part, name) for part in self._parts if hasattr(part, name))

        def serve(*arguments: int) -> int:
            try:
                return method(*arguments) or 0
            except OSError as error:
                return error.errno or errno.EIO
            except BaseException as error:  # ctypes would only print it, and let the program go on
                self._report.fail(error)

        self._entries.append(ctypes.CFUNCTYPE(ctypes.c_uint32, *[_C_TYPES[letter] for letter in signature[1:]])(serve))
        return system.address_of(self._entries[-1])

    def query(self, name: int, table: int, size: int) -> int:
        """Gives how many bytes it has written, so a failure is 0 and no errno."""
        try:
            wanted = self._memory.string(name).decode("latin-1")
            if wanted.startswith("nacl-irt-ppapihook-"):
                raise UnsupportedError("this is a browser plug-in: it needs a Pepper host, which treadle is not")
            calls = INTERFACES.get(wanted.removeprefix("nacl-irt-"), "") if wanted.startswith("nacl-irt-") else ""
            addresses = [ADDRESSES[call] for call in calls.split()]
            if 4 * len(addresses) > size:
                return 0
            self._memory.store(table, f"{len(addresses)}I", *addresses)
        except OSError:
            return 0
        return 4 * len(addresses)

    def exit(self, status: int) -> None:
        os._exit(status & 255)

    def sched_yield(self) -> None:
        time.sleep(0)  # unlike os.sched_yield, this lets another thread have the interpreter

    def sysconf(self, name: int, result: int) -> None:
        known = {_PROCESSORS: len(os.sched_getaffinity(0)), _PAGE_SIZE: interface.PAGE}
        if name not in known:
            raise system.failure(errno.EINVAL)
        self._memory.store(result, "I", known[name])

    def munmap(self, address: int, size: int) -> None:
        self._memory.unmap(address, size)

    def mprotect(self, address: int, size: int, protection: int) -> None:
        self._memory.protect(address, size, protection)
