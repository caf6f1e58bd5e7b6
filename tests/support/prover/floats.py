"""The LangRef's float operators and intrinsics, on scalars. `run` is the encoding that takes their choices."""

import z3

from support.prover.integers import limits
from support.prover.values import FORMATS, NO, YES, Scalar, any_of, bit, either, is_set, resized, scalar_of

NEAREST = z3.RNE()
_ROUNDINGS = [z3.RTZ(), NEAREST, z3.RTP(), z3.RTN()]  # as C's FLT_ROUNDS numbers them
_ROUNDED = {
    "fadd": z3.fpAdd, "fsub": lambda rounding, a, b: z3.fpAdd(rounding, a, z3.fpNeg(b)), "fmul": z3.fpMul,
    "fdiv": z3.fpDiv, "fma": z3.fpFMA, "sqrt": z3.fpSqrt,
}  # fmt: skip
_TO_WHOLE = {
    "trunc": z3.RTZ(), "floor": z3.RTN(), "ceil": z3.RTP(), "round": z3.RNA(), "rint": NEAREST, "nearbyint": NEAREST,
    "roundeven": NEAREST,
}  # fmt: skip
_RELATIONS = {"eq": z3.fpEQ, "gt": z3.fpGT, "ge": z3.fpGEQ, "lt": z3.fpLT, "le": z3.fpLEQ}
_UNINTERPRETED = "frem sin cos tanh exp exp2 exp10 log log2 log10 approximate.rsqrt".split()


def uninterpreted(name, *numbers):
    """A function of which nothing is known, but that it is one."""
    sort = numbers[0].sort()
    return z3.Function(f"{name}.{sort.sbits()}", *[sort] * (len(numbers) + 1))(*numbers)


def computed(run, number, poison=NO):
    """The result of arithmetic. If it is a NaN, it may be any."""

    def bits():
        fraction = number.sbits() - 1
        free = run.choose(z3.BitVecSort(number.ebits() + number.sbits()))
        nan = z3.If(resized(free, fraction) == 0, free | 1, free) | ((1 << number.ebits()) - 1) << fraction
        return z3.If(z3.fpIsNaN(number), nan, z3.fpToIEEEBV(number))

    return Scalar(bits, poison, number)


def _sign_bit(a):
    return 1 << a.number.ebits() + a.number.sbits() - 1


def _negated(a):
    return Scalar(lambda: a.bits ^ _sign_bit(a), NO, z3.fpNeg(a.number))


def _magnitude(a):
    return Scalar(lambda: a.bits & _sign_bit(a) - 1, NO, z3.fpAbs(a.number))


def loosened(run, flags, a):
    """An operand, under fast-math flags."""
    if a.number is None:
        return a
    if "nsz" in flags:
        a = either(z3.And(z3.fpIsZero(a.number), run.choose(z3.BoolSort())), _negated(a).spoilt(a.poison), a)
    return checked(flags, a)


def checked(flags, a):
    """An operand or a result, which nnan and ninf can make poison."""
    tests = [test for flag, test in (("nnan", z3.fpIsNaN), ("ninf", z3.fpIsInf)) if flag in flags]
    return a.spoilt(*(test(a.number) for test in tests)) if tests and a.number is not None else a


def compare(predicate, a, b):
    if predicate in ("false", "true"):
        return YES if predicate == "true" else NO
    unordered = z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b))
    if predicate in ("ord", "uno"):
        return unordered if predicate == "uno" else z3.Not(unordered)
    holds = z3.Or(z3.fpLT(a, b), z3.fpGT(a, b)) if predicate[1:] == "ne" else _RELATIONS[predicate[1:]](a, b)
    return z3.Or(unordered, holds) if predicate[0] == "u" else holds


def _power_of_two(exponent, sort):
    if exponent >= 1 << sort.ebits() - 1:
        return z3.fpPlusInfinity(sort)
    biased = exponent + (1 << sort.ebits() - 1) - 1
    return z3.fpBVToFP(z3.BitVecVal(biased << sort.sbits() - 1, sort.ebits() + sort.sbits()), sort)


def _to_integer(number, width, signed):
    """The bits, and whether the number is too low for them, or too high."""
    end, whole = _power_of_two(width - signed, number.sort()), z3.fpRoundToIntegral(z3.RTZ(), number)
    low = z3.fpLT(whole, z3.fpNeg(end) if signed else z3.fpPlusZero(number.sort()))
    bits = (z3.fpToSBV if signed else z3.fpToUBV)(z3.RTZ(), number, z3.BitVecSort(width))
    return bits, z3.Or(low, number == z3.fpMinusInfinity(number.sort())), z3.fpGEQ(number, end)


def _converted(number, width, signed):
    bits, low, high = _to_integer(number, width, signed)
    return Scalar(bits, z3.Or(low, high, z3.fpIsNaN(number)))


