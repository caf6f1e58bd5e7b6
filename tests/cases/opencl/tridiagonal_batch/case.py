import numpy as np


def case(large=False):
    rng = np.random.default_rng(132)
    planes, size, lines, threads = (256, 128, 1024, 128) if large else (3, 23, 75, 32)
    shape = (planes, size, lines)
    lower, upper, rhs = (2 * rng.random(shape, np.float32) - 1 for _ in range(3))
    diagonal = 2.5 + rng.random(shape, np.float32)
    expected = {}
    if not large:
        a, b, c, d = (v.transpose(0, 2, 1)[..., None].astype(np.float64) for v in (lower, diagonal, upper, rhs))
        x = np.linalg.solve(a * np.eye(size, k=-1) + b * np.eye(size) + c * np.eye(size, k=1), d)
        expected = {5: x[..., 0].transpose(0, 2, 1).astype(np.float32, order="C")}
    return {
        "kernel": "tridiagonal_batch",
        "grid": (-(-lines // threads), planes, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            lower,
            diagonal,
            upper,
            rhs,
            np.full(shape, np.nan, np.float32),
            np.full(shape, np.nan, np.float32),
            *map(np.int32, (size, lines, lines, 1, size * lines)),
        ],
        "expected": expected,
        "rtol": 1e-6,
        "atol": 3e-7,
    }
