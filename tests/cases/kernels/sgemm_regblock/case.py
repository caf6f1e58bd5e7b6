import numpy as np


def case(large=False):
    rng = np.random.default_rng(101)
    m, n, k, pad = (4096, 4096, 4096, 0) if large else (70, 83, 19, 3)
    a = rng.standard_normal((m, k + pad), np.float32)
    b = rng.standard_normal((k, n + pad), np.float32)
    c = rng.standard_normal((m, n + pad), np.float32)
    alpha, beta = 1.25, -0.5
    expected = {}
    if not large:
        out = c.copy()
        out[:, :n] = alpha * (a[:, :k].astype(np.float64) @ b[:, :n]) + beta * c[:, :n]
        expected = {9: out}
    i32, f32 = np.int32, np.float32
    return {
        "kernel": "sgemm_regblock",
        "grid": (-(-n // 64), -(-m // 64), 1),
        "block": (16, 16, 1),
        "shared": 0,
        "args": [i32(m), i32(n), i32(k), f32(alpha), a, i32(k + pad), b, i32(n + pad), f32(beta), c, i32(n + pad)],
        "expected": expected,
        "rtol": 2e-6,
        "atol": 1e-5,
    }
