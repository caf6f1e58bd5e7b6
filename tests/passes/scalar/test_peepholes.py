"""What the proofs of single peepholes leave open: that they work together, and what they make."""

import itertools
import random

import pytest

from support.evaluator import UndefinedBehaviourError, evaluate
from support.optimising import bodies, optimised, parsed, run_passes
from support.prover.shapes import FLAGS, function_text
from treadle.formats.llvm.printer import print_function
from treadle.ir import opcodes as op


def before_and_after(shape, type):
    text = function_text(shape, type)
    return parsed(text).definitions()[0], run_passes(parsed(text), "instcombine").definitions()[0]


def test_random_chains_of_rules_on_every_three_bit_input():
    rng, changed = random.Random(1), 0
    names = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split()
    for _ in range(500):
        lines = []
        for last in "xabd":
            name, other = rng.choice(names), rng.choice([*map(str, range(-4, 4)), "x", "x", "y", last])
            lines.append(f"{name} {rng.choice(FLAGS.get(name, ['']))} {last}, {other}".replace("  ", " "))
        lines[3] = rng.choice([lines[3], f"icmp {rng.choice(op.INT_PREDICATES)} d, {rng.randrange(-4, 4)}"])
        old, new = before_and_after("; ".join(lines), "i3")
        changed += print_function(old) != print_function(new)
        for arguments in itertools.product(*([None, *range(8)] if each.uses else [0] for each in old.arguments)):
            try:
                wanted = evaluate(old, arguments)
            except UndefinedBehaviourError:
                continue
            assert wanted in (evaluate(new, arguments), None), (
                f"{arguments}\n{print_function(old)}{print_function(new)}"
            )
    assert changed > 300


@pytest.mark.parametrize("shape", ["fdiv x, 0x7FE0000000000000", "fdiv x, 0x0008000000000000"])
def test_a_subnormal_that_might_be_flushed_is_no_factor(shape):
    old, new = before_and_after(shape, "double")
    assert print_function(old) == print_function(new)


@pytest.mark.parametrize(
    ("shape", "type", "made"),
    [
        ("fdiv arcp x, 10.0", "double", "fmul arcp double %x, 1.000000e-01"),
        ("shl x, 5; lshr x, 27; or b, a", "i32", "@llvm.fshl.i32(i32 %x, i32 %x, i32 5)"),
    ],
)
def test_what_a_rule_makes(shape, type, made):
    assert made in print_function(before_and_after(shape, type)[1])


def test_members_lanes_and_addresses():
    found = bodies(optimised("""
@table = constant [2 x i32] [i32 7, i32 9]
define i32 @member({i32, {i32, i32}} %s, i32 %x) {
  %a = insertvalue {i32, {i32, i32}} %s, i32 %x, 1, 1
  %b = insertvalue {i32, {i32, i32}} %a, i32 5, 0
  %c = extractvalue {i32, {i32, i32}} %b, 1
  %d = extractvalue {i32, i32} %c, 1
  ret i32 %d
}
define i32 @lane(<2 x i32> %v, i32 %x) {
  %a = insertelement <2 x i32> %v, i32 %x, i32 1
  %b = shufflevector <2 x i32> %v, <2 x i32> %a, <3 x i32> <i32 0, i32 1, i32 3>
  %c = extractelement <3 x i32> %b, i32 2
  ret i32 %c
}
define <2 x i32> @there_and_back(<2 x i32> %x) {
  %a = shufflevector <2 x i32> %x, <2 x i32> poison, <3 x i32> <i32 1, i32 0, i32 poison>
  %b = shufflevector <3 x i32> %a, <3 x i32> poison, <2 x i32> <i32 1, i32 0>
  ret <2 x i32> %b
}
define ptr @offsets(ptr %x) {
  %a = getelementptr inbounds i32, ptr %x, i64 3
  %b = getelementptr i16, ptr %a, i64 -1
  ret ptr %b
}
define i32 @constant() {
  %a = getelementptr [2 x i32], ptr @table, i64 0, i64 1
  %b = load i32, ptr %a
  ret i32 %b
}
define i32 @exchanged(ptr %p, i32 %x) {
  %pair = cmpxchg ptr %p, i32 %x, i32 1 monotonic monotonic
  %old = extractvalue {i32, i1} %pair, 0
  %done = extractvalue {i32, i1} %pair, 1
  %r = select i1 %done, i32 %x, i32 %old
  ret i32 %r
}
define ptr @marked(ptr %x) {
  %a = addrspacecast ptr %x to ptr addrspace(1)
  %b = addrspacecast ptr addrspace(1) %a to ptr
  ret ptr %b
}
""", "instcombine"))  # fmt: skip
    assert found["member"] == found["lane"] == "  ret i32 %x\n"
    assert found["there_and_back"] == "  ret <2 x i32> %x\n"
    assert "getelementptr i8, ptr %x, i64 10\n" in found["offsets"]
    assert found["constant"] == "  ret i32 9\n"
    assert "ret i32 %old" in found["exchanged"]
    assert found["marked"].count("addrspacecast") == 2
