import numpy as np


def case(large=False):
    rng = np.random.default_rng(111)
    batch, rows, cols = (8, 16384, 8192) if large else (2, 23, 1104)
    w = rng.integers(-128, 128, (rows, cols), np.int8)
    x = rng.integers(-128, 128, (batch, cols), np.int8)
    bias = rng.integers(-50000, 50000, rows, np.int32)
    multiplier = rng.integers(1 << 30, 1 << 31, rows, np.int32)
    shift = rng.integers(40, 44, rows, np.uint8)
    x_zero, y_zero = -7, -11
    expected = {}
    if not large:
        acc = (x.astype(np.int64) - x_zero) @ w.T + bias
        s = shift.astype(np.int64)
        y = np.clip(((acc * multiplier + (1 << (s - 1))) >> s) + y_zero, -128, 127)
        expected = {5: acc.astype(np.int32), 6: y.astype(np.int8)}
    return {
        "kernel": "gemv_int8",
        "grid": (-(-rows // 4), batch, 1),
        "block": (32, 4, 1),
        "shared": 0,
        "args": [
            w,
            x,
            bias,
            multiplier,
            shift,
            np.full((batch, rows), 0x5A5A5A5A, np.int32),
            np.full((batch, rows), 0x5A, np.int8),
            np.int32(rows),
            np.int32(cols),
            np.int16(x_zero),
            np.int8(y_zero),
        ],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
