"""The child process: it lays out the program's memory, installs the signal handlers, and runs the program."""

from __future__ import annotations

import contextlib
import errno
import mmap
import os
import signal
import struct
from typing import NoReturn

from treadle.errors import LimitError, TreadleError
from treadle.ir.layout import align_up
from treadle.runtime.nacl import system
from treadle.runtime.nacl.files import Descriptors, Paths
from treadle.runtime.nacl.folder import Folder
from treadle.runtime.nacl.irt import ADDRESSES, Runtime
from treadle.runtime.nacl.loader import Library
from treadle.runtime.nacl.memory import READ, WRITE, Memory
from treadle.runtime.nacl.report import Report
from treadle.runtime.nacl.settings import Settings
from treadle.runtime.nacl.threads import Threads
from treadle.targets.pnacl_sandbox import interface
from treadle.targets.pnacl_sandbox.interface import PAGE, SPACE

_AT_SYSINFO = 32
_FIXED = mmap.MAP_PRIVATE | system.MAP_FIXED


def become_program(program: Library, glue: Library, report: Report, settings: Settings) -> NoReturn:
    try:
        _set_signals(glue, settings.timeout)
        _run(program, glue, report, settings)
    except BaseException as error:  # nothing may unwind into the parent's code
        report.fail(error)
    os._exit(0)


def _set_signals(glue: Library, timeout: float | None) -> None:
    system.die_with_parent()
    faults, endings = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL), (signal.SIGPIPE, signal.SIGALRM)
    for number in faults:
        system.handle_signal(number, glue.address("on_signal"))
    for number in (*endings, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [*faults, *endings])
    if timeout is not None:
        signal.setitimer(signal.ITIMER_REAL, timeout)


def _run(program: Library, glue: Library, report: Report, settings: Settings) -> None:
    streams = _copy_streams(settings.streams)
    try:
        folder = Folder(None if settings.folder is None else os.open(settings.folder, os.O_PATH | os.O_DIRECTORY))
    except OSError as error:
        raise TreadleError(f"cannot open the folder {settings.folder}: {error.strerror}") from None
    try:
        memory = Memory(settings.memory)
    except OSError as error:
        raise TreadleError(f"cannot reserve 8 GiB of addresses for the sandbox: {error.strerror}") from None
    report.record.base = memory.base
    threads = Threads(memory, program, glue, report, settings.stack_size)
    runtime = Runtime(memory, threads, Descriptors(memory, folder, streams), Paths(memory, folder), report)
    runtime.fill(program.contents(interface.TABLE), glue.address("thread_exit"))
    try:
        _map_variables(memory, program)
        threads.run_main(_map_stack(memory, settings))
    except OSError as error:
        if error.errno != errno.ENOMEM:
            raise
        raise LimitError(f"the program's variables and stacks do not fit in {settings.memory} bytes") from None


def _copy_streams(streams: tuple[int, int, int]) -> dict[int, int]:
    """One that is closed stays closed for the program."""
    usable: dict[int, int] = {}
    for number, host in enumerate(streams):
        with contextlib.suppress(OSError):
            os.fstat(host)
            usable[number] = host
    return {number: os.dup(host) for number, host in usable.items()}


def _map_variables(memory: Memory, program: Library) -> None:
    constants_end, image_end, end = struct.unpack("<3I", program.contents(interface.EXTENTS))
    if end > PAGE:
        memory.map(PAGE, end - PAGE, READ | WRITE, _FIXED)
        memory.write(PAGE, program.contents(interface.IMAGE)[: image_end - PAGE])
    if constants_end > PAGE:
        memory.protect(PAGE, constants_end - PAGE, READ)


def _map_stack(memory: Memory, settings: Settings) -> int:
    """Puts the start-up information above the first thread's stack, and gives its address."""
    lists = [settings.arguments, [f"{name}={value}" for name, value in settings.environment.items()]]
    words, strings, top = [0, len(lists[1]), len(lists[0])], b"", SPACE - PAGE
    for texts in lists:
        for text in texts:
            strings = os.fsencode(text) + b"\0" + strings
            words.append(top - len(strings))
        words.append(0)
    words += [_AT_SYSINFO, ADDRESSES["query"], 0, 0]
    used = align_up(4 * len(words) + len(strings), 16)
    size = align_up(used + settings.stack_size, PAGE)
    memory.map(top - size, size, READ | WRITE, _FIXED)
    memory.write(top - len(strings), strings)
    memory.store(top - used, f"{len(words)}I", *words)
    return top - used
