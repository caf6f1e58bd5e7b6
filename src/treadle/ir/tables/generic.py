"""LLVM's target-independent intrinsics. `treadle.ir.intrinsics` explains the signatures."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.arithmetic import saturate, unsigned
from treadle.ir.intrinsics import DEAR, Intrinsic

_READS: Final = op.READS | op.ARGUMENTS_ONLY | op.UNSAFE
_WRITES: Final = op.WRITES | op.ARGUMENTS_ONLY | op.UNSAFE
_KEPT: Final = op.HIDDEN | op.UNSAFE

# signature, effects, the first LLVM that has them, names
_FAMILIES: Final = [
    ("F: F", 0, 0, "canonicalize"),
    ("{F,I}: F", 0, 17, "frexp"),
    ("{F,F}: F", 0, 20, "sincos"),
    ("{F,F}: F", 0, 21, "sincospi modf"),
    ("I: F", 0, 9, "lround llround lrint llrint"),
    ("I: F", 0, 12, "fptosi.sat fptoui.sat"),
    ("?F: F #i32", 0, 15, "is.fpclass"),
    ("i16: F", 0, 0, "convert.to.fp16"),
    ("F: i16", 0, 0, "convert.from.fp16"),
    ("*V: V", 0, 12, "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor"),
    ("*V: V", 0, 12, "vector.reduce.smax vector.reduce.smin vector.reduce.umax vector.reduce.umin"),
    ("*V: V", 0, 12, "vector.reduce.fmax vector.reduce.fmin"),
    ("*V: V", 0, 17, "vector.reduce.fmaximum vector.reduce.fminimum"),
    ("*V: *V V", 0, 12, "vector.reduce.fadd vector.reduce.fmul"),
    ("T: T", 0, 19, "vector.reverse"),
    ("T: T2 #i64", 0, 15, "vector.extract"),
    ("T: T T2 #i64", 0, 15, "vector.insert"),
    ("T:", 0, 20, "stepvector"),
    ("T: T2 T2", 0, 11, "get.active.lane.mask"),
    ("T: P ?T T", _READS, 8, "masked.load"),
    ("T: P ?T T", op.READS | op.UNSAFE, 8, "masked.gather"),
    ("void: T P ?T", _WRITES, 8, "masked.store"),
    ("void: T P ?T", op.WRITES | op.UNSAFE, 8, "masked.scatter"),
    ("T: p0 ?T T", _READS, 8, "masked.expandload"),
    ("void: T p0 ?T", _WRITES, 8, "masked.compressstore"),
    ("I: I I #i32", 0, 10, "smul.fix umul.fix smul.fix.sat umul.fix.sat"),
    ("I: I I #i32", op.UNSAFE, 11, "sdiv.fix udiv.fix sdiv.fix.sat udiv.fix.sat"),
    ("i1: metadata", _KEPT, 19, "allow.runtime.check"),
    ("i1: #i8", _KEPT, 19, "allow.ubsan.check"),
    ("p0: #i32", _KEPT, 0, "returnaddress"),
    ("P: P I", 0, 10, "ptrmask"),
    ("p0: p0 I", op.READS | op.UNSAFE, 0, "load.relative"),
    ("P: P", 0, 16, "threadlocal.address"),
    ("I: P #i1 #i1 #i1", 0, 0, "objectsize"),
    ("i1: T", op.CONVERGENT, 8, "is.constant"),
    ("I:", 0, 11, "vscale"),
    ("I: metadata", _KEPT, 0, "read_register"),
    ("void: metadata I", _KEPT, 0, "write_register"),
    ("i64:", _KEPT, 0, "readcyclecounter"),
    ("i64:", _KEPT, 19, "readsteadycounter"),
    ("void:", op.ANYTHING, 0, "trap debugtrap"),
    ("void: #i8", op.ANYTHING, 12, "ubsantrap"),
]
_HINTS: Final = [
    ("void:", 0, 0, "donothing"),
    ("void: P", _READS | _WRITES, 0, "lifetime.start lifetime.end"),
    ("p0: #i64 P", _READS | _WRITES, 0, "invariant.start"),
    ("void: p0 #i64 P", _READS | _WRITES, 0, "invariant.end"),
    ("void: i1", _KEPT, 0, "assume"),
    ("void: metadata", _KEPT, 12, "experimental.noalias.scope.decl"),
    ("void:", _KEPT, 0, "sideeffect"),
    ("void: P P2 P2 i32 P2", _KEPT, 16, "var.annotation"),
    ("void: metadata", _KEPT, 0, "codeview.annotation"),
    ("void: ...", _KEPT, 20, "fake.use"),
]
_IDENTITIES: Final = [
    ("I: I I #f64", 0, 11, "expect.with.probability"),
    ("F: F", 0, 13, "arithmetic.fence"),
    ("P: P", 0, 0, "strip.invariant.group"),
    ("P: P", _KEPT, 0, "launder.invariant.group"),
    ("I: I P P i32", _KEPT, 16, "annotation"),
    ("P: P P2 P2 i32 P2", _KEPT, 16, "ptr.annotation"),
]
# signature, the first LLVM that has them, names, which are also C's
_LIBRARY: Final = [
    ("F: F", 0, "exp exp2 log log2 log10 sin cos"),
    ("F: F", 18, "exp10"),
    ("F: F", 19, "tan asin acos atan sinh cosh tanh"),
    ("F: F F", 0, "pow"),
    ("F: F F", 20, "atan2"),
    ("F: F I", 0, "powi"),
]


def _leading_zeros(x: list[int], bits: int) -> int | None:
    return None if x[1] and not x[0] else bits - unsigned(x[0], bits).bit_length()


def _trailing_zeros(x: list[int], bits: int) -> int | None:
    return None if x[1] and not x[0] else (~x[0] & x[0] - 1 & (1 << bits) - 1).bit_count()


def _magnitude(x: list[int], bits: int) -> int | None:
    return None if x[1] and x[0] == -(1 << (bits - 1)) else abs(x[0])


def _swap_bytes(x: list[int], bits: int) -> int:
    return int.from_bytes(unsigned(x[0], bits).to_bytes((bits + 7) // 8, "big"), "little")


def _funnel(to_left: bool, x: list[int], bits: int) -> int:
    amount = unsigned(x[2], bits) % bits
    return (x[0] << bits | unsigned(x[1], bits)) >> (bits - amount if to_left else amount)


def _bits() -> list[Intrinsic]:
    """The funnel shifts are older than 9, but not known to libNVVM."""
    return [
        Intrinsic("llvm.ctpop", "I: I", evaluate=lambda x, bits: unsigned(x[0], bits).bit_count()),
        Intrinsic("llvm.bswap", "I: I", evaluate=_swap_bytes),
        Intrinsic("llvm.bitreverse", "I: I", evaluate=lambda x, n: int(f"{unsigned(x[0], n):b}".zfill(n)[::-1], 2)),
        Intrinsic("llvm.ctlz", "I: I #i1", evaluate=_leading_zeros),
        Intrinsic("llvm.cttz", "I: I #i1", evaluate=_trailing_zeros),
        Intrinsic("llvm.abs", "I: I #i1", since=12, cost=1, evaluate=_magnitude),
        Intrinsic("llvm.fshl", "I: I I I", since=9, cost=1, evaluate=partial(_funnel, True)),
        Intrinsic("llvm.fshr", "I: I I I", since=9, cost=1, evaluate=partial(_funnel, False)),
        Intrinsic("llvm.expect", "I: I I", is_identity=True, evaluate=lambda x, bits: x[0]),
    ]


def _integers(start: str, signed: bool) -> list[Intrinsic]:
    """Those that come both signed and unsigned."""

    def row(
        name: str, signature: str, since: int, exact: Callable[[int, int], int], cost: int = DEAR, opcode: int = -1
    ) -> Intrinsic:
        def evaluate(x: list[int], bits: int) -> int:
            a, b = x if signed else [unsigned(each, bits) for each in x]
            result = exact(a, min(unsigned(b, bits), bits) if opcode == op.SHL else b)
            return result if opcode < 0 else saturate(result, bits, signed)

        return Intrinsic(
            start + name, signature, since=since, cost=cost, opcode=opcode, is_signed=signed, evaluate=evaluate
        )

    return [
        row("max", "I: I I", 12, max, cost=1),
        row("min", "I: I I", 12, min, cost=1),
        row("cmp", "I: I2 I2", 19, lambda a, b: int(a > b) - int(a < b)),
        row("add.sat", "I: I I", 8, lambda a, b: a + b, opcode=op.ADD),
        row("sub.sat", "I: I I", 8, lambda a, b: a - b, opcode=op.SUB),
        row("shl.sat", "I: I I", 12, lambda a, b: a << b, opcode=op.SHL),
        *[
            Intrinsic(f"{start}{op.TABLE[opcode].name}.with.overflow", "{I,?I}: I I", opcode=opcode, is_signed=signed)
            for opcode in (op.ADD, op.SUB, op.MUL)
        ],
    ]


def _to_whole(rounding: Callable[[float], int], x: list[float]) -> float:
    return math.copysign(float(rounding(x[0])), x[0]) if math.isfinite(x[0]) else x[0]


def _away_from_zero(x: float) -> int:
    whole = math.floor(abs(x))
    return whole + int(abs(x) - whole >= 0.5)


def _extreme(greatest: bool, ignores_nan: bool, x: list[float]) -> float:
    a, b = x
    if math.isnan(a) or math.isnan(b):
        return b if math.isnan(a) == ignores_nan else a
    a_is_less = a < b or (a == b and math.copysign(1.0, a) < 0)
    return b if a_is_less == greatest else a


def _floats() -> list[Intrinsic]:
    """The folder itself does the signs and the fused products, which need more than a double's value."""
    found = [
        Intrinsic(
            "llvm.sqrt", "F: F", c_name="sqrt", evaluate_real=lambda x: math.sqrt(x[0]) if x[0] >= 0 else math.nan
        ),
        Intrinsic("llvm.roundeven", "F: F", since=11, evaluate_real=partial(_to_whole, round)),
        Intrinsic("llvm.fabs", "F: F", c_name="fabs", cost=1),
        Intrinsic("llvm.copysign", "F: F F", c_name="copysign", cost=1),
        Intrinsic("llvm.fma", "F: F F F", c_name="fma", cost=1),
        Intrinsic("llvm.fmuladd", "F: F F F", cost=1),
        Intrinsic("llvm.ldexp", "F: F I", since=17, c_name="ldexp"),
    ]
    roundings: dict[str, Callable[[float], int]] = {
        "floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "rint": round, "nearbyint": round,
        "round": _away_from_zero,
    }  # fmt: skip
    for name, rounding in roundings.items():
        found.append(Intrinsic(f"llvm.{name}", "F: F", c_name=name, evaluate_real=partial(_to_whole, rounding)))
    for end, greatest in (("min", False), ("max", True)):
        of_numbers = partial(_extreme, greatest, True)
        found.append(Intrinsic(f"llvm.{end}num", "F: F F", c_name=f"f{end}", cost=1, evaluate_real=of_numbers))
        found.append(Intrinsic(f"llvm.{end}imumnum", "F: F F", since=20, evaluate_real=of_numbers))
        found.append(Intrinsic(f"llvm.{end}imum", "F: F F", since=8, evaluate_real=partial(_extreme, greatest, False)))
    return found


