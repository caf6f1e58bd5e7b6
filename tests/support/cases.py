"""The kernels with known answers in tests/cases, and how to run one."""

import runpy

import numpy as np
import pytest

import treadle
from support.oracles import CASES, tool

KERNELS = sorted(path.parent for path in CASES.glob("kernels/*/case.py"))
EDGES = sorted(path.parent for path in CASES.glob("edges/*/case.py"))
OPENCL = sorted(path.parent for path in CASES.glob("opencl/*/case.py"))
DEVICES = ["sim", pytest.param("cuda", marks=pytest.mark.gpu)]
EVERY_DEVICE = [*DEVICES, "opencl"]


def ready(device):
    """The device's name, once what it needs is known to be installed."""
    if device == "opencl":
        tool("poclcc")
    return device


def load_case(folder, **options):
    return runpy.run_path(str(folder / "case.py"))["case"](**options)


def arguments_of(case):
    pointers = case.get("pointers", {})
    given = [treadle.Local(arg[1]) if isinstance(arg, tuple) else arg for arg in case["args"]]
    return [treadle.Struct(arg, **pointers[at]) if at in pointers else arg for at, arg in enumerate(given)]


def check_case(source, folder, device="sim"):
    """Runs a module or a program on a folder's inputs, and compares what it gives with the known answers."""
    case = load_case(folder)
    kernel = treadle.Kernel(source, case["kernel"], device=ready(device))
    kernel.launch(case["grid"], case["block"], *arguments_of(case), shared=case["shared"])
    assert case["expected"]
    for key, expected in case["expected"].items():
        got = case["pointers"][key[0]][key[1]] if isinstance(key, tuple) else case["args"][key]
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(got.astype(float), expected.astype(float), case["rtol"], case["atol"])
        else:
            np.testing.assert_array_equal(got, expected)
