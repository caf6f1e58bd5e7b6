"""The cache of compiled programs."""

import os
import subprocess
import sys

import pytest

import treadle
from treadle.cli.main import main
from treadle.driver import cache


def source(number=1):
    return f"declare i32 @f()\ndefine ptx_kernel void @k(ptr %p) {{\n store i32 {number}, ptr %p\n ret void\n}}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_it_is_off_unless_asked_for_and_a_hit_makes_nothing(folder):
    plain = treadle.compile(source(), "sm_90").data
    assert not folder.exists()
    assert treadle.compile(source(), "sm_90", cache=True).data == plain
    [entry] = folder.iterdir()
    made = entry.stat().st_ino
    assert treadle.compile(source(), "sm_90", cache=True).data == plain and entry.stat().st_ino == made


def test_every_ingredient_is_in_the_key(folder):
    variants = [
        {}, {"source": source(2)}, {"source": treadle.parse(source())}, {"target": "sm_80"}, {"opt_level": 1},
        {"ftz": True}, {"fma": True}, {"line_info": True}, {"ptx_version": "8.5"}, {"passes": ["dce"]},
        {"link": "define i32 @f() {\n ret i32 1\n}"}, {"link": "define i32 @f() {\n ret i32 2\n}"},
    ]  # fmt: skip
    for variant in variants:
        options = {"source": source(), "target": "sm_90"} | variant
        assert treadle.compile(**options, cache=True).data == treadle.compile(**options).data
    assert len(list(folder.iterdir())) == len(variants)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_is_a_miss(folder, damage):
    assert cache.fetch(["a"], lambda: b"first") == b"first"
    [entry] = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cache.fetch(["a"], lambda word=word: word) for word in (b"second", b"third")] == [b"second"] * 2


def test_the_least_recently_used_go_first(folder, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_MEGABYTES", "1")
    for key in "abac":
        cache.fetch([key], lambda: bytes(400_000))
        for entry in folder.iterdir():  # a second passes
            os.utime(entry, (0, entry.stat().st_mtime - 1))
    assert [len(cache.fetch([key], bytes)) for key in "abc"] == [400_000, 0, 400_000]


def test_processes_share_it(folder):
    script = "from treadle.driver import cache\nfor n in range(300):\n"
    script += "  assert cache.fetch([str(n % 9)], lambda: bytes([n % 9]) * 200_000) == bytes([n % 9]) * 200_000"
    environment = os.environ | {"TREADLE_CACHE_MEGABYTES": "1"}
    processes = [subprocess.Popen([sys.executable, "-c", script], env=environment) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_the_verb_shows_and_clears_only_its_own(folder, tmp_path, capsys):
    (tmp_path / "k.ll").write_text(source())
    assert main(["compile", str(tmp_path / "k.ll"), "-t", "sm_90", "--cache", "-o", str(tmp_path / "k.ptx")]) == 0
    (folder / "notes.txt").write_text("mine")
    assert main(["cache"]) == main(["cache", "clear"]) == 0
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == ["1", "0"]
    assert [each.name for each in folder.iterdir()] == ["notes.txt"]
