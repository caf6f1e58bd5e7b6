"""The IRT's calls, and their checks. Every file here, inside the program's folder or not, is the test's own."""

import os
import struct
import time
from errno import EACCES, EAGAIN, EBADF, EEXIST, EFAULT, EINVAL, ELOOP, ENOENT, ENOMEM, ENOTTY, EPERM, ETIMEDOUT

import pytest

from support.pexes import OUT, Slot, Word, host_calls, program, run, string

PAGE, ANONYMOUS, FIXED = 1 << 16, 0x22, 0x10


def errnos(*calls, **options):
    return [answer.errno for answer in host_calls(*calls, **options)]


def anonymous(size, protection=3, slot=OUT, flags=ANONYMOUS):
    return ("mmap", slot, size, protection, flags, -1, 0)


@pytest.fixture
def folder(tmp_path):
    """The program's folder, beside a file that it must not reach."""
    (tmp_path / "secret").write_text("secret")
    inside = tmp_path / "inside"
    (inside / "sub").mkdir(parents=True)
    (inside / "sub/data").write_text("0123456789")
    return inside


@pytest.mark.parametrize(
    ("name", "size", "written"),
    [
        (b"nacl-irt-basic-0.1", 24, 24),
        (b"nacl-irt-basic-0.1", 23, 0),
        (b"nacl-irt-fdio-0.1", 64, 32),
        (b"tls-0.1", 64, 0),
    ],
)
def test_query(name, size, written):
    body = f"%table = alloca i8, i32 64\n%n = call i32 @query(ptr @name, ptr %table, i32 {size})\nret i32 %n"
    assert run(program(body, string("name", name))).status == written


def test_clocks_and_settings():
    before = int(time.time())
    day, real, page, tls, *rest = host_calls(
        ("gettod", OUT), ("gettime", 0, OUT), ("sysconf", 2, OUT), ("tls_init", 1234), ("tls_get",),
        ("nanosleep", struct.pack("<qi", 0, 1000), OUT), ("nanosleep", struct.pack("<qi", 0, 10**9), 0),
        ("gettime", 9, OUT), ("getres", 1, OUT), ("clock", OUT), ("sysconf", 99, OUT), ("thread_nice", 1),
    )  # fmt: skip
    assert before <= day.word <= real.word <= time.time() and page.word == PAGE and tls.errno == 0
    assert [answer.errno for answer in rest] == [1234, 0, EINVAL, EINVAL, 0, 0, EINVAL, 0]


def test_futexes():
    past = struct.pack("<qi", 1, 0)
    assert errnos(("wait_abs", OUT, 1, 0), ("wait_abs", OUT, 0, past), ("wake", OUT, 1, OUT)) == [EAGAIN, ETIMEDOUT, 0]


def test_every_pointer_and_length_is_checked():
    calls = [
        anonymous(PAGE), ("write", 1, 0, 1, OUT), ("write", 1, Word(0), PAGE + 1, OUT), ("write", 1, OUT, -1, OUT),
        ("write", 1, -1, 2, OUT), ("write", 1, OUT, 1, 0), ("read", 0, 1 << 30, 1, OUT),
        ("fstat", 1, Word(0, PAGE - 8)), ("gettod", 8), ("stat", 8, OUT), ("wait_abs", 8, 0, 0), ("nanosleep", 8, 0),
        ("dup", 1, 8), anonymous(1, slot=8), ("mprotect", Word(0), 1, 1), ("read", 0, Word(0), 1, OUT),
        ("munmap", Word(0), 1), ("write", 1, Word(0), 1, OUT),
    ]  # fmt: skip
    assert errnos(*calls, stdin=b"x") == [0, *[EFAULT] * 13, 0, EFAULT, 0, EFAULT]


def test_no_mapping_is_executable_or_outside():
    def fixed(address, size=PAGE):
        return anonymous(size, 3, struct.pack("<I", address), ANONYMOUS | FIXED)

    calls = [anonymous(1), anonymous(1, 7), ("mprotect", Word(0), 1, 5), anonymous(0), fixed(0), fixed(PAGE + 1)]
    calls += [fixed(2**32 - PAGE), fixed(1 << 31, -1), ("munmap", 0, PAGE), ("mprotect", 0, PAGE, 3)]
    calls += [("mprotect", 1 << 30, 1, 3), anonymous(-1), fixed(1 << 30), ("gettod", 1 << 30)]
    assert errnos(*calls) == [0, *[EINVAL] * 9, ENOMEM, ENOMEM, 0, 0]


def test_the_memory_limit():
    calls = [anonymous(10 << 20), anonymous(10 << 20), ("munmap", Word(0), 10 << 20), anonymous(13 << 20)]
    calls.append(("thread_create", 0, 0, 0))
    assert errnos(*calls, memory=16 << 20) == [0, ENOMEM, 0, 0, ENOMEM]


def test_descriptors_are_the_programs_own(tmp_path):
    with open(tmp_path / "hosts", "wb") as file:
        calls = [("write", file.fileno(), b"x", 1, OUT), ("close", 0), ("close", 0), ("dup", 1, OUT), ("dup2", 1, 999)]
        calls += [("fchmod", 1, 0), ("ftruncate", 1, 0), ("fchdir", 1), ("isatty", 1, OUT)]
        answers = host_calls(*calls)
    assert [answer.errno for answer in answers] == [EBADF, 0, EBADF, 0, EBADF, EPERM, EPERM, EPERM, ENOTTY]
    assert answers[3].word == 0 and (tmp_path / "hosts").read_bytes() == b""


