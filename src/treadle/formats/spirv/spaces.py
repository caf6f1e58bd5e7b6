"""The address spaces of SPIR's IR, and SPIR-V's numbers for scopes and for orders of memory."""

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.scopes import Scope

PRIVATE: Final = 0
GLOBAL: Final = 1
CONSTANT: Final = 2
LOCAL: Final = 3
GENERIC: Final = 4
INPUT: Final = 7

STORAGE_CLASSES: Final = {
    PRIVATE: "Function", GLOBAL: "CrossWorkgroup", CONSTANT: "UniformConstant", LOCAL: "Workgroup", GENERIC: "Generic",
    INPUT: "Input", 5: "CrossWorkgroup", 6: "CrossWorkgroup",  # the device's and the host's parts of global memory
}  # fmt: skip

CROSS_DEVICE: Final = 0
DEVICE: Final = 1
WORKGROUP: Final = 2
SUBGROUP: Final = 3
INVOCATION: Final = 4
SCOPES: Final = {
    Scope.THREAD: INVOCATION, Scope.WARP: SUBGROUP, Scope.BLOCK: WORKGROUP, Scope.DEVICE: DEVICE,
    Scope.SYSTEM: CROSS_DEVICE,
}  # fmt: skip

ACQUIRE: Final = 2
RELEASE: Final = 4
ACQUIRE_RELEASE: Final = 8
SEQUENTIAL: Final = 16
ORDERS: Final = {op.ACQUIRE: ACQUIRE, op.RELEASE: RELEASE, op.ACQ_REL: ACQUIRE_RELEASE, op.SEQ_CST: SEQUENTIAL}
