import numpy as np


def case(large=False):
    rng = np.random.default_rng(121)
    batch, rows, cols, pad = (4, 4096, 4096, 0) if large else (2, 45, 70, 3)
    x = rng.random((batch, rows, cols + pad), np.float32)
    out = np.full((batch, cols, rows + pad), -777.0, np.float32)  # the padding must keep this value
    expected = {}
    if not large:
        expected = {1: out.copy()}
        expected[1][:, :, :rows] = x[:, :, :cols].transpose(0, 2, 1)
    return {
        "kernel": "transpose_padded",
        "grid": (-(-cols // 32), -(-rows // 32), batch),
        "block": (32, 8, 1),
        "shared": 0,
        "args": [x, out, *map(np.int32, (rows, cols, cols + pad, rows + pad))],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
