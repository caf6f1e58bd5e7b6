"""The math, common and geometric functions."""

from __future__ import annotations

import functools
import math

from treadle.ir import floats, types
from treadle.ir import opcodes as op
from treadle.ir.gpu.opencl import ESTIMATED
from treadle.ir.intrinsic_index import by_c_name
from treadle.ir.terms import Term, vector_of
from treadle.ir.types import DOUBLE, I32
from treadle.ir.values import Instruction
from treadle.targets.neutral.calls import Call, Formula, Rule, in_float
from treadle.targets.spir.opencl.integers import as_bits

_UNARY = by_c_name("F: F")
_BINARY = by_c_name("F: F F") | {"max": "llvm.maxnum", "min": "llvm.minnum"}


def _size(x: Term) -> Term:
    return x.call("llvm.fabs")


def _is_nan(x: Term) -> Term:
    return x.compare(op.UNO, x)


def _is_infinite(x: Term) -> Term:
    return _size(x).compare(op.OEQ, math.inf)


def _is_odd(n: Term) -> Term:
    return (n & 1).compare(op.NE, 0)


def _estimated(x: Term) -> Term:
    if isinstance(x.value, Instruction):
        x.value.flags |= op.AFN | op.ARCP
    return x


def _pair(c: Call, name: str, x: Term, *more: types.Type) -> list[Term]:
    both = c.intrinsic(name, [x.type, *more], x)
    return [x.of(c.builder.extract_value(both.value, [index])) for index in range(2)]


def _giving(c: Call, results: list[Term], address: Term) -> Term:
    """The first result is returned, and the second stored."""
    c.store(results[1], address, c.module.layout.align_of(results[1].type.scalar))
    return results[0]


def _split(c: Call, x: Term) -> list[Term]:
    """frexp, whose exponent is 0 for what is not finite."""
    fraction, exponent = _pair(c, "llvm.frexp", x, x.type.with_scalar(I32))
    return [fraction, exponent.where(_size(x).compare(op.OLT, math.inf), 0)]


def _ilogb(c: Call, x: Term) -> Term:
    found = (_split(c, x)[1] - 1).where(_size(x).compare(op.OLT, math.inf), (1 << 31) - 1)
    return found.unless(x.compare(op.OEQ, 0), -(1 << 31))


def _logb(c: Call, x: Term) -> Term:
    found = (_split(c, x)[1] - 1).cast(op.SITOFP, x.type).where(_size(x).compare(op.OLT, math.inf), _size(x))
    return found.unless(x.compare(op.OEQ, 0), -math.inf)


def _fract(c: Call, x: Term, address: Term) -> Term:
    whole, below_one = x.call("llvm.floor"), 1 - 2.0 ** -(floats.FRACTION_BITS[x.type.scalar] + 1)
    rest = (x - whole).call("llvm.minnum", below_one).unless(_is_infinite(x), x.like(0).call("llvm.copysign", x))
    return _giving(c, [rest.where(x.compare(op.ONE, 0), x), whole], address)


def _next_after(c: Call, x: Term, y: Term) -> Term:
    grows = x.compare(op.OLT, y) ^ x.compare(op.OLT, 0)
    stepped = (as_bits(x) + as_bits(x).like(1).where(grows, -1)).viewed(x.type)
    least = as_bits(x).like(1).viewed(x.type).call("llvm.copysign", y)
    return (
        stepped.unless(x.compare(op.OEQ, 0), least).unless(x.compare(op.OEQ, y), y).unless(x.compare(op.UNO, y), x + y)
    )


def _by_magnitude(predicate: int, tie: str) -> Formula:
    def rule(c: Call, x: Term, y: Term) -> Term:
        other = y.where(_size(y).compare(predicate, _size(x)), x.call(tie, y))
        return x.where(_size(x).compare(predicate, _size(y)), other)

    return rule


def _powr(c: Call, x: Term, y: Term) -> Term:
    is_edge = x.compare(op.OEQ, 0) | _is_infinite(x)
    undefined = (
        x.compare(op.F_ULT, 0) | _is_nan(y) | is_edge & y.compare(op.OEQ, 0) | x.compare(op.OEQ, 1) & _is_infinite(y)
    )
    return _size(x).call("llvm.pow", y).unless(undefined, math.nan)


def _pown(c: Call, x: Term, n: Term) -> Term:
    """The sign is settled apart, since a float cannot hold every odd exponent."""
    power = in_float(lambda size: size.call("llvm.pow", n.cast(op.SITOFP, size.type)), _size(x))
    return power.call("llvm.copysign", x).where(_is_odd(n), power)


