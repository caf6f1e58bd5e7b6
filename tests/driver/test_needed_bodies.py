"""A compile reads only the bodies that a kernel reaches."""

import numpy as np
import pytest

import treadle
from support.simulating import ir_kernel, words_of

HELPERS = """
define linkonce_odr i32 @twice(i32 %x) { %y = shl i32 %x, 1
  ret i32 %y }
define linkonce_odr i32 @by_table(i32 %x) { %y = call i32 @twice(i32 %x)
  %z = add i32 %y, 1
  ret i32 %z }
define linkonce_odr i32 @unreached(i32 %x) safestack { ret i32 %x }
@table = internal addrspace(1) global ptr @by_table
"""


def saved(body, tmp_path):
    treadle.save(treadle.parse(ir_kernel(body, HELPERS, "ptr %out, i32 %n")), tmp_path / "k.bc")
    return tmp_path / "k.bc"


def test_a_body_is_reached_through_a_variable_and_a_tiny_one_dissolves(tmp_path):
    body = "%f = load volatile ptr, ptr addrspace(1) @table\n%x = call i32 %f(i32 %t)\nstore i32 %x, ptr %at"
    program = treadle.compile(saved(body, tmp_path), target="sm_90")
    assert "twice" not in program.text and "unreached" not in program.text
    np.testing.assert_array_equal(words_of(program, np.int32(0))[:32], np.arange(32) * 2 + 1)


def test_what_a_tiny_function_asks_for_is_checked_before_it_dissolves(tmp_path):
    with pytest.raises(treadle.UnsupportedError, match="safestack"):
        treadle.compile(saved("%x = call i32 @unreached(i32 %t)\nstore i32 %x, ptr %at", tmp_path), target="sm_90")
