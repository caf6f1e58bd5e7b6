import numpy as np

ACTIVATIONS = [
    lambda x, p: np.where(x > 0, x, p * x),
    lambda x, p: x / (1 + np.exp(-p * x)),
    lambda x, p: np.clip(x, -p, p),
    lambda x, p: x - p,
    lambda x, p: 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    lambda x, p: np.logaddexp(0, p * x) / p,
]


def case(large=False):
    rng = np.random.default_rng(114)
    n, blocks, threads = (1 << 25, 4224, 256) if large else (901, 3, 128)
    channels, depth = 13, 4
    x = 2 * rng.standard_normal(n, np.float32)
    functions = rng.integers(0, 6, (channels, depth), np.int32)
    functions[[2, 5, 9], [0, 2, 3]] = -1  # chains that end early
    parameters = rng.uniform(0.5, 1.5, (channels, depth)).astype(np.float32)
    stages = np.stack([functions, parameters.view(np.int32)], 2)
    expected = {}
    if not large:
        y = x.astype(np.float64)
        for c in range(channels):
            for f, p in zip(functions[c], parameters[c], strict=False):
                if f < 0:
                    break
                y[c::channels] = ACTIVATIONS[f](y[c::channels], float(p))
        expected = {1: y.astype(np.float32)}
    return {
        "kernel": "activation_table",
        "grid": (blocks, 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [x, np.full(n, np.nan, np.float32), np.int32(n), stages, np.int32(channels), np.int32(depth)],
        "expected": expected,
        "rtol": 3e-6,
        "atol": 2e-6,
    }
