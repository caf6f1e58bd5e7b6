"""A program's threads, each a native thread with a record of its own, and the futexes that they wait on."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import itertools
import mmap
import os
import struct
import threading
import time
from ctypes import CFUNCTYPE, c_uint32, c_void_p
from typing import NamedTuple

from treadle.runtime.nacl import glue, system
from treadle.runtime.nacl.clocks import LONGEST_WAIT, NANOSECONDS, load_time
from treadle.runtime.nacl.loader import Library
from treadle.runtime.nacl.memory import READ, Memory, pages_in
from treadle.runtime.nacl.report import Report
from treadle.runtime.nacl.system import failure
from treadle.targets.pnacl_sandbox import interface

MAX_THREADS = 256
GUARD_SIZE = 1 << 20
_HOST_STACK_SIZE = 1 << 18  # for Python, below the program's frames and above them
_SIGNAL_STACK_SIZE = 1 << 16
_TOKEN_BITS = 40  # each thread's setjmp tokens start far from any other's


class _Start(NamedTuple):
    entry: str
    argument: int
    stack: int
    thread_pointer: int


class Futexes:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lock = threading.Lock()
        self._waiting: dict[int, list[threading.Event]] = {}

    def wait_abs(self, address: int, value: int, deadline: int) -> None:
        timeout = None
        if deadline:
            timeout = min((load_time(self._memory, deadline) - time.time_ns()) / NANOSECONDS, LONGEST_WAIT)
        woken = threading.Event()
        with self._lock:
            if self._memory.word(address, READ)[0] != value:
                raise failure(errno.EAGAIN)
            self._waiting.setdefault(address, []).append(woken)
        woken.wait(timeout)
        with self._lock:
            if not woken.is_set():
                self._keep(address, [each for each in self._waiting[address] if each is not woken])
                raise failure(errno.ETIMEDOUT)

    def _keep(self, address: int, waiting: list[threading.Event]) -> None:
        if waiting:
            self._waiting[address] = waiting
        else:
            self._waiting.pop(address, None)

    def release(self, address: int, count: int) -> int:
        with self._lock:
            waiting = self._waiting.get(address, [])
            for woken in waiting[:count]:
                woken.set()
            self._keep(address, waiting[count:])
            return min(count, len(waiting))

    def wake(self, address: int, count: int, result: int) -> None:
        self._memory.store(result, "I", self.release(address, count))


class Threads:
    """`stack_size` is that of each native stack, which holds return addresses and spills."""

    def __init__(self, memory: Memory, program: Library, native: Library, report: Report, stack_size: int) -> None:
        self.futexes = Futexes(memory)
        self._memory = memory
        self._program = program
        self._report = report
        self._stack_size = stack_size
        self._enter = CFUNCTYPE(c_uint32, c_void_p, c_void_p, c_void_p, c_uint32)(native.address("enter"))
        self._routine = CFUNCTYPE(c_void_p, c_void_p)(self._run)
        self._numbers = itertools.count(1)
        self._alive: dict[int, _Start] = {}
        self._changed = threading.Condition()
        self._own = threading.local()

    def run_main(self, information: int) -> None:
        """Runs the program, whose stack lies under its start-up information, until no thread is left."""
        self._start(_Start(interface.START, information, information, 0))
        with self._changed:
            self._changed.wait_for(lambda: not self._alive)

    def _start(self, start: _Start) -> None:
        with self._changed:
            if len(self._alive) >= MAX_THREADS:
                raise failure(errno.EAGAIN)
            number = next(self._numbers)
            self._memory.charge(pages_in(self._stack_size))
            self._alive[number] = start
            try:
                routine = system.address_of(self._routine)
                system.start_thread(routine, number, self._stack_size + _HOST_STACK_SIZE, GUARD_SIZE)
            except OSError:
                self._forget(number)
                raise

    def _forget(self, number: int) -> None:
        with self._changed:
            del self._alive[number]
            self._memory.charge(-pages_in(self._stack_size))
            self._changed.notify()

    def _run(self, number: int) -> None:
        try:
            flag = self._run_entry(number, self._alive[number])
            self._forget(number)
            if flag:
                self._clear(flag)
        except BaseException as error:  # ctypes would only print it
            self._report.fail(error)

    def _run_entry(self, number: int, start: _Start) -> int:
        """Gives what the thread passed to thread_exit."""
        record = self._own.record = ctypes.create_string_buffer(glue.THREAD_RECORD_SIZE)
        for field, value in [
            (interface.STACK_POINTER, start.stack & ~15),
            (interface.STACK_LIMIT, self._memory.floor_under(start.stack)),
            (interface.THREAD_POINTER, start.thread_pointer),
            (interface.LAST_TOKEN, (number << _TOKEN_BITS) % 2**64),
        ]:
            struct.pack_into("<Q", record, field, value)
        with mmap.mmap(-1, _SIGNAL_STACK_SIZE, mmap.MAP_PRIVATE) as signal_stack:
            system.use_signal_stack(signal_stack)
            exited = self._enter(self._memory.base, record, self._program.address(start.entry), start.argument)
        if start.entry == interface.START and not exited:
            os._exit(0)
        flag: int = struct.unpack_from("<I", record, glue.EXIT_FLAG)[0]
        return flag

    def _clear(self, flag: int) -> None:
        """Tells the program that a thread's stack is free. No caller is left to hear of a bad address."""
        with contextlib.suppress(OSError):
            self._memory.word(flag)[0] = 0
        self.futexes.release(flag, MAX_THREADS)

    def thread_create(self, function: int, stack: int, thread_pointer: int) -> None:
        self._start(_Start(interface.RUN_THREAD, function, stack, thread_pointer))

    def thread_nice(self, priority: int) -> None:
        """Only a hint."""

    def tls_init(self, pointer: int) -> None:
        struct.pack_into("<Q", self._own.record, interface.THREAD_POINTER, pointer)

    def tls_get(self) -> int:
        pointer: int = struct.unpack_from("<I", self._own.record, interface.THREAD_POINTER)[0]
        return pointer
