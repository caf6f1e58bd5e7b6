import numpy as np


def case(large=False):
    rng = np.random.default_rng(131)
    rows, cols, threads = (16384, 4096, 256) if large else (9, 203, 64)
    x = 100 + rng.standard_normal((rows, cols), np.float32)  # overflows unless the maximum is subtracted
    lengths = rng.integers(1, cols + 1, rows, np.int32)
    lengths[:2] = 1, cols
    temperature = 0.75
    expected = {}
    if not large:
        e = np.exp(x.astype(np.float64) / temperature) * (np.arange(cols) < lengths[:, None])
        expected = {2: (e / e.sum(1, keepdims=True)).astype(np.float32)}
    return {
        "kernel": "softmax_rows",
        "grid": (rows, 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [x, lengths, np.full(x.shape, np.nan, np.float32), np.int32(cols), np.float32(temperature)],
        "expected": expected,
        "rtol": 4e-6,
        "atol": 0.0,
    }
