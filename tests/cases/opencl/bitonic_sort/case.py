import numpy as np


def case(large=False):
    rng = np.random.default_rng(123)
    n, threads = (1 << 25, 256) if large else (421, 64)
    keys = rng.standard_normal(n, np.float32)
    keys[::7] = keys[0]  # ties
    expected = {}
    if not large:
        order = np.lexsort((keys, np.arange(n) // (2 * threads)))
        expected = {0: keys[order], 1: order.astype(np.uint32)}
    return {
        "kernel": "bitonic_sort",
        "grid": (-(-n // (2 * threads)), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [keys, np.full(n, 0x5A5A5A5A, np.uint32), np.uint32(n), ("local", 16 * threads)],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
