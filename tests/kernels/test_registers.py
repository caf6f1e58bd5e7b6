"""Local arrays and structures end up in registers, and the kernels still give their answers."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

import treadle
from support.cases import KERNELS
from support.oracles import clang_cuda

SOURCE = Path(__file__).with_name("registers.cu").read_text()


@functools.cache
def compiled():
    text = clang_cuda(SOURCE, "-O2", "-Xclang", "-disable-llvm-passes")
    return treadle.parse(text), treadle.compile(text, target="sm_90")


def test_nothing_is_left_in_local_memory():
    """But for the read of a[5] that `bounded_twice` makes if n is over 5, which must still be there to report."""
    kernels = {text.partition("(")[0]: text for text in compiled()[1].text.split(".entry ")}
    assert re.findall(r"(?:ld|st)\.local", kernels.pop("bounded_twice")) == ["ld.local"]
    assert not any(".local" in text for text in kernels.values())


@pytest.mark.parametrize("name", re.findall(r"(?m)^KERNEL\((\w+)\)", SOURCE))
def test_the_answers_are_those_of_the_unoptimised_kernel(name):
    given = np.random.default_rng(0).integers(0, 8, 16 * 32).astype(np.float32)
    answers = [np.zeros(32, np.float32), np.ones(32, np.float32)]
    for source, out in zip(compiled(), answers, strict=True):
        treadle.Kernel(source, name, device="sim").launch(1, 32, given, out, np.int32(3))
    np.testing.assert_allclose(*answers, rtol=1e-6)


@pytest.mark.parametrize("name", ["bignum_muladd", "ray_spheres", "scan_block", "sgemm_regblock"])
def test_real_kernels_use_no_local_memory(name):
    [folder] = [each for each in KERNELS if each.name == name]
    assert ".local" not in treadle.compile(folder / "O0.ll", target="sm_90").text
