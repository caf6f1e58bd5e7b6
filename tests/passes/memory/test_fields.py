"""The fixed fields of an indexed alloca, and indices that are 0 or 1."""

import numpy as np
import pytest

import treadle
from support.optimising import bodies, gpu, optimised
from support.simulating import compiled_alike, cuda_kernel, ir_kernel, words_of

TYPES = """!0 = !{!"root"}  !1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}  !3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}  !5 = !{!3, !3, i64 0}  !6 = !{!1, !1, i64 0}
define void @clear(ptr %p) { store i32 0, ptr %p  ret void }"""
ITEM = "%item = getelementptr i32, ptr %s, i32 %i"
NINE = "store i32 9, ptr %item"


@pytest.mark.parametrize(
    ("between", "n", "is_forwarded", "value"),
    [
        (f"%i = and i32 %n, 3  {ITEM}  {NINE}", 7, True, 7),
        (f"%i = and i32 %n, 4  {ITEM}  {NINE}", 4, False, 9),
        (f"%i = and i32 %n, 3  {ITEM}  store i64 -1, ptr %item, align 4", 3, False, -1),
        ("%i = or i32 %n, -2  %end = getelementptr i32, ptr %s, i32 5  %item = getelementptr i32, ptr %end, i32 %i  "
         + NINE, 1, False, 9),
        (f"%i = add i32 %n, 0  {ITEM}  store float 1.0, ptr %item, !tbaa !5", 3, True, 7),
        (f"%i = add i32 %n, 0  {ITEM}  {NINE}, !tbaa !4", 4, False, 9),
        (f"%i = add i32 %n, 0  {ITEM}  store i8 9, ptr %item, !tbaa !6", 4, False, 9),
        (f"%c = icmp eq i32 %n, 1  %item = select i1 %c, ptr %field, ptr %s  {NINE}", 1, False, 9),
        ("%byte = getelementptr i8, ptr %s, i32 17  store i8 1, ptr %byte", 0, True, 263),
        ("call void @llvm.memset(ptr %s, i8 1, i32 18, i1 false)", 0, True, 257),
        ("call void @llvm.memset(ptr %s, i8 1, i32 %n, i1 false)", 17, False, 1),
        ("call void @llvm.memcpy(ptr %s, ptr %out, i32 20, i1 false)  call void @llvm.nvvm.barrier0()", 0, True, 4),
        ("call void @clear(ptr %field)", 0, False, 0),
        ("%box = alloca ptr  store ptr %field, ptr %box  %item = load ptr, ptr %box  " + NINE, 0, False, 9),
        ("%old = atomicrmw add ptr %field, i32 2 monotonic", 0, False, 9),
    ],
)  # fmt: skip
def test_a_field_is_forwarded_only_if_every_write_to_it_is_known(between, n, is_forwarded, value):
    body = f"""%s = alloca [5 x i32]
      %field = getelementptr i32, ptr %s, i32 4
      store i32 7, ptr %field, !tbaa !4
      {between}
      %once = load i32, ptr %field, !tbaa !4
      %again = load i32, ptr %field, !tbaa !4
      %both = and i32 %once, %again
      store i32 %both, ptr %at"""
    text = optimised(ir_kernel(body, TYPES, "ptr %out, i32 %n"), "forward-fields", gpu())
    assert ("%again" not in bodies(text)["k"]) == is_forwarded
    assert words_of(treadle.parse(text), np.int32(n))[0] == value


def test_an_index_that_wraps_round_in_every_turn_frees_its_array():
    ring = "struct Ring { unsigned item[2]; int at; } ring = {{1, 2}, 0};"
    push = "ring.item[ring.at & 1] += out[t] * k; if (++ring.at == 2) ring.at = 0;"
    body = f"{ring} for (int k = 0; k < n; k++) {{ {push} {push} }} out[t] = ring.item[0] * 3 + ring.item[1];"
    assert ".local" not in compiled_alike(cuda_kernel(body), [np.int32(0)], [np.int32(5)])


@pytest.mark.parametrize(
    ("index", "is_split"),
    [("t & 1", True), ("unsigned(t * n) >> 31", True), ("(t >> 2 & 1) ^ 1", True), ("t & 2", False), ("t % 3", False)],
)
def test_an_index_that_is_0_or_1_chooses_between_registers(index, is_split):
    body = f"unsigned a[3] = {{out[t], 5, 6}}; a[{index}] += n; out[t] = a[0] * 9 + a[1] * 3 + a[2];"
    assert (".local" not in compiled_alike(cuda_kernel(body), [np.int32(-3)], [np.int32(3)])) == is_split
