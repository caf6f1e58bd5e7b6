"""Arrays that overlap. Each stretch of memory that they share goes to a device whole, so that they alias there too."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from treadle.errors import LaunchError
from treadle.launching.device import Buffer

ALIGN: Final = 256  # of every device's allocations


@dataclass
class Span:
    start: int
    size: int
    buffers: list[Buffer]  # in the order of their addresses

    @property
    def lead(self) -> int:
        """How far past a multiple of `ALIGN` a copy starts. One array is aligned, and views keep their alignments."""
        return 0 if self.buffers[-1].start == self.start else self.start % ALIGN

    @property
    def label(self) -> str:
        return " and ".join(buffer.label for buffer in self.buffers)

    def host_bytes(self, lead: int = 0) -> NDArray[np.uint8]:
        """With `lead` bytes before them, which are on the same page and are no one's to touch."""
        first = self.buffers[0].host
        assert first is not None
        return as_strided(as_strided(first, (lead + 1,), (-1,))[lead:], (lead + self.size,), (1,))

    def part(self, buffer: Buffer) -> slice:
        return slice(buffer.start - self.start, buffer.start - self.start + buffer.size)

    def check_unwritten(self, before: NDArray[np.uint8], after: NDArray[np.uint8]) -> None:
        """Only the bytes of the buffers that are not read-only may have changed."""
        changed = before != after
        for buffer in self.buffers:
            if not buffer.is_read_only:
                changed[self.part(buffer)] = False
        for buffer in self.buffers:
            if changed[self.part(buffer)].any():
                raise LaunchError(f"the kernel wrote to {buffer.label}, which is a read-only array")


def spans_of(buffers: Iterable[Buffer]) -> list[Span]:
    """In the order of the arguments. An empty array overlaps nothing."""
    ranks = {buffer: rank for rank, buffer in enumerate(buffers)}
    spans: list[Span] = []
    for buffer in sorted((each for each in ranks if each.size), key=lambda each: each.start):
        if not spans or buffer.start >= spans[-1].start + spans[-1].size:
            spans.append(Span(buffer.start, 0, []))
        spans[-1].buffers.append(buffer)
        spans[-1].size = max(spans[-1].size, buffer.start + buffer.size - spans[-1].start)
    spans += [Span(buffer.start, 0, [buffer]) for buffer in ranks if not buffer.size]
    return sorted(spans, key=lambda span: min(ranks[buffer] for buffer in span.buffers))


@contextlib.contextmanager
def protecting_read_only(buffers: list[Buffer]) -> Iterator[None]:
    """Has the kernel run on a copy of each span of the host's that has a read-only array, and takes back the rest."""
    spans = spans_of(buffer for buffer in buffers if buffer.host is not None)
    copies = [_Copy(span) for span in spans if any(buffer.is_read_only for buffer in span.buffers)]
    try:
        yield
    finally:
        for copy in copies:
            copy.take_back()
    for copy in copies:
        copy.span.check_unwritten(copy.span.host_bytes(), copy.data)


class _Copy:
    def __init__(self, span: Span) -> None:
        self.span = span
        self._hosts = [buffer.host for buffer in span.buffers]
        room = np.empty(span.size + ALIGN, np.uint8)
        self.data = room[(span.start - room.ctypes.data) % ALIGN :][: span.size]
        self.data[:] = span.host_bytes()
        for buffer in span.buffers:
            buffer.host = self.data[span.part(buffer)]

    def take_back(self) -> None:
        for buffer, host in zip(self.span.buffers, self._hosts, strict=True):
            buffer.host = host
            if host is not None and not buffer.is_read_only:
                host[:] = self.data[self.span.part(buffer)]
