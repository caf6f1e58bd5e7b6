import numpy as np


def case(large=False):
    return {
        "kernel": "leftover",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.float32(2**30), np.float32(7), np.full(1, -1, "f4")],
        "expected": {2: np.array([1.0], "f4")},
        "rtol": 0,
        "atol": 0,
    }
