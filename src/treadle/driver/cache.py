"""Compiled programs on disk, each in a file named by the hash of all that it was made from.

A file is replaced in one step and begins with the hash of its name and contents, so processes need no lock, and one
that is damaged is only a miss. A folder that cannot be written costs time and nothing else.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from treadle.driver.files import write_file
from treadle.errors import OptionError, TreadleError

DEFAULT_MEGABYTES = 512
_ENTRY = re.compile(r"[0-9a-f]{64}")
_DIGEST_BYTES = 32


def folder() -> Path:
    return Path(os.environ.get("TREADLE_CACHE_DIR") or platformdirs.user_cache_dir("treadle"))


def limit() -> int:
    """In bytes."""
    text = os.environ.get("TREADLE_CACHE_MEGABYTES", str(DEFAULT_MEGABYTES))
    if not text.isdecimal():
        raise OptionError(f"TREADLE_CACHE_MEGABYTES must be a whole number, not {text!r}")
    return int(text) << 20


def fetch(ingredients: Iterable[str | bytes], make: Callable[[], bytes]) -> bytes:
    """What `make` gave for these ingredients, on this build of treadle, now or before."""
    most, path = limit(), folder() / _digest([build(), *ingredients]).hex()
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == _digest([path.name, entry[_DIGEST_BYTES:]]):
            os.utime(path)
            return entry[_DIGEST_BYTES:]
    data = make()
    with contextlib.suppress(OSError, TreadleError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_file(str(path), _digest([path.name, data]) + data)
        shrink(most)
    return data


def entries() -> list[tuple[int, int, str]]:
    """Each one's time of last use, size and path. Any other file in the folder is not the cache's."""
    found = []
    for entry in os.scandir(folder()) if folder().is_dir() else []:
        with contextlib.suppress(FileNotFoundError):  # another process has just removed it
            if _ENTRY.fullmatch(entry.name):
                found.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    return found


def shrink(most: int) -> None:
    """Removes the least recently used entries until the rest take at most this many bytes."""
    total = 0
    for _, size, path in sorted(entries(), reverse=True):
        total += size
        if total > most or not most:
            Path(path).unlink(missing_ok=True)


def stamp(path: str) -> str:
    """What changes when a file that is too large to hash each time is replaced."""
    status = os.stat(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"


def _digest(parts: Iterable[str | bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        digest.update(b"%d:%b" % (len(data), data))
    return digest.digest()


@functools.cache
def build() -> str:
    """A new release or an edit changes these, and the version would miss an edit."""
    sources = Path(__file__).parents[1].rglob("*.py")
    return "\n".join(sorted(stamp(str(path)) for path in sources))
