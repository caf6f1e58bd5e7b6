import numpy as np


def case(large=False):
    return {
        "kernel": "lookup",
        "grid": (1, 1, 1),
        "block": (8, 1, 1),
        "shared": 0,
        "args": [np.array([(3 * np.arange(128),)], [("entries", "i4", 128)])[0], np.full(8, -1, "i4")],
        "expected": {1: 3 * np.arange(8, dtype="i4")},
        "rtol": 0,
        "atol": 0,
    }
