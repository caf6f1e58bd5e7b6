import numpy as np


def case(large=False):
    rng = np.random.default_rng(124)
    n = 270336 if large else 103
    position = rng.uniform((-1, -1, -1, 0.5 / n), (1, 1, 1, 2 / n), (n, 4)).astype(np.float32)
    velocity = rng.uniform(-0.1, 0.1, (n, 4)).astype(np.float32)
    dt, softening2, damping = np.float32([0.5, 0.01, 0.995])
    expected = {}
    if not large:
        p, v = position.astype(np.float64), velocity.astype(np.float64)
        d = p[None, :, :3] - p[:, None, :3]
        pull = p[:, 3] * ((d**2).sum(2) + softening2) ** -1.5
        v[:, :3] = (v[:, :3] + dt * (d * pull[..., None]).sum(1)) * damping
        p[:, :3] += dt * v[:, :3]
        expected = {1: p.astype(np.float32), 2: v.astype(np.float32)}
    return {
        "kernel": "nbody",
        "grid": (-(-n // 64), 1, 1),
        "block": (64, 1, 1),
        "shared": 0,
        "args": [position, np.full((n, 4), np.nan, np.float32), velocity, np.int32(n), dt, softening2, damping],
        "expected": expected,
        "rtol": 2e-6,
        "atol": 1e-6,
    }
