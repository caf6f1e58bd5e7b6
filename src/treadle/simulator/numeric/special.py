"""The neutral math builtins, on arrays of doubles."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

import numpy as np

from treadle.simulator.numeric.formats import Array, Operator


def _total(function: Callable[..., float], outside: Callable[..., float]) -> Operator:
    """One of `math`'s functions, with `outside` for the arguments at which it raises."""

    def one(*x: float) -> float:
        try:
            return function(*x)
        except (ValueError, OverflowError):
            return outside(*x)

    return np.vectorize(one, [np.float64])


def _sine_of_half_turns(x: Array) -> Array:
    whole = np.rint(x)
    sine = np.sin(math.pi * (x - whole)) * (1 - 2 * np.abs(np.fmod(whole, 2)))
    return np.where(sine == 0, np.copysign(0, x), sine)


def _cosine_of_half_turns(x: Array) -> Array:
    whole = np.rint(x)
    cosine: Array = np.sin(math.pi * (0.5 - np.abs(x - whole))) * (1 - 2 * np.abs(np.fmod(whole, 2))) + 0.0
    return cosine


MATH: Final[dict[str, Operator]] = {
    "acosh": np.arccosh,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "cospi": _cosine_of_half_turns,
    "erf": np.vectorize(math.erf, [np.float64]),
    "erfc": np.vectorize(math.erfc, [np.float64]),
    "expm1": np.expm1,
    "hypot": np.hypot,
    "lgamma": _total(math.lgamma, lambda x: math.inf),
    "log1p": np.log1p,
    "remainder": _total(math.remainder, lambda x, y: math.nan),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sinpi": _sine_of_half_turns,
    "tgamma": _total(math.gamma, lambda x: math.copysign(math.inf, x) if x > -1 else math.nan),
}
