import numpy as np


def case(large=False):
    rng = np.random.default_rng(125)
    rows, cols, groups = (1 << 21, 1 << 21, 8448) if large else (141, 173, 4)
    lengths = rng.geometric(1 / 16, rows) - 1  # some rows empty, a few long
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    columns = rng.integers(0, cols, offsets[-1], np.int32)
    values, x, y = (rng.standard_normal(size) for size in (offsets[-1], cols, rows))
    alpha, beta = np.float64([1.5, -0.3])
    expected = {}
    if not large:
        dense = np.zeros((rows, cols))
        np.add.at(dense, (np.repeat(np.arange(rows), lengths), columns), values)
        expected = {7: alpha * dense @ x + beta * y}
    return {
        "kernel": "spmv_csr",
        "grid": (groups, 1, 1),
        "block": (128, 1, 1),
        "shared": 0,
        "args": [np.int32(rows), offsets, columns, values, x, alpha, beta, y],
        "expected": expected,
        "rtol": 1e-14,
        "atol": 2e-14,
    }
