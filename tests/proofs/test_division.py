"""Division by a constant gives the quotient of every dividend. z3 shows it on integers, where it is an inequality."""

import random

from support.optimising import gpu
from support.prover.claims import SWEEP, Proofs, changed
from support.prover.shapes import function_text
from treadle.passes.scalar.division import EXPAND_DIVISION

PROOFS = Proofs()
OPERATORS = ["udiv", "sdiv", "urem", "srem"]


def divisors(bits):
    half, rng = 1 << bits - 1, random.Random(bits)
    edges = [2, 3, 7, 14, 16, 100, -2, -7, half - 1, -half, 1 - half]
    return edges + [rng.randrange(2, 1 << rng.randint(2, bits - 1)) * rng.choice((1, -1)) for _ in range(3 + SWEEP)]


def expanded(shape, bits, target=None):
    claim = changed(function_text(shape, f"i{bits}"), EXPAND_DIVISION, target)
    assert claim.text.count("div ") + claim.text.count("rem ") == shape.count("div ") + shape.count("rem ")
    return claim


@PROOFS.group(*((name, bits) for name in OPERATORS for bits in (8, 16, 32, 64)))
def by_a_constant(name, bits):
    for number, divisor in enumerate(divisors(bits)[:: 1 if "div" in name or SWEEP else 3]):
        yield expanded(f"{name} x, {divisor}", bits, gpu() if number % 3 else None)


@PROOFS.group(*OPERATORS)
def of_a_small_dividend(name):
    for bits, shift, divisor in [(32, 1, 7), (32, 12, 1000), (32, 27, 100), (64, 1, 7), (64, 32, 14), (16, 9, 19)]:
        yield expanded(f"lshr x, {shift}; {name} a, {divisor}", bits, gpu())


@PROOFS.group()
def quotient_with_remainder():
    for first, second in ("udiv", "urem"), ("srem", "sdiv"):
        yield expanded(f"{first} x, 7; {second} x, 7; add a, b", 32, gpu())
    yield expanded("udiv x, 7; sdiv x, 7; add a, b", 8, gpu())


@PROOFS.group("udiv", "sdiv")
def by_every_small_divisor(name):
    bits = 8 if SWEEP else 5
    for divisor in range(2, (1 << bits) - 1):
        yield expanded(f"{name} x, {divisor}", bits)._replace(reduced=True)


test_proof = PROOFS.as_test()
