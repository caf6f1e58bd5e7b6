import numpy as np


def case(large=False):
    rng = np.random.default_rng(110)
    n, threads = (1 << 22, 128) if large else (301, 64)
    a, b, c = (rng.integers(0, 1 << 64, (limbs, n), np.uint64) for limbs in (4, 4, 8))
    ones = (1 << 64) - 1
    a[:, 0] = b[:, 0] = c[:, 0] = c[:, 1] = ones  # carries that run the whole length
    a[:, 1] = b[:, 1] = 1, 0, 0, 0
    a[:, 2] = 0
    expected = {}
    if not large:
        x, y, z = (sum(limb.astype(object) << 64 * i for i, limb in enumerate(v)) for v in (a, b, c))
        total = x * y + z
        expected = {
            3: np.array([total >> 64 * i & ones for i in range(8)]).astype(np.uint64),
            4: (total >> 512).astype(np.uint8),
        }
    return {
        "kernel": "bignum_muladd",
        "grid": (-(-n // threads), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [a, b, c, np.full((8, n), 0x5A5A5A5A5A5A5A5A, np.uint64), np.full(n, 0x5A, np.uint8), np.int32(n)],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
