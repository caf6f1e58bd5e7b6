"""The CUDA device through the real cuda-bindings, on a stand-in for the driver. This shows the calls, not a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import oracles
from treadle.formats.ptx.calls import calls_of
from treadle.runtime.cuda import stack

HERE = Path(__file__).parent
CALLS = """
template <int N> __device__ __noinline__ int keep(volatile int *p, int n) {
  int kept[N];
  _Pragma("unroll") for (int i = 0; i < N; i++) kept[i] = p[i];
  if (n) p[0] = keep<N>(p, n - 1);
  _Pragma("unroll") for (int i = 0; i < N; i++) p[i] = kept[i];
  return n;
}
__device__ __noinline__ int indexed(int *p) { volatile int a[100]; a[p[0]] = 1; return a[p[1]]; }
__device__ int round_trip(int n);
__device__ int (*table[])(int) = {round_trip};
__device__ int round_trip(int n) { return n ? table[0](n - 1) + 1 : 0; }
extern "C" {
__global__ void small(int *p) { *p = keep<1>(p, *p); }
__global__ void large(int *p) { *p = keep<40>(p, *p); }
__global__ void plain(int *p) { *p = indexed(p); printf("%d", *p); }
__global__ void dynamic(int *p) { volatile int *a = (int *)alloca(*p); a[p[1]] = 1; *p = a[0]; }
__global__ void indirect(int *p) { *p = table[0](*p); }
}
"""


@pytest.mark.slow
def test_the_calls_that_reach_the_driver(tmp_path):
    library = tmp_path / "libcuda.so.1"
    oracles.run("gcc", "-shared", "-fPIC", HERE / "stand_in_driver.c", "-Wl,-soname,libcuda.so.1", "-o", library)
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", HERE / "on_stand_in.py"]
    result = subprocess.run(
        command, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_damaged_driver_is_not_taken_for_none(tmp_path):
    (tmp_path / "libcuda.so.1").write_bytes(b"cut short")
    command = [sys.executable, "-c", "from treadle.runtime import cuda; cuda.is_available()"]
    result = subprocess.run(command, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}, capture_output=True)
    assert b"DeviceError" in result.stderr and b"driver is there, and cannot be loaded" in result.stderr


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    source = tmp_path_factory.mktemp("calls") / "calls.cu"
    source.write_text("#include <cstdio>\n" + CALLS)
    return oracles.nvcc_ptx(source, "-arch=sm_90", "-lineinfo")


def test_which_kernels_need_a_stack(ptx):
    found = {name: calls_of(ptx, name) for name in ("small", "plain", "dynamic", "indirect")}
    kinds = {name: (len(each.recursive), each.has_alloca, each.has_indirect_call) for name, each in found.items()}
    assert kinds == {"small": (1, 0, 0), "plain": (0, 0, 0), "dynamic": (0, 1, 0), "indirect": (1, 0, 1)}
    assert max(found["plain"].local_bytes.values()) == 400 and stack.default_bytes(found["plain"], 32) == 0
    assert stack.default_bytes(found["dynamic"], 32) > 64 << 10


@pytest.mark.parametrize("name", ["small", "large"])
def test_the_default_stack_holds_the_frames_that_ptxas_makes(ptx, name):
    report = oracles.assemble(ptx, "-v", "-e", name)
    frame, registers = max(map(int, re.findall(r"(\d+) bytes stack", report))), int(re.search(r"Used (\d+)", report)[1])
    assert 0 < 1024 * frame <= stack.default_bytes(calls_of(ptx, name), registers) <= 4096 * frame
