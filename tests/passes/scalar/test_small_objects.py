"""Indices into shared memory, whose constants go to the accesses though the sums may wrap."""

import re

import numpy as np
import pytest

from support.simulating import compiled_alike, cuda_kernel

FILL = "__shared__ unsigned s[256]; for (int i = t; i < 256; i += 32) s[i] = i * i; __syncthreads();"


def addresses(ptx, space):
    return set(re.findall(rf"ld\.{space}\S* [^\[]*\[([^+\]]+)", ptx))


@pytest.mark.parametrize(
    ("index", "n"),
    [
        ("unsigned(t + n) + @", -40),  # without its constant, the index is just below 2^32
        ("t + n + @", -40),
        ("unsigned(t + n) - @", 64),
        ("(unsigned(t + n) + @) * 2", -40),
        ("((t & 7u) + @) << 1", 0),
        ("((t & 7u) + @ * 8) >> 2", 0),
        ("(unsigned(t + n) + @ * 4) & -4", -160),
    ],
)
def test_neighbours_share_one_address(index, n):
    loads = " ^ ".join(f"s[{index.replace('@', str(constant))}]" for constant in (40, 44, 50))
    assert len(addresses(compiled_alike(cuda_kernel(f"{FILL} out[t] = {loads};"), [np.int32(n)]), "shared")) == 1


def test_in_global_memory_an_index_that_may_wrap_stays_whole():
    ptx = compiled_alike(cuda_kernel("unsigned i = t + n; out[t] = out[i + 80] * out[i + 90];"), [np.int32(-40)])
    assert len(addresses(ptx, "global")) == 2


@pytest.mark.parametrize("type", ["int", "unsigned"])
@pytest.mark.parametrize(
    "index", ["t - i + 9", "n * 3 - (t + i)", "(t + i) * 2 - i + 1", "i + t - i", "2 * t - (i - 9)"]
)
def test_an_index_that_is_parted_by_its_loop_keeps_its_value(type, index):
    loop = f"#pragma unroll 2 | for ({type} i = 0; i < n - 9; i++) sum = sum * 3 + s[{index}];"
    compiled_alike(cuda_kernel(f"{FILL} unsigned sum = 0; | {loop} out[t] = sum;"), [np.int32(16)])
