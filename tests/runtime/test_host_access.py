"""A kernel's variables and its printed output, from Python."""

import io

import numpy as np
import pytest

import treadle
from support.cases import DEVICES, EVERY_DEVICE, ready
from support.oracles import clang_cuda

SOURCE = """
#include "prelude.h"
extern "C" __device__ int printf(const char *, ...);
__device__ int total, unused = 4;
__constant__ float weights[3] = {1, 2, 3};
extern "C" __global__ void k(int n) { total += n * weights[n]; printf("n = %d\\n", n); }
"""


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("as_ptx", [False, True])
def test_variables_last_from_launch_to_launch(as_ptx, device):
    text = clang_cuda(SOURCE, "-O1")
    kernel = treadle.Kernel(treadle.compile(text, "sm_90") if as_ptx else text, device=device)
    kernel.write_global("total", np.int32(100))
    kernel.launch(1, 1, 2)
    kernel.write_global("weights", np.float32([0, 50]))
    kernel.launch(1, 1, 1)
    assert [kernel.read_global(name, "i4").tolist() for name in ("total", "unused")] == [[156], [4]]
    assert kernel.read_global("weights", "f4").tolist() == [0, 50, 3]
    for use, message in [
        (lambda: kernel.read_global("other"), "no variable other"),
        (lambda: kernel.read_global("weights", "f8"), "no whole number of float64"),
        (lambda: kernel.write_global("total", np.int64(1)), "has 4 bytes, and was given 8"),
        (lambda: kernel.write_global("total", 1), "must be a NumPy array or scalar"),
    ]:
        with pytest.raises(treadle.LaunchError, match=message):
            use()


@pytest.mark.parametrize("device", EVERY_DEVICE)
def test_output_can_be_captured(device, capfd):
    printed = io.StringIO()
    treadle.Kernel(clang_cuda(SOURCE, "-O1"), device=ready(device)).launch(1, 1, 2, stdout=printed)
    assert printed.getvalue() == "n = 2\n" and not capfd.readouterr().out
