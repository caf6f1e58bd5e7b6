"""The command line."""

import subprocess
import sys

import numpy as np
import pytest

from support import oracles
from treadle.cli.main import VERBS, main
from treadle.driver import pipelines

MATMUL = oracles.CASES.parents[1] / "examples/matmul.ll"


def treadle(*arguments, stdin=b"", status=0):
    result = subprocess.run([sys.executable, "-m", "treadle", *map(str, arguments)], input=stdin, capture_output=True)
    assert result.returncode == status and b"Traceback" not in result.stderr, result.stderr.decode()
    return result


@pytest.mark.parametrize("verb", VERBS)
def test_help_shows_examples(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([verb, "--help"])
    help = capsys.readouterr().out
    assert f"examples:\n  treadle {verb} " in help and "\n  -h, --help  " in help


def test_run_s_help_is_of_programs_and_of_kernels():
    help = treadle("run", "--help").stdout
    assert b"--timeout" in help and b"--grid" in help
    assert b"gone.pexe: error: cannot read" in treadle("run", "--timeout", "1", "gone.pexe", status=1).stderr


@pytest.mark.parametrize("verb", ["compile", "explain"])
def test_an_input_is_not_replaced_by_its_output(verb, tmp_path):
    path = tmp_path / "a.ll"
    path.write_bytes(MATMUL.read_bytes())
    assert b"would replace an input" in treadle(verb, path, "-t", "sm_90", "-o", path, status=2).stderr
    assert path.read_bytes() == MATMUL.read_bytes()


@pytest.mark.parametrize(("verb", "name"), [("llc", "a.s"), ("llvm-spirv", "a.spv")])
def test_an_input_is_not_replaced_by_the_file_beside_it(verb, name, tmp_path):
    path = tmp_path / name
    path.write_bytes(MATMUL.read_bytes())
    assert b"name it with -o" in treadle(verb, path, status=2).stderr
    assert path.read_bytes() == MATMUL.read_bytes()


def test_the_drop_in_verbs_make_a_pipe():
    data = MATMUL.read_bytes()
    for command in (
        ["llvm-as"],
        ["opt", "-O3", "-verify-each"],
        ["llvm-link", "-"],
        ["llvm-dis"],
        ["llc", "-mcpu=sm_80"],
    ):
        data = treadle(*command, stdin=data).stdout
    assert "Compiling entry function 'matmul'" in oracles.assemble(data.decode())


def test_watching_the_passes():
    result = treadle("opt", "-passes=function(sroa,dce)", "-print-after-all", "-time-passes", "-S", MATMUL)
    assert b"IR Dump After sroa on @matmul" in result.stderr and b"%  dce" in result.stderr
    assert "alloca" not in oracles.llvm_print(result.stdout)
    stopped = treadle("opt", "-sroa", "-opt-bisect-limit=0", "-S", MATMUL)
    assert b"BISECT: NOT running pass (1) sroa" in stopped.stderr and b"alloca" in stopped.stdout


def test_run_rewrites_the_buffers_that_change(tmp_path):
    a = np.arange(9, dtype=np.float32).reshape(3, 3)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "c.npy", np.zeros_like(a))
    stamp = (tmp_path / "a.npy").stat().st_mtime_ns
    treadle("compile", MATMUL, "-t", "sm_80", "-o", tmp_path / "k.ptx")
    command = [
        "run",
        "--device",
        "sim",
        "--block",
        "16,16",
        tmp_path / "k.ptx",
        *[tmp_path / f"{name}.npy" for name in "aac"],
    ]
    treadle(*command, 3)
    assert b"argument 1" in treadle(*command, "int32:4", status=1).stderr
    assert (np.load(tmp_path / "c.npy") == a @ a).all() and (tmp_path / "a.npy").stat().st_mtime_ns == stamp


def test_a_failure_leaves_the_output_whole(tmp_path):
    (tmp_path / "bad.ll").write_text("define void @f() {\n  ret i32 0\n}\n")
    (tmp_path / "out.ll").write_text("earlier")
    result = treadle("convert", tmp_path / "bad.ll", "-o", tmp_path / "out.ll", status=1)
    assert result.stderr.decode().endswith(
        "bad.ll:2:3: error: in @f: the function returns void, not i32\n  ret i32 0\n  ^\n"
    )
    assert (tmp_path / "out.ll").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["frobnicate"], 2, "there is no verb"),
        (["opt", "-passes=sroaa", MATMUL], 2, "did you mean sroa"),
        (["convert", MATMUL, "-o", "a.txt"], 2, "the suffix must be"),
        (["convert", MATMUL, "--llvm", "9", "-o", "-"], 2, "7 and 14 to 22"),
        (["check", "missing.ll"], 1, "missing.ll: error: cannot read"),
        (["convert", MATMUL, "-o", "missing/a.ll"], 1, "cannot write the file"),
    ],
)
def test_exit_statuses(arguments, status, message, capsys):
    assert main(list(map(str, arguments))) == status
    assert message in capsys.readouterr().err


def test_a_fault_of_our_own_is_no_refusal(monkeypatch, capsys):
    monkeypatch.setattr(pipelines, "generate", lambda *arguments: [][0])
    assert main(["compile", str(MATMUL), "-t", "sm_80"]) == 70
    assert "internal error" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments", [["compile", MATMUL, "-t", "sm_80"], ["llvm-dis", MATMUL, "-o", "/dev/full"], ["opt", "-print-passes"]]
)
def test_a_full_disk_gives_a_message(arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run([sys.executable, "-m", "treadle", *arguments], stdout=full, stderr=subprocess.PIPE)
    [message] = result.stderr.decode().splitlines()
    assert result.returncode == 1 and message.endswith("No space left on device")
