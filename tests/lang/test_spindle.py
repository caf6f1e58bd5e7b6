"""The example language."""

# ruff: noqa: F821 (a kernel's names are Spindle's)
from __future__ import annotations

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import treadle
from support.cases import EVERY_DEVICE, ready

EXAMPLES = Path(__file__).parents[2] / "examples"
kernel = runpy.run_path(str(EXAMPLES / "spindle.py"))["kernel"]


@pytest.mark.parametrize("device", EVERY_DEVICE)
def test_the_demo(device):
    subprocess.run([sys.executable, EXAMPLES / "spindle_demo.py", ready(device)], check=True)


def formulae(out: int[:], x: int[:], n: int):
    i = thread_id()
    if i >= n or (i > 0 and not x[i - 1]):
        return
    total = x[i] % 8 + x[i] % -3 * 10 + x[i] // 5 * 100 + (-x[i] >> 1) + int(max(x[i] / 4, 0.5))
    for k in range(i, -1, -2):
        total += k
    out[i] = total


@pytest.mark.parametrize("device", EVERY_DEVICE)
def test_it_computes_as_python_does(device):
    x, got, want = np.arange(-20, 20, dtype="i4"), np.zeros(40, "i4"), np.zeros(40, "i4")
    kernel(formulae)[1, 64, ready(device)](got, x, 40)
    for i in range(64):
        type(formulae)(formulae.__code__, {"thread_id": lambda i=i: i})(want, x.tolist(), 40)
    np.testing.assert_array_equal(got, want)


def test_errors_name_the_python_line():
    def racing(out: int[:]):
        out[0] = thread_id()

    def unknown(out: int[:]):
        out[0] = [1]

    with pytest.raises(treadle.KernelFault, match=rf"test_spindle\.py:{racing.__code__.co_firstlineno + 1}"):
        kernel(racing)[1, 64, "sim"](np.zeros(1, "i4"))
    with pytest.raises(SyntaxError, match="Spindle has no List") as caught:
        kernel(unknown)
    assert caught.value.lineno == unknown.__code__.co_firstlineno + 1
