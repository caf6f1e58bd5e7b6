import numpy as np


def case(large=False):
    return {
        "kernel": "wide",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.full(8, 9, "u4"), np.uint32(0xFFFFFFFF), np.uint32(2)],
        "expected": {0: np.array([1, 1, 3, 1, 0xFFFFFFFE, 1, 0xFFFFFFFE, 0xFFFFFFFF], "u4")},
        "rtol": 0,
        "atol": 0,
    }
