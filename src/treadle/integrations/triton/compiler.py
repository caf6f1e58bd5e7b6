"""Takes the step of Triton's pipeline from LLVM IR to PTX, and names treadle in the keys of Triton's caches."""

from __future__ import annotations

import re
from typing import Any

from treadle.driver import api
from treadle.integrations.seams import Seams
from treadle.targets.nvptx.subtarget import processor_for, spell_version

_COMPILER = "triton.backends.nvidia.compiler"
_BACK_END = f"{_COMPILER}:CUDABackend"
# Triton has optimised the IR, all but its addresses and counters, which LLVM leaves to a back end.
_PASSES = "step-late,separate-const-offset-from-gep,loop-reduce"


def to_ptx(text: str, capability: int, version: int, fuse: bool, use_cache: bool = True) -> str:
    """Triton has chosen its instructions for `version`."""
    target, spelt = processor_for(capability), spell_version(version)
    return api.compile(text, target, passes=_PASSES, fma=fuse, ptx_version=spelt, cache=use_cache).text


def install(seams: Seams, simulating: bool, key: str) -> None:
    version_for = seams.find(f"{_COMPILER}:get_ptx_version_from_options", "options arch")
    knobs = seams.find("triton.knobs:nvidia")

    def make_ptx(self: Any, src: str, metadata: dict[str, object], opt: Any, capability: int) -> str:
        ptx = to_ptx(src, capability, version_for(opt, self.target.arch), bool(opt.enable_fp_fusion))
        [metadata["name"]] = re.findall(r"(?m)^\.visible \.entry ([\w$]+)", ptx)
        if knobs.dump_nvptx:
            print(ptx)
        return ptx

    seams.replace(f"{_BACK_END}.make_ptx", make_ptx, "self src metadata opt capability")
    if simulating:
        seams.replace(f"{_BACK_END}.make_cubin", lambda self, src, *_: src.encode(), "self src")
    # The first names the kernels and the autotuner's choices on disk, and the second a function's kernels in memory.
    on_disk: Any = seams.replace(f"{_BACK_END}.hash", lambda self: f"{on_disk(self)}-{key}", "self")
    in_memory: Any = seams.replace("triton.runtime.jit:compute_cache_key", lambda *given: in_memory(*given) + key)
