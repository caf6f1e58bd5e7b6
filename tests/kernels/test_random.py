"""Random kernels give the same answers unoptimised and as -O3 PTX."""

import os

import numpy as np
import pytest

import treadle
from support.optimising import gpu, parsed, run_passes
from support.random_kernels import BLOCKS, INPUTS, OWN, THREADS, random_kernel

CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150")) // 20


def answers(source, seed):
    numbers = np.random.default_rng(seed)
    given = numbers.integers(-(2**31), 2**31, INPUTS, np.int32) >> numbers.integers(0, 31, INPUTS, np.int32)
    out = numbers.integers(0, 100, BLOCKS * THREADS * OWN, np.int32)
    treadle.Kernel(source, "k", device="sim").launch(BLOCKS, THREADS, given, out, np.int32(numbers.integers(32)))
    return out


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(CASES))
def test_random_kernels_keep_their_answers(seed):
    text = random_kernel(seed)
    run_passes(parsed(text), "O3", gpu())  # verifies after each pass
    np.testing.assert_array_equal(answers(treadle.compile(text, target="sm_90"), seed), answers(parsed(text), seed))
