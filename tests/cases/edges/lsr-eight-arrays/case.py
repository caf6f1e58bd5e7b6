import numpy as np


def case(large=False):
    return {
        "kernel": "gather",
        "grid": (1, 1, 1),
        "block": (32, 1, 1),
        "shared": 0,
        "args": [*(np.ones(640, "f4") for _ in range(8)), np.full(32, -1, "f4"), np.int64(32), np.int64(10)],
        "expected": {8: np.full(32, 80, "f4")},
        "rtol": 0,
        "atol": 0,
    }