def _rootn(c: Call, x: Term, n: Term) -> Term:
    """In double, or the error of 1 / n would be multiplied by the logarithm of x."""
    size = _size(x).cast(op.FPEXT, x.type.with_scalar(DOUBLE))
    root = size.call("llvm.pow", size.like(1) / n.cast(op.SITOFP, size.type)).cast(op.FPTRUNC, x.type)
    signed = root.call("llvm.copysign", x).where(_is_odd(n), root.unless(x.compare(op.OLT, 0), math.nan))
    return signed.unless(n.compare(op.EQ, 0), math.nan)


def _remquo(c: Call, x: Term, y: Term, address: Term) -> Term:
    """The quotient's low seven bits are those for x modulo 128 y."""
    divisor = _size(y)
    reduced = _size(x).binary(op.FREM, divisor * 128)
    times = (reduced / divisor - reduced.call("treadle.math.remainder", divisor) / divisor).call("llvm.rint")
    low = c.intrinsic("llvm.fptosi.sat", [x.type.with_scalar(I32), x.type], times) & 127
    quotient = (-low).where((as_bits(x) ^ as_bits(y)).compare(op.SLT, 0), low)
    return _giving(c, [x.call("treadle.math.remainder", y), quotient], address)


def _lgamma_r(c: Call, x: Term, address: Term) -> Term:
    is_negative = x.compare(op.OLT, 0) & x.call("treadle.math.sinpi").compare(op.OLT, 0)
    sign = c.number(-1, x.type.with_scalar(I32)).where(is_negative, 1)
    is_pole = x.compare(op.OLE, 0) & x.call("llvm.floor").compare(op.OEQ, x)
    return _giving(c, [x.call("treadle.math.lgamma"), sign.unless(is_pole, 0)], address)


def _clamp(c: Call, x: Term, low: Term, high: Term) -> Term:
    return x.call("llvm.maxnum", low).call("llvm.minnum", high)


def _smoothstep(c: Call, low: Term, high: Term, x: Term) -> Term:
    t = _clamp(c, (x - low) / (high - low), x.like(0), x.like(1))
    return t * t * t.call("llvm.fmuladd", -2, 3)


def _sign(c: Call, x: Term) -> Term:
    return x.like(1).call("llvm.copysign", x).where(x.compare(op.ONE, 0), x.unless(_is_nan(x), 0))


def _dot(x: Term, y: Term) -> Term:
    (a, b), *rest = zip(x.lanes(), y.lanes(), strict=True)
    return functools.reduce(lambda total, pair: pair[0].call("llvm.fmuladd", pair[1], total), rest, a * b)


def _cross(c: Call, x: Term, y: Term) -> Term | None:
    a, b = x.lanes(), y.lanes()
    if len(a) not in (3, 4):
        return None
    lanes = [a[i].call("llvm.fmuladd", b[j], -(a[j] * b[i])) for i, j in ((1, 2), (2, 0), (0, 1))]
    return vector_of(lanes + [a[0].like(0)] * (len(a) - 3))


def _times(x: Term, factor: Term) -> Term:
    return x * (vector_of([factor] * x.type.count) if x.type.is_vector else factor)


def _in_range(x: Term) -> tuple[Term, Term]:
    """x times a power of two, so that its square neither overflows nor loses bits; and the inverse of that power."""
    square, exponent = _dot(x, x), 600 if x.type.scalar is DOUBLE else 90
    is_small, is_large = square.compare(op.OLT, 2.0**-exponent), square.compare(op.OEQ, math.inf)
    up, down = square.like(2.0**exponent), square.like(2.0**-exponent)
    return _times(x, up.where(is_small, down.where(is_large, 1))), down.where(is_small, up.where(is_large, 1))


def _length(x: Term) -> Term:
    if x.bits < 32:
        return _length(x.cast(op.FPEXT, x.type.with_scalar(types.FLOAT))).cast(op.FPTRUNC, x.type.scalar)
    scaled, back = _in_range(x)
    return _dot(scaled, scaled).call("llvm.sqrt") * back


def _unit(x: Term) -> Term:
    square = _dot(x, x)
    return _times(x, square.call("treadle.math.rsqrt").unless(square.compare(op.OEQ, 0), 1))


