"""How both integrations look for a GPU, and what they say where their front end cannot be had."""

import os
import subprocess
import sys

import pytest

import treadle
from support import oracles
from treadle.integrations.seams import Seams

pytestmark = pytest.mark.frontend

# It notes each process that starts it, and then has one GPU or fails as it is told.
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int cuInit(unsigned flags) {
    FILE *log = fopen("started", "a");
    fprintf(log, "%d\\n", getpid());
    fclose(log);
    return atoi(getenv("STATUS"));
}
static int count(int *found) { *found = 1; return 0; }
static int explain(int status, const char **text) { *text = "as told"; return 0; }
int cuGetProcAddress_v2(const char *name, void **found, int version, unsigned long flags, int *status) {
    *found = !strcmp(name, "cuInit") ? (void *)cuInit : !strcmp(name, "cuDeviceGetCount") ? (void *)count
        : !strcmp(name, "cuGetErrorString") ? (void *)explain : 0;
    return 0;
}
"""
SCRIPT = """
import os, sys, types, treadle
import treadle.integrations.numba, treadle.integrations.triton
treadle.integrations.numba.install()
sys.modules["torch"] = types.SimpleNamespace(__spec__=True, version=types.SimpleNamespace(cuda="13.0"))
treadle.integrations.triton.install()
import triton
from numba.cuda.cudadrv.driver import Driver
assert triton.runtime.driver._active is None and Driver._cuda_python_wrap_fn.__module__.startswith("numba")
assert str(os.getpid()) not in open("started").read().split()
"""


@pytest.fixture
def with_driver(tmp_path):
    oracles.run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1", stdin=DRIVER)

    def run(script, status):
        environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "STATUS": str(status)}
        return subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)

    return run


def test_the_gpu_is_found_and_its_driver_is_not_started_in_this_process(with_driver):
    result = with_driver(SCRIPT, 0)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("name", ["numba", "triton"])
def test_a_broken_driver_does_not_become_the_simulator(with_driver, name):
    result = with_driver(f"from treadle.integrations.{name} import install; install()", 803)
    assert b"DeviceError" in result.stderr and b"SYSTEM_DRIVER_MISMATCH" in result.stderr


@pytest.mark.parametrize(
    ("system", "words"), [("linux", "extra 'front' brings it"), ("darwin", "only for Linux and Win")]
)
def test_the_advice_suits_the_system(monkeypatch, system, words):
    monkeypatch.setattr(sys, "platform", system)
    with pytest.raises(treadle.UnsupportedError, match=words):
        Seams("no-such-front-end", "1.0", "front", ["linux", "win32"]).find("no_such_front_end:part")
