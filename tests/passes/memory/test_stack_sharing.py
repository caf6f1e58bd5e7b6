"""Allocas share memory only if they are never alive together."""

import re

import numpy as np
import pytest

import treadle
from support.optimising import gpu, optimised
from support.oracles import assemble
from support.simulating import compiled_alike, cuda_kernel, ir_kernel, without_lifetimes, words_of

ALLOCAS = "%a = alloca [4 x i32], align 4  %b = alloca [2 x i32], align {}  %c = alloca [3 x i32], align 4"


def lives(script, align=4):
    """`a(` starts a life and `a)` ends one, `a=` fills the alloca, and `a?` mixes its last word into the result."""
    lines = [ALLOCAS.format(align), "%is_odd = trunc i32 %t to i1"]
    for number, word in enumerate(script.split()):
        name, size = word[0], {"a": 16, "b": 8, "c": 12}.get(word[0], 0)
        steps = {
            "(": f"call void @llvm.lifetime.start(ptr %{name})",
            ")": f"call void @llvm.lifetime.end(ptr %{name})",
            "=": f"call void @llvm.memset(ptr %{name}, i8 {number}, i32 {size}, i1 false)",
            "?": f"""%p@ = getelementptr i8, ptr %{name}, i32 {size - 4}  %v@ = load i32, ptr %p@
              %old@ = load i32, ptr %at  %m@ = mul i32 %old@, 3  %new@ = add i32 %m@, %v@  store i32 %new@, ptr %at""",
        }
        flow = {
            "if": "br i1 %is_odd, label %then, label %join  then:",
            "fi": "br label %join  join:",
            "do": "br label %loop  loop: %is_first = phi i1 [true, %entry], [false, %loop]",
            "od": "br i1 %is_first, label %loop, label %end  end:",
        }
        lines.append(flow.get(word) or re.sub(r"(?<=\w)@", str(number), steps[word[1]]))
    return ir_kernel("\n".join(lines))


@pytest.mark.parametrize(
    ("script", "align", "left"),
    [
        ("a( a= a? a) b( b= b? b) c( c= c? c)", 4, 1),
        ("a( a= b( b= b? b) c( c= c? c) a? a)", 4, 2),
        ("a( a= b( b= a? a) c( c= b? b) c? c)", 4, 2),
        ("a( a= a? a) b( b= c( c= b? c? b) c)", 4, 2),
        ("a( b( c( a= b= c= a? b? c?", 4, 3),
        ("a= b( b= b? b) a? c=", 4, 3),  # without markers, it is always alive
        ("a( a= if a? a) fi b( b= b? b)", 4, 3),
        ("a( a= do a? b( b= b? b) od a)", 4, 3),
        ("do a( a= a? a) b( b= b? b) od", 4, 2),
        ("do a( a= a? a) b( b= od b? b)", 4, 3),
        ("a( a= a? a) b( b= b? b)", 8, 2),
        ("a( a= a? a) b( b= b? b)", 16, 3),  # at the end of the other, it would be misaligned
    ],
)
def test_allocas_share_memory_unless_their_lives_may_meet(script, align, left):
    before = lives(script, align)
    after = optimised(before, "stack-coloring", gpu())
    assert after.count("= alloca") == left
    np.testing.assert_array_equal(words_of(treadle.parse(after)), words_of(treadle.parse(before)))


def frame_of(ptx):
    return int(re.search(r"(\d+) bytes stack frame", assemble(ptx))[1])


@pytest.mark.slow
@pytest.mark.parametrize("has_markers", [True, False])
def test_a_helper_that_is_called_in_turn_has_one_array(has_markers):
    helper = """static __device__ int count(const unsigned *in, int n, int key) {
      int seen[256];
      for (int i = 0; i < 256; i++) seen[i] = 0;
      for (int i = 0; i < n; i++) seen[in[i] * in[i] & 3]++;
      return seen[key & 3];
    }"""
    calls = "".join(f"s += count(out + 32 + {start}, n, s);" for start in range(8))
    text = cuda_kernel(f"int s = t; {calls} out[t] = s;", helper)
    text = text if has_markers else without_lifetimes(text)
    assert frame_of(compiled_alike(text, [np.int32(9)])) == 1024


def test_an_inlined_helper_keeps_its_array_while_it_calls_another():
    helpers = """static __device__ int inner(int x) { int a[5] = {1, 2, 3, 4, x}; a[x % 5]++; return a[x % 3]; }
    static __device__ int outer(int x) { int b[5] = {x, 9, 8, 7, 6}; b[x % 5]++; return b[inner(x) % 5] + b[x % 4]; }"""
    text = cuda_kernel("out[t] = outer(t) * 3 + outer(t + n) + inner(n);", helpers)
    ptx = compiled_alike(without_lifetimes(text), [np.int32(3)])
    assert frame_of(ptx) == 40
