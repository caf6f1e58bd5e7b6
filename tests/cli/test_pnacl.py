"""PNaCl's verbs."""

import contextlib
import os
import pty
import subprocess
import sys
import termios

import pytest

from support import oracles
from support.pexes import Nested, freeze, from_records, program, string
from treadle.cli.main import main

NAMES = "-allow-local-symbol-tables"
SOURCE = """define internal i32 @larger(i32 %a, i32 %b) {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %second, label %join
second:
  br label %join
join:
  %result = phi i32 [ %a, %entry ], [ %b, %second ]
  ret i32 %result
}
"""


def treadle(*arguments, stdin=b"", status=0):
    result = subprocess.run([sys.executable, "-m", "treadle", *map(str, arguments)], input=stdin, capture_output=True)
    assert result.returncode == status and b"Traceback" not in result.stderr, result.stderr.decode()
    return result


@pytest.fixture
def pexe(tmp_path):
    def write(data):
        (tmp_path / "a.pexe").write_bytes(data)
        return str(tmp_path / "a.pexe")

    return write


def test_the_verbs_make_a_pipe():
    frozen = treadle("pnacl-freeze", NAMES, stdin=oracles.run("llvm-as-22", stdin=SOURCE)).stdout
    shown = treadle("llvm2ice", "-notranslate", "-verbose=inst", "-build-on-read", NAMES, stdin=frozen).stdout
    assert shown.decode().endswith(SOURCE)
    assert "phi i32 [ %0, %2 ], [ %1, %4 ]" in oracles.llvm_print(treadle("pnacl-thaw", stdin=frozen).stdout)


def test_convert_goes_both_ways(pexe, tmp_path):
    frozen = program("ret i32 3")
    assert main(["convert", pexe(frozen), "-o", str(tmp_path / "a.ll")]) == 0
    assert main(["convert", str(tmp_path / "a.ll"), "-o", str(tmp_path / "b.pexe")]) == 0
    assert (tmp_path / "b.pexe").read_bytes() == frozen


@pytest.mark.parametrize("command", ["llvm2ice -Om1", "llvm2ice -O2", "compile -t x86-64 -O0"])
def test_an_object_keeps_every_function(pexe, tmp_path, command):
    source = pexe(
        freeze(SOURCE + "declare void @other()\ndefine internal void @f() {\ncall void @other()\nret void\n}")
    )
    assert main([*command.split(), source, "-o", str(tmp_path / "a.o")]) == 0
    symbols = oracles.run("nm", tmp_path / "a.o").decode()
    assert " t larger\n" in symbols and " U other\n" in symbols


def test_recovery_lists_every_error_and_writes_nothing(pexe, tmp_path, capsys):
    body = Nested(12, [(1, 1), (11, 0)])
    source = pexe(from_records(Nested(17, [(2,), (21, 0, 0)]), (8, 1, 0, 0, 3), (8, 1, 0, 0, 3), body, body))
    (tmp_path / "old").write_text("old")
    for flags, count in [([], 1), (["-allow-pnacl-reader-error-recovery"], 2)]:
        assert main(["llvm2ice", *flags, source, "-o", str(tmp_path / "old")]) == 1
        assert capsys.readouterr().err.count("a branch cannot go to the entry block") == count
    assert (tmp_path / "old").read_text() == "old"


def test_check_names_each_violation(pexe, capsys):
    assert main(["check", pexe(program("ret i32 0"))]) == 0
    assert main(["check", pexe(freeze("declare void @f()"))]) == 1
    errors = capsys.readouterr().err
    assert "@f: a program can declare only intrinsics" in errors and "must define @_start" in errors


def test_run_passes_on_what_follows_the_program(pexe, tmp_path):
    (tmp_path / "file").write_text("contents")
    body = """
      %slot = alloca i8, i32 4
      %data = alloca i8, i32 8
      call i32 @open(ptr @path, i32 0, i32 0, ptr %slot)
      call i32 @read(i32 3, ptr %data, i32 8, ptr %slot)
      call void @put(ptr %data, i32 8)
      ret i32 %argc"""
    source = pexe(program(body, string("path", b"file")))
    options = ["--dir", tmp_path, "--env", "A=b", "--memory", "64M", "--timeout", "100"]
    assert treadle("run", *options, source, "--help", "--", "-O0", status=4).stdout == b"contents"


def test_run_names_a_fault(pexe, capfd):
    source = pexe(program("udiv i32 1, 0\nret i32 0"))
    assert main(["run", source]) == 136
    assert capfd.readouterr().err == f"{source}: error: division by zero, in @main\n"


@pytest.mark.parametrize(
    "option", ["--memory=0", "--memory=5G", "--timeout=0", "--timeout=nan", "--dir=absent", "--env==a"]
)
def test_run_refuses_a_wrong_option(pexe, option):
    try:
        status = main(["run", option, pexe(program("ret i32 0"))])
    except SystemExit as ending:
        status = ending.code
    assert status == 2


def test_a_long_translation_shows_progress_on_a_terminal(pexe):
    source = pexe(program("ret i32 5", string("filler", b"x" * 70000)))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command, environment = [sys.executable, "-m", "treadle", "run", source], {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stderr=terminal, env=environment) as child, open(screen, "rb", 0) as file:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while data := file.read(4096):
                shown += data
    assert child.returncode == 5 and b"translating" in shown


def test_a_translation_is_kept_in_the_cache(pexe, tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_DIR", str(tmp_path / "cache"))
    source, made = pexe(program("ret i32 5")), []
    for _ in range(2):
        assert subprocess.run([sys.executable, "-m", "treadle", "run", source]).returncode == 5
        made += [entry.stat().st_ino for entry in (tmp_path / "cache").glob("?" * 64)]
    assert len(made) == 2 and made[0] == made[1]


@pytest.mark.parametrize("given", [".", "home", "home/cache", "links", "store", "home/../store/deep"])
def test_a_program_is_given_no_folder_that_leads_to_the_cache(given, pexe, tmp_path, monkeypatch, capsys):
    """The cache's path goes through two links, either of which a program could point elsewhere."""
    for folder in ("home", "links", "store/deep", "data"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "home/cache").symlink_to("../links/next")
    (tmp_path / "links/next").symlink_to(tmp_path / "store/deep")
    monkeypatch.setenv("TREADLE_CACHE_DIR", str(tmp_path / "home/cache/treadle"))
    source = pexe(program("ret i32 5"))
    assert main(["run", "--dir", str(tmp_path / given), source]) == 2
    assert "holds treadle's cache" in capsys.readouterr().err
    treadle("run", "--dir", tmp_path / "data", source, status=5)
