import numpy as np


def case(large=False):
    rng = np.random.default_rng(108)
    n, size, threads = (1 << 23, 1 << 21, 256) if large else (2000, 333, 64)
    depth = 3
    offsets = np.concatenate([[0], np.cumsum(rng.integers(0, 12, n))]).astype(np.int32)
    edges = rng.integers(0, n, offsets[-1], np.int32)
    order = rng.permutation(n).astype(np.int32)
    frontier, earlier = order[:size].copy(), order[size : size + n // 5]
    level = np.full(n, -1, np.int32)
    level[earlier] = rng.integers(0, depth, len(earlier))
    level[frontier] = depth
    paths = np.where(level >= 0, rng.integers(1, 1 << 33, n), 0).astype(np.uint64)
    expected = {}
    if not large:  # the order of the next frontier is unspecified, so only its size is checked
        new_level, new_paths = level.copy(), paths.copy()
        for u in frontier:
            for v in edges[offsets[u] : offsets[u + 1]]:
                if level[v] < 0:
                    new_level[v] = depth + 1
                    new_paths[v] += paths[u]
        expected = {5: new_level, 6: new_paths, 8: np.int32([(new_level == depth + 1).sum()])}
    return {
        "kernel": "bfs_step",
        "grid": (-(-size // threads), 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            offsets,
            edges,
            frontier,
            np.int32(size),
            np.int32(depth),
            level,
            paths,
            np.full(n, 0x5A5A5A5A, np.int32),
            np.zeros(1, np.int32),
        ],
        "expected": expected,
        "rtol": 0.0,
        "atol": 0.0,
    }