def _normalize(x: Term) -> Term:
    has_infinity = functools.reduce(Term.__or__, _is_infinite(x).lanes())
    direction = x.like(1).call("llvm.copysign", x).where(_is_infinite(x), x * 0)
    return _unit(_in_range(direction.where(has_infinity, x))[0])


def _both(names: str) -> str:
    return " ".join(f"{prefix}_{name}" for prefix in ("native", "half") for name in names.split())


def _stem(c: Call) -> str:
    return c.name.partition("_")[2]


RULES = [
    Rule(" ".join(_UNARY), "F: F", lambda c, x: x.call(_UNARY[c.name])),
    Rule(" ".join(_BINARY), "F: F F", lambda c, x, y: x.call(_BINARY[c.name], y)),
    Rule(" ".join(f"half_{name}" for name in ESTIMATED), "F: F", lambda c, x: x.call(_UNARY[_stem(c)])),
    Rule(" ".join(f"native_{name}" for name in ESTIMATED), "F: F", lambda c, x: _estimated(x.call(_UNARY[_stem(c)]))),
    Rule(_both("recip"), "F: F", lambda c, x: _estimated(x.like(1) / x)),
    Rule(_both("divide"), "F: F F", lambda c, x, y: _estimated(x / y)),
    Rule(_both("powr") + " powr", "F: F F", _powr),
    Rule("acospi asinpi atanpi", "F: F", lambda c, x: x.call(f"llvm.{c.name[:-2]}") / math.pi),
    Rule("atan2pi", "F: F F", lambda c, y, x: y.call("llvm.atan2", x) / math.pi),
    Rule("tanpi", "F: F", lambda c, x: x.call("treadle.math.sinpi") / x.call("treadle.math.cospi")),
    Rule("fdim", "F: F F", lambda c, x, y: (x - y).unless(x.compare(op.OLE, y), 0)),
    Rule("fmod", "F: F F", lambda c, x, y: x.binary(op.FREM, y)),
    Rule("fma", "F: F F F", lambda c, x, y, z: x.call("llvm.fma", y, z)),
    Rule("mad", "F: F F F", lambda c, x, y, z: x.call("llvm.fmuladd", y, z)),
    Rule("maxmag", "F: F F", _by_magnitude(op.OGT, "llvm.maxnum")),
    Rule("minmag", "F: F F", _by_magnitude(op.OLT, "llvm.minnum")),
    Rule("nextafter", "F: F F", _next_after),
    Rule("nan", "F: I", lambda c, code: c.number(math.nan, c.type)),
    Rule("ldexp", "F: F I", lambda c, x, n: c.intrinsic("llvm.ldexp", [x.type, n.type], x, n)),
    Rule("pown", "F: F I", _pown),
    Rule("rootn", "F: F I", _rootn),
    Rule("ilogb", "I: F", _ilogb),
    Rule("logb", "F: F", _logb),
    Rule("frexp", "F: F P", lambda c, x, address: _giving(c, _split(c, x), address)),
    Rule("modf sincos", "F: F P", lambda c, x, address: _giving(c, _pair(c, f"llvm.{c.name}", x), address)),
    Rule("fract", "F: F P", _fract),
    Rule("lgamma_r", "F: F P", _lgamma_r),
    Rule("remquo", "F: F F P", _remquo),
    Rule("clamp", "F: F F F", _clamp),
    Rule("degrees", "F: F", lambda c, x: x * math.degrees(1)),
    Rule("radians", "F: F", lambda c, x: x * math.radians(1)),
    Rule("mix", "F: F F F", lambda c, x, y, share: (y - x).call("llvm.fmuladd", share, x)),
    Rule("step", "F: F F", lambda c, edge, x: x.like(0).where(x.compare(op.OLT, edge), 1)),
    Rule("smoothstep", "F: F F F", _smoothstep),
    Rule("sign", "F: F", _sign),
    Rule("dot", "F2: F F", lambda c, x, y: _dot(x, y)),
    Rule("cross", "F: F F", _cross),
    Rule("length", "F2: F", lambda c, x: _length(x)),
    Rule("distance", "F2: F F", lambda c, x, y: _length(x - y)),
    Rule("normalize", "F: F", lambda c, x: in_float(_normalize, x)),
    Rule("fast_length", "F2: F", lambda c, x: _estimated(_dot(x, x).call("llvm.sqrt"))),
    Rule("fast_distance", "F2: F F", lambda c, x, y: _estimated(_dot(x - y, x - y).call("llvm.sqrt"))),
    Rule("fast_normalize", "F: F", lambda c, x: _unit(x)),
]
