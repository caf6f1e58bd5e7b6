import numpy as np


def case(large=False):
    width, height, limit = (8192, 4096, 1000) if large else (45, 27, 60)
    left, top, step, bailout = -2.013, 0.871, 2.71 / width, 64.0
    view = np.zeros(
        1,
        np.dtype(
            [
                ("width", "i4"),
                ("height", "i4"),
                ("left", "f8"),
                ("top", "f8"),
                ("step", "f8"),
                ("max_iterations", "u2"),
                ("bailout", "f4"),
            ],
            align=True,
        ),
    )
    view[0] = (width, height, left, top, step, limit, bailout)
    expected = {}
    if not large:
        c = left + step * np.arange(width) + 1j * (top - step * np.arange(height)[:, None])
        z, counts, shade = np.zeros_like(c), np.full(c.shape, limit, np.uint16), np.zeros(c.shape, np.float32)
        for n in range(limit):
            z = np.where(counts == limit, z * z + c, 0)
            escaped = np.abs(z) ** 2 > bailout
            counts[escaped] = n
            shade[escaped] = n + 2 - np.log2(np.log2(np.abs(z[escaped])))
        expected = {1: counts, 2: shade}
    return {
        "kernel": "mandelbrot",
        "grid": (-(-width // 16), -(-height // 8), 1),
        "block": (16, 8, 1),
        "shared": 0,
        "args": [view[0], np.full((height, width), 0x5A5A, np.uint16), np.full((height, width), np.nan, np.float32)],
        "expected": expected,
        "rtol": 1e-6,
        "atol": 1e-6,
    }
