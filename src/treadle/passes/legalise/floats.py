"""Float operations in terms of simpler ones. Results are exact unless the flags allow less."""

from __future__ import annotations

import math
from typing import Final

from treadle.ir import floats
from treadle.ir import opcodes as op
from treadle.ir.constants import FALSE, ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, I32, I64, Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.conversions import power_of_two, round_to_odd
from treadle.passes.legalise.legality import Legality

_SYNONYMS: Final = {"nearbyint": "rint", "roundeven": "rint"}
_TO_INTEGER: Final = {"lround": "round", "llround": "round", "lrint": "rint", "llrint": "rint"}
_SAME_IN_FLOAT: Final = (
    "fadd fsub fmul fdiv frem fcmp sqrt floor ceil trunc rint round minnum maxnum minimum maximum "
    "minimumnum maximumnum exp exp2 exp10 log log2 log10 sin cos tanh"
).split()
"""For a 16-bit float, these give the same result when made in `float` and rounded again."""

_POWERS: Final = {"exp": math.log2(math.e), "exp10": math.log2(10)}
_LOGARITHMS: Final = {"log": math.log(2), "log10": math.log10(2)}


def expand_float(make: Expander, legality: Legality, name: str, inst: Instruction) -> Value | None:
    """`name` is an opcode's, or an intrinsic's without "llvm."."""
    given = inst.arguments() if inst.opcode == op.CALL else inst.operands
    first, flags = given[0], inst.flags & op.FAST
    if first.type.bits > 64:
        return None
    if name in _SYNONYMS:
        return make.call_on(f"llvm.{_SYNONYMS[name]}", given)
    if name in _TO_INTEGER:
        whole = make.cast(op.FPTOSI, make.call_on(f"llvm.{_TO_INTEGER[name]}", given), inst.type)
        return make.unary(op.FREEZE, whole)  # past the range these give some value, and not poison
    if name in ("fneg", "fabs", "copysign"):
        return _sign(make, name, given)
    if name == "canonicalize":
        return make.binary(op.FMUL, first, make.constants.real(first.type, 1.0))
    if name == "fmuladd":
        return make.binary(op.FADD, make.binary(op.FMUL, first, given[1], flags), given[2], flags)
    if name == "is.fpclass":
        return _classify(make, first, given[1])
    if name == "fptosi.sat" or name == "fptoui.sat":
        return _saturate(make, first, inst.type, name == "fptosi.sat")
    if name == "convert.to.fp16":
        first = make.cast(op.FPEXT, first, FLOAT) if first.type is BFLOAT else first
        return make.as_integer(make.cast(op.FPTRUNC, first, HALF))
    if first.type.bits == 16:
        return _narrow_fma(make, given) if name == "fma" else _in_float(make, name, inst, given)
    if name == "round":  # the largest number below a half, so that adding it never rounds up a smaller fraction
        nearly = make.constants.float_bits(first.type, floats.to_bits(first.type, 0.5) - 1)
        return make.call_on("llvm.trunc", [make.binary(op.FADD, first, make.call_on("llvm.copysign", [nearly, first]))])
    if name == "minimum" or name == "maximum":
        return _extreme(make, name == "maximum", first, given[1])
    if name == "minimumnum" or name == "maximumnum":  # a NaN gives way to the other operand
        left = make.choose(make.compare(op.UNO, first, first), given[1], first)
        right = make.choose(make.compare(op.UNO, given[1], given[1]), left, given[1])
        return _extreme(make, name == "maximumnum", left, right)
    if name == "frem":
        return _remainder(make, make.unary(op.FREEZE, first), make.unary(op.FREEZE, given[1]))  # they decide a branch
    return _approximate(make, legality, name, first, flags)


def _approximate(make: Expander, legality: Legality, name: str, value: Value, flags: int) -> Value | None:
    type = value.type
    if name in _POWERS and legality.supports("llvm.exp2", type, flags):
        scaled = make.binary(op.FMUL, value, make.constants.real(type, _POWERS[name]), flags)
        return make.intrinsic("llvm.exp2", [type], [scaled], flags)
    if name in _LOGARITHMS and legality.supports("llvm.log2", type, flags):
        binary = make.intrinsic("llvm.log2", [type], [value], flags)
        return make.binary(op.FMUL, binary, make.constants.real(type, _LOGARITHMS[name]), flags)
    return None


def _sign(make: Expander, name: str, given: list[Value]) -> Value:
    type = given[0].type
    bits, sign = make.as_integer(given[0]), floats.sign_bit(type)
    bits = make.xor(bits, sign) if name == "fneg" else make.and_(bits, sign - 1)
    if name == "copysign":
        bits = make.or_(bits, make.and_(make.as_integer(given[1]), sign))
    return make.from_integer(bits, type)


def _in_float(make: Expander, name: str, inst: Instruction, given: list[Value]) -> Value | None:
    if name not in _SAME_IN_FLOAT:
        return None
    wider, flags = [make.cast(op.FPEXT, each, FLOAT) for each in given], inst.flags & op.FAST & ~op.CONTRACT
    if inst.opcode == op.FCMP:
        return make.compare(inst.predicate, wider[0], wider[1])
    if inst.opcode == op.CALL:
        return make.cast(op.FPTRUNC, make.intrinsic(f"llvm.{name}", [FLOAT], wider, flags), inst.type)
    return make.cast(op.FPTRUNC, make.binary(inst.opcode, wider[0], wider[1], flags), inst.type)


