import numpy as np


def case(large=False):
    return {
        "kernel": "clone",
        "grid": (1, 1, 1),
        "block": (1, 1, 1),
        "shared": 0,
        "args": [np.zeros(1, "i8,f8"), np.array([(9, 2.5)], "i8,f8")],
        "expected": {0: np.array([(9, 2.5)], "i8,f8")},
        "rtol": 0,
        "atol": 0,
    }
