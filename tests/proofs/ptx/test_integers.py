"""PTX's integer arithmetic."""

import functools
import itertools
import operator

import z3

from proofs.ptx.lifting import (
    INTEGERS,
    exact,
    halfwise,
    less,
    lifted,
    same,
    saturated,
    width,
)
from support.prover.claims import SWEEP, Proofs
from support.prover.values import cut, joined, resized

PROOFS = Proofs()


def extreme(name, kind, relu=False):
    def formula(a, b):
        found = z3.If(less(kind)(a, b), *((a, b) if name == "min" else (b, a)))
        return z3.If(found < 0, 0, found) if relu else found

    return halfwise(formula) if kind.endswith("x2") else formula


@PROOFS.group(*INTEGERS)
def arithmetic(t):
    n, signed, double = width(t), t[0] == "s", f"{t[0]}{2 * width(t)}"

    def product(a, b):
        return exact(a, t, 2 * n) * exact(b, t, 2 * n)

    yield lifted(f"add.{t}", same(t, 2), operator.add)
    yield lifted(f"sub.{t}", same(t, 2), operator.sub)
    for name, formula in {"lo": operator.mul, "hi": lambda a, b: cut(product(a, b), n)[1]}.items():
        yield lifted(f"mul.{name}.{t}", same(t, 2), formula)
        yield lifted(f"mad.{name}.{t}", same(t, 3), lambda a, b, c, formula=formula: formula(a, b) + c)
    if n < 64:
        yield lifted(f"mul.wide.{t}", f"{double}: {t} {t}", product)
        yield lifted(f"mad.wide.{t}", f"{double}: {t} {t} {double}", lambda a, b, c: product(a, b) + c)
    yield lifted(f"sad.{t}", same(t, 3), lambda a, b, c: c + z3.If(less(t)(a, b), b - a, a - b))
    yield from (lifted(f"{name}.{t}", same(t, 2), extreme(name, t)) for name in ("min", "max"))
    if signed:
        yield lifted(f"abs.{t}", same(t, 1), lambda a: z3.If(a < 0, -a, a))
        yield lifted(f"neg.{t}", same(t, 1), operator.neg)


@PROOFS.group(*INTEGERS)
def division(t):
    """Division by zero gives all ones, and the least integer over -1 wraps round."""
    for name, unsigned, signed in ("div", z3.UDiv, operator.truediv), ("rem", z3.URem, z3.SRem):

        def formula(a, b, name=name, divide=signed if t[0] == "s" else unsigned):
            wraps = z3.And(t[0] == "s", a == 1 << width(t) - 1, b == -1)
            return z3.If(b == 0, -1, z3.If(wraps, a if name == "div" else 0, divide(a, b)))

        yield lifted(f"{name}.{t}", same(t, 2), formula)


@PROOFS.group("u32", "s32")
def short_products(t):
    def product(a, b, part):
        whole = exact(resized(a, 24), t, 64) * exact(resized(b, 24), t, 64)
        return z3.Extract(47, 16, whole) if part == "hi" else resized(whole, 32)

    for part in ("lo", "hi"):
        yield lifted(f"mul24.{part}.{t}", same(t, 2), functools.partial(product, part=part))
        yield lifted(f"mad24.{part}.{t}", same(t, 3), lambda a, b, c, part=part: product(a, b, part) + c)
    if t == "s32":
        yield lifted("mad24.hi.sat.s32", same(t, 3), lambda a, b, c: clamped_sum(product(a, b, "hi"), c))


def clamped_sum(a, b, apply=operator.add):
    return saturated(apply(resized(a, 33, True), resized(b, 33, True)), "s32")


@PROOFS.group()
def saturation_and_pairs():
    yield lifted("add.sat.s32", same("s32", 2), clamped_sum)
    yield lifted("sub.sat.s32", same("s32", 2), lambda a, b: clamped_sum(a, b, operator.sub))
    high = lambda a, b: cut(resized(a, 64, True) * resized(b, 64, True), 32)[1]  # noqa: E731
    yield lifted("mad.hi.sat.s32", same("s32", 3), lambda a, b, c: clamped_sum(high(a, b), c))
    yield lifted("add.u16x2", same("u16x2", 2), halfwise(operator.add))
    for name, t in itertools.product(("min", "max"), ("u16x2", "s16x2", "s32")):
        yield lifted(f"{name}.{t}", same(t, 2), extreme(name, t))
        if t[0] == "s":
            yield lifted(f"{name}.relu.{t}", same(t, 2), extreme(name, t, relu=True))


@PROOFS.group("u32", *["s64"] * bool(SWEEP))
def carries(t):
    """Three words, each of which passes its carry on. The last has only that."""
    n, signature = width(t), f"{t} {t} {t}: {t} {t} {t} {t}"

    def words(apply):
        return lambda a, b, c, d: cut(apply(resized(joined([a, b]), 3 * n), resized(joined([c, d]), 3 * n)), n)

    for name in ("add", "sub"):
        code = f"{name}.cc.{t} $0, $3, $5; {name}c.cc.{t} $1, $4, $6; {name}c.{t} $2, 0, 0;"
        yield lifted(code, signature, words(getattr(operator, name)))

    def multiplied(a, b, c, d):
        product = joined([a * b, cut(exact(a, t, 2 * n) * exact(b, t, 2 * n), n)[1]])
        return cut(resized(product, 3 * n) + resized(joined([c, d]), 3 * n), n)

    yield lifted(
        f"mad.lo.cc.{t} $0, $3, $4, $5; madc.hi.cc.{t} $1, $3, $4, $6; addc.{t} $2, 0, 0;", signature, multiplied
    )


@PROOFS.group(*itertools.product(("u32", "s32"), repeat=2))
def lanes_of_words(first, second):
    def parts(a, kind, bits):
        return [exact(part, kind, 32) for part in cut(a, bits)]

    def dot(a, b, c, bits, start):
        return sum(map(operator.mul, parts(a, first, bits), parts(b, second, 8)[start:]), c)

    for name, bits, start in ("dp4a", 8, 0), ("dp2a.lo", 16, 0), ("dp2a.hi", 16, 2):
        yield lifted(f"{name}.{first}.{second}", same("b32", 3), functools.partial(dot, bits=bits, start=start))

    def differences(a, b, c, bits, mode):
        sizes = [
            z3.If(x - y < 0, 0 - (x - y), x - y)
            for x, y in zip(parts(a, first, bits), parts(b, second, bits), strict=True)
        ]
        if mode == ".add":
            return sum(sizes, c)
        return joined([saturated(size, f"{second[0]}{bits}") if mode else resized(size, bits) for size in sizes])

    for count, mode in itertools.product((2, 4), ("", ".sat", ".add")):
        formula = functools.partial(differences, bits=32 // count, mode=mode)
        yield lifted(f"vabsdiff{count}.{second}.{first}.{second}{mode}", same("b32", 3), formula)


test_proof = PROOFS.as_test()
