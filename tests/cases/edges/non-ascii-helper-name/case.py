import numpy as np


def case(large=False):
    return {
        "kernel": "area",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.int32(6), np.full(1, -1, "i4")],
        "expected": {1: np.array([36], "i4")},
        "rtol": 0,
        "atol": 0,
    }
