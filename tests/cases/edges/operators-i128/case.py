import itertools

import numpy as np

WIDTH = 128
MASK, LEAST, MOST = (1 << WIDTH) - 1, -(1 << WIDTH - 1), (1 << WIDTH - 1) - 1


def signed(x):
    return (x - LEAST & MASK) + LEAST


def results(a, b):
    sa, sb, n = signed(a), signed(b), b % WIDTH
    d = 1 if b == 0 or (sa, sb) == (LEAST, -1) else b
    quotient = abs(sa) // abs(signed(d)) * (1 if (sa < 0) == (signed(d) < 0) else -1)
    return [
        a + b,
        a - b,
        a * b,
        a // d,
        a % d,
        quotient,
        sa - quotient * signed(d),
        a // 7,
        abs(sa) // 4 * (-1 if sa < 0 else 1),
        abs(sa) % 7 * (-1 if sa < 0 else 1),
        a << n,
        a >> n,
        sa >> n,
        a < b,
        -(sa < sb),
        min(sa, sb),
        max(a, b),
        abs(sa),
        max(LEAST, min(MOST, sa + sb)),
        max(0, a - b),
        a.bit_count(),
        WIDTH - a.bit_length(),
        (a & -a).bit_length() - 1 if a else WIDTH,
        a << n | b >> WIDTH - n,
        sa * sb != signed(sa * sb & MASK),
    ]


def case(large=False):
    values = [v & MASK for v in (0, 1, 2, 7, -1, -2, -7, LEAST, LEAST + 1, MOST, MASK // 3, MASK // 5 * 4)]
    pairs = list(itertools.product(values, repeat=2))

    def words(numbers):
        return np.array([divmod(n % (1 << 128), 1 << 64)[::-1] for n in numbers], "u8").ravel()

    expected = words(signed(r & MASK) for pair in pairs for r in results(*pair))
    a, b = (words(pair[i] | ~MASK * (k % 2) for k, pair in enumerate(pairs)) for i in (0, 1))
    return {
        "kernel": "operators",
        "grid": (1, 1, 1),
        "block": (len(pairs), 1, 1),
        "shared": 0,
        "args": [a, b, np.full_like(expected, 0x5A5A)],
        "expected": {2: expected},
        "rtol": 0,
        "atol": 0,
    }
