"""A program's address space: its mappings, their limit, and checked access to them for host calls."""

from __future__ import annotations

import ctypes
import errno
import mmap
import struct
import threading

from treadle.runtime.nacl import system
from treadle.runtime.nacl.system import MAP_FIXED, failure
from treadle.targets.pnacl_sandbox.interface import PAGE, REACH, SPACE

READ, WRITE = mmap.PROT_READ, mmap.PROT_WRITE  # NaCl's flags have Linux's values
_MAPPED = 0x80
_USABLE = range(1, SPACE // PAGE - 1)  # so that small negative addresses fault, as small positive ones do
_MAX_STRING = 4096


def pages_in(size: int) -> int:
    return -(-size // PAGE)


class Memory:
    """Everything that fails raises the OSError that the program should see."""

    def __init__(self, limit: int) -> None:
        self.base = system.map_memory(0, PAGE + REACH, system.PROT_NONE, system.ANONYMOUS) + PAGE
        self._bytes = memoryview((ctypes.c_ubyte * SPACE).from_address(self.base)).cast("B")
        self._pages = bytearray(SPACE // PAGE)  # 0, or _MAPPED and the protection
        self._spare = limit // PAGE
        self._lock = threading.RLock()

    def charge(self, pages: int) -> None:
        """Counts pages against the limit, or gives them back."""
        with self._lock:
            if pages > self._spare:
                raise failure(errno.ENOMEM)
            self._spare -= pages

    def _span(self, address: int, size: int) -> range:
        first = address // PAGE
        span = range(first, first + pages_in(size))
        if address % PAGE or not span or span[0] not in _USABLE or span[-1] not in _USABLE:
            raise failure(errno.EINVAL)
        return span

    def _unmapped(self, span: range) -> int:
        return self._pages.count(0, span.start, span.stop)

    def _mark(self, span: range, state: int) -> None:
        self._pages[span.start : span.stop] = bytes([state]) * len(span)

    def _find(self, hint: int, count: int) -> int:
        """Free pages. Unless the hint is good they follow a gap, which an overrun or a thread's stack will meet."""
        first = hint // PAGE
        if first not in _USABLE or self._pages.count(0, first, min(first + count, _USABLE.stop)) < count:
            first = self._pages.find(bytes(count + 1), _USABLE.start, _USABLE.stop) + 1
        if not first:
            raise failure(errno.ENOMEM)
        return first * PAGE

    def map(self, address: int, size: int, protection: int, flags: int, descriptor: int = -1, offset: int = 0) -> int:
        """As mmap, with the host's descriptor. It gives the address."""
        sharing = flags & (mmap.MAP_SHARED | mmap.MAP_PRIVATE)
        if protection & ~(READ | WRITE) or not size or sharing not in (mmap.MAP_SHARED, mmap.MAP_PRIVATE):
            raise failure(errno.EINVAL)
        with self._lock:
            if not flags & MAP_FIXED:
                address = self._find(address, pages_in(size))
            span = self._span(address, size)
            if self._unmapped(span) > self._spare:
                raise failure(errno.ENOMEM)
            if descriptor < 0:
                self._replace(span, protection, system.ANONYMOUS)
            else:
                self._replace(span, protection, sharing, descriptor, offset)
            self.charge(self._unmapped(span))
            self._mark(span, _MAPPED | protection)
            return address

    def _replace(self, span: range, protection: int, flags: int, descriptor: int = -1, offset: int = 0) -> None:
        start, size = self.base + span.start * PAGE, len(span) * PAGE
        try:
            system.map_memory(start, size, protection, flags | MAP_FIXED, descriptor, offset)
        except OSError:
            # A failed mmap may leave a hole, which must not be free for the host to use.
            system.map_memory(start, size, system.PROT_NONE, system.ANONYMOUS | MAP_FIXED)
            self._forget(span)
            raise

    def _forget(self, span: range) -> None:
        self.charge(self._unmapped(span) - len(span))
        self._mark(span, 0)

    def unmap(self, address: int, size: int) -> None:
        span = self._span(address, size)
        with self._lock:
            self._replace(span, system.PROT_NONE, system.ANONYMOUS)
            self._forget(span)

    def protect(self, address: int, size: int, protection: int) -> None:
        span = self._span(address, size)
        if protection & ~(READ | WRITE):
            raise failure(errno.EINVAL)
        with self._lock:
            if self._unmapped(span):
                raise failure(errno.ENOMEM)
            system.protect(self.base + address, len(span) * PAGE, protection)
            self._mark(span, _MAPPED | protection)

    def floor_under(self, address: int) -> int:
        """Where the mapped pages below an address end."""
        return (self._pages.rfind(0, 0, pages_in(address)) + 1) * PAGE

    def view(self, address: int, size: int, protection: int) -> memoryview:
        """Bytes that allow this access. If another thread unmaps them meanwhile, using them is a wild access."""
        end = address + size
        if end > SPACE:
            raise failure(errno.EFAULT)
        for state in self._pages[address // PAGE : (end + PAGE - 1) // PAGE] if size else b"":
            if not state & protection:
                raise failure(errno.EFAULT)
        return self._bytes[address:end]

    def word(self, address: int, protection: int = WRITE) -> memoryview:
        """An unsigned i32, as item 0, which is read and written in one piece."""
        return self.view(address, 4, protection).cast("I")

    def load(self, address: int, layout: str) -> tuple[int, ...]:
        """Numbers, in a layout of the `struct` module."""
        return struct.unpack(f"<{layout}", self.view(address, struct.calcsize(f"<{layout}"), READ))

    def store(self, address: int, layout: str, *numbers: int) -> None:
        self.write(address, struct.pack(f"<{layout}", *numbers))

    def write(self, address: int, data: bytes | memoryview) -> None:
        self.view(address, len(data), WRITE)[:] = data

    def string(self, address: int) -> bytes:
        found = b""
        while b"\0" not in found and len(found) < _MAX_STRING:
            at = address + len(found)
            found += self.view(at, min(_MAX_STRING - len(found), PAGE - at % PAGE), READ)
        if b"\0" not in found:
            raise failure(errno.ENAMETOOLONG)
        return found.partition(b"\0")[0]
