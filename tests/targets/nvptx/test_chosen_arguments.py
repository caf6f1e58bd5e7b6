"""A kernel's structure stays in the parameter space when it is chosen from among others that do."""

import numpy as np
import pytest

from support.oracles import assemble
from support.simulating import compiled_alike, cuda_kernel

BEFORE = """struct S { unsigned w[8]; };
__device__ S elsewhere = {{9, 8, 7, 6, 5, 4, 3, 2}};
static __device__ __noinline__ unsigned last(S s) { return s.w[7]; }"""
RECORDS = [np.void(np.arange(start, start + 8, dtype=np.int32).tobytes()) for start in (100, 200, 300)]
SWAPS = "const S *p = &a, *q = &b; for (int i = 0; i < t; i++) { auto r = p; p = q; q = i == 3 ? &c : r; }"


@pytest.mark.parametrize(
    ("body", "copies"),
    [
        ("out[t] = (t & 8 ? a : b).w[t & 7];", 0),
        ("out[t] = (t & 8 ? a : t & 16 ? b : c).w[t & 7];", 0),
        (f"{SWAPS} out[t] = p->w[t & 7] * 3 + q->w[1];", 0),
        ("for (const unsigned *p = a.w; *p < 100 + (t & 7); p++) out[t] += *p;", 0),
        ("out[t] = last(t & 1 ? a : b);", 0),
        ("((S *)out)[t] = t & 1 ? a : b;", 0),
        ("c.w[t & 7] = 0; out[t] = (t & 8 ? a : b).w[t & 7] + c.w[t >> 2];", 1),
        ("b.w[t & 3] = 0; out[t] = (t & 8 ? a : b).w[t & 7];", 2),
        ("(t & 8 ? a : b).w[t & 3] = 0; out[t] = a.w[t & 7] * 3 + b.w[t & 7];", 2),
        ("c.w[t & 3] = 0; out[t] = (t & 8 ? a : b).w[t & 7] * 3 + (t & 16 ? b : c).w[t & 7];", 3),
        ("out[t] = (t & 8 ? a : elsewhere).w[t & 7];", 1),
        ("const S *p = t & 8 ? &a : nullptr; if (t & 8) out[t] = p->w[t & 7]; out[t + 32] = !p;", 1),
    ],
)
def test_an_argument_is_copied_only_if_it_or_one_that_it_meets_must_be(body, copies):
    ptx = compiled_alike(cuda_kernel(body, BEFORE, "S a, S b, S c"), RECORDS)
    assemble(ptx)
    assert ptx.count(".local .align") == copies
