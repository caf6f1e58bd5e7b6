"""Random kernels give the same answers unoptimised and as -O3 PTX."""

import os

import numpy as np
import pytest

import treadle
from support.optimising import gpu, parsed, run_passes
from support.random_cuda import random_cuda_ir
from support.random_kernels import BLOCKS, INPUTS, OWN, THREADS, random_kernel

CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150")) // 20


def answers(source, seed, records=0):
    numbers = np.random.default_rng(seed)
    given = numbers.integers(-(2**31), 2**31, INPUTS, np.int32) >> numbers.integers(0, 31, INPUTS, np.int32)
    out = numbers.integers(0, 100, BLOCKS * THREADS * OWN, np.int32)
    scalars = [np.int32(numbers.integers(32)), *(np.void(numbers.bytes(24)) for _ in range(records))]
    treadle.Kernel(source, "k", device="sim").launch(BLOCKS, THREADS, given, out, *scalars)
    return out


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(CASES))
def test_random_kernels_keep_their_answers(seed):
    text = random_kernel(seed)
    run_passes(parsed(text), "O3", gpu())  # verifies after each pass
    np.testing.assert_array_equal(answers(treadle.compile(text, target="sm_90"), seed), answers(parsed(text), seed))


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(CASES))
def test_random_cuda_keeps_its_answers(seed):
    text = random_cuda_ir(seed)
    run_passes(parsed(text), "O3", gpu())
    found = answers(treadle.compile(text, target="sm_90"), seed, 2)
    np.testing.assert_array_equal(found, answers(parsed(text), seed, 2))
