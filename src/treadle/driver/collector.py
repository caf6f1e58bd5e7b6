"""Keeps Python's cyclic collector out of a compile, where it would take a third of the time and find little."""

from __future__ import annotations

import gc
from _thread import allocate_lock
from typing import Final


class _Pauses:
    def __init__(self) -> None:
        self.lock = allocate_lock()
        self.count = 0
        self.was_enabled = False


_PAUSES: Final = _Pauses()


class PausedCollector:
    """A context that may nest, and be in use on several threads. The last to leave restores the collector."""

    def __enter__(self) -> None:
        with _PAUSES.lock:
            if _PAUSES.count == 0:
                _PAUSES.was_enabled = gc.isenabled()
                gc.disable()
            _PAUSES.count += 1

    def __exit__(self, *exception: object) -> None:
        with _PAUSES.lock:
            _PAUSES.count -= 1
            if _PAUSES.count == 0 and _PAUSES.was_enabled:
                gc.enable()
