"""The host calls on descriptors and on paths. Their arguments are as the program passes them."""

from __future__ import annotations

import errno
import mmap
import os
import stat
import struct
import threading
from contextlib import AbstractContextManager

from treadle.ir.layout import align_up
from treadle.runtime.nacl.clocks import NANOSECONDS, load_time
from treadle.runtime.nacl.folder import Entry, Folder
from treadle.runtime.nacl.memory import READ, WRITE, Memory
from treadle.runtime.nacl.system import failure
from treadle.targets.pnacl_sandbox.interface import PAGE

MAX_DESCRIPTORS = 512
_PERMISSIONS = 0o777  # and so never set-user-id
_OPEN_FLAGS = (
    os.O_ACCMODE | os.O_CREAT | os.O_EXCL | os.O_TRUNC | os.O_APPEND | os.O_NONBLOCK | os.O_SYNC | os.O_DIRECTORY
)
_STAT = "qQIIIIqqii6q"
_DIRENT = struct.Struct("<QqH")  # inode, offset and length; then the name


class _File:
    """An open file, which several of the program's descriptors may share. It closes when nothing refers to it."""

    def __init__(self, host: int, path: list[bytes] | None) -> None:
        self.host = host
        self.path = path  # None for a standard stream, which lies outside the program's folder
        self.unread: list[tuple[bytes, int]] | None = None  # a folder's names and inodes, once getdents has begun

    def __del__(self) -> None:
        os.close(self.host)


def _store_status(memory: Memory, address: int, status: os.stat_result) -> None:
    times = [n for at in (status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns) for n in divmod(at, NANOSECONDS)]
    sizes = [status.st_size, status.st_blksize, min(status.st_blocks, 2**31 - 1)]
    memory.store(address, _STAT, 0, status.st_ino, status.st_mode, status.st_nlink, 0, 0, 0, *sizes, *times)


class Descriptors:
    """The program's own table, so that nothing it does can reach the runtime's files. It starts with the streams."""

    def __init__(self, memory: Memory, folder: Folder, streams: dict[int, int]) -> None:
        self._memory = memory
        self._folder = folder
        self._files = {number: _File(host, None) for number, host in streams.items()}
        self._lock = threading.Lock()

    def _file(self, number: int) -> _File:
        found = self._files.get(number)
        if found is None:
            raise failure(errno.EBADF)
        return found

    def _own_file(self, number: int) -> tuple[_File, list[bytes]]:
        file = self._file(number)
        if file.path is None:
            raise failure(errno.EPERM)
        return file, file.path

    def _add(self, file: _File, result: int) -> None:
        with self._lock:
            number = next((n for n in range(MAX_DESCRIPTORS) if n not in self._files), None)
            if number is None:
                raise failure(errno.EMFILE)
            self._memory.store(result, "I", number)
            self._files[number] = file

    def open(self, path: int, flags: int, mode: int, result: int) -> None:
        self._memory.word(result)  # before a file is made or emptied
        follows = not flags & os.O_NOFOLLOW and ~flags & (os.O_CREAT | os.O_EXCL) != 0
        with self._folder.find(self._memory.string(path), follows) as entry:
            flags = flags & _OPEN_FLAGS | os.O_NOFOLLOW | os.O_NOCTTY
            self._add(_File(os.open(entry.name, flags, mode & _PERMISSIONS, dir_fd=entry.folder), entry.path), result)

    def close(self, number: int) -> None:
        if self._files.pop(number, None) is None:
            raise failure(errno.EBADF)

    def dup(self, number: int, result: int) -> None:
        self._add(self._file(number), result)

    def dup2(self, number: int, new: int) -> None:
        if new >= MAX_DESCRIPTORS:
            raise failure(errno.EBADF)
        self._files[new] = self._file(number)

    def read(self, number: int, buffer: int, size: int, result: int) -> None:
        file, count = self._file(number), self._memory.word(result)
        count[0] = os.readv(file.host, [self._memory.view(buffer, size, WRITE)])

    def write(self, number: int, buffer: int, size: int, result: int) -> None:
        file, count = self._file(number), self._memory.word(result)
        count[0] = os.write(file.host, self._memory.view(buffer, size, READ))

    def seek(self, number: int, offset: int, whence: int, result: int) -> None:
        file = self._file(number)
        self._memory.view(result, 8, WRITE)
        if whence > os.SEEK_END:
            raise failure(errno.EINVAL)
        self._memory.store(result, "q", os.lseek(file.host, offset, whence))
        if offset == 0 and whence == os.SEEK_SET:
            file.unread = None

    def fstat(self, number: int, result: int) -> None:
        file = self._file(number)
        _store_status(self._memory, result, os.fstat(file.host))

    def getdents(self, number: int, buffer: int, size: int, result: int) -> None:
        file, _ = self._own_file(number)
        count = self._memory.word(result)
        room, data = self._memory.view(buffer, size, WRITE), bytearray()
        with self._lock:
            if file.unread is None:
                with os.scandir(file.host) as entries:
                    listed = [(os.fsencode(entry.name), entry.inode()) for entry in entries]
                file.unread = [*sorted(listed, reverse=True), (b"..", 1), (b".", os.fstat(file.host).st_ino)]
            while file.unread:
                name, inode = file.unread[-1]
                length = align_up(_DIRENT.size + len(name) + 1, 8)
                if len(data) + length > size:
                    break
                data += (_DIRENT.pack(inode, 0, length) + name).ljust(length, b"\0")
                file.unread.pop()
            if file.unread and not data:
                raise failure(errno.EINVAL)
        room[: len(data)] = data
        count[0] = len(data)

    def fchdir(self, number: int) -> None:
        file, path = self._own_file(number)
        _require_folder(os.fstat(file.host))
        self._folder.current = path

    def fchmod(self, number: int, mode: int) -> None:
        file, _ = self._own_file(number)
        os.fchmod(file.host, mode & _PERMISSIONS)

    def fsync(self, number: int) -> None:
        file = self._file(number)
        os.fsync(file.host)

    def ftruncate(self, number: int, size: int) -> None:
        file, _ = self._own_file(number)
        os.ftruncate(file.host, size)

    def isatty(self, number: int, result: int) -> None:
        file = self._file(number)
        is_terminal = os.isatty(file.host)
        self._memory.store(result, "I", is_terminal)
        if not is_terminal:
            raise failure(errno.ENOTTY)

    def mmap(self, slot: int, size: int, protection: int, flags: int, number: int, offset: int) -> None:
        address = self._memory.word(slot)
        file = None if flags & mmap.MAP_ANONYMOUS else self._file(number)
        if offset < 0 or offset % PAGE:
            raise failure(errno.EINVAL)
        source = () if file is None else (file.host, offset)
        self._memory.store(slot, "I", self._memory.map(address[0], size, protection, flags, *source))