def test_reading_and_writing_files(folder):
    answers = host_calls(
        ("open", b"/sub/data", os.O_RDONLY, 0, OUT), ("seek", Word(0), -4, os.SEEK_END, OUT),
        ("read", Word(0), Slot(2, 4), 9, OUT), ("fstat", Word(0), OUT), ("mmap", OUT, 10, 1, 2, Word(0), 0),
        ("open", b"copy", os.O_WRONLY | os.O_CREAT, 0o4600, OUT), ("write", Word(5), Word(4), 10, OUT),
        ("ftruncate", Word(5), 8), ("fsync", Word(5)), ("fdatasync", Word(5)), ("close", Word(5)), folder=folder,
    )  # fmt: skip
    assert not any(answer.errno for answer in answers)
    assert answers[0].word == 3 and answers[1].word == 6 and answers[2].slot[:9] == b"\4\0\0\0006789\0"
    assert struct.unpack_from("<16xI20xq", answers[3].slot) == ((folder / "sub/data").stat().st_mode, 10)
    assert (folder / "copy").read_text() == "01234567" and (folder / "copy").stat().st_mode & 0o7777 == 0o600


def test_folders_and_names(folder):
    answers = host_calls(
        ("chdir", b"sub"), ("getcwd", OUT, 99), ("mkdir", b"../new/", 0o755), ("link", b"data", b"/new/hard"),
        ("rename", b"data", b"./moved"), ("symlink", b"sub/moved", b"/soft"),
        ("readlink", b"/soft", OUT, 99, Slot(6, 99)), ("truncate", b"/soft", 3), ("chmod", b"moved", 0o640),
        ("utimes", b"moved", struct.pack("<qi4xqi", 5, 0, 6, 0)), ("access", b"moved", os.R_OK),
        ("open", b"/", os.O_RDONLY, 0, OUT), ("getdents", Word(11), Slot(12, 4), 200, OUT), ("fchdir", Word(11)),
        ("lstat", b"soft", OUT), ("unlink", b"new/hard"), ("rmdir", b"new"), folder=folder,
    )  # fmt: skip
    assert not any(answer.errno for answer in answers)
    assert answers[1].slot.startswith(b"/sub\0") and answers[6].slot.startswith(b"sub/moved\0")
    listing = struct.iter_unpack("<16xH6s", answers[12].slot[4 : 4 + answers[12].word])
    assert [(size, name.rstrip(b"\0")) for size, name in listing] == [(24, n) for n in b". .. new soft sub".split()]
    status = (folder / "sub/moved").stat()
    assert (status.st_size, status.st_mode & 0o777, status.st_mtime) == (3, 0o640, 6)
    assert sorted(os.listdir(folder)) == ["soft", "sub"]


def test_without_a_folder_there_are_no_files(folder, monkeypatch):
    monkeypatch.chdir(folder)
    paths = [b"sub/data", bytes(folder / "sub/data"), b"."]
    assert errnos(*[("open", path, 0, 0, OUT) for path in paths], ("mkdir", b"new", 0o755)) == [ENOENT] * 4


def test_no_path_leads_out(folder):
    secret = folder.parent / "secret"
    for name, target in [("up", ".."), ("sub/relative", "../../secret"), ("absolute", secret), ("fresh", "../fresh")]:
        (folder / name).symlink_to(target)
    before = secret.stat()
    paths = [b"../secret", b"/../secret", b"sub/../../secret", b"up/secret", b"sub/relative", b"absolute", b"fresh"]
    calls = []
    for path in paths:
        calls += [("open", path, os.O_RDWR | os.O_CREAT, 0o600, OUT), ("stat", path, OUT), ("truncate", path, 0)]
        calls += [("chmod", path, 0), ("utimes", path, 0), ("access", path, 0)]
    for path in paths[:4]:
        calls += [("unlink", path), ("rename", path, b"mine"), ("rename", b"sub/data", path), ("link", path, b"mine")]
    calls += [("chdir", b".."), ("chdir", b"up"), ("mkdir", b"up/new", 0o755), ("open", b"..", 0, 0, OUT)]
    assert errnos(*calls, folder=folder) == [EACCES] * len(calls)
    assert secret.stat() == before and sorted(os.listdir(folder.parent)) == ["inside", "secret"]


def test_links_within_the_folder(folder):
    (folder / "loop").symlink_to("loop")
    (folder / "sub/back").symlink_to("../sub/data")
    (folder / "dangling").symlink_to("absent")
    calls = [("stat", b"sub/back", OUT), ("stat", b"loop", OUT), ("open", b"sub/back", os.O_NOFOLLOW, 0, OUT)]
    calls += [("open", b"dangling", os.O_CREAT | os.O_EXCL, 0o600, OUT), ("stat", bytes(folder.parent / "secret"), OUT)]
    calls += [("symlink", b"../secret", b"out"), ("symlink", bytes(folder.parent), b"out")]
    assert errnos(*calls, folder=folder) == [0, ELOOP, ELOOP, EEXIST, ENOENT, EPERM, EPERM]
