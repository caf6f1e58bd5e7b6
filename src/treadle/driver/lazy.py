"""Imports on demand. Under mypyc an import statement, even inside a function, loads its module with the importer."""

from __future__ import annotations

import importlib
from typing import Any


def find(path: str) -> Any:
    """What "package.module:name" names within treadle. The caller declares its type."""
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(f"treadle.{module}"), name)
