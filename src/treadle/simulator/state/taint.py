"""Values that hold bits from uninitialised memory, and how those bits spread."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from treadle.simulator.numeric.formats import UNSIGNED, Array, Operator, as_bits
from treadle.simulator.state.threads import spread


@dataclass
class Tainted:
    """`mask` has a uint64 of unknown bits for each lane, and `origin` the number of the load that gave them."""

    value: Array
    mask: Array
    origin: Array


Held = Array | Tainted


def tainted(value: Array, mask: Array, origin: Array) -> Held:
    if not mask.any():
        return value
    count = max(len(value), len(mask), len(origin))
    return Tainted(spread(value, count), spread(mask, count), spread(origin, count))


def plain(held: Held) -> Array:
    return held.value if isinstance(held, Tainted) else held


def rearranged(held: Held, move: Callable[[Array], Array]) -> Held:
    """Moves a value among lanes. One that all lanes share stays as it is."""
    if isinstance(held, Tainted):
        return held if len(held.value) == 1 else tainted(move(held.value), move(held.mask), move(held.origin))
    return held if len(held) == 1 else move(held)


def picked(held: Held, chosen: Array) -> Held:
    return rearranged(held, lambda x: x[chosen])


def joined(parts: Sequence[Held], counts: Sequence[int]) -> Held:
    """The values of several groups of lanes, one after another."""

    def chain(arrays: list[Array]) -> Array:
        return np.concatenate([spread(array, count) for array, count in zip(arrays, counts, strict=True)])

    value = chain([plain(part) for part in parts])
    if not any(isinstance(part, Tainted) for part in parts):
        return value
    masks = [part.mask if isinstance(part, Tainted) else np.zeros(1, np.uint64) for part in parts]
    origins = [part.origin if isinstance(part, Tainted) else np.zeros(1, np.int32) for part in parts]
    return Tainted(value, chain(masks), chain(origins))


def _filled(held: Held, ones: bool) -> Array:
    """The value with all its unknown bits set, or all clear."""
    if not isinstance(held, Tainted):
        return held
    bits = as_bits(held.value)
    mask = held.mask.astype(bits.dtype)
    filled: Array = bits | mask if ones else bits & ~mask
    return filled.view(held.value.dtype)


def propagate(function: Operator, operands: list[Held], monotone: tuple[int, ...]) -> Held:
    """Applies a function to operands of which some are tainted.

    Each bit of the result depends monotonically on the bits of the `monotone` operands, so it is known if setting and
    clearing all their unknown bits agree on it. An unknown bit in any other operand spoils the whole result.
    """
    values = [plain(operand) for operand in operands]
    result = function(*values)
    if any(value.dtype == object for value in (result, *values)):
        monotone = ()
    everything = np.array([1 if result.dtype == bool else np.iinfo(UNSIGNED[result.itemsize]).max], np.uint64)
    mask, origin = np.zeros(1, np.uint64), np.zeros(1, np.int32)
    if monotone:
        low, high = (function(*[_filled(operand, ones) for operand in operands]) for ones in (False, True))
        mask = (as_bits(low) ^ as_bits(high)).astype(np.uint64)
    for index, operand in enumerate(operands):
        if isinstance(operand, Tainted):
            origin = np.where(operand.mask != 0, operand.origin, origin)
            if index not in monotone:
                mask = np.where(operand.mask != 0, everything, mask)
    return tainted(result, mask, origin)
