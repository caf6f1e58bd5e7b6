import numpy as np


def trace(origin, direction, spheres, ignore):
    to_centre = spheres[:, :3] - origin[:, None]
    along = (to_centre * direction[:, None]).sum(2)
    gap = spheres[:, 3] ** 2 - (to_centre**2).sum(2) + along**2
    assert np.abs(gap[np.arange(len(spheres)) != ignore[:, None]]).min() > 5e-5, "rounding could decide a hit"
    t = along - np.sqrt(np.abs(gap))
    t[(gap <= 0) | (t <= 0) | (np.arange(len(spheres)) == ignore[:, None])] = np.inf
    return t.min(1), np.where(np.isfinite(t.min(1)), t.argmin(1), -1)


def case(large=False):
    rng = np.random.default_rng(113)
    width, height, count = (3840, 2160, 128) if large else (37, 21, 7)
    spheres = rng.uniform((-2, -1, 3, 0.4), (2, 1, 6, 0.9), (count, 4)).astype(np.float32)
    camera = np.zeros(
        1, [("eye", "f4", 3), ("light", "f4", 3), ("pixel_size", "f4"), ("width", "i4"), ("height", "i4")]
    )
    camera[0] = ((0.125, -0.25, -0.5), (6 / 7, 2 / 7, -3 / 7), 1.1 / width, width, height)
    camera = camera[0]
    expected = {}
    if not large:
        y, x = np.divmod(np.arange(width * height), width)
        size, light, balls = float(camera["pixel_size"]), camera["light"].astype(np.float64), spheres.astype(np.float64)
        rays = np.stack([(x - width / 2) * size, (y - height / 2) * size, np.ones(len(x))], 1)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        t, ids = trace(np.tile(camera["eye"], (len(x), 1)), rays, balls, np.full(len(x), -1))
        hit = ids >= 0
        points = camera["eye"] + rays[hit] * t[hit, None]
        facing = (points - balls[ids[hit], :3]) @ light / balls[ids[hit], 3]
        lit = trace(points, np.tile(light, (len(points), 1)), balls, ids[hit])[1] < 0
        shade = np.zeros(len(x), np.float32)
        shade[hit] = 0.125 + np.maximum(facing, 0) * lit
        expected = {3: shade, 4: ids.astype(np.int16)}
    return {
        "kernel": "ray_spheres",
        "grid": (-(-width // 16), -(-height // 8), 1),
        "block": (16, 8, 1),
        "shared": 0,
        "args": [
            camera,
            spheres,
            np.int32(count),
            np.full(width * height, np.nan, np.float32),
            np.full(width * height, 0x5A5A, np.int16),
        ],
        "expected": expected,
        "rtol": 1e-5,
        "atol": 3e-5,
    }
