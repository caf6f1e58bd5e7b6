"""Captures what a driver prints for a kernel, which goes past `sys.stdout` to the process's descriptor."""

from __future__ import annotations

import contextlib
import ctypes
import os
import tempfile
import threading
from collections.abc import Callable, Iterator

_LOCK = threading.Lock()


@contextlib.contextmanager
def native_output_to(write: Callable[[str], object]) -> Iterator[None]:
    flush = ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush
    with _LOCK, tempfile.TemporaryFile() as file:
        flush(None)
        original = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            flush(None)
            os.dup2(original, 1)
            os.close(original)
            file.seek(0)
            write(file.read().decode(errors="replace"))