def _memory() -> list[Intrinsic]:
    return [
        Intrinsic("llvm.memcpy", "void: P P2 I #i1", _READS | _WRITES, volatile_argument=3),
        Intrinsic("llvm.memcpy.inline", "void: P P2 I #i1", _READS | _WRITES, volatile_argument=3, since=11),
        Intrinsic("llvm.memmove", "void: P P2 I #i1", _READS | _WRITES, volatile_argument=3),
        Intrinsic("llvm.memset", "void: P i8 I #i1", _WRITES, volatile_argument=3),
        Intrinsic("llvm.memset.inline", "void: P i8 I #i1", _WRITES, volatile_argument=3, since=15),
        Intrinsic("llvm.va_start", "void: P", op.ANYTHING, overloaded_since=19),
        Intrinsic("llvm.va_end", "void: P", op.ANYTHING, overloaded_since=19),
        Intrinsic("llvm.va_copy", "void: P P", op.ANYTHING, overloaded_since=19),
        Intrinsic("llvm.frameaddress", "P: #i32", _KEPT, overloaded_since=10),
        Intrinsic("llvm.stacksave", "P:", op.ANYTHING, overloaded_since=18),
        Intrinsic("llvm.stackrestore", "void: P", op.ANYTHING, overloaded_since=18),
        Intrinsic("llvm.prefetch", "void: P #i32 #i32 #i32", _KEPT | op.READS, overloaded_since=10, is_hint=True),
    ]


def rows() -> list[Intrinsic]:
    found = [*_bits(), *_integers("llvm.s", True), *_integers("llvm.u", False), *_floats(), *_memory()]
    for families, hint, identity in ((_FAMILIES, False, False), (_HINTS, True, False), (_IDENTITIES, False, True)):
        for words, effects, since, names in families:
            for n in names.split():
                found.append(Intrinsic(f"llvm.{n}", words, effects, since=since, is_hint=hint, is_identity=identity))
    for signature, since, names in _LIBRARY:
        found += [Intrinsic(f"llvm.{n}", signature, since=since, c_name=n, needs_library=True) for n in names.split()]
    return found
