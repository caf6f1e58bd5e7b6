import numpy as np


def case(large=False):
    rng = np.random.default_rng(105)
    rows, cols, threads = (16384, 4096, 256) if large else (7, 458, 96)
    x, residual = ((rng.standard_normal((rows, cols), np.float32) + 0.5).astype(np.float16) for _ in range(2))
    gamma = rng.uniform(0.5, 1.5, cols).astype(np.float16)
    beta = rng.uniform(-0.5, 0.5, cols).astype(np.float16)
    eps = 1e-2
    expected = {}
    if not large:
        h = (x + residual).astype(np.float64)  # the sum is rounded to half first
        mean = h.mean(1, keepdims=True)
        rstd = 1 / np.sqrt(h.var(1, keepdims=True) + eps)
        expected = {
            4: ((h - mean) * rstd * gamma + beta).astype(np.float16),
            5: np.hstack([mean, rstd]).astype(np.float32),
        }
    return {
        "kernel": "layernorm_half",
        "grid": (rows, 1, 1),
        "block": (threads, 1, 1),
        "shared": 2 * cols,
        "args": [
            x,
            residual,
            gamma,
            beta,
            np.full((rows, cols), np.nan, np.float16),
            np.full((rows, 2), np.nan, np.float32),
            np.int32(cols),
            np.float32(eps),
        ],
        "expected": expected,
        "rtol": 1e-3,
        "atol": 2e-6,  # one unit in the last place of a half
    }
