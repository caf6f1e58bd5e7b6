"""Float operations that are expanded round exactly as the real ones would. References are exact fractions."""

import math
import operator
import random
import struct
from fractions import Fraction

import pytest

from support.evaluator import signed
from support.nvptx import check_operations, ptx_of
from treadle import UnsupportedError

FORMATS = {"half": (16, 10, "f16"), "bfloat": (16, 7, "bf16"), "float": (32, 23, "f32"), "double": (64, 52, "f64")}


def decode(type, bits):
    if type == "bfloat":
        return decode("float", bits << 16)
    size = FORMATS[type][0] // 8
    return struct.unpack({2: "<e", 4: "<f", 8: "<d"}[size], bits.to_bytes(size, "little"))[0]


def encode(type, value):
    """The bits nearest to a float or fraction, found by bisection; for a NaN, a predicate."""
    width, fraction, _ = FORMATS[type]
    if isinstance(value, float) and math.isnan(value):
        return lambda bits: math.isnan(decode(type, bits))
    negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
    low, high = 0, (1 << width - 1) - (1 << fraction)
    infinity = high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if decode(type, middle) <= abs(value) else (low, middle)
    below = Fraction(decode(type, low))
    above = 2 * below - Fraction(decode(type, low - 1)) if high == infinity else Fraction(decode(type, high))
    half_way = (below + above) / 2
    return (high if abs(value) > half_way or (abs(value) == half_way and low & 1) else low) | negative << width - 1


def samples(type, count=96):
    rng, (width, _, _) = random.Random(type), FORMATS[type]
    edges = [0.0, 1.0, 0.5, 2.5, 1.5, 127.5, 128.0, 255.0, 2.0**31, 2.0**100, math.inf, 1.00390625, 1.00048828125]

    def one():
        near = encode(type, rng.choice(edges)) + rng.choice([0, 0, 0, 1, -1])
        chosen = rng.choice([near, near, rng.getrandbits(width), encode(type, rng.uniform(0, 50))])
        return (chosen ^ rng.getrandbits(1) << width - 1) % (1 << width)

    return [(one(), one(), one()) for _ in range(count)] + [(0, 1 << width - 1, 0), (1 << width - 1, 0, 1)]


def whole(rounding):
    return lambda x, *_: math.copysign(rounding(x), x) if math.isfinite(x) else x


def exactly(function):
    def apply(*values):
        found = function(*map(Fraction, values)) if all(map(math.isfinite, values)) else 0
        return found or None  # leaves out the infinities, and the sign of zero

    return apply


def extreme(pick):
    return lambda x, y, z: (
        math.nan if math.isnan(x) or math.isnan(y) else pick(x, y, key=lambda v: (v, math.copysign(1, v)))
    )


def extreme_number(pick):
    return lambda x, y, z: y if math.isnan(x) else x if math.isnan(y) else extreme(pick)(x, y, z)


def remainder(x, y, z):
    return math.fmod(x, y) if math.isfinite(x) and y else math.nan


INTRINSICS = {
    "fabs": (1, lambda x, y, z: abs(x)),
    "copysign": (2, lambda x, y, z: math.copysign(x, y)),
    "floor": (1, whole(math.floor)),
    "ceil": (1, whole(math.ceil)),
    "trunc": (1, whole(math.trunc)),
    "roundeven": (1, whole(round)),
    "round": (1, whole(lambda x: math.floor(abs(Fraction(x)) + Fraction(1, 2)))),
    "minimum": (2, extreme(min)),
    "maximum": (2, extreme(max)),
    "minimumnum": (2, extreme_number(min)),
    "maximumnum": (2, extreme_number(max)),
    "fma": (3, exactly(lambda x, y, z: x * y + z)),
}


def arithmetic(type):
    def on_bits(function):
        def reference(*row):
            found = function(*[decode(type, bits) for bits in row])
            return None if found is None else encode(type, found)

        return reference

    for name, (count, function) in INTRINSICS.items():
        listed = ", ".join(f"{type} %{each}" for each in "abc"[:count])
        yield type, f"%r = call {type} @llvm.{name}.{FORMATS[type][2]}({listed})", on_bits(function)
    for name, apply in (("add", operator.add), ("sub", operator.sub), ("mul", operator.mul)):
        yield type, f"%r = f{name} {type} %a, %b", on_bits(exactly(lambda x, y, z, f=apply: f(x, y)))
    yield type, f"%r = fdiv {type} %a, %b", on_bits(exactly(lambda x, y, z: x / y if y else 0))
    yield type, f"%r = frem {type} %a, %b", on_bits(remainder)
    yield type, f"%r = fneg {type} %a", on_bits(lambda x, y, z: -x)
    yield "i1", f"%r = fcmp ult {type} %a, %b", lambda a, b, c: not decode(type, a) >= decode(type, b)


