import numpy as np


def case(large=False):
    return {
        "kernel": "curve",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.float64(2), np.full(1, -1.0)],
        "expected": {1: np.array([np.exp(2) + np.log(2) + np.sin(2)])},
        "rtol": 1e-14,
        "atol": 0,
    }
