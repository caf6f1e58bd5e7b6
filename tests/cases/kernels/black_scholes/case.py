import math

import numpy as np


def case(large=False):
    rng = np.random.default_rng(107)
    n, blocks, threads = (1 << 25, 4224, 256) if large else (1201, 4, 128)
    inputs = [rng.uniform(lo, hi, n).astype(np.float32) for lo, hi in ((0.5, 3), (0.5, 3), (0.25, 10), (0.1, 0.6))]
    rate = np.float32(0.03)
    expected = {}
    if not large:
        s, k, t, vol = (a.astype(np.float64) for a in inputs)
        cdf = np.vectorize(lambda x: 0.5 * math.erfc(-x / math.sqrt(2)))
        d1 = (np.log(s / k) + (rate + vol**2 / 2) * t) / (vol * np.sqrt(t))
        d2 = d1 - vol * np.sqrt(t)
        discounted = k * np.exp(-rate * t)
        vega = s * np.sqrt(t / (2 * np.pi)) * np.exp(-(d1**2) / 2)
        expected = {
            5: (s * cdf(d1) - discounted * cdf(d2)).astype(np.float32),
            6: (discounted * cdf(-d2) - s * cdf(-d1)).astype(np.float32),
            7: np.stack([cdf(d1), vega], 1).astype(np.float32),
        }
    outputs = [np.full(shape, np.nan, np.float32) for shape in (n, n, (n, 2))]
    return {
        "kernel": "black_scholes",
        "grid": (blocks, 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [*inputs, rate, *outputs, np.int32(n)],
        "expected": expected,
        "rtol": 5e-6,
        "atol": 3e-6,
    }