def conversions(type):
    width, fraction, suffix = FORMATS[type]
    for other in FORMATS:
        if FORMATS[other][0] != width:
            name = "fpext" if FORMATS[other][0] > width else "fptrunc"
            yield other, f"%r = {name} {type} %a to {other}", lambda a, b, c, to=other: encode(to, decode(type, a))
    for n in (8, 32, 128):
        for name, low in (("fptosi", -(1 << n - 1)), ("fptoui", 0)):

            def clamped(a, b, c, n=n, low=low):
                x = decode(type, a)
                return 0 if math.isnan(x) else int(min(max(x, low), low + (1 << n) - 1)) % (1 << n)

            def if_inside(a, b, c, n=n, low=low, clamped=clamped):
                return clamped(a, b, c) if low <= decode(type, a) < low + (1 << n) else None

            yield f"i{n}", f"%r = call i{n} @llvm.{name}.sat.i{n}.{suffix}({type} %a)", clamped
            yield f"i{n}", f"%r = {name} {type} %a to i{n}", if_inside

    def class_of(bits):
        x = decode(type, bits)
        if math.isnan(x):
            return bits >> fraction - 1 & 1
        size = 3 if math.isinf(x) else 2 if abs(x) >= decode(type, 1 << fraction) else int(x != 0)
        return 5 - size if bits >> width - 1 else 6 + size

    for mask in (0b0101010101, 0b0011001110, 0b1000111000):
        code = f"%r = call i1 @llvm.is.fpclass.{suffix}({type} %a, i32 {mask})"
        yield "i1", code, lambda a, b, c, mask=mask: mask >> class_of(a) & 1


@pytest.mark.parametrize(
    ("type", "processor"),
    [("half", "sm_50"), ("half", "sm_90"), ("bfloat", "sm_75"), ("bfloat", "sm_80"), ("bfloat", "sm_90"),
     ("float", "sm_75"), ("float", "sm_90"), ("double", "sm_75")],
)  # fmt: skip
def test_operations_and_conversions(type, processor):
    check_operations([type] * 3, samples(type), [*arithmetic(type), *conversions(type)], processor=processor)


@pytest.mark.parametrize("n", [1, 8, 32, 64, 128, 200])
def test_integers_round_once_on_their_way_to_a_float(n):
    rng = random.Random(n)
    ties = [(1 << kept | 1) << n >> kept + 2 for kept in (8, 11, 24, 53)]
    values = [tie + step for tie in ties for step in (-1, 0, 1)] + [0, -1, 1 << n - 1]
    values += [rng.getrandbits(rng.randint(1, n)) * rng.choice([1, -1]) for _ in range(32)]
    table = []
    for type in FORMATS:
        table.append((type, f"%r = uitofp i{n} %a to {type}", lambda a, type=type: encode(type, a)))
        table.append((type, f"%r = sitofp i{n} %a to {type}", lambda a, type=type: encode(type, signed(a, n))))
    check_operations([f"i{n}"], [(value % (1 << n),) for value in values], table, processor="sm_75")


def test_a_bfloat_fma_sees_an_addend_far_below_a_tie():
    row = tuple(encode("bfloat", x) for x in (1.0625, 1.0625, 2.0**-100))
    code = "%r = call bfloat @llvm.fma.bf16(bfloat %a, bfloat %b, bfloat %c)"
    check_operations(["bfloat"] * 3, [row], [("bfloat", code, lambda *_: 0x3F91)], processor="sm_75")


@pytest.mark.parametrize(
    ("type", "code", "named"),
    [
        ("float", "call float @llvm.sin.f32(float %a)", "'llvm.sin' on float"),
        ("double", "call afn double @llvm.exp.f64(double %a)", "'llvm.exp' on double"),
        ("fp128", "fadd fp128 %a, %a", "'fadd' on fp128"),
    ],
)
def test_what_has_no_exact_instruction_is_refused(type, code, named):
    with pytest.raises(UnsupportedError, match=f"test.ll:3.*{named}"):
        ptx_of(f"define {type} @f({type} %a) {{\n%r = {code}\nret {type} %r }}")
