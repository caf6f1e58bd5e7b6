"""The inputs and answers of the cases that apply every integer operator at one width."""

import itertools

import numpy as np


def operators_case(width):
    mask, least, most = (1 << width) - 1, -(1 << width - 1), (1 << width - 1) - 1

    def signed(x):
        return (x - least & mask) + least

    def results(a, b):
        sa, sb, n = signed(a), signed(b), b % width
        d = 1 if b == 0 or (sa, sb) == (least, -1) else b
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
            max(least, min(most, sa + sb)),
            max(0, a - b),
            a.bit_count(),
            width - a.bit_length(),
            (a & -a).bit_length() - 1 if a else width,
            a << n | b >> width - n,
            sa * sb != signed(sa * sb & mask),
        ]

    values = [v & mask for v in (0, 1, 2, 7, -1, -2, -7, least, least + 1, most, mask // 3, mask // 5 * 4)]
    pairs = list(itertools.product(values, repeat=2))

    def words(numbers):
        return np.array([divmod(n % (1 << 128), 1 << 64)[::-1] for n in numbers], "u8").ravel()

    expected = words(signed(r & mask) for pair in pairs for r in results(*pair))
    a, b = (words(pair[i] | ~mask * (k % 2) for k, pair in enumerate(pairs)) for i in (0, 1))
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
