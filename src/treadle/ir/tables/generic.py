"""LLVM's target-independent intrinsics. `treadle.ir.intrinsics` explains the signatures."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.intrinsics import Intrinsic

_READS: Final = op.READS | op.ARGUMENTS_ONLY | op.UNSAFE
_WRITES: Final = op.WRITES | op.ARGUMENTS_ONLY | op.UNSAFE
_KEPT: Final = op.HIDDEN | op.UNSAFE

# signature, effects, names
_FAMILIES: Final = [
    ("I: I", 0, "ctpop bswap bitreverse"),
    ("I: I #i1", 0, "abs ctlz cttz"),
    ("I: I I", 0, "smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat expect"),
    ("I: I I #f64", 0, "expect.with.probability"),
    ("I: I I I", 0, "fshl fshr"),
    ("I: I2 I2", 0, "scmp ucmp"),
    ("{I,?I}: I I", 0, "sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow"),
    ("{I,?I}: I I", 0, "smul.with.overflow umul.with.overflow"),
    ("F: F", 0, "fabs sqrt floor ceil trunc rint nearbyint round roundeven canonicalize arithmetic.fence"),
    ("F: F", 0, "exp exp2 exp10 log log2 log10 sin cos tan asin acos atan sinh cosh tanh"),
    ("F: F F", 0, "copysign minnum maxnum minimum maximum minimumnum maximumnum pow atan2"),
    ("F: F F F", 0, "fma fmuladd"),
    ("F: F I", 0, "powi ldexp"),
    ("{F,I}: F", 0, "frexp"),
    ("{F,F}: F", 0, "sincos sincospi modf"),
    ("I: F", 0, "lround llround lrint llrint fptosi.sat fptoui.sat"),
    ("?F: F #i32", 0, "is.fpclass"),
    ("i16: F", 0, "convert.to.fp16"),
    ("F: i16", 0, "convert.from.fp16"),
    ("*V: V", 0, "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor"),
    ("*V: V", 0, "vector.reduce.smax vector.reduce.smin vector.reduce.umax vector.reduce.umin"),
    ("*V: V", 0, "vector.reduce.fmax vector.reduce.fmin vector.reduce.fmaximum vector.reduce.fminimum"),
    ("*V: *V V", 0, "vector.reduce.fadd vector.reduce.fmul"),
    ("P: P I", 0, "ptrmask"),
    ("p0: p0 I", op.READS | op.UNSAFE, "load.relative"),
    ("P: P", 0, "threadlocal.address strip.invariant.group"),
    ("P: P", _KEPT, "launder.invariant.group"),
    ("I: P #i1 #i1 #i1", 0, "objectsize"),
    ("i1: T", op.CONVERGENT, "is.constant"),
    ("I:", 0, "vscale"),
    ("void:", 0, "donothing"),
    ("void: P", _READS | _WRITES, "lifetime.start lifetime.end"),
    ("p0: #i64 P", _READS | _WRITES, "invariant.start"),
    ("void: p0 #i64 P", _READS | _WRITES, "invariant.end"),
    ("void: P", op.ANYTHING, "va_start va_end"),
    ("void: P P", op.ANYTHING, "va_copy"),
    ("P:", op.ANYTHING, "stacksave"),
    ("void: P", op.ANYTHING, "stackrestore"),
    ("void: P #i32 #i32 #i32", _KEPT | op.READS, "prefetch"),
    ("void: i1", _KEPT, "assume"),
    ("void: metadata", _KEPT, "experimental.noalias.scope.decl"),
    ("void:", _KEPT, "sideeffect"),
    ("I: metadata", _KEPT, "read_register"),
    ("void: metadata I", _KEPT, "write_register"),
    ("i64:", _KEPT, "readcyclecounter readsteadycounter"),
    ("void:", op.ANYTHING, "trap debugtrap"),
    ("void: #i8", op.ANYTHING, "ubsantrap"),
]


def rows() -> list[Intrinsic]:
    found = [
        Intrinsic(f"llvm.{name}", signature, effects)
        for signature, effects, names in _FAMILIES
        for name in names.split()
    ]
    for name in ("memcpy", "memcpy.inline", "memmove"):
        found.append(Intrinsic(f"llvm.{name}", "void: P P2 I #i1", _READS | _WRITES, volatile_argument=3))
    for name in ("memset", "memset.inline"):
        found.append(Intrinsic(f"llvm.{name}", "void: P i8 I #i1", _WRITES, volatile_argument=3))
    return found
