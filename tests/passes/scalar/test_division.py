"""Division by a constant: what the proofs show of the IR still holds of the PTX, at the edges."""

import numpy as np
import pytest

import treadle
from support.optimising import parsed
from support.simulating import ir_kernel

OPERATORS = ["udiv", "sdiv", "urem", "srem"]


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_the_edges_on_the_simulator(bits):
    half, type = 1 << (bits - 1), f"i{bits}"
    divisors = [2, 3, 7, 14, 16, 100, -2, -7, half - 1, -half, 1 - half]
    lines = [f"%from = getelementptr {type}, ptr %in, i32 %t", f"%x = load {type}, ptr %from"]
    cases = [(operator, divisor) for operator in OPERATORS for divisor in divisors]
    for number, (operator, divisor) in enumerate(cases):
        lines.append(f"%r{number} = {operator} {type} %x, {divisor}")
        lines.append(f"%p{number} = getelementptr [64 x {type}], ptr %out, i32 {number}, i32 %t")
        lines.append(f"store {type} %r{number}, ptr %p{number}")
    text = ir_kernel("\n".join(lines), parameters="ptr %out, ptr %in")
    program, dtype = treadle.compile(text, target="sm_90"), np.dtype(f"int{bits}")
    assert "div." not in program.text and "rem." not in program.text
    given = np.random.default_rng(bits).integers(-half, half, 64, dtype)
    given[:12] = [0, 1, -1, 6, 7, -6, -7, half - 1, half - 2, -half, 1 - half, (half - 1) // 7 * 7 - 1]
    answers = [np.zeros(64 * len(cases), dtype), np.ones(64 * len(cases), dtype)]
    for source, out in zip((parsed(text), program), answers, strict=True):
        treadle.Kernel(source, "k", device="sim").launch(1, 64, out, given)
    np.testing.assert_array_equal(*answers)
