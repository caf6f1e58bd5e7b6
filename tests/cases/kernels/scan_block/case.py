import numpy as np


def case(large=False):
    rng = np.random.default_rng(103)
    n, threads = (1 << 26, 256) if large else (2777, 128)
    tile = 4 * threads
    blocks = -(-n // tile)
    x = rng.integers(-1000, 1000, n, np.int32)
    expected = {}
    if not large:
        tiles = np.pad(x, (0, blocks * tile - n)).reshape(blocks, tile)
        inclusive = np.cumsum(tiles, axis=1, dtype=np.int32)
        expected = {1: (inclusive - tiles).ravel()[:n], 2: inclusive[:, -1].copy()}
    return {
        "kernel": "scan_block",
        "grid": (blocks, 1, 1),
        "block": (threads, 1, 1),
        "shared": 4 * (tile + tile // 32),
        "args": [x, np.full(n, 0x5A5A5A5A, np.int32), np.full(blocks, 0x5A5A5A5A, np.int32), np.int32(n)],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
