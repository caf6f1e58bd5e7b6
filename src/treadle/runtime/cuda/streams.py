"""Puts a launch after the work that writes its arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Final

from treadle.errors import LaunchError
from treadle.launching.device import Buffer
from treadle.runtime.cuda.bindings import Driver

_DEFAULT_STREAMS: Final = (0, 1, 2)  # which mean those of whatever context is current
_NON_BLOCKING: Final = 1
_NO_TIMING: Final = 2


def is_capturing(cuda: Driver, stream: int) -> bool:
    return bool(cuda.call("cuStreamIsCapturing", stream))


def device_of(cuda: Driver, stream: int | None) -> int | None:
    """None for a stream that every GPU has."""
    if stream is None or stream in _DEFAULT_STREAMS:
        return None
    context = cuda.call("cuStreamGetCtx", stream)
    with cuda.within(context):
        device = int(cuda.call("cuCtxGetDevice"))
    if int(context) != int(cuda.context(device)):
        raise LaunchError(f"the stream is not of the primary context of cuda:{device}, in which kernels run")
    return device


@contextlib.contextmanager
def private_stream(cuda: Driver) -> Iterator[int]:
    """One that neither waits for the default stream nor holds it up."""
    stream = int(cuda.call("cuStreamCreate", _NON_BLOCKING))
    try:
        yield stream
    finally:
        cuda.api.cuStreamDestroy(stream)


def event_after(cuda: Driver, stream: int) -> object:
    """The caller destroys it."""
    event = cuda.call("cuEventCreate", _NO_TIMING)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(cuda.api.cuEventDestroy, event)
        cuda.call("cuEventRecord", event, stream)
        on_failure.pop_all()
    return event


def wait_for_arrays(cuda: Driver, stream: int, buffers: list[Buffer]) -> None:
    """Has a stream that is not being captured wait for each array's own."""
    for other, buffer in {each.stream: each for each in buffers}.items():
        if other is None or other == stream:
            continue
        with cuda.within(cuda.call("cuStreamGetCtx", other)):  # an event must be of its stream's context
            if is_capturing(cuda, other):
                raise _captured(buffer)
            event = event_after(cuda, other)
        try:
            cuda.call("cuStreamWaitEvent", stream, event, 0)
        finally:
            cuda.api.cuEventDestroy(event)
    for buffer in buffers:
        if buffer.hand_over is not None:
            buffer.hand_over(stream)
            if is_capturing(cuda, stream):
                raise _captured(buffer)


def _captured(buffer: Buffer) -> LaunchError:
    return LaunchError(f"the stream of {buffer.label} is being captured: give it to the launch, as stream=")
