import numpy as np

MASK = 0xFFFFFFFF


def philox(x, k0, k1):
    for _ in range(10):
        p, q = 0xD2511F53 * x[0], 0xCD9E8D57 * x[2]
        x = (q >> 32 ^ x[1] ^ k0, q & MASK, p >> 32 ^ x[3] ^ k1, p & MASK)
        k0, k1 = k0 + 0x9E3779B9 & MASK, k1 + 0xBB67AE85 & MASK
    return x


def case(large=False):
    quads, groups, threads = (1 << 24, 4224, 256) if large else (555, 3, 64)
    seed, offset, stream, mean, deviation = 0x0123456789ABCDEF, (1 << 32) - 200, 0xF00DCAFE, 0.25, 0.5
    expected = {}
    if not large:
        assert philox((0, 0, 0, 0), 0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)  # the published vector
        rotated = (stream << 13 | stream >> 19) & MASK
        raw = np.uint32(
            [
                philox((c & MASK, c >> 32, stream, rotated), seed & MASK, seed >> 32)
                for c in range(offset, offset + quads)
            ]
        )
        u = ((raw >> 9) + 0.5) / 2**23
        z = np.sqrt(-2 * np.log(u[:, ::2])) * np.exp(2j * np.pi * u[:, 1::2])
        expected = {5: raw, 6: (mean + deviation * z.view(np.float64)).astype(np.float32)}
    return {
        "kernel": "philox_normal",
        "grid": (groups, 1, 1),
        "block": (threads, 1, 1),
        "shared": 0,
        "args": [
            np.uint64(seed),
            np.uint64(offset),
            np.uint32(stream),
            np.float32(mean),
            np.float32(deviation),
            np.full((quads, 4), 0x5A5A5A5A, np.uint32),
            np.full((quads, 4), np.nan, np.float32),
            np.uint32(quads),
        ],
        "expected": expected,
        "rtol": 2e-6,
        "atol": 2e-6,
    }