def _require_folder(status: os.stat_result) -> None:
    if not stat.S_ISDIR(status.st_mode):
        raise failure(errno.ENOTDIR)


class Paths:
    def __init__(self, memory: Memory, folder: Folder) -> None:
        self._memory = memory
        self._folder = folder

    def _find(self, path: int, follows_last: bool = True) -> AbstractContextManager[Entry]:
        return self._folder.find(self._memory.string(path), follows_last)

    def stat(self, path: int, result: int) -> None:
        with self._find(path) as entry:
            _store_status(self._memory, result, entry.status())

    def lstat(self, path: int, result: int) -> None:
        with self._find(path, False) as entry:
            _store_status(self._memory, result, entry.status())

    def mkdir(self, path: int, mode: int) -> None:
        with self._find(path, False) as entry:
            os.mkdir(entry.name, mode & _PERMISSIONS, dir_fd=entry.folder)

    def rmdir(self, path: int) -> None:
        with self._find(path, False) as entry:
            os.rmdir(entry.name, dir_fd=entry.folder)

    def chdir(self, path: int) -> None:
        with self._find(path) as entry:
            _require_folder(entry.status())
            self._folder.current = entry.path

    def getcwd(self, buffer: int, size: int) -> None:
        path = b"/" + b"/".join(self._folder.current) + b"\0"
        if len(path) > size:
            raise failure(errno.ERANGE)
        self._memory.write(buffer, path)

    def unlink(self, path: int) -> None:
        with self._find(path, False) as entry:
            os.unlink(entry.name, dir_fd=entry.folder)

    def truncate(self, path: int, size: int) -> None:
        with self._find(path) as entry:
            flags = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            file = _File(os.open(entry.name, flags, dir_fd=entry.folder), entry.path)
            os.ftruncate(file.host, size)

    def link(self, old_path: int, new_path: int) -> None:
        with self._find(old_path, False) as old, self._find(new_path, False) as new:
            os.link(old.name, new.name, src_dir_fd=old.folder, dst_dir_fd=new.folder, follow_symlinks=False)

    def rename(self, old_path: int, new_path: int) -> None:
        with self._find(old_path, False) as old, self._find(new_path, False) as new:
            os.rename(old.name, new.name, src_dir_fd=old.folder, dst_dir_fd=new.folder)

    def symlink(self, target_path: int, path: int) -> None:
        """A link can only lead downwards, so that wherever it is moved, it leads no other program out either."""
        target = self._memory.string(target_path)
        if target.startswith(b"/") or b".." in target.split(b"/"):
            raise failure(errno.EPERM)
        with self._find(path, False) as entry:
            os.symlink(target, entry.name, dir_fd=entry.folder)

    def chmod(self, path: int, mode: int) -> None:
        with self._find(path) as entry:
            os.chmod(entry.name, mode & _PERMISSIONS, dir_fd=entry.folder)

    def access(self, path: int, mode: int) -> None:
        if mode > os.R_OK | os.W_OK | os.X_OK:
            raise failure(errno.EINVAL)
        with self._find(path) as entry:
            entry.status()
            if not os.access(entry.name, mode, dir_fd=entry.folder, follow_symlinks=False):
                raise failure(errno.EACCES)

    def readlink(self, path: int, buffer: int, size: int, result: int) -> None:
        with self._find(path, False) as entry:
            target = os.readlink(entry.name, dir_fd=entry.folder)[:size]
        self._memory.write(buffer, target)
        self._memory.store(result, "I", len(target))

    def utimes(self, path: int, times: int) -> None:
        with self._find(path) as entry:
            if not times:
                os.utime(entry.name, dir_fd=entry.folder, follow_symlinks=False)
                return
            accessed, modified = [load_time(self._memory, times + at, 10**6) for at in (0, 16)]
            os.utime(entry.name, ns=(accessed, modified), dir_fd=entry.folder, follow_symlinks=False)
