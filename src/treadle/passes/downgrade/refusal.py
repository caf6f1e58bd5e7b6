"""The one way in which a downgrade refuses."""

from __future__ import annotations

from treadle.errors import UnsupportedError
from treadle.ir.metadata import Location


def refusal(what: str, version: int, loc: Location) -> UnsupportedError:
    return UnsupportedError(f"{what} cannot be written for LLVM {version}", loc.place())
