import numpy as np


def case(large=False):
    rng = np.random.default_rng(126)
    n, features, clusters, copies, threads = (1 << 21, 16, 32, 2048, 128) if large else (301, 5, 11, 2, 64)
    # Multiples of 1/64: distances and sums are exact, whatever the order of the additions.
    points = (rng.integers(-256, 256, (features, n)) / 64).astype(np.float32)
    centres = (rng.integers(-256, 256, (clusters, features)) / 64).astype(np.float32)
    membership = rng.integers(0, clusters, n, np.int32)
    sums = np.zeros((copies, clusters, features), np.float32)
    expected = {}
    if not large:
        best = ((points.T[:, None].astype(np.float64) - centres) ** 2).sum(2).argmin(1)
        totals = sums.copy()
        np.add.at(totals, (np.arange(n) // threads % copies, best), points.T)
        expected = {
            5: best.astype(np.int32),
            6: np.bincount(best, minlength=clusters).astype(np.int32),
            7: totals,
            9: np.int32([(best != membership).sum()]),
        }
    return {
        "kernel": "kmeans_assign",
        "grid": (-(-n // threads), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            points,
            centres,
            np.int32(n),
            np.int32(features),
            np.int32(clusters),
            membership,
            np.zeros(clusters, np.int32),
            sums,
            np.int32(copies),
            np.zeros(1, np.int32),
        ],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
