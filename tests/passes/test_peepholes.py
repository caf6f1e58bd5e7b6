"""Each peephole fires, and gives a result at least as defined as the original for every input, poison included."""

import itertools
import math
import random
import re

import pytest

from support.evaluator import UndefinedBehaviourError, evaluate
from support.optimising import bodies, optimised, parsed, run_passes
from treadle.formats.llvm.printer import print_function
from treadle.ir import opcodes as op

SPECIAL = [0.0, -0.0, 1.0, -1.0, 3.0, 0.1, 5e-324, 1.7e308, math.inf, -math.inf, math.nan]
FLAGS = dict.fromkeys(["add", "sub", "mul", "shl", "trunc"], ("", "nsw", "nuw", "nuw nsw"))
FLAGS |= dict.fromkeys(["udiv", "sdiv", "lshr", "ashr"], ("", "exact"))
FLAGS |= {"or": ("", "disjoint"), "zext": ("", "nneg"), "icmp": ("", "samesign")}

# Shapes on i3 values x and y and an i1 c. Each line's result is the next of a, b, d, e. K is any constant, and P any
# predicate. Every shape is tried with all constants, predicates and flags, or a sample where those are too many.
INTEGER_SHAPES = """
add x, K | add x, K; add a, K | sub K, x; add a, K | xor x, -1; add a, K | add x, x | sub x, y; add a, y
sub 0, x; add a, y | sub x, x | sub x, K | sub -1, x | add x, y; sub a, y | add x, y; sub x, a | add x, K; sub K, a
sub x, y; sub x, a | sub 0, y; sub x, a | mul x, K | mul K, x | mul x, K; mul a, K | shl 1, y; udiv x, a | udiv x, K
urem x, K | and x, K; udiv a, K | and x, K; urem a, K | sdiv x, K | srem x, K | lshr x, 1; lshr y, 1; sdiv a, b
lshr x, 1; srem a, K | shl x, K | lshr 0, x | shl x, K; shl a, K | lshr x, K; lshr a, K | ashr x, K; ashr a, K
lshr x, K; shl a, K | ashr x, K; shl a, K | shl x, K; lshr a, K | shl x, K; ashr a, K | and x, K; shl a, K
and x, K; ashr a, K | and y, K; or x, a; lshr b, K | and x, K; and a, K | or x, K; or a, K | xor x, K; xor a, K
icmp P x, y; xor i1 a, true | shl x, K; or a, K | or x, K; and a, K | shl y, K; xor x, a; and b, K | and x, x | xor x, x
xor x, -1; and a, x | xor x, -1; or x, a | xor x, y; xor a, y | or x, y; or a, y | or x, y; and a, y | and x, y; or x, a
icmp P x, x | icmp P x, K | icmp P K, x | and x, K; icmp P a, K | or x, K; icmp P a, K | add x, K; icmp P a, K
xor x, K; icmp P a, K | sub x, y; icmp P a, 0 | icmp P i1 c, true | icmp P i1 c, false | select c, K, K; icmp P a, K
zext x to i5; icmp P i5 a, K | sext x to i5; icmp P i5 a, K | zext x to i5; zext y to i5; icmp P i5 a, b
sext x to i5; sext y to i5; icmp P i5 a, b | zext x to i5; zext y to i5; xor i5 a, b | add i1 c, true | mul i1 c, c
sdiv i1 c, true | urem i1 c, true | zext x to i5; trunc i5 a to i2 | sext x to i5; trunc i5 a to i4
trunc x to i2; trunc i2 a to i1 | or x, K; trunc a to i2 | zext x to i4; sext i4 a to i5 | sext x to i4; sext i4 a to i5
trunc x to i2; zext i2 a to i3 | trunc x to i2; sext i2 a to i3 | lshr x, K; sext a to i5 | freeze x; freeze a
sext x to i5; sitofp i5 a to double | zext x to i5; sitofp i5 a to double | xor i1 c, true; select a, x, y
select c, x, x | select c, x, poison | select c, x, y; select c, a, K | select c, K, K | select i1 c, true, false
select i1 c, false, true | icmp P x, y; select i1 a, false, c | icmp P x, y; select i1 a, c, true
icmp P x, y; select a, x, y | icmp P x, y; select a, y, x | icmp P x, K; select a, x, K | icmp P x, K; select a, K, x
icmp slt x, 0; sub 0, x; select a, b, x | icmp sgt x, K; sub 0, x; select a, x, b | smax x, x | expect x, 1
umin x, K; icmp P a, K | smax x, K; icmp P a, K | mul x, K; and a, K | and x, K; and y, K; add a, b; lshr d, K
"""

# On doubles x and y. A flag that lets the sign of a zero or the last bit change has its own test.
FLOAT_SHAPES = """
fadd x, -0.0 | fsub x, 0.0 | fsub -0.0, x | fneg x; fneg a | fneg y; fadd x, a | fneg y; fsub x, a | fneg x; fadd a, y
fneg x; fneg y; fmul a, b | fneg x; fneg y; fdiv a, b | fsub nnan x, x | fmul x, 1.0 | fmul 1.0, x | fdiv x, -1.0
fneg x; fmul a, 3.0 | fdiv x, 4.0 | fdiv x, -0.5 | fcmp false x, y | fcmp true x, y | fcmp olt 1.0, x
fcmp ole x, y; xor i1 a, true | fneg x; fabs a | fadd nsz x, 0.0 | fsub nsz 0.0, x | fmul nnan nsz x, 0.0
"""
FLOAT_SHAPES_THAT_STAY = """
fadd x, 0.0 | fsub x, -0.0 | fsub 0.0, x | fsub x, x | fmul x, 0.0 | fmul nnan x, 0.0 | fdiv x, 3.0 | fdiv x, 0.0
fdiv x, 0x7FE0000000000000 | fcmp oeq x, x
"""


