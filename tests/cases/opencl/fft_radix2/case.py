import numpy as np


def case(large=False):
    rng = np.random.default_rng(129)
    batch, points = (65536, 512) if large else (5, 128)
    signal = rng.standard_normal((batch, points, 2), np.float32)
    scale = np.float32(points**-0.5)
    expected = {}
    if not large:
        spectrum = np.fft.fft(signal.astype(np.float64) @ [1, 1j]) * scale
        expected = {0: np.stack([spectrum.real, spectrum.imag], 2).astype(np.float32)}
    return {
        "kernel": "fft_radix2",
        "grid": (batch, 1, 1),
        "block": (points // 2, 1, 1),
        "shared": 0,
        "args": [signal, np.int32(-1), scale],
        "expected": expected,
        "rtol": 2e-6,
        "atol": 3e-6,
    }
