import numpy as np


def case(large=False):
    rng = np.random.default_rng(104)
    n, blocks, threads = (1 << 28, 1056, 256) if large else (13005, 3, 192)
    data = np.minimum(rng.integers(0, 256, n, np.uint8), rng.integers(0, 256, n, np.uint8))
    bins = rng.integers(0, 100, 256, np.uint32)  # accumulated into
    expected = {} if large else {2: (bins + np.bincount(data, minlength=256)).astype(np.uint32)}
    return {
        "kernel": "histogram_atomic",
        "grid": (blocks, 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [data, np.uint64(n), bins],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
