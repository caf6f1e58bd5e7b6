import numpy as np


def case(large=False):
    return {
        "kernel": "one_hot",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.full(1, -1, "i4"), np.uint8(19)],
        "expected": {0: np.array([524288], "i4")},
        "rtol": 0,
        "atol": 0,
    }
