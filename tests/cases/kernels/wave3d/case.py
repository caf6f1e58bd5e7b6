import numpy as np


def case(large=False):
    rng = np.random.default_rng(116)
    nx, ny, nz, pitch, slab = (392, 392, 264, 400, 32) if large else (45, 18, 17, 48, 5)
    now, before = rng.random((nz, ny, pitch)), rng.random((nz, ny, pitch))
    speed = 1 + rng.random((nz, ny, pitch), np.float32)
    after = np.full((nz, ny, pitch), -777.0)  # the halo must keep this value
    courant = 0.2
    expected = {}
    if not large:
        weight = [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]
        laplacian = sum(weight[abs(r)] * np.roll(now, r, axis) for axis in range(3) for r in range(-4, 5))
        inner = np.s_[4:-4, 4:-4, 4 : nx - 4]
        out = after.copy()
        out[inner] = (2 * now - before + (courant * speed.astype(np.float64)) ** 2 * laplacian)[inner]
        expected = {3: out}
    return {
        "kernel": "wave3d",
        "grid": (-(-(nx - 8) // 32), -(-(ny - 8) // 4), -(-(nz - 8) // slab)),
        "block": (32, 4, 1),
        "shared": 0,
        "args": [now, before, speed, after, *map(np.int32, (nx, ny, nz, pitch, slab)), np.float64(courant)],
        "expected": expected,
        "rtol": 1e-14,
        "atol": 1e-14,
    }
