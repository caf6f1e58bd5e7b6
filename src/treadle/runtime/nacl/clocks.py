"""The host calls about time. A timespec or a timeval is an i64 of seconds and an i32 fraction."""

from __future__ import annotations

import errno
import time

from treadle.runtime.nacl.memory import Memory
from treadle.runtime.nacl.system import failure

NANOSECONDS = 10**9
LONGEST_WAIT = 10**9  # in seconds; Python refuses much more
_CLOCKS = [time.CLOCK_REALTIME, time.CLOCK_MONOTONIC, time.CLOCK_PROCESS_CPUTIME_ID, time.CLOCK_THREAD_CPUTIME_ID]


def load_time(memory: Memory, address: int, per_second: int = NANOSECONDS) -> int:
    """In nanoseconds."""
    seconds, fraction = memory.load(address, "qi")
    if seconds < 0 or not 0 <= fraction < per_second:
        raise failure(errno.EINVAL)
    return seconds * NANOSECONDS + fraction * (NANOSECONDS // per_second)


def _host_clock(clock: int) -> int:
    if clock >= len(_CLOCKS):
        raise failure(errno.EINVAL)
    return _CLOCKS[clock]


class Clocks:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def gettod(self, result: int) -> None:
        self._memory.store(result, "qi", *divmod(time.time_ns() // 1000, 10**6))

    def clock(self, result: int) -> None:
        self._memory.store(result, "I", time.process_time_ns() // 1000 % 2**32)

    def nanosleep(self, duration: int, remaining: int) -> None:
        time.sleep(min(load_time(self._memory, duration) / NANOSECONDS, LONGEST_WAIT))
        if remaining:
            self._memory.store(remaining, "qi", 0, 0)

    def getres(self, clock: int, result: int) -> None:
        resolution = round(time.clock_getres(_host_clock(clock)) * NANOSECONDS)
        if result:
            self._memory.store(result, "qi", *divmod(resolution, NANOSECONDS))

    def gettime(self, clock: int, result: int) -> None:
        self._memory.store(result, "qi", *divmod(time.clock_gettime_ns(_host_clock(clock)), NANOSECONDS))
