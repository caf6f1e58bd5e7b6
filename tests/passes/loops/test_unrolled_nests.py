"""Requests to unroll are met, or else reported, and the turns stay the same."""

import numpy as np
import pytest

import treadle
from support.optimising import gpu, parsed, run_passes
from support.simulating import compiled_alike, cuda_kernel, ir_kernel, words_of

COUNTS = [[np.int32(n)] for n in (0, 1, 6)]
UNROLL = " | #pragma unroll | "


def test_an_inner_loop_does_not_use_what_is_computed_after_it():
    """Its exit comes before its body in reverse postorder, and both multiply one value by 5."""
    text = ir_kernel(
        """br label %outer
        outer: %i = phi i32 [0, %entry], [%i.next, %after]
          %x = phi i32 [%t, %entry], [%x.next, %after]
          br label %inner
        inner: %y = phi i32 [%x, %outer], [%y.next, %body]
          %j = phi i32 [0, %outer], [%j.next, %body]
          %is_done = icmp sge i32 %j, %n
          br i1 %is_done, label %after, label %body
        body: %within = mul i32 %y, 5
          %y.next = add i32 %within, 1
          %j.next = add i32 %j, 1
          br label %inner
        after: %x.next = mul i32 %y, 5
          %i.next = add i32 %i, 1
          %stays = icmp ult i32 %i.next, 2
          br i1 %stays, label %outer, label %end, !llvm.loop !0
        end: store i32 %x.next, ptr %at""",
        '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.unroll.full"}',
        "ptr %out, i32 %n",
    )
    once = (np.arange(32) * 5 + 1) * 5
    for source in run_passes(parsed(text), "loop-unroll-full", gpu()), treadle.compile(text, target="sm_90"):
        np.testing.assert_array_equal(words_of(source, np.int32(1))[:32], (once * 5 + 1) * 5)


@pytest.mark.parametrize(
    "nest",
    [
        f"for (int i = 0; i < 4; i++) {UNROLL} for (int j = i; j < 4; j++)",
        f"for (int i = 0; i < 4; i++) {UNROLL} for (int j = 0; j <= i; j++)",
        f"for (int i = 1; i < 4; i *= 2) {UNROLL} for (unsigned j = 3; j >= i; j--)",
        f"for (int k = n, i = 0; k < n + 7; k += 2, i++) {UNROLL} for (int j = 3; j; j >>= 1)",
        f"for (int i = 0; i < 4; i++) {UNROLL} for (int j = 0; j < limits[i]; j++)",
    ],
)
def test_a_nest_with_hints_leaves_no_branch_and_no_array(nest, caplog):
    start = "unsigned a[4] = {out[t], 1, 2, 3}; int limits[4] = {2, 0, 1, 1}; limits[2] += 3;"
    body = f"{start} {UNROLL} {nest} a[i] = a[i] * 3 + a[j]; out[t] = a[0] ^ a[1] ^ a[2] ^ a[3];"
    ptx = compiled_alike(cuda_kernel(body), *COUNTS)
    assert "bra" not in ptx and ".local" not in ptx and not caplog.records


@pytest.mark.parametrize(
    ("type", "test", "step", "starts", "is_straight"),
    [
        ("int", "<", 2, [-(2**31), -2, 2**31 - 7], True),
        ("int", "<=", 3, [-(2**31), -2, 2**31 - 7], True),
        ("unsigned", "<", 1, [0, 2**31 - 2, -6, -5, -1], False),  # from -5 on, the bound wraps and no turn runs
        ("unsigned", "<", 2, [0, -7, -5, -1], False),
        ("unsigned", "<=", 1, [0, -7, -5, -1], False),
        ("unsigned char", "!=", 1, [0, 250], False),
    ],
)
def test_a_window_has_its_turns_at_the_ends_of_the_range(type, test, step, starts, is_straight):
    loop = f"for ({type} i = n; i {test} ({type})n + 5; i += {step}) out[t] = out[t] * 3 + i;"
    ptx = compiled_alike(cuda_kernel(UNROLL + loop), *([np.int32(start)] for start in starts))
    assert ("bra" not in ptx) == is_straight


def test_a_counter_that_steps_over_its_bound_and_wraps_goes_on():
    loop = "int turns = 0; for (unsigned i = n; i < n + 3u && turns < 9; i += 2) turns++; out[t] = turns;"
    assert words_of(treadle.compile(cuda_kernel(loop), target="sm_90"), np.int32(-4))[0] == 9


@pytest.mark.parametrize(
    ("pragma", "bound", "reason"),
    [
        ("clang loop unroll(full)", "n", "the number of its turns is not a constant"),
        ("unroll", "20000", "turns are past the limit"),
        ("unroll", "n", None),
        ("unroll 4", "n", None),
        ("unroll 1", "3", None),
    ],
)
def test_a_request_that_cannot_be_met_is_reported_once(pragma, bound, reason, caplog):
    body = f"if (n != 9) | #pragma {pragma} | for (int i = 0; i < {bound}; i++) out[t] += out[t] ^ i;"
    compiled_alike(cuda_kernel(body), *(COUNTS if bound != "20000" else [[np.int32(9)]]))
    assert len(caplog.messages) == (reason is not None)
    assert all("a loop in @k is not unrolled as asked: " in each and reason in each for each in caplog.messages)


def test_a_long_loop_is_unrolled_after_the_arrays_in_it_are_freed(caplog):
    inner = f"{UNROLL} for (int j = 0; j < 4; j++) a[j] = a[j] * 3 + a[3 - j] + i;"
    body = f"unsigned a[4] = {{out[t], 1, 2, 3}}; {UNROLL} for (int i = 0; i < 20; i++) {{ {inner} }}"
    ptx = compiled_alike(cuda_kernel(body + "out[t] = a[0] ^ a[1] ^ a[2] ^ a[3];"), *COUNTS)
    assert "bra" not in ptx and ".local" not in ptx and not caplog.records


def test_a_bare_hint_that_would_flood_the_cache_and_free_nothing_is_reported(caplog):
    loop = "for (int i = 0; i < 9000; i++) x = (x * x + i ^ x >> 3) * 5 + n;"
    ptx = compiled_alike(cuda_kernel(f"unsigned x = out[t]; if (n != 9) {UNROLL} {loop} out[t] = x;"), [np.int32(9)])
    assert len(ptx.splitlines()) < 200
    assert ["9000 turns are past the limit" in each for each in caplog.messages] == [True]
