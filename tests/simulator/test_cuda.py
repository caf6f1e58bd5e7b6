"""Correct CUDA kernels, built by nvcc, give the right answers and draw no report."""

import functools
import math
from pathlib import Path

import numpy as np
import pytest

import treadle
from support.oracles import llvm_print, nvcc_ptx
from treadle.formats.llvm.printer import print_module

IN = np.arange(128, dtype="i4")
FIBONACCI = np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34])
ANSWERS = {
    "tiles_of_eight": IN.reshape(-1, 8).sum(1).repeat(8),
    "shuffle_in_each_arm": np.where(IN & 1, 127 - (IN ^ 1), (IN ^ 1) * 3),
    "lanes_come_together_after_a_loop": 32 + (IN > 0),
    "peers_count_once": np.bincount(IN % 3, IN, 128),
    "votes_of_a_block": np.repeat([22 * 4 + 2, 21 * 4 + 1], 64),
    "volatile_last_warp": np.bincount(IN // 64, IN, 128),
    "product_by_compare_and_swap": (IN == 0) * (3**4 - 1),
    "recursion": FIBONACCI[IN % 9] * 1000 + 2 * FIBONACCI[IN % 9 + 1] - 1,
    "virtual_calls": np.where(IN % 2, IN, IN * IN),
    "heap": IN % 4 + 1,
    "wide_division": -(IN * 1024 // (3 + IN % 64)),
}


@functools.cache
def module():
    return treadle.parse(nvcc_ptx(Path(__file__).with_name("features.cu"), "-lineinfo"))


def launch(kernel):
    out = np.zeros(128, "i4")
    kernel.launch(2, 64, out, IN)
    return out


def load(name):
    return treadle.Kernel(module(), name, device="sim")


@pytest.mark.parametrize("name", ANSWERS)
def test_answer(name):
    assert launch(load(name)).tolist() == ANSWERS[name].tolist()


def test_variables_last_between_launches_and_not_between_loads():
    kernel = load("counts_launches")
    assert [launch(each)[0] for each in (kernel, kernel, load("counts_launches"))] == [1, 2, 1]


def test_printf(capsys):
    launch(load("prints"))
    assert capsys.readouterr().out == (
        "0|0   |+0.00|0|00000|none|ab|a| 0.000e+00|0|  0|-56|100%\n"
        "-1|1   |+0.33|0xff|-0007|one|ab|b| 1.234e+03|1e-05|  1|-55|100%\n"
    )


def test_math_library():
    x, out = np.arange(1, 129) / 8, np.zeros((17, 128))
    load("mathematics").launch(2, 64, out, x)
    common = [np.exp(x), np.log(x), x**1.5, list(map(math.gamma, x)), np.cbrt(x), np.arctan(x)]
    erf = list(map(math.erf, x))
    np.testing.assert_allclose(out[:9], [np.sin(x * 1e9), *common, np.fmod(1e20, x), erf], rtol=1e-14)
    np.testing.assert_allclose(out[9:], [np.cos(x * 65536), *common, erf], rtol=1e-6)


def test_module_is_valid_for_llvm_and_is_left_unchanged():
    before = print_module(module())
    launch(load("virtual_calls"))
    assert print_module(module()) == before
    assert "ptx_kernel" in llvm_print(before)
