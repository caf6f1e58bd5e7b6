import numpy as np


def case(large=False):
    return {
        "kernel": "wrap",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.int32(0x12FFFFFE), np.full(1, -1, "i4")],
        "expected": {1: np.array([3], "i4")},
        "rtol": 0,
        "atol": 0,
    }
