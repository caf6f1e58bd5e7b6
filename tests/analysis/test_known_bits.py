"""Known bits find what the optimiser needs. The proofs show that they are never wrong."""

import pytest

from support.optimising import parsed
from support.prover.shapes import function_text
from treadle.analysis.known_bits import is_non_negative, known_bits


@pytest.mark.parametrize(
    ("shape", "zeros", "ones"),
    [
        ("and x, 15; or a, 1; shl b, 2", 0b11000011, 0b100),
        ("and x, 12; and y, 28; add a, b", 0b11000011, 0),
        ("shl x, 1; mul a, 12", 0b111, 0),
        ("udiv x, 3; or a, -128; ashr b, 1", 0, 0b11000000),
        ("urem x, 10; xor a, 64", 0b10110000, 0b1000000),
        ("umin x, 20", 0b11100000, 0),
        ("ctpop x; select c, a, 16", 0b11100000, 0),
    ],
)
def test_what_is_known(shape, zeros, ones):
    [function] = parsed(function_text(shape, "i8")).definitions()
    assert known_bits(function.entry.terminator.operands[0]) == (zeros, ones)


def test_a_counter_is_not_negative_only_if_it_cannot_wrap():
    loop = "define void @{}() {{ e: br label %l  l: %i = phi i8 [0, %e], [%n, %l]  %n = add {} i8 %i, 4  br label %l }}"
    module = parsed(loop.format("f", "nsw") + loop.format("g", ""))
    bounded, wrapping = (function.last.first for function in module.definitions())
    assert is_non_negative(bounded) and known_bits(wrapping) == (3, 0)
