"""What OpenCL C says of its builtins' names and arguments. SPIR-V's translator and the lift to neutral IR share it."""

from __future__ import annotations

import re
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.builtins import DOWNWARD, NEAREST, TOWARD_ZERO, UPWARD
from treadle.ir.gpu.scopes import Scope

# memory_order and memory_scope. The last of each is the strongest, which an unknown number is taken for.
ORDERS: Final = {0: op.MONOTONIC, 2: op.ACQUIRE, 3: op.RELEASE, 4: op.ACQ_REL, 5: op.SEQ_CST}
SCOPES: Final = {0: Scope.THREAD, 1: Scope.BLOCK, 2: Scope.DEVICE, 4: Scope.WARP, 3: Scope.SYSTEM}
SYNC_SCOPES: Final = {
    Scope.THREAD: "singlethread", Scope.WARP: "subgroup", Scope.BLOCK: "workgroup", Scope.DEVICE: "device",
    Scope.SYSTEM: "",
}  # fmt: skip
ROUNDINGS: Final = {"rte": NEAREST, "rtz": TOWARD_ZERO, "rtp": UPWARD, "rtn": DOWNWARD}  # as SPIR-V orders them
CONVERT: Final = re.compile(r"convert_(u?)(?:char|short|int|long|half|float|double)\d*(_sat)?(?:_(rt[ezpn]))?")
ESTIMATED: Final = "cos exp exp2 exp10 log log2 log10 rsqrt sin sqrt tan".split()  # each has native_ and half_ forms
