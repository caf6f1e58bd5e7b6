"""What in SPIR-V is what in IR, for the reader and the writer. Of two instructions for one, the first is written."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types

BINARY: Final = {
    "IAdd": op.ADD, "ISub": op.SUB, "IMul": op.MUL, "UDiv": op.UDIV, "SDiv": op.SDIV, "UMod": op.UREM, "SRem": op.SREM,
    "ShiftLeftLogical": op.SHL, "ShiftRightLogical": op.LSHR, "ShiftRightArithmetic": op.ASHR, "BitwiseAnd": op.AND,
    "BitwiseOr": op.OR, "BitwiseXor": op.XOR, "FAdd": op.FADD, "FSub": op.FSUB, "FMul": op.FMUL, "FDiv": op.FDIV,
    "FRem": op.FREM, "LogicalAnd": op.AND, "LogicalOr": op.OR,
}  # fmt: skip

COMPARISONS: Final = {
    "IEqual": op.EQ, "INotEqual": op.NE, "UGreaterThan": op.UGT, "UGreaterThanEqual": op.UGE, "ULessThan": op.ULT,
    "ULessThanEqual": op.ULE, "SGreaterThan": op.SGT, "SGreaterThanEqual": op.SGE, "SLessThan": op.SLT,
    "SLessThanEqual": op.SLE, "FOrdEqual": op.OEQ, "FOrdNotEqual": op.ONE, "FOrdGreaterThan": op.OGT,
    "FOrdGreaterThanEqual": op.OGE, "FOrdLessThan": op.OLT, "FOrdLessThanEqual": op.OLE, "FUnordEqual": op.F_UEQ,
    "FUnordNotEqual": op.F_UNE, "FUnordGreaterThan": op.F_UGT, "FUnordGreaterThanEqual": op.F_UGE,
    "FUnordLessThan": op.F_ULT, "FUnordLessThanEqual": op.F_ULE, "Ordered": op.ORD, "Unordered": op.UNO,
    "LessOrGreater": op.ONE, "LogicalEqual": op.EQ, "LogicalNotEqual": op.NE, "PtrEqual": op.EQ, "PtrNotEqual": op.NE,
}  # fmt: skip

CASTS: Final = {
    "UConvert": op.ZEXT, "SConvert": op.SEXT, "FConvert": op.FPEXT,  # or truncations, where the result is narrower
    "ConvertFToU": op.FPTOUI, "ConvertFToS": op.FPTOSI, "ConvertUToF": op.UITOFP, "ConvertSToF": op.SITOFP,
    "ConvertPtrToU": op.PTRTOINT, "ConvertUToPtr": op.INTTOPTR, "Bitcast": op.BITCAST,
    "PtrCastToGeneric": op.ADDRSPACECAST, "GenericCastToPtr": op.ADDRSPACECAST,
}  # fmt: skip

ACCESS_CHAINS: Final = ("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain")

OPERATOR_NAMES: Final = {opcode: name for name, opcode in reversed([*BINARY.items(), *CASTS.items()])} | {
    op.TRUNC: "UConvert", op.FPTRUNC: "FConvert", op.PTRTOADDR: "ConvertPtrToU", op.FNEG: "FNegate",
}  # fmt: skip
COMPARISON_NAMES: Final = {predicate: name for name, predicate in reversed(COMPARISONS.items())}

ATOMICS: Final = {
    "load": "AtomicLoad", "store": "AtomicStore", "cmpxchg": "AtomicCompareExchange", "xchg": "AtomicExchange",
    "add": "AtomicIAdd", "sub": "AtomicISub", "and": "AtomicAnd", "or": "AtomicOr", "xor": "AtomicXor",
    "max": "AtomicSMax", "min": "AtomicSMin", "umax": "AtomicUMax", "umin": "AtomicUMin", "fadd": "AtomicFAddEXT",
    "fmax": "AtomicFMaxEXT", "fmin": "AtomicFMinEXT",
}  # fmt: skip
"""These are only written so. They are read as OpenCL's functions."""

FAST_MATH: Final = {1: op.NNAN, 2: op.NINF, 4: op.NSZ, 8: op.ARCP, 16: op.FAST}
"""The bits of FPFastMathMode."""

PARAMETER_ATTRIBUTES: Final = {
    "Zext": "zeroext", "Sext": "signext", "ByVal": "byval", "Sret": "sret", "NoAlias": "noalias",
    "NoCapture": "captures", "NoWrite": "readonly", "NoReadWrite": "readnone",
}  # fmt: skip

KERNEL_SIZES: Final = {
    "LocalSize": "reqd_work_group_size", "LocalSizeHint": "work_group_size_hint",
    "SubgroupSize": "intel_reqd_sub_group_size",
}  # fmt: skip
"""The execution modes that are metadata of a kernel."""

# Memory operands.
VOLATILE: Final = 1
ALIGNED: Final = 2
NONTEMPORAL: Final = 4

UNROLL: Final = 1
DO_NOT_UNROLL: Final = 2
PARTIAL_COUNT: Final = 0x100
LOOP_HINTS: Final = {
    UNROLL: "llvm.loop.unroll.enable",
    DO_NOT_UNROLL: "llvm.loop.unroll.disable",
    PARTIAL_COUNT: "llvm.loop.unroll.count",
}
"""The bits of LoopControl."""

HINTED_TYPES: Final = [types.I8, types.I16, types.I32, types.I64, types.HALF, types.FLOAT, types.DOUBLE]
"""The scalars of VecTypeHint, by their numbers."""

EXTENSIONS: Final = (
    "SPV_KHR_no_integer_wrap_decoration SPV_KHR_float_controls SPV_KHR_linkonce_odr SPV_KHR_expect_assume "
    "SPV_KHR_integer_dot_product SPV_KHR_bit_instructions SPV_KHR_uniform_group_instructions SPV_KHR_subgroup_rotate "
    "SPV_KHR_non_semantic_info SPV_EXT_shader_atomic_float_add SPV_EXT_shader_atomic_float16_add "
    "SPV_EXT_shader_atomic_float_min_max SPV_EXT_relaxed_printf_string_address_space"
).split()
"""Those that are read and written."""

WIDTHS: Final = [8, 16, 32, 64]
VECTOR_LENGTHS: Final = (2, 3, 4, 8, 16)

# The bits of a function's control.
INLINE: Final = 1
DO_NOT_INLINE: Final = 2
ONLY_READS: Final = 4
NO_MEMORY: Final = 8
