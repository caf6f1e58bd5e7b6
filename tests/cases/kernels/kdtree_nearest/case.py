import numpy as np


def build(points, axis=0):
    if len(points) < 2:
        return points
    points = points[np.argsort(points[:, axis], kind="stable")]
    mid = len(points) // 2
    return np.vstack([build(points[:mid], 1 - axis), points[mid : mid + 1], build(points[mid + 1 :], 1 - axis)])


def case(large=False):
    rng = np.random.default_rng(115)
    count, n, threads = (127, 1 << 22, 128) if large else (53, 150, 64)  # shallow: the stack is 1 KiB by default
    points = build(rng.integers(-(10**6), 10**6, (count, 2), np.int32))
    queries = rng.integers(-(10**6), 10**6, (n, 2), np.int32)
    expected = {}
    if not large:
        distance = ((queries[:, None].astype(np.int64) - points) ** 2).sum(2)
        expected = {4: distance.argmin(1).astype(np.int32), 5: distance.min(1)}
    return {
        "kernel": "kdtree_nearest",
        "grid": (-(-n // threads), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            points,
            np.int32(count),
            queries,
            np.int32(n),
            np.full(n, 0x5A5A5A5A, np.int32),
            np.full(n, -1, np.int64),
        ],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
