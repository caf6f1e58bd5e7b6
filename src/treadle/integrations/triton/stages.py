"""The step of Triton's pipeline from LLVM IR to PTX."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from typing import Any

from treadle.driver import api, cache


def to_ptx(text: str, options: Any, capability: int, use_cache: bool = True) -> str:
    """Triton has optimised the IR, so this only generates code. It takes the features of its very processor."""
    version = options.ptx_version
    return api.compile(
        text,
        f"sm_{capability}{'a' * (capability >= 90)}",
        passes=[],
        fma=bool(options.enable_fp_fusion),
        ptx_version=f"{version // 10}.{version % 10}" if version else None,
        cache=use_cache,
    ).text


class Stages:
    """Triton's hook, which it calls with no arguments for its caches' keys, and with a pipeline to change.

    A hook that was there before still runs, afterwards.
    """

    def __init__(self, simulating: bool, earlier: Callable[..., Any] | None) -> None:
        self._simulating = simulating
        self._earlier = earlier
        self._key = f"treadle {simulating} {hashlib.sha256(cache.build().encode()).hexdigest()}"

    def __call__(self, *pipeline: Any) -> tuple[str, str] | None:
        if not pipeline:
            key = self._key + ("" if self._earlier is None else repr(self._earlier()))
            return key, hashlib.sha256(key.encode()).hexdigest()
        _, stages, options, _, capability = pipeline

        def make_ptx(text: str, metadata: dict[str, object]) -> str:
            ptx = to_ptx(text, options, capability)
            [metadata["name"]] = re.findall(r"(?m)^\.visible \.entry ([\w$]+)", ptx)
            return ptx

        stages["ptx"] = make_ptx
        if self._simulating:
            stages["cubin"] = lambda ptx, metadata: ptx.encode()
        if self._earlier is not None:
            self._earlier(*pipeline)
        return None
