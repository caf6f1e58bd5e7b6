"""Narrowed comparisons and late steps leave a loop's results as they were."""

import itertools
import operator

import numpy as np
import pytest

from support.nvptx import run
from support.optimising import optimised

TESTS = {"eq": operator.eq, "lt": operator.lt, "ge": operator.ge}
PREDICATES = ["eq", "ult", "slt", "uge", "sge"]
EDGES = [0, 1, 7, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 9, 2**32 - 2, 2**32 - 1]


def signed(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


@pytest.mark.parametrize(
    ("start", "extension", "added", "is_narrowed"),
    [
        (0, "zext", 0, True), (2**31 - 2, "zext", 0, True), (2**32 - 4, "zext", 0, True), (-2, "sext", 0, True),
        (0, "zext nneg", -8, True), (2**31 - 2, "zext nneg", 8, True), (2**32 - 2, "zext", 0, False),
        (-2, "zext", 0, False), (2**31 - 2, "sext", 0, False), (0, "zext", 8, False), (0, "sext", -8, False),
        (2**31 - 2, "zext nneg", -8, False),
    ],
)  # fmt: skip
def test_a_counter_is_compared_in_32_bits_only_where_that_is_exact(start, extension, added, is_narrowed):
    edges = [each for each in EDGES if each < 2**31 or "nneg" not in extension]
    tests = "\n".join(
        f"%t{at} = icmp {name} i64 %i, %other\n%z{at} = zext i1 %t{at} to i32\n"
        f"%p{at} = getelementptr i32, ptr %to, i32 {at}\nstore i32 %z{at}, ptr %p{at}"
        for at, name in enumerate(PREDICATES)
    )
    text = f"""declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    define ptx_kernel void @k(ptr %in, ptr %out) {{
    entry:
      %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %from = getelementptr i32, ptr %in, i32 %id
      %x = load i32, ptr %from
      %wide = {extension} i32 %x to i64
      %other = add i64 %wide, {added}
      %never = icmp eq i64 %wide, 3
      br i1 %never, label %exit, label %loop
    loop:
      %i = phi i64 [ {start}, %entry ], [ %next, %loop ]
      %turn = sub i64 %i, {start}
      %to = getelementptr [4 x [5 x i32]], ptr %out, i32 %id, i64 %turn
      {tests}
      %next = add i64 %i, 1
      %more = icmp ne i64 %next, {start + 4}
      br i1 %more, label %loop, label %exit
    exit:
      ret void
    }}"""
    out = np.zeros((len(edges), 4, 5), np.int32)
    ptx = run(text, len(edges), np.array(edges, np.uint32), out)
    for (row, x), turn, (column, name) in itertools.product(enumerate(edges), range(4), enumerate(PREDICATES)):
        pair = start + turn, (signed(x, 32) if extension == "sext" else x) + added
        assert out[row, turn, column] == TESTS[name[-2:]](*[each % 2**64 if name[0] == "u" else each for each in pair])
    assert ("setp.lt.u32" in ptx) == is_narrowed


@pytest.mark.parametrize("turns", [1, 3])
def test_a_pointer_that_steps_late_reaches_the_same_places_in_its_loop_and_after(turns):
    text = f"""define ptx_kernel void @k(ptr %out) {{
    entry:
      br label %loop
    loop:
      %i = phi i32 [ 1, %entry ], [ %next, %loop ]
      %p = phi ptr [ %out, %entry ], [ %q, %loop ]
      %before = phi ptr [ %out, %entry ], [ %q, %loop ]
      %q = getelementptr inbounds i32, ptr %p, i32 3
      store i32 %i, ptr %q
      %next = add i32 %i, 1
      %more = icmp ult i32 %i, {turns}
      br i1 %more, label %loop, label %exit
    exit:
      %last = getelementptr i32, ptr %q, i32 1
      store i32 -1, ptr %last
      %earlier = getelementptr i32, ptr %before, i32 2
      store i32 -2, ptr %earlier
      ret void
    }}"""
    stepped, out, wanted = optimised(text, "step-late"), np.zeros(12, np.int32), np.zeros(12, np.int32)
    run(stepped, 1, out)
    wanted[3 : 3 * turns + 1 : 3], wanted[3 * turns + 1], wanted[3 * turns - 1] = range(1, turns + 1), -1, -2
    assert "store i32 %i, ptr %p" in stepped and list(out) == list(wanted)
