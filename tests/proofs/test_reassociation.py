"""A sum whose constants have moved is as defined as it was, so each flag that it keeps is true."""

import itertools

import pytest

from support.optimising import gpu
from support.prover.claims import SWEEP, Proofs, changed, rewritten
from support.prover.shapes import FLAGS, function_text, instances, shapes
from support.prover.solver import REFUTED, Solver
from treadle.passes.scalar.reassociate import REASSOCIATE, REASSOCIATE_EXACTLY

PROOFS = Proofs()
FORMS = [REASSOCIATE, REASSOCIATE_EXACTLY]

# Each is tried with each flag on all its instructions at once, and with a sample of mixed flags and constants.
# `lshr x, 1` is known not to be negative, and yet is large.
SHAPES = """
add x, K; add a, K | add x, 3; add a, 5 | add x, K; add a, y | add x, 3; add a, y | add x, 3; add y, a
add x, K; add y, K; add a, b | lshr x, 1; add a, 3; add y, 5; add b, d | lshr x, 1; add a, K; add y, K; add b, d
lshr x, 1; add a, 3; add b, y | lshr x, 1; add y, 3; add a, b | lshr x, 1; add a, -3; add b, y
lshr x, 1; add a, {2**(n-1)-1}; add y, {2**(n-1)-1}; add b, d | add x, 3; add y, -3; add a, b
add x, K; sub a, y | add x, 3; sub y, a | add x, 3; add y, 5; sub a, b | add x, 3; sub K, a
add x, 3; add a, y; add x, 5; add d, y; xor b, e | add x, 3; mul a, 4 | add x, -3; mul a, 4 | add x, 3; mul a, -4
lshr x, 1; add a, 3; mul b, 2 | lshr x, 1; add a, K; mul b, 2 | add x, K; shl a, S | add x, 3; shl a, 2
lshr x, 1; add a, 3; shl b, 1 | lshr x, 1; add a, K; shl b, S | add x, 8; and a, 7 | add x, -16; and a, 5
add x, 8; and a, -8 | add x, -32; and a, -16 | add x, K; and a, K | add x, 8; lshr a, 3 | add x, 8; ashr a, 3
add x, 5; lshr a, 0 | add x, 5; ashr a, 0 | and x, 3; add a, 12; lshr b, 3 | and x, -16; add a, 5; ashr b, 2
and x, 248; add a, 11; lshr b, 3 | lshr x, 1; add a, 8; lshr b, 3 | lshr x, 1; add a, 8; ashr b, 3
lshr x, 2; add a, 8; ashr b, 3
"""
NEAR_MISSES = """
add x, 8; and a, 8 | add x, 4; and a, -8 | add x, 8; and a, -7 | add x, 12; lshr a, 3 | add x, -8; lshr a, 3
add x, -8; ashr a, 3 | add x, 8; lshr a, {n} | add x, 8; shl a, {n} | add x, 8; or a, 7 | add x, 8; xor a, -8
add x, 8; udiv a, 2 | add x, 8; sub a, 3 | add x, 8; mul a, y | and x, 7; add a, 9; lshr b, 3 | add x, y; add a, z
"""


def claims(shape):
    for type, step in itertools.product(["i32", "i64"], FORMS):
        texts = list(itertools.islice(instances(shape, type), (1 + SWEEP) * (1 + 2 * shape.count("K"))))
        plain = next(instances(shape, type, flags=False)).split("; ")
        for flags in FLAGS["add"] if type == "i32" else []:
            fitting = (line.replace(" ", f" {flags} ", flags in FLAGS.get(line.split()[0], [])) for line in plain)
            texts.append("; ".join(" ".join(line.split()) for line in fitting))
        for text in dict.fromkeys(texts):
            yield rewritten(function_text(text, type), step, gpu())


@PROOFS.group(*shapes(SHAPES))
def sums(shape):
    return claims(shape)


@PROOFS.group()
def near_misses():
    for shape in shapes(NEAR_MISSES):
        yield from claims(shape)
    yield changed(function_text("add x, 3; add a, 5", "i32"), REASSOCIATE, gpu())


LOOP = """define i32 @f(i32 %x, i32 %y) {{
entry: br label %loop
loop: %i = phi i32 [%y, %entry], [%next, %loop]
  %is_first = phi i1 [true, %entry], [false, %loop]
  %next = add nsw i32 %i, 1
  {}
  br i1 %is_first, label %loop, label %end
end: ret i32 %r
}}"""
IN_LOOPS = [
    "%a = add nsw i32 %x, %i  %r = add nsw i32 %a, %y",
    "%a = add nuw i32 %i, %x  %r = add nuw i32 %y, %a",
    "%a = add nsw i32 %x, %next  %b = add nsw i32 %y, 4  %r = add nsw i32 %a, %b",
]


@PROOFS.group(*IN_LOOPS)
def invariants(code):
    yield changed(LOOP.format(code), REASSOCIATE, gpu(), turns=2)


def address(added, widening, flags="inbounds", space=3):
    index = f"%w = {widening} i32 %s to i64" if widening else ""
    return f"""define ptr addrspace({space}) @f(ptr addrspace({space}) %p, i32 %x) {{
      %s = add i32 %x, {added}  {index}
      %r = getelementptr {flags} [8 x i32], ptr addrspace({space}) %p, i64 1, {"i64 %w" if widening else "i32 %s"}
      ret ptr addrspace({space}) %r
    }}"""


@PROOFS.group("sext", "zext", "")
def addresses(widening):
    for added in (1, -1, 2**20 - 1, 1 - 2**20):
        yield changed(address(added, widening), REASSOCIATE, gpu(), longest=2**31 - 1)


@PROOFS.group()
def wide_index():
    """Only its sum is rewritten, as the rule for addresses is for sums of 32 bits."""
    text = """define ptr addrspace(3) @f(ptr addrspace(3) %p, i64 %x) {
      %a = add i64 %x, 1  %b = add i64 %a, 2
      %r = getelementptr inbounds i32, ptr addrspace(3) %p, i64 %b
      ret ptr addrspace(3) %r
    }"""
    yield changed(text, REASSOCIATE, gpu())


def test_the_address_is_right_only_because_its_object_is_small():
    assert changed(address(1, "zext"), REASSOCIATE, gpu()).decide(Solver()).outcome == REFUTED


@pytest.mark.parametrize("text", [address(1, "zext", flags=""), address(1, "zext", space=1), address(2**20, "zext")])
def test_other_addresses_are_left(text):
    assert rewritten(text, REASSOCIATE, gpu()) is None


@pytest.mark.parametrize("shape", ["add nsw x, 3; mul nsw a, 4", "add nsw x, 3; add nsw a, y"])
def test_the_exact_form_leaves_a_sum_whose_flag_would_go(shape):
    text = function_text(shape, "i32")
    assert rewritten(text, REASSOCIATE, gpu()) and not rewritten(text, REASSOCIATE_EXACTLY, gpu())


test_proof = PROOFS.as_test()
