import numpy as np


def case(large=False):
    rng = np.random.default_rng(102)
    n, blocks, threads = (1 << 27, 1056, 256) if large else (9003, 5, 128)
    x = rng.random(n, np.float32)
    expected = {}
    if not large:
        i = np.arange(n)
        owner = np.where(i < n - n % 4, i // 4 % (blocks * threads) // threads, 0)
        partial = np.bincount(owner, x.astype(np.float64), blocks)
        expected = {2: partial.astype(np.float32), 3: np.zeros(1, np.uint32), 4: np.float32([partial.sum()])}
    return {
        "kernel": "reduce_shuffle",
        "grid": (blocks, 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            x,
            np.int32(n),
            np.full(blocks, np.nan, np.float32),
            np.zeros(1, np.uint32),
            np.full(1, np.nan, np.float32),
        ],
        "expected": expected,
        "rtol": 1e-6,
        "atol": 0.0,
    }
