"""What a kernel says about its launches, in any vendor's way."""

from __future__ import annotations

import re
from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function

BLOCKS_ARE_CLUSTERS: Final = "nvvm.blocksareclusters"
"""The attribute of a kernel whose launches count their grid in clusters."""
UNTYPED: Final = "ptx-untyped"
"""The attribute of a kernel's parameter that PTX declares as bits.

Its value is what the kernel uses it as: the name of a float type, `AS_INTEGER`, `UNUSED`, or "" if that does not show.
"""
AS_INTEGER: Final = "integer"
UNUSED: Final = "unused"


def stated_numbers(kernel: Function, key: str, most: int) -> list[int]:
    """The numbers of an attribute such as "nvvm.maxntid"="32,4", as many as it has."""
    text = kernel.attributes.function.string(key)
    words = [] if text is None else [word.strip() for word in text.split(",")]
    if len(words) > most or not all(re.fullmatch("[0-9]{1,10}", word) for word in words):
        raise UnsupportedError(f'{kernel} has a malformed "{key}": {text!r}', kernel.loc.place())
    return [int(word) for word in words]


def _stated(kernel: Function, key: str) -> list[int]:
    """Three sizes, or none."""
    sizes = stated_numbers(kernel, key, 3)
    return [*sizes, 1, 1][:3] if sizes else []


def most_threads(kernel: Function) -> list[int]:
    return _stated(kernel, "nvvm.maxntid")


def required_threads(kernel: Function) -> list[int]:
    node = kernel.attachment("reqd_work_group_size")
    if node is None:
        return _stated(kernel, "nvvm.reqntid")
    sizes = [node.value_at(index) for index in range(3)]
    return [size.unsigned if isinstance(size, ConstantInt) else 1 for size in sizes]