def _saturated(number, width, signed):
    (bits, low, high), (least, most) = _to_integer(number, width, signed), limits(width, signed)
    return Scalar(z3.If(z3.fpIsNaN(number), 0, z3.If(low, least, z3.If(high, most, bits))))


def _extreme(run, name, a, b):
    """`minimum` keeps a NaN, and the others drop it. `minnum` may give either zero."""
    x, y = a.number, b.number
    is_lower = run.choose(z3.BoolSort()) if name in ("minnum", "maxnum") else z3.fpIsNegative(x)
    first = z3.If(z3.fpEQ(x, y), is_lower, z3.fpLT(x, y))
    found = z3.If(first, x, y) if name.startswith("min") else z3.If(first, y, x)
    if_nan = (y, x) if name.endswith("num") else (x, y)
    return computed(run, z3.If(z3.fpIsNaN(x), if_nan[0], z3.If(z3.fpIsNaN(y), if_nan[1], found)))


def _is_in_class(a, classes):
    x, kinds = a.number, [z3.fpIsInf, z3.fpIsNormal, z3.fpIsSubnormal, z3.fpIsZero]
    quiet = is_set(z3.Extract(x.sbits() - 2, x.sbits() - 2, a.bits))
    tests = [z3.And(z3.fpIsNaN(x), z3.Not(quiet)), z3.And(z3.fpIsNaN(x), quiet)]
    tests += [z3.And(z3.fpIsNegative(x), kind(x)) for kind in kinds]
    tests += [z3.And(z3.fpIsPositive(x), kind(x)) for kind in kinds[::-1]]
    return any_of(*(test for index, test in enumerate(tests) if classes >> index & 1))


def _arithmetic(run, name, flags, sort, rounding, given):
    a, numbers = given[0], [each.number for each in given]
    if name == "fdiv" and "arcp" in flags and run.takes_liberties:
        product = z3.fpMul(NEAREST, a.number, z3.fpDiv(NEAREST, z3.FPVal(1, sort), numbers[1]))
        return z3.If(run.choose(z3.BoolSort()), product, z3.fpDiv(NEAREST, *numbers))
    if name in _ROUNDED:
        return _ROUNDED[name](rounding, *numbers)
    if name == "fmuladd":
        apart = z3.fpAdd(NEAREST, z3.fpMul(NEAREST, *numbers[:2]), numbers[2])
        return z3.If(run.choose(z3.BoolSort()), z3.fpFMA(NEAREST, *numbers), apart)
    if name in _TO_WHOLE:
        return z3.fpRoundToIntegral(_TO_WHOLE[name], a.number)
    if name in ("fpext", "fptrunc"):
        return z3.fpFPToFP(rounding, a.number, sort)
    if name in ("sitofp", "uitofp"):
        return (z3.fpSignedToFP if name == "sitofp" else z3.fpUnsignedToFP)(rounding, a.bits, sort)
    if name == "convert.from.fp16":
        return z3.fpFPToFP(NEAREST, z3.fpBVToFP(a.bits, FORMATS["half"]), sort)
    if name == "canonicalize":
        return a.number
    if name in _UNINTERPRETED:
        return uninterpreted(name, *numbers)
    raise NotImplementedError(f"the prover does not know '{name}'")


def operate(run, name, flags, type, given):
    """The result of an operator or intrinsic, but for the poison of its operands."""
    a, rounding = given[0], NEAREST
    if name.startswith("rounded."):
        name, given, rounding = name.removeprefix("rounded."), given[:-1], _ROUNDINGS[given[-1].bits.as_long()]
    match name:
        case "fneg":
            return _negated(a)
        case "fabs":
            return _magnitude(a)
        case "copysign":
            return either(given[1].bits < 0, _negated(_magnitude(a)), _magnitude(a))
        case "minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum":
            return _extreme(run, name, *given)
        case "is.fpclass":
            return Scalar(bit(_is_in_class(a, given[1].bits.as_long())))
        case "fptosi" | "fptoui":
            return _converted(a.number, type.bits, name == "fptosi")
        case "fptosi.sat" | "fptoui.sat":
            return _saturated(a.number, type.bits, name == "fptosi.sat")
        case "lround" | "llround" | "lrint" | "llrint":  # past the range, the result is some value
            found = _converted(z3.fpRoundToIntegral(_TO_WHOLE[name.lstrip("l")], a.number), type.bits, True)
            return Scalar(z3.If(found.poison, run.choose(found.bits.sort()), found.bits))
        case "convert.to.fp16":
            return scalar_of(type, computed(run, z3.fpFPToFP(NEAREST, a.number, FORMATS["half"])).bits)
    number = _arithmetic(run, name, flags, FORMATS[type.name], rounding, given)
    return computed(run, number, a.bits < 0 if "nneg" in flags else NO)
