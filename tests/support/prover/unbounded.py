"""Restates a formula on bit vectors as one on integers, where z3 finds long products and quotients easy."""

import functools
import math
import operator
from typing import NamedTuple

import z3

from support.prover.values import subterms


class NotArithmeticError(Exception):
    """The formula has an operation that integers lack."""


class _Whole(NamedTuple):
    """An integer between `low` and `high`, whose last `width` bits are the bit vector's.

    A wide unknown is a sum of 32-bit `digits`, so that the product of its parts is a polynomial in them.
    """

    term: z3.ArithRef
    low: int
    high: int
    width: int
    digits: tuple = ()

    def within(self, least):
        size = 1 << self.width
        first, last = (self.low - least) // size, (self.high - least) // size
        if first == last == 0:
            return self
        if self.digits and not least and not self.width % 32:
            return _of_digits(self.digits[: self.width // 32], self.width)
        if first == last:
            return _Whole(self.term - first * size, self.low - first * size, self.high - first * size, self.width)
        if last == first + 1:
            term = z3.If(self.term < least + last * size, self.term - first * size, self.term - last * size)
        else:
            term = (self.term - least) % size + least if least else self.term % size
        return _Whole(term, least, least + size - 1, self.width)

    def view(self, signed):
        return self.within(-(1 << self.width - 1) if signed else 0)

    def over(self, divisor, width):
        if divisor == 1:
            return self._replace(width=width)
        if self.digits and divisor in (steps := [1 << 32 * count for count in range(len(self.digits))]):
            return _of_digits(self.digits[steps.index(divisor) :], width)
        return _Whole(self.term / divisor, self.low // divisor, self.high // divisor, width)

    def constant(self, signed=False):
        if self.low != self.high:
            raise NotArithmeticError
        return self.view(signed).low


def _number(value, width):
    return _Whole(z3.IntVal(value), value, value, width)


def _of_digits(digits, width):
    term = z3.Sum([digit * (1 << 32 * place) for place, digit in enumerate(digits)])
    return _Whole(term, 0, (1 << 32 * len(digits)) - 1, width, digits)


def _combined(apply, a, b):
    ends = [apply(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    return _Whole(apply(a.term, b.term), min(ends), max(ends), a.width)


def _chained(apply):
    return lambda *operands: functools.reduce(functools.partial(_combined, apply), operands)


def _quotient(a, b, signed):
    divisor, a = b.constant(signed), a.view(signed)
    if not divisor:
        raise NotArithmeticError
    if not signed:
        return a.over(divisor, a.width)
    size, most = z3.If(a.term < 0, -(-a.term / abs(divisor)), a.term / abs(divisor)), max(-a.low, a.high)
    return _Whole(size if divisor > 0 else -size, -(most // abs(divisor)), most // abs(divisor), a.width)


def _remainder(a, b, signed):
    product = _combined(operator.mul, _quotient(a, b, signed), b.view(signed))
    most = abs(b.constant(signed)) - 1
    return _Whole(a.view(signed).term - product.term, -most if signed else 0, most, a.width)


def _masked(a, b, *others):
    mask = b.constant()
    if others or mask & mask + 1:
        raise NotArithmeticError
    return a._replace(width=mask.bit_length()).view(False)._replace(width=a.width)


def _concatenated(high, low):
    scaled = _combined(operator.mul, high, _number(1 << low.width, 0))
    return _combined(operator.add, scaled, low.view(False))._replace(width=high.width + low.width)


def _power(count):
    return 1 << min(count.constant(), count.width)


def _if(condition, a, b):
    if z3.is_bool(a):
        return z3.If(condition, a, b)
    return _Whole(z3.If(condition, a.term, b.term), min(a.low, b.low), max(a.high, b.high), a.width)


def _compared(relation, signed):
    return lambda a, b: relation(a, b) if z3.is_bool(a) else relation(a.view(signed).term, b.view(signed).term)


def _or(a, b, *others):
    if others or a.width > 1:
        raise NotArithmeticError
    return _if(a.view(False).term == 1, _number(1, 1), b)


_OPERATIONS = {
    "and": z3.And, "or": z3.Or, "not": z3.Not, "if": _if, "true": lambda: z3.BoolVal(True),
    "false": lambda: z3.BoolVal(False), "=": _compared(operator.eq, False), "distinct": _compared(operator.ne, False),
    **{
        f"bv{sign}{name}": _compared(getattr(operator, name), sign == "s")
        for sign in "su" for name in ("lt", "le", "gt", "ge")
    },
    **{f"bv{name}": _chained(getattr(operator, name)) for name in ("add", "sub", "mul")},
    "bvneg": lambda a: _combined(operator.sub, _number(0, a.width), a),
    "bvudiv": lambda a, b: _quotient(a, b, False), "bvsdiv": lambda a, b: _quotient(a, b, True),
    "bvurem": lambda a, b: _remainder(a, b, False), "bvsrem": lambda a, b: _remainder(a, b, True),
    "bvshl": lambda a, b: _combined(operator.mul, a, _number(_power(b), a.width)),
    "bvlshr": lambda a, b: a.view(False).over(_power(b), a.width),
    "bvashr": lambda a, b: a.view(True).over(_power(b), a.width),
    "bvand": _masked, "bvor": _or, "concat": lambda *parts: functools.reduce(_concatenated, parts),
    "extract": lambda high, low, a: a.over(1 << low, high - low + 1),
    "zero_extend": lambda more, a: a.view(False)._replace(width=a.width + more),
    "sign_extend": lambda more, a: a.view(True)._replace(width=a.width + more),
}  # fmt: skip


def on_integers(formula):
    """A linear formula that can be satisfied if this one can, and whether the reverse holds too.

    It does not where there are products of unknowns, each of which becomes an unknown of its own.
    """
    done, bounds, limits = {}, [], {}

    def unknown(name, width):
        limits[name] = (1 << width) - 1
        bounds.extend([z3.Int(name) >= 0, z3.Int(name) <= limits[name]])
        return z3.Int(name)

    def restated(term):
        if term.get_id() not in done:
            done[term.get_id()] = first_restated(term)
        return done[term.get_id()]

    def first_restated(term):
        if z3.is_bv_value(term):
            return _number(term.as_signed_long(), term.size())
        if not z3.is_app(term) or z3.is_fp(term):
            raise NotArithmeticError
        declaration = term.decl()
        if declaration.kind() == z3.Z3_OP_UNINTERPRETED and not term.num_args():
            if z3.is_bool(term):
                return term
            name, width = declaration.name(), term.size()
            if width <= 64:
                return _Whole(unknown(name, width), 0, (1 << width) - 1, width)
            return _of_digits(tuple(unknown(f"{name} from bit {at}", 32) for at in range(0, width, 32)), width)
        if declaration.name() not in _OPERATIONS:
            raise NotArithmeticError
        return _OPERATIONS[declaration.name()](*declaration.params(), *map(restated, term.children()))

    expanded, products = z3.simplify(restated(formula), som=True, som_blowup=1 << 20), []
    for term in filter(z3.is_mul, subterms(expanded)):
        factors = sorted((each for each in term.children() if not z3.is_int_value(each)), key=z3.ExprRef.sexpr)
        if len(factors) > 1:
            product = z3.Int(" times ".join(names := [each.sexpr().strip("|") for each in factors]))
            if all(name in limits for name in names):
                bounds.extend([product >= 0, product <= math.prod(limits[name] for name in names)])
            products.append((term, math.prod(filter(z3.is_int_value, term.children()), start=product)))
    return z3.And(z3.substitute(expanded, *products), *bounds), not products
