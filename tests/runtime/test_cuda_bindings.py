"""The CUDA device through the real cuda-bindings, on a stand-in for the driver. This shows the calls, not a GPU."""

import os
import subprocess
import sys
from pathlib import Path

from support import oracles

HERE = Path(__file__).parent
SCRIPT = """
import ctypes, runpy, sys, types
import numpy as np, pytest, treadle

source = runpy.run_path(sys.argv[1])["SOURCE"]
kernel, whole = treadle.Kernel(source), np.arange(8, dtype=np.float32)
assert kernel.device == "cuda"
kernel.launch(1, 1, whole[1:], whole[2:4], 3, 1)
assert whole.tolist() == [0, 1, 3, 3, 4, 5, 6, 7]

interface = {"data": (whole.ctypes.data, False), "shape": (8,), "typestr": "<f4", "strides": None}
on_device = types.SimpleNamespace(__cuda_array_interface__=interface)
kernel.launch(1, 8, np.ones(8, np.float32), on_device, 2.0, 8)
assert whole.tolist() == [2] * 8

with pytest.raises(treadle.DeviceError, match="cuLaunchKernel failed with CUDA_ERROR_INVALID_VALUE: the stand-in"):
    kernel.launch(2, 1, whole, whole, 1.0, 1)
with pytest.raises(treadle.DeviceError, match="(?s)CUDA_ERROR_INVALID_PTX.*wrong target"):
    treadle.Kernel(treadle.compile(source, "sm_90"))
kernel.write_global("table", np.float32([1, 2]))
assert kernel.read_global("table", "f4").tolist() == [1, 2, 0, 0]
with pytest.raises(treadle.LaunchError, match="no variable other"):
    kernel.read_global("other")

odd = source.replace("@scale", "@odd.name")
clashing = odd + '@"odd_$_name" = addrspace(1) global i32 0'
ptx = treadle.compile(odd, "sm_86").text
unreadable = "\\ufeff" + ptx.replace("ret;", "wgmma.fence.sync.aligned; ret;")  # the driver judges the bodies
for each in (odd, clashing, ptx, unreadable, treadle.parse(ptx)):
    values = np.ones(1, np.float32)
    treadle.Kernel(each, "odd.name").launch(1, 1, values, values, 3, 1)
    assert values[0] == 3
assert ctypes.CDLL("libcuda.so.1").leftovers() == 0
"""


def test_the_calls_that_reach_the_driver(tmp_path):
    oracles.run(
        "gcc",
        "-shared",
        "-fPIC",
        HERE / "stand_in_driver.c",
        "-Wl,-soname,libcuda.so.1",
        "-o",
        tmp_path / "libcuda.so.1",
    )
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(HERE.parent)}
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, HERE / "test_kernel.py"], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
