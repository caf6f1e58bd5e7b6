"""Imports on demand, by name, so that a table can list what a command may never need."""

from __future__ import annotations

import importlib
from functools import cache
from typing import Any


@cache
def _load(module: str) -> object:
    return importlib.import_module(f"treadle.{module}")


def find(path: str) -> Any:
    """What "package.module:name" names within treadle. The caller declares its type."""
    module, _, name = path.partition(":")
    return getattr(_load(module), name)
