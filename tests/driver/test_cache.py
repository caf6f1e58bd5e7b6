"""The cache of compiled programs."""

import math
import os
import subprocess
import sys

import pytest

import treadle
from treadle.cli.main import main
from treadle.driver import cache


def source(number=1):
    return f"declare i32 @f()\ndefine ptx_kernel void @k(ptr %p) {{\n store i32 {number}, ptr %p\n ret void\n}}"


def entries(folder):
    return list(folder.glob("?" * 64))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_it_is_off_unless_asked_for_and_a_hit_makes_nothing(folder):
    plain = treadle.compile(source(), "sm_90").data
    assert not folder.exists()
    assert treadle.compile(source(), "sm_90", cache=True).data == plain
    [entry] = entries(folder)
    made = entry.stat().st_ino
    assert treadle.compile(source(), "sm_90", cache=True).data == plain and entry.stat().st_ino == made


def test_every_ingredient_is_in_the_key(folder):
    variants = [
        {}, {"source": source(2)}, {"source": treadle.parse(source())}, {"target": "sm_80"}, {"opt_level": 1},
        {"cuda_atomics": True},
        {"ftz": True}, {"fma": True}, {"line_info": True}, {"ptx_version": "8.5"}, {"passes": ["dce"]},
        {"link": "define i32 @f() {\n ret i32 1\n}"}, {"link": "define i32 @f() {\n ret i32 2\n}"},
    ]  # fmt: skip
    for variant in variants:
        options = {"source": source(), "target": "sm_90"} | variant
        assert treadle.compile(**options, cache=True).data == treadle.compile(**options).data
    assert len(entries(folder)) == len(variants)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_is_a_miss(folder, damage):
    assert cache.fetch(["a"], lambda: b"first") == b"first"
    [entry] = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cache.fetch(["a"], lambda word=word: word) for word in (b"second", b"third")] == [b"second"] * 2


def test_the_least_recently_used_go_first(folder, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_MEGABYTES", "1")
    for key in "abac":
        cache.fetch([key], lambda: bytes(400_000))
        for entry in entries(folder):  # a second passes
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


def test_the_folder_is_listed_only_when_it_is_full_or_was_never_counted(folder, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_MEGABYTES", "1")
    folder.mkdir()
    (folder / ("0" * 64)).write_bytes(bytes(900_000))
    listings, scan = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listings.append(path) or scan(path))
    for number in range(400):
        cache.fetch([str(number)], lambda: bytes(4000))
    assert 2 <= listings.count(folder) <= 8
    assert 800_000 < sum(entry.stat().st_size for entry in entries(folder)) <= 1 << 20


def test_a_replaced_libdevice_is_used_at_once_and_spoils_nothing(tmp_path, monkeypatch):
    library = tmp_path / "nvidia/cu13/nvvm/libdevice/libdevice.10.bc"
    library.parent.mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path)
    text = "declare i32 @__nv_one()\n" + source("%v").replace(" store", "%v = call i32 @__nv_one()\n store")
    for answer in (1234, 5678):  # of one size, and one time
        treadle.save(treadle.parse(f"define i32 @__nv_one() {{\n ret i32 {answer}\n}}"), library)
        os.utime(library, (0, 0))
        assert all(str(answer) in treadle.compile(text, "sm_80", cache=each).text for each in (True, False, True))


def test_a_process_that_is_older_than_treadle_s_files_shares_nothing(monkeypatch):
    monkeypatch.setattr(cache, "IMPORTED_AT", math.inf)
    assert cache.build.__wrapped__() == cache.build.__wrapped__()
    monkeypatch.setattr(cache, "IMPORTED_AT", 0)
    assert cache.build.__wrapped__() != cache.build.__wrapped__()
