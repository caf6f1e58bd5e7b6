"""Every optimisation by name, and the pipeline of each level."""

from __future__ import annotations

from typing import Final

from treadle.passes.manager import Pass

PASSES: Final[list[Pass]] = []


def pipeline(level: int) -> list[Pass]:
    """The optimisations of -O0 to -O3."""
    return []
