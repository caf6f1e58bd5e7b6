"""Many inputs, on executors of every kind."""

import functools
import inspect
import os
import pty
import signal
import subprocess
import sys
import termios
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import treadle
from support.cases import KERNELS
from treadle import lang
from treadle.cli.main import main
from treadle.driver.jobs import Recipe

GOOD = [folder / "O0.ll" for folder in KERNELS if folder.name in ("bfs_step", "black_scholes", "scan_block", "wave3d")]
SOURCES = [*GOOD[:2], "define void @f( {\n", "missing.ll", *GOOD[2:]]


@pytest.fixture(scope="module")
def expected():
    return [treadle.compile(path, "sm_90").data for path in GOOD]


def check(outcomes, expected):
    assert [each.data for each in outcomes if isinstance(each, treadle.Program)] == expected
    assert isinstance(outcomes[2], treadle.ParseError) and outcomes[2].place.line == 1
    assert outcomes[3].place.file == "missing.ll"


@pytest.mark.parametrize(
    "make", [lambda: ThreadPoolExecutor(4), lambda: ProcessPoolExecutor(1), lambda: ProcessPoolExecutor(3)]
)
def test_any_executor_gives_the_same_bytes(make, expected):
    with make() as executor:
        check(treadle.compile_many(SOURCES, "sm_90", executor=executor), expected)


def test_a_pool_that_loses_a_worker(expected):
    with ProcessPoolExecutor(2) as pool:
        pool.submit(signal.raise_signal, signal.SIGKILL)
        check(treadle.compile_many(SOURCES, "sm_90", executor=pool), expected)


def test_an_input_that_kills_every_worker_is_reported():
    def die_on_wave3d(module):
        if module.function("wave3d"):
            signal.raise_signal(signal.SIGKILL)

    outcomes = treadle.compile_many(GOOD[::-1], "sm_90", passes=[lang.module_pass(die_on_wave3d)])
    assert [type(each) for each in outcomes] == [treadle.InternalError] + [treadle.Program] * 3
    assert "wave3d" in str(outcomes[0])


UNGUARDED = """
import multiprocessing, sys, treadle
from treadle import lang

multiprocessing.set_start_method(sys.argv[1])
print("started", flush=True)
rename = lang.module_pass(lambda module: module.rename(module.functions()[0], "renamed"))
programs = treadle.compile_many(["define ptx_kernel void @k() {\\n ret void\\n}"] * 3, "sm_90", passes=[rename])
assert all(".entry renamed" in each.text for each in programs), programs
"""


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
@pytest.mark.slow
def test_a_script_needs_no_guard_however_processes_start(method, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    result = subprocess.run([sys.executable, tmp_path / "script.py", method], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "started\n", "")


def test_an_interrupt_ends_a_batch_quietly(tmp_path):
    for number in range(200):
        (tmp_path / f"{number}.ll").write_bytes(GOOD[0].read_bytes() if number else b"bad\n")
    command = [sys.executable, "-m", "treadle", "compile", *sorted(tmp_path.iterdir()), "-t", "sm_90", "-j", "3"]
    listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a job in the background ignores it
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=listen) as process:
        assert b"0.ll:1:1: error" in process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert b"Traceback" not in process.stderr.read() and process.wait() == 130
    assert len(list(tmp_path.glob("*.ptx"))) < 199 and not list(tmp_path.glob(".*"))


def test_workers_do_not_hear_an_interrupt_while_they_start(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys\nif 'popen_loky' in str(sys.orig_argv): os.kill(os.getpid(), signal.SIGINT)"
    )
    script = f"import treadle; print(*[p.target for p in treadle.compile_many({list(map(str, GOOD[:2]))}, 'sm_90')])"
    paths = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    result = subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": paths}, capture_output=True
    )
    assert (result.stdout, result.stderr) == (b"sm_90 sm_90\n", b"")


def test_one_source_is_not_taken_for_a_list_of_letters():
    with pytest.raises(treadle.OptionError, match="takes a list of sources"):
        treadle.compile_many("k.ptx", "sm_90")
    with pytest.raises(treadle.OptionError, match="there is no target '90'"):
        treadle.compile(GOOD[0], 90)


DASK = """
import os, signal, sys, threading
import distributed, treadle

if __name__ == "__main__":
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        worker = next(iter(client.run(os.getpid).values()))
        threading.Timer(0.1, os.kill, (worker, signal.SIGKILL)).start()
        outcomes = treadle.compile_many(sys.argv[1:] * 2 + ["bad\\n"], "sm_90", executor=client.get_executor())
        assert any(client.run(lambda: "treadle.targets.nvptx.target" in sys.modules).values())
    assert "treadle.targets.nvptx.target" not in sys.modules, "the cluster did it all"
    assert isinstance(outcomes.pop(), treadle.ParseError)
    sys.stdout.buffer.write(b"".join(each.data for each in outcomes))
"""


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(tmp_path, expected):
    (tmp_path / "cluster.py").write_text(DASK)
    result = subprocess.run([sys.executable, tmp_path / "cluster.py", *GOOD], capture_output=True, timeout=200)
    assert result.stdout == b"".join(expected * 2), result.stderr.decode()[-3000:]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_the_verb_finishes_the_rest(tmp_path, capsys, expected, jobs):
    inputs = [tmp_path / f"{number}.ll" for number in range(5)]
    for path, text in zip(inputs, ["bad\n", *(each.read_text() for each in GOOD)], strict=True):
        path.write_text(text)
    assert main(["compile", *map(str, inputs), "-t", "sm_90", "-j", jobs]) == 1
    assert "0.ll:1:1: error" in capsys.readouterr().err
    assert [path.read_bytes() for path in sorted(tmp_path.glob("*.ptx"))] == expected


def test_the_verb_replaces_no_input_and_no_other_output(tmp_path, capsys):
    assert main(["compile", *map(str, GOOD), "-t", "sm_90", "-o", str(tmp_path)]) == 2
    assert "would replace" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("more", [[], ["-o", "."], ["-o", "k.ptx"], ["-o", "same.ptx"]])
def test_the_verb_replaces_no_library(more, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    library = treadle.compile(GOOD[1], "sm_90").data
    (tmp_path / "k.ll").write_bytes(GOOD[0].read_bytes())
    (tmp_path / "k.ptx").write_bytes(library)
    os.link("k.ptx", "same.ptx")
    assert main(["compile", "k.ll", "--link", "k.ptx", "-t", "sm_90", "-j", "1", *more]) == 2
    assert "would replace" in capsys.readouterr().err and (tmp_path / "k.ptx").read_bytes() == library


def test_a_terminal_shows_progress(tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "treadle", "compile", GOOD[0], "-t", "sm_90", "-j2", "-o", tmp_path]
    subprocess.run(command, stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"compiling" in os.read(screen, 9999) and (tmp_path / "O0.ptx").exists()
    os.close(screen), os.close(terminal)


def test_the_options_and_their_defaults_are_those_of_compile():
    """`compile_many` hands its options to `Recipe`, while `compile` spells them out for its readers."""
    _, *options = inspect.signature(treadle.compile).parameters.values()
    *shared, features = inspect.signature(Recipe).parameters.values()
    assert shared == options and features.name == "features"
