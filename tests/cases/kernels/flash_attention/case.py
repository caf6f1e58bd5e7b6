import numpy as np


def case(large=False):
    rng = np.random.default_rng(106)
    heads, seq, threads = (128, 2048, 128) if large else (2, 43, 32)
    q, k, v = (rng.standard_normal((heads, seq, 32), np.float32) for _ in range(3))
    scale = np.float32(32**-0.5)
    expected = {}
    if not large:
        scores = q.astype(np.float64) @ k.transpose(0, 2, 1) * scale
        weights = np.tril(np.exp(scores))
        total = weights.sum(2)
        expected = {3: (weights @ v / total[..., None]).astype(np.float32), 4: np.log(total).astype(np.float32)}
    return {
        "kernel": "flash_attention",
        "grid": (-(-seq // threads), heads, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            q,
            k,
            v,
            np.full(q.shape, np.nan, np.float32),
            np.full((heads, seq), np.nan, np.float32),
            np.int32(seq),
            scale,
        ],
        "expected": expected,
        "rtol": 5e-6,
        "atol": 3e-6,
    }
