"""A dot product in Spindle, on a GPU if there is one, or on the device that is named: sim, cuda or opencl."""

# ruff: noqa: F821 (a kernel's names are Spindle's, and Python never looks them up)
from __future__ import annotations

import sys

import numpy as np
from spindle import kernel


@kernel
def dot(total: float[:], x: float[:], y: float[:], n: int):
    partial = shared(float, 128)
    t = thread_id()
    own = 0.0
    for i in range(block_id() * 128 + t, n, grid_size() * 128):
        own += x[i] * y[i]
    partial[t] = own
    half = 64
    while half > 0:
        barrier()
        if t < half:
            partial[t] += partial[t + half]
        half //= 2
    if t % 128 == 0:
        atomic_add(total, 0, partial[0])


if __name__ == "__main__":
    x, y = np.random.default_rng(0).random((2, 5000), np.float32)
    total = np.zeros(1, np.float32)
    dot[4, 128, *sys.argv[1:]](total, x, y, len(x))
    print(f"Spindle: {total[0]:.2f}, NumPy: {x @ y:.2f}")
    np.testing.assert_allclose(total[0], x @ y, rtol=1e-5)
