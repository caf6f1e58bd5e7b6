"""CUDA's barriers do not wait for threads that have exited, and in OpenCL they would."""

import numpy as np
import pytest

import treadle
from support.cases import ready
from support.oracles import clang_cuda
from support.spirv import validated

SOURCE = """
#include "prelude.h"
__shared__ int tile[64];
__attribute__((noinline)) __device__ int mirrored(int i, int n, int x) {
  tile[i] = x;
  __syncthreads();
  x = tile[n - 1 - i];
  __syncthreads();
  return x;
}
struct Steps { int count; };
extern "C" __global__ void k(int *out, int n, Steps steps) {
  int i = threadIdx.x + blockDim.x * threadIdx.y, x = i + blockIdx.x;
  out += 64 * blockIdx.x;
  %s
  out[i] = x;
}
"""
PARTING = {
    "guard": "if (i >= n) return; x = mirrored(i, n, x);",
    "in a loop": "for (int j = steps.count; j--; n /= 2) { if (i >= n) return; out[i] = x += mirrored(i, n, x); }",
    "nested": "if (i >= n) { if (steps.count) return; x = 0; } x = mirrored(i, n, x);",
    "trip counts": "for (int j = 0; j < i; j += 16) { atomicAdd(out + 63, 1); __syncthreads(); } if (i == 63) return;",
}


def results(source, device):
    out = np.full(128, -1, np.int32)
    treadle.Kernel(source, device=ready(device)).launch(2, (32, 2), out, 40, np.void(np.int32(3).tobytes()))
    return out.tolist()


@pytest.mark.parametrize(("case", "level"), [*((name, 3) for name in PARTING), ("in a loop", 0)])
def test_threads_may_exit_before_a_barrier(case, level):
    text = clang_cuda(SOURCE % PARTING[case], "-O1" if level else "-O0")
    program = treadle.compile(text, "spirv64", opt_level=level)
    validated(program.data)
    assert "ended" in program.text
    assert results(program, "opencl") == results(program, "sim") == results(text, "sim")


def test_barriers_that_all_reach_are_left_alone():
    body = """if (blockIdx.x > n) return;
    for (int j = 0; j < steps.count + out[0]; j++) { if (i < n) x *= out[i]; x += mirrored(i, 64, x); }
    if (i >= n) return;"""
    assert "ended" not in treadle.compile(clang_cuda(SOURCE % body, "-O1"), "spirv64").text
