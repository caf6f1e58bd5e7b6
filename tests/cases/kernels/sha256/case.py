import hashlib

import numpy as np


def case(large=False):
    rng = np.random.default_rng(109)
    n, threads = (1 << 21, 128) if large else (75, 32)
    messages = rng.integers(0, 1 << 32, (n, 32), np.uint32)
    lengths = rng.integers(0, 129, n, np.int32)
    lengths[:8] = 0, 1, 55, 56, 63, 64, 119, 120  # where the padding changes shape
    expected = {}
    if not large:
        digests = b"".join(hashlib.sha256(m.tobytes()[:k]).digest() for m, k in zip(messages, lengths, strict=False))
        expected = {3: np.frombuffer(digests, np.uint32).reshape(n, 8).copy()}
    return {
        "kernel": "sha256",
        "grid": (-(-n // threads), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [messages, np.int32(32), lengths, np.full((n, 8), 0x5A5A5A5A, np.uint32), np.int32(n)],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
