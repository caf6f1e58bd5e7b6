"""Compiled programs on disk, each in a file named by the hash of all that it was made from.

A file is replaced in one step and begins with the hash of its name and contents, so processes need no lock, and one
that is damaged is only a miss. A folder that cannot be written costs time and nothing else.

An entry is bytes that its user reads as data. The length of one more file, the tally, is the size of all the entries in
KiB. Each new entry appends to it, so the folder is listed only when it is full.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import math
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from treadle.driver import IMPORTED_AT
from treadle.driver.files import write_file
from treadle.errors import OptionError, TreadleError

DEFAULT_MEGABYTES = 512
_ENTRY = re.compile(r"[0-9a-f]{64}")
_DIGEST_BYTES = 32
_TALLY = "treadle-tally"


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
        if _count(_DIGEST_BYTES + len(data)) > most:
            shrink(most - most // 8)  # which leaves room for many more
    return data


def _kibibytes(size: int) -> int:
    return max((size + 1023) >> 10, 1)


def _count(size: int) -> float:
    """Adds to the tally, and gives the bytes that it then stands for: without end, if they were never counted."""
    is_counted = (folder() / _TALLY).exists()
    with open(folder() / _TALLY, "ab") as tally:
        tally.write(bytes(_kibibytes(size)))
        return tally.tell() << 10 if is_counted else math.inf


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
    total = kept = 0
    for _, size, path in sorted(entries(), reverse=True):
        total += _kibibytes(size)
        if total << 10 > most:
            Path(path).unlink(missing_ok=True)
        else:
            kept = total
    with contextlib.suppress(FileNotFoundError):
        if kept:
            os.truncate(folder() / _TALLY, kept)
        else:
            os.unlink(folder() / _TALLY)


def is_reached_through(given: str) -> bool:
    """Whether one who may change all in a folder could change the entries, or where the cache's path leads.

    The platform's folder counts even while another is chosen, since other runs will use it.
    """
    homes = [folder().absolute(), Path(platformdirs.user_cache_dir("treadle"))]
    ways, seen = homes.copy(), set[tuple[str, str]]()
    for way in ways:
        for step in (way, *way.parents):
            if os.path.exists(step) and step.samefile(given):
                return True
            if os.path.islink(step) and (link := (os.path.realpath(step.parent), step.name)) not in seen:
                seen.add(link)
                ways.append(step.parent / step.readlink())
    return False


def _digest(parts: Iterable[str | bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        digest.update(b"%d:%b" % (len(data), data))
    return digest.digest()


@functools.cache
def build() -> str:
    """A new release or an edit changes these, and the version would miss an edit."""
    files = {path: path.stat() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    lines = [f"{path} {status.st_size} {status.st_mtime_ns}" for path, status in files.items()]
    if any(IMPORTED_AT < status.st_mtime_ns <= time.time_ns() for status in files.values()):
        lines.append(os.urandom(16).hex())  # this process may run older code than the files have, so it shares nothing
    return "\n".join(lines)
