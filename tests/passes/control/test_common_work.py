"""What both arms of a branch do, or two calls compute, is done once; and an empty latch goes."""

import re

import numpy as np
import pytest

import treadle
from support.optimising import bodies, gpu, optimised
from support.simulating import compiled_alike, cuda_kernel, ir_kernel, without_lifetimes, words_of


def after(passes, text, *arguments):
    """The kernel after these passes, which has given the same answers."""
    result = optimised(text, passes, gpu())
    np.testing.assert_array_equal(*(words_of(treadle.parse(each), *arguments) for each in (result, text)))
    return bodies(result)["k"]


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        ("mul nsw nuw i32 %t, 3", "mul nuw i32 %t, 3", "mul nuw i32 %t, 3"),
        ("load i32, ptr %at, align 4, !range !0", "load i32, ptr %at, align 2", "load i32, ptr %at, align 2"),
        ("mul i32 %t, 3", "mul i32 %t, 5", None),
        ("load volatile i32, ptr %at", "load volatile i32, ptr %at", None),
        ("load i32, ptr %at", "load atomic i32, ptr %at acquire, align 4", None),
        ("extractvalue {i32, i32} %pair, 0", "extractvalue {i32, i32} %pair, 1", None),
        ("call i32 @llvm.nvvm.activemask()", "call i32 @llvm.nvvm.activemask()", None),
    ],
)
def test_what_starts_both_arms_is_hoisted_with_the_promises_of_both(first, second, merged):
    body = f"""%pair = insertvalue {{i32, i32}} {{i32 1, i32 2}}, i32 %t, 1
      %is_odd = trunc i32 %t to i1
      br i1 %is_odd, label %one, label %other
      one: %a = {first}
        store volatile i32 %a, ptr %at  br label %end
      other: %b = {second}
        %old = atomicrmw add ptr %at, i32 %b monotonic  br label %end
      end:"""
    head = after("simplifycfg", ir_kernel(body, "!0 = !{i32 0, i32 32}")).partition("br i1")[0]
    assert re.findall(r"%[ab] = (.*)", head) == ([merged] if merged else [])


def test_a_test_that_leads_to_an_empty_latch_takes_its_place_and_its_hints():
    body = """br label %head
      head: %i = phi i32 [0, %entry], [%next, %latch]
        store volatile i32 %i, ptr %at
        %next = add i32 %i, 1
        %stays = icmp ult i32 %next, %t
        br i1 %stays, label %latch, label %end
      latch: br label %head, !llvm.loop !0
      end:"""
    text = ir_kernel(body, '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.unroll.disable"}')
    assert "br i1 %stays, label %head, label %end, !llvm.loop" in after("simplifycfg", text)
    assert "nounroll" in compiled_alike(text)


@pytest.mark.parametrize(
    ("extra", "second", "copies"),
    [("", "t", 1), ("", "t + 1", 2), ("x += *seen;", "t", 2), ("*seen += x;", "t", 2)],
)
def test_equal_calls_that_only_compute_are_inlined_once(extra, second, copies):
    helper = f"static __device__ int steps(unsigned x, unsigned *seen) {{ {extra} while (x > 3) x /= 3; return x; }}"
    text = cuda_kernel(f"out[t] = steps(t, out + t); if (n) out[t + 32] = steps({second}, out + t);", helper)
    assert after("O3", text, np.int32(1)).count("udiv") == copies


@pytest.mark.parametrize(
    ("kind", "template", "constraints", "copies"),
    [
        ("", "add.u32 $0, $1, 1;", "=r,r", 1),
        ("", "add.u32 $0, $1, 2;", "=r,r", 2),
        ("", "add.u32 $0, $1, 1;", "=r,0", 2),
        ("sideeffect", "add.u32 $0, $1, 1;", "=r,r", 2),
    ],
)
def test_equal_assembly_runs_once_unless_it_is_volatile(kind, template, constraints, copies):
    effects = "" if kind else "memory(none)"
    body = f"""%a = call i32 asm {kind} "add.u32 $0, $1, 1;", "=r,r"(i32 %t) {effects}
      %b = call i32 asm {kind} "{template}", "{constraints}"(i32 %t) {effects}
      %product = mul i32 %a, %b
      store i32 %product, ptr %at"""
    assert after("gvn", ir_kernel(body)).count(" asm ") == copies


@pytest.mark.parametrize(
    ("between", "loads"),
    [("call void @llvm.nvvm.barrier0()", 1), ("store i32 5, ptr %n", 1), ("call void @clear(ptr %n)", 2)],
)
def test_a_byval_argument_is_read_once_unless_it_may_have_changed(between, loads):
    body = f"%a = load i32, ptr %n  {between}  %b = load i32, ptr %n  %c = mul i32 %a, %b  store i32 %c, ptr %at"
    clear = "define void @clear(ptr %p) { store i32 0, ptr %p  ret void }"
    text = ir_kernel(body, clear, "ptr %out, ptr byval(i32) align 4 %n")
    assert after("gvn", text, np.void(np.int32(3).tobytes())).count("load") == loads


@pytest.mark.parametrize("arms", [1, 30])
def test_a_variable_has_phis_only_where_it_is_alive(arms):
    """With many arms, promotion gives up on finding where that is."""
    branches = "".join(f"if (n >> {bit} & 1) {{ x += y; y = x ^ {bit}; }}" for bit in range(arms))
    body = f"unsigned x, y = t; for (int i = 0; i < 3; i++) {{ x = i; {branches} out[t] += x; }}"
    text = without_lifetimes(cuda_kernel(body))
    assert after("mem2reg", text, np.int32(0x1234567)).count(" phi ") == 2 + 2 * arms