def _narrow_fma(make: Expander, given: list[Value]) -> Value:
    """The product is exact in a double. The sum is rounded to odd, with its error found by Knuth's two-sum."""
    a, b, addend = [make.cast(op.FPEXT, each, DOUBLE) for each in given]
    product = make.binary(op.FMUL, a, b)
    total = make.binary(op.FADD, product, addend)
    taken = make.binary(op.FSUB, total, product)
    lost = make.binary(op.FSUB, product, make.binary(op.FSUB, total, taken))
    error = make.binary(op.FADD, lost, make.binary(op.FSUB, addend, taken))
    return make.cast(op.FPTRUNC, round_to_odd(make, total, error), given[0].type)


def _extreme(make: Expander, greatest: bool, left: Value, right: Value) -> Value:
    """Equal operands can differ only in the sign of zero, which joining their bits settles."""
    type = left.type
    joined = make.apply(op.AND if greatest else op.OR, make.as_integer(left), make.as_integer(right))
    found = make.choose(make.compare(op.OGT if greatest else op.OLT, left, right), left, right)
    found = make.choose(make.compare(op.OEQ, left, right), make.from_integer(joined, type), found)
    return make.choose(
        make.compare(op.UNO, left, right), make.constants.float_bits(type, floats.quiet_nan(type)), found
    )


def _classify(make: Expander, value: Value, classes: Value) -> Value:
    """The ten classes are ranges of the bits: two of NaNs, then four negative ones, and four positive in mirror."""
    assert isinstance(classes, ConstantInt)
    type, bits = value.type, make.as_integer(value)
    infinity, quiet, sign = floats.infinity(type), floats.quiet_nan(type), floats.sign_bit(type)
    normal = 1 << floats.FRACTION_BITS[type]
    ranges = [(infinity + 1, quiet), (quiet, sign)]
    positive = [(0, 1), (1, normal), (normal, infinity), (infinity, infinity + 1)]
    ranges += [(sign + low, sign + high) for low, high in positive[::-1]] + positive
    found: Value = FALSE
    for index, (low, high) in enumerate(ranges):
        if classes.value >> index & 1:
            tested = make.and_(bits, sign - 1) if index < 2 else bits
            found = make.or_(found, make.test(op.ULT, make.sub(tested, low), high - low))
    return found


def _saturate(make: Expander, given: Value, type: Type, signed: bool) -> Value:
    value = make.cast(op.FPEXT, given, FLOAT) if given.type.bits == 16 else given
    end = 1 << (type.bits - signed)
    least = -end if signed else 0
    low, high = [make.constants.float_bits(value.type, floats.round_ratio(value.type, each)) for each in (least, end)]
    found = make.cast(op.FPTOSI if signed else op.FPTOUI, value, type)
    found = make.choose(make.compare(op.OLE, value, low), make.integer(type, least), found)
    found = make.choose(make.compare(op.OGE, value, high), make.integer(type, end - 1), found)
    return make.choose(make.compare(op.ORD, value, value), found, 0)


def _decode(make: Expander, value: Value) -> tuple[Value, Value]:
    """The significand as an i64, and the biased exponent, which is 1 for a subnormal."""
    fraction, bits = floats.FRACTION_BITS[value.type], make.resize(make.as_integer(value), I64)
    magnitude = make.and_(bits, floats.sign_bit(value.type) - 1)
    exponent = make.at_least(make.resize(make.lshr(magnitude, fraction), I32), 1)
    return make.sub(magnitude, make.shl(make.resize(make.sub(exponent, 1), I64), fraction)), exponent


def _remainder(make: Expander, left: Value, right: Value) -> Value:
    """The remainder of the significands, taken again after each few bits of the difference between the exponents."""
    type, constants = left.type, make.constants
    fraction = floats.FRACTION_BITS[type]
    (dividend, high), (divisor, low) = _decode(make, left), _decode(make, right)
    phis = make.begin_loop([dividend, make.at_least(make.sub(high, low), 0)])
    step = make.at_most(phis[1], 63 - fraction)
    rest = make.binary(op.UREM, make.shl(phis[0], make.resize(step, I64)), make.at_least(divisor, 1))
    remaining = make.sub(phis[1], step)
    make.end_loop(phis, [rest, remaining], make.test(op.NE, remaining, 0))
    found = make.binary(op.FMUL, make.cast(op.UITOFP, rest, type), constants.real(type, 2.0**-fraction))
    found = make.call_on("llvm.copysign", [make.binary(op.FMUL, found, power_of_two(make, low, type)), left])
    size = make.call_on("llvm.fabs", [left])
    found = make.choose(make.compare(op.OLT, size, make.call_on("llvm.fabs", [right])), left, found)
    finite = make.compare(op.OLT, size, constants.real(type, math.inf))
    defined = make.and_(finite, make.compare(op.ONE, right, constants.zero(type)))
    return make.choose(defined, found, constants.float_bits(type, floats.quiet_nan(type)))
