"""The LangRef's integer operators and intrinsics, on bit vectors. Each gives its bits, and when they are poison."""

import functools
import operator

import z3

from support.prover.values import NO, any_of, bit, cut, is_set, joined, resized

OPERATORS = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_, "or": operator.or_,
    "xor": operator.xor, "shl": operator.lshift, "lshr": z3.LShR, "ashr": operator.rshift, "udiv": z3.UDiv,
    "urem": z3.URem, "sdiv": operator.truediv, "srem": z3.SRem,
}  # fmt: skip
PREDICATES = {
    "eq": operator.eq, "ne": operator.ne, "ugt": z3.UGT, "uge": z3.UGE, "ult": z3.ULT, "ule": z3.ULE,
    "sgt": operator.gt, "sge": operator.ge, "slt": operator.lt, "sle": operator.le,
}  # fmt: skip
DIVISIONS = ("udiv", "urem", "sdiv", "srem")


def limits(width, signed):
    return (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)


def _exact(name, a, b, signed):
    """The true sum, difference or product, in enough bits."""
    width = 2 * a.size() if name == "mul" else a.size() + 1
    return OPERATORS[name](resized(a, width, signed), resized(b, width, signed))


def overflows(name, a, b, signed):
    if name == "shl":
        return OPERATORS["ashr" if signed else "lshr"](a << b, b) != a
    exact = _exact(name, a, b, signed)
    return resized(resized(exact, a.size()), exact.size(), signed) != exact


def binary(name, flags, a, b):
    result = OPERATORS[name](a, b)
    poison = [overflows(name, a, b, flag == "nsw") for flag in ("nuw", "nsw") if flag in flags]
    if name in ("shl", "lshr", "ashr"):
        poison.append(z3.UGE(b, a.size()))
    if "exact" in flags:
        poison.append(OPERATORS[name[0] + "rem"](a, b) != 0 if name in DIVISIONS else result << b != a)
    if "disjoint" in flags:
        poison.append(a & b != 0)
    return result, any_of(*poison)


def division_is_undefined(name, a, b):
    """Of scalars: a dividend that is poison might be the least integer."""
    wraps = z3.And(any_of(a.poison, a.bits == 1 << a.bits.size() - 1), b.bits == -1) if name[0] == "s" else NO
    return any_of(b.poison, b.bits == 0, wraps)


def compare(predicate, flags, a, b):
    return bit(PREDICATES[predicate](a, b)), (a < 0) != (b < 0) if "samesign" in flags else NO


def cast(name, flags, a, width):
    result = resized(a, width, name == "sext")
    lost = [resized(result, a.size(), flag == "nsw") != a for flag in ("nuw", "nsw") if flag in flags]
    return result, any_of(*lost, a < 0 if "nneg" in flags else NO)


def _zeros_before_a_one(digits):
    count = z3.BitVecVal(len(digits), len(digits))
    for position in reversed(range(len(digits))):
        count = z3.If(is_set(digits[position]), position, count)
    return count


def count_ones(digits):
    if len(digits) == 1:
        return digits[0]
    halves = count_ones(digits[: len(digits) // 2]), count_ones(digits[len(digits) // 2 :])
    return operator.add(*(resized(half, len(digits).bit_length()) for half in halves))


def _funnel(to_left, high, low, count):
    width = high.size()
    both, by = z3.Concat(high, low), resized(z3.URem(count, width), 2 * width)
    return cut(both << by, width)[1] if to_left else resized(z3.LShR(both, by), width)


def _saturated(name, a, b, signed):
    least, most = (z3.BitVecVal(limit, a.size()) for limit in limits(a.size(), signed))
    if name == "shl":
        limit, poison = z3.If(a < 0, least, most) if signed else most, z3.UGE(b, a.size())
    else:
        limit, poison = z3.If(_exact(name, a, b, True) < 0, least, most) if signed else most, NO
    limit = least if name == "sub" and not signed else limit
    return z3.If(overflows(name, a, b, signed), limit, OPERATORS[name](a, b)), poison


def high_product(a, b, signed):
    return cut(_exact("mul", a, b, signed), a.size())[1]


def _fixed_point(name, signed, saturates, a, b, scale):
    """Rounded down. What does not fit is poison, unless it saturates."""
    width = 2 * a.size() + 2
    least, most = limits(a.size(), signed)
    x, y, unit = resized(a, width, signed), resized(b, width, signed), 1 << scale.as_long()
    top, bottom = (x * y, z3.BitVecVal(unit, width)) if name == "mul" else (x * unit, y)
    exact = (top - top % bottom) / bottom  # z3's remainder has the divisor's sign
    held = z3.If(exact < least, least, z3.If(exact > most, most, exact))
    return resized(held, a.size()), NO if saturates else held != exact


def _family(sign):
    signed, less = sign == "s", PREDICATES[f"{sign}lt"]
    return {
        f"{sign}min": lambda a, b: (z3.If(less(a, b), a, b), NO),
        f"{sign}max": lambda a, b: (z3.If(less(a, b), b, a), NO),
        f"{sign}cmp": lambda a, b: (z3.If(less(a, b), z3.BitVecVal(-1, 2), resized(bit(a != b), 2)), NO),
        **{f"{sign}{name}.sat": lambda a, b, n=name: _saturated(n, a, b, signed) for name in ("add", "sub", "shl")},
        **{
            f"{sign}{name}.fix{end}": functools.partial(_fixed_point, name, signed, bool(end))
            for name in ("mul", "div")
            for end in ("", ".sat")
        },
    }


INTRINSICS = {
    **_family("s"),
    **_family("u"),
    "abs": lambda a, strict: (z3.If(a < 0, -a, a), z3.And(is_set(strict), a == 1 << a.size() - 1)),
    "ctpop": lambda a: (resized(count_ones(cut(a, 1)), a.size()), NO),
    "ctlz": lambda a, strict: (_zeros_before_a_one(cut(a, 1)[::-1]), z3.And(is_set(strict), a == 0)),
    "cttz": lambda a, strict: (_zeros_before_a_one(cut(a, 1)), z3.And(is_set(strict), a == 0)),
    "bitreverse": lambda a: (joined(cut(a, 1)[::-1]), NO),
    "bswap": lambda a: (joined(cut(a, 8)[::-1]), NO),
    "fshl": lambda a, b, c: (_funnel(True, a, b, c), NO),
    "fshr": lambda a, b, c: (_funnel(False, a, b, c), NO),
    "ptrmask": lambda a, mask: (a & mask, NO),
    **{
        name: lambda a, b, signed=signed: (high_product(a, b, signed), NO)
        for signed, names in {
            True: "nvvm.mulhi.s nvvm.mulhi.i nvvm.mulhi.ll x86.imul.high",
            False: "nvvm.mulhi.us nvvm.mulhi.ui nvvm.mulhi.ull x86.mul.high",
        }.items()
        for name in names.split()
    },
}