def shapes(text):
    return [shape.strip() for shape in re.split(r"[|\n]", text) if shape.strip()]


def function_text(name, shape, default):
    lines, type = [], default
    for result, line in zip("abde", shape.split("; "), strict=False):
        line = re.sub(r"\b([a-exy])\b", r"%\1", line)
        words, given, operands = re.fullmatch(r"((?:(?!i\d|true,|poison)[a-z]+ )+)(i\d )?(.*)", line).groups()
        opcode, type = words.split()[0], (given or default).strip()
        typed = [f"{type} {operand}" for operand in operands.split(", ")]
        if opcode == "select":
            line = f"select i1 {operands.split(', ')[0]}, {typed[1]}, {typed[2]}"
        elif opcode in ("smax", "umin", "expect", "fabs"):
            line = f"call {type} @llvm.{opcode}.{type.replace('double', 'f64')}({', '.join(typed)})"
        else:
            line = f"{words}{type} {operands}"
        lines.append(f"  %{result} = {line}")
        type = "i1" if "cmp" in opcode else operands.partition(" to ")[2] or type
    head = f"define {type} @{name}({default} %x, {default} %y, i1 %c) {{"
    return "\n".join([head, *lines, f"  ret {type} %{'abde'[len(lines) - 1]}", "}"])


DECLARATIONS = """
declare i3 @llvm.smax.i3(i3, i3)
declare i3 @llvm.umin.i3(i3, i3)
declare i3 @llvm.expect.i3(i3, i3)
declare double @llvm.fabs.f64(double)
"""


def instances(shape, limit):
    choices = []
    for word in re.split(r"(\w+)", shape):
        if word in FLAGS:
            choices.append([f"{word} {flags}".strip() for flags in FLAGS[word]])
        else:
            choices.append({"K": [str(k) for k in range(-4, 4)], "P": op.INT_PREDICATES}.get(word, [word]))
    every = ["".join(words) for words in itertools.product(*choices)]
    return every if len(every) <= limit else random.Random(shape).sample(every, limit)


def changed_pairs(shapes, type):
    text = "\n".join(function_text(f"f{n}", shape, type) for n, shape in enumerate(shapes)) + DECLARATIONS
    before, after = parsed(text), run_passes(parsed(text), "instcombine")
    pairs = zip(before.definitions(), after.definitions(), strict=True)
    return [(old, new) for old, new in pairs if print_function(old) != print_function(new)]


def assert_refines(old, new, values):
    loose_zeros = "nsz" in print_function(old)
    domains = [[None, *(values if each.type.bits > 1 else [0, 1])] if each.uses else [0] for each in old.arguments]
    for arguments in itertools.product(*domains):
        try:
            want = evaluate(old, arguments)
        except UndefinedBehaviourError:
            continue
        got = evaluate(new, arguments)
        same = repr(got) == repr(want) or (loose_zeros and got == want)
        assert want is None or same, f"{arguments}: {want} became {got}\n{print_function(old)}{print_function(new)}"


@pytest.mark.parametrize("shape", shapes(INTEGER_SHAPES))
def test_integer_rule(shape):
    pairs = changed_pairs(instances(shape, 100), "i3")
    assert pairs, "no rule fired"
    for old, new in pairs:
        assert_refines(old, new, range(8))


def test_random_chains_of_rules():
    rng, chains = random.Random(1), []
    names = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split()
    for _ in range(500):
        lines = []
        for last in "xabd":
            name, other = rng.choice(names), rng.choice([*map(str, range(-4, 4)), "x", "x", "y", last])
            lines.append(f"{name} {rng.choice(FLAGS.get(name, ['']))} {last}, {other}".replace("  ", " "))
        lines[3] = rng.choice([lines[3], f"icmp {rng.choice(op.INT_PREDICATES)} d, {rng.randrange(-4, 4)}"])
        chains.append("; ".join(lines))
    pairs = changed_pairs(chains, "i3")
    assert len(pairs) > 300
    for old, new in pairs:
        assert_refines(old, new, range(8))


@pytest.mark.parametrize("shape", shapes(FLOAT_SHAPES))
def test_float_rule(shape):
    [(old, new)] = changed_pairs([shape], "double")
    assert_refines(old, new, SPECIAL)


def test_float_rules_need_their_flags():
    assert changed_pairs(shapes(FLOAT_SHAPES_THAT_STAY), "double") == []
    [(_, new)] = changed_pairs(["fdiv arcp x, 10.0"], "double")
    assert "fmul arcp double %x, 1.000000e-01" in print_function(new)


def test_rotation():
    for count in range(1, 32):
        [(old, new)] = changed_pairs([f"shl x, {count}; lshr x, {32 - count}; or b, a"], "i32")
        assert "fshl" in print_function(new)
        assert_refines(old, new, [1 << bit for bit in range(32)])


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
