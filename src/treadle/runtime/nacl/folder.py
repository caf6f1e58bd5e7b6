"""The one folder that a program sees, as its root.

The kernel is only ever given one name within an open folder, and told not to follow it. Links and `..` are resolved
here, where they cannot lead out.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import threading
from collections.abc import Iterator
from typing import NamedTuple

from treadle.runtime.nacl.system import failure

_MAX_LINKS = 40
_FOLDER = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW


class Entry(NamedTuple):
    """A name, which need not exist, in an open folder; and the names that lead to it from the root."""

    folder: int
    name: bytes
    path: list[bytes]

    def status(self) -> os.stat_result:
        return os.stat(self.name, dir_fd=self.folder, follow_symlinks=False)


class Folder:
    """`root` is a host's descriptor, or None if the program is to see no files."""

    def __init__(self, root: int | None) -> None:
        self._root = root
        self.current: list[bytes] = []
        self._lock = threading.RLock()  # so that no other thread puts a link where a name has been checked

    @contextlib.contextmanager
    def find(self, path: bytes, follows_last: bool = True) -> Iterator[Entry]:
        if self._root is None or not path:
            raise failure(errno.ENOENT)
        with self._lock:
            opened = [os.dup(self._root)]
            try:
                yield self._walk(path, follows_last, opened)
            finally:
                for descriptor in opened:
                    os.close(descriptor)

    def _walk(self, path: bytes, follows_last: bool, opened: list[int]) -> Entry:
        """`opened` grows and shrinks with `names`: it has the root, and each folder below it."""
        names: list[bytes] = []
        ahead, links = _names(path) + ([] if path.startswith(b"/") else self.current[::-1]), 0
        while ahead:
            name = ahead.pop()
            if name == b"..":
                if not names:
                    raise failure(errno.EACCES)
                names.pop()
                os.close(opened.pop())
            elif (ahead or follows_last) and _is_link(Entry(opened[-1], name, names)):
                target, links = os.readlink(name, dir_fd=opened[-1]), links + 1
                if links > _MAX_LINKS:
                    raise failure(errno.ELOOP)
                if target.startswith(b"/"):  # it means the host's root
                    raise failure(errno.EACCES)
                ahead += _names(target)
            elif ahead:
                opened.append(os.open(name, _FOLDER, dir_fd=opened[-1]))
                names.append(name)
            else:
                return Entry(opened[-1], name, [*names, name])
        return Entry(opened[-1], b".", names)


def _names(path: bytes) -> list[bytes]:
    """From the last to the first."""
    return [name for name in reversed(path.split(b"/")) if name not in (b"", b".")]


def _is_link(entry: Entry) -> bool:
    try:
        return stat.S_ISLNK(entry.status().st_mode)
    except FileNotFoundError:
        return False
