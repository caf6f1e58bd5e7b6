import numpy as np


def case(large=False):
    rng = np.random.default_rng(122)
    width, height = (8192, 4096) if large else (43, 21)
    image = rng.integers(0, 256, (height, width, 4), np.uint8)
    amount = np.float32([0.5, 0.75, 1.5, 1.0])
    expected = {}
    if not large:
        padded = np.pad(image.astype(np.float64), ((2, 2), (2, 2), (0, 0)), mode="edge")
        taps = np.array([1, 4, 6, 4, 1]) / 16
        blurred = np.lib.stride_tricks.sliding_window_view(padded, (5, 5), (0, 1)) @ taps @ taps
        sharp = np.clip(np.rint(image + amount * (image - blurred)), 0, 255).astype(np.uint8)
        sharp[..., 3] = image[..., 3]
        expected = {1: sharp}
    return {
        "kernel": "unsharp_rgba",
        "grid": (-(-width // 16), -(-height // 8), 1),
        "block": (16, 8, 1),
        "shared": 0,
        "args": [image, np.full(image.shape, 0x5A, np.uint8), amount, np.int32(width), np.int32(height)],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
