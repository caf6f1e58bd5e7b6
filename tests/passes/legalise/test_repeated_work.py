"""Splitting vectors and structures does no work twice."""

import numpy as np
import pytest

from support.nvptx import run


def test_lanes_with_the_same_operands_are_computed_once():
    text = """define ptx_kernel void @k(ptr %p) {
      %v = load <4 x float>, ptr %p
      %a = shufflevector <4 x float> %v, <4 x float> poison, <4 x i32> <i32 0, i32 0, i32 1, i32 0>
      %b = shufflevector <4 x float> %v, <4 x float> poison, <4 x i32> <i32 1, i32 1, i32 0, i32 2>
      %r = fsub <4 x float> %a, %b
      store <4 x float> %r, ptr %p
      ret void
    }"""
    values = np.array([8, 3, 1, 0], np.float32)
    assert run(text, 1, values).count("sub.rn.f32") == 3 and list(values) == [5, 5, -5, 7]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 2)])
def test_the_results_of_a_call_may_be_taken_in_any_order(order):
    takes = "\n".join(f"%r{at} = extractvalue {{i32, i32, i32}} %all, {field}" for at, field in enumerate(order))
    stores = "\n".join(f"%p{at} = getelementptr i32, ptr %p, i32 {at}\nstore i32 %r{at}, ptr %p{at}" for at in range(3))
    text = f"""define ptx_kernel void @k(ptr %p) {{
      %all = call {{i32, i32, i32}} asm "mov.b32 $0, 10; mov.b32 $1, 11; mov.b32 $2, 12;", "=r,=r,=r"()
      {takes}
      {stores}
      ret void
    }}"""
    values = np.zeros(3, np.int32)
    run(text, 1, values)
    assert list(values) == [10 + field for field in order]
