import numpy as np


def case(large=False):
    rng = np.random.default_rng(112)
    n, substeps, threads = (1 << 23, 16, 256) if large else (517, 5, 128)
    layout = np.dtype(
        [
            ("count", "i4"),
            ("position", "u8"),
            ("velocity", "u8"),
            ("substeps", "u2"),
            ("walls", "u1"),
            ("dt", "f4"),
            ("gravity", "f4", 3),
            ("half_extent", "f4", 3),
            ("restitution", "f4"),
            ("bounces", "u8"),
        ],
        align=True,
    )
    s = np.zeros(1, layout)
    s[0] = (n, 0, 0, substeps, 1, 0.0625, (0.5, -9.75, 0.25), (1.0, 1.25, 1.5), 0.75, 0)
    s = s[0]
    position = rng.uniform((-0.9, -0.9, -0.9, 0.01), (0.9, 0.9, 0.9, 0.1), (n, 4)).astype(np.float32)
    velocity = rng.uniform((-4, -4, -4, 0), (4, 4, 4, 0.2), (n, 4)).astype(np.float32)
    expected = {}
    if not large:
        p, v, hits = position[:, :3].astype(np.float64), velocity[:, :3].astype(np.float64), np.zeros(n, np.int64)
        limit = s["half_extent"].astype(np.float64) - position[:, 3:]
        for _ in range(substeps):
            v += s["dt"] * (s["gravity"] - velocity[:, 3:] * np.linalg.norm(v, axis=1, keepdims=True) * v)
            p += s["dt"] * v
            assert np.abs(np.abs(p) - limit).min() > 1e-5, "rounding could decide a bounce"
            hit = np.abs(p) > limit
            p, v = np.where(hit, 2 * np.sign(p) * limit - p, p), np.where(hit, -s["restitution"] * v, v)
            hits += hit.sum(1)
        expected = {
            (0, "position"): np.hstack([p, position[:, 3:]]).astype(np.float32),
            (0, "velocity"): np.hstack([v, velocity[:, 3:]]).astype(np.float32),
            (0, "bounces"): hits.astype(np.int32),
        }
    return {
        "kernel": "particles_step",
        "grid": (-(-n // threads), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [s],
        "pointers": {0: {"position": position, "velocity": velocity, "bounces": np.full(n, 0x5A5A5A5A, np.int32)}},
        "expected": expected,
        "rtol": 2e-6,
        "atol": 2e-6,
    }
