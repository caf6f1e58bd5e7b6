"""What a value is to the prover: a `Scalar`, or a list of values for a vector or an aggregate."""

import functools

import z3

YES, NO = z3.BoolVal(True), z3.BoolVal(False)
ONE, ZERO = z3.BitVecVal(1, 1), z3.BitVecVal(0, 1)
FORMATS = {"half": z3.Float16(), "bfloat": z3.FPSort(8, 8), "float": z3.Float32(), "double": z3.Float64()}


class Scalar:
    """Bits and a poison flag. A float also has its `number`, and its bits may be a function, called if needed."""

    def __init__(self, bits, poison=NO, number=None):
        self._bits, self.poison, self.number = bits, poison, number

    @functools.cached_property
    def bits(self):
        return self._bits() if callable(self._bits) else self._bits

    def spoilt(self, *conditions):
        """The same, but also poison under any of these conditions."""
        return Scalar(lambda: self.bits, any_of(self.poison, *conditions), self.number)


def scalar_of(type, bits, poison=NO):
    return Scalar(bits, poison, z3.fpBVToFP(bits, FORMATS[type.name]) if type.is_float else None)


def any_of(*conditions):
    left = [each for each in conditions if each is not NO]
    return z3.Or(left) if len(left) > 1 else left[0] if left else NO


def all_of(*conditions):
    left = [each for each in conditions if each is not YES]
    if any(each is NO for each in left):
        return NO
    return z3.And(left) if len(left) > 1 else left[0] if left else YES


def decided(condition):
    """YES or NO if that is plain to see, and otherwise the condition."""
    simple = z3.simplify(condition)
    return YES if z3.is_true(simple) else NO if z3.is_false(simple) else condition


def bit(condition):
    return z3.If(condition, ONE, ZERO)


def is_set(bits):
    return bits == ONE


def resized(bits, width, signed=False):
    if width <= bits.size():
        return bits if width == bits.size() else z3.Extract(width - 1, 0, bits)
    return (z3.SignExt if signed else z3.ZeroExt)(width - bits.size(), bits)


def joined(pieces):
    """The pieces end to end, lowest first."""
    return z3.Concat(pieces[::-1]) if len(pieces) > 1 else pieces[0]


def cut(bits, width):
    return [z3.Extract(start + width - 1, start, bits) for start in range(0, bits.size(), width)]


def scalars(value):
    return [each for member in value for each in scalars(member)] if isinstance(value, list) else [value]


def by_lane(function, *values):
    """Applies a function of scalars to each lane. A scalar among vectors stands for all its lanes."""
    count = next((len(value) for value in values if isinstance(value, list)), None)
    if count is None:
        return function(*values)
    return [by_lane(function, *(v[lane] if isinstance(v, list) else v for v in values)) for lane in range(count)]


def built(type, make):
    """A value of this type, with `make(type)` for each scalar."""
    if type.is_vector or type.is_aggregate:
        return [built(type.member(index), make) for index in range(type.member_count)]
    return make(type)


def either(condition, first, second):
    def pick(a, b):
        poison = a.poison if a.poison is b.poison else z3.If(condition, a.poison, b.poison)
        number = None if a.number is None else z3.If(condition, a.number, b.number)
        return Scalar(lambda: z3.If(condition, a.bits, b.bits), poison, number)

    if condition is YES or first is second:
        return first
    return second if condition is NO else by_lane(pick, first, second)


def subterms(formula):
    seen, stack = {}, [formula]
    while stack:
        term = stack.pop()
        if term.get_id() not in seen:
            seen[term.get_id()] = term
            stack += term.children()
    return seen.values()
