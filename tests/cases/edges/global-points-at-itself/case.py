import numpy as np


def case(large=False):
    return {
        "kernel": "follow",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.full(1, -1, "i8")],
        "expected": {0: np.array([77], "i8")},
        "rtol": 0,
        "atol": 0,
    }
