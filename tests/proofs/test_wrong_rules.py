"""The prover refutes each wrong rule, and proves the right one beside it."""

import pytest

from support.optimising import parsed
from support.prover.refinement import prove
from support.prover.shapes import function_text
from support.prover.solver import PROVED, REFUTED, UNKNOWN, Solver

# The type, a shape, what it may become, and what it may not.
SHAPES = {
    "kept nsw": ("i32", "add nsw x, 2147483647; add nsw a, 1", "add x, -2147483648", "add nsw x, -2147483648"),
    "gained exact": ("i64", "udiv x, 8", "lshr x, 3", "lshr exact x, 3"),
    "hidden poison": ("i1", "select c, x, false", "freeze x; and a, c", "and x, c"),
    "dropped freeze": ("i16", "freeze x; sub a, a", "and 0, 0", "sub x, x"),
    "freeze taken twice": ("i16", "freeze x; add a, a", "freeze x; shl a, 1", "freeze x; freeze x; add a, b"),
    "poison for undef": ("i8", "or undef, 1", "or 6, 1", "or poison, 1"),
    "undef for a number": ("i8", "and undef, 6", "and 2, 6", "and undef, 7"),
    "speculated division": ("i8", *["select c, y, 1; udiv x, a"] * 2, "udiv x, y; select c, a, x"),
    "rounding towards zero": ("i32", "sdiv x, 2", "lshr x, 31; add x, a; ashr b, 1", "ashr x, 1"),
    "magic number": (
        "i32", "udiv x, 3",
        *(f"zext x to i64; mul i64 a, {n}; lshr i64 b, 33; trunc i64 d to i32" for n in (0xAAAAAAAB, 0xAAAAAAAC)),
    ),
    "negative zero": ("float", "fadd x, 0.0", "fsub x, -0.0", "fadd x, -0.0"),
    "nsz": ("double", "fadd nsz x, 0.0", "fadd x, -0.0", "fneg x"),
    "NaN": ("double", "fcmp olt x, y; xor i1 a, true", "fcmp uge x, y", "fcmp oge x, y"),
    "gained nnan": ("half", "fmul x, 2.0", "fadd x, x", "fadd nnan x, x"),
    "reciprocal": ("half", "fdiv x, 3.0", "fdiv x, 3.0", "fmul x, 0xH3555"),
    "gained arcp": ("float", "fdiv x, y", "fdiv x, y", "fdiv arcp x, y"),
}  # fmt: skip

# A signature and the three bodies.
FUNCTIONS = {
    "branch on poison": (
        "i8 @f(i1 %c)",
        "%r = zext i1 %c to i8  ret i8 %r",
        *(f"%d = freeze i1 %c  br i1 {c}, label %t, label %e  t: ret i8 1  e: ret i8 0" for c in ("%d", "%c")),
    ),
    "a lane spoils its neighbour": (
        "i8 @f(<2 x i8> %v)",
        "%r = extractelement <2 x i8> %v, i32 0  ret i8 %r",
        *(
            f"%f = freeze <2 x i8> %v  %w = bitcast <2 x i8> {v} to i16  %r = trunc i16 %w to i8  ret i8 %r"
            for v in ("%f", "%v")
        ),
    ),
    "store of undef": (
        "void @f(ptr %p)",
        "store i8 undef, ptr %p  ret void",
        "store i8 5, ptr %p  ret void",
        "ret void",
    ),
    "aliasing": (
        "i8 @f(ptr %p, ptr %q)",
        "store i8 1, ptr %p  store i8 2, ptr %q  %r = load i8, ptr %p  ret i8 %r",
        "store i8 1, ptr %p  store i8 2, ptr %q  %s = icmp eq ptr %p, %q  %r = select i1 %s, i8 2, i8 1  ret i8 %r",
        "store i8 1, ptr %p  store i8 2, ptr %q  ret i8 1",
    ),
    "alignment": ("i16 @f(ptr %p)", *(f"%r = load i16, ptr %p, align {n}  ret i16 %r" for n in (2, 1, 4))),
    "gained inbounds": (
        "ptr @f(ptr %p)",
        *(f"%r = getelementptr {flag} i8, ptr %p, i64 4  ret ptr %r" for flag in ("nusw", "", "inbounds")),
    ),
}


def verdict(before, after, *solver, **options):
    return prove(*(parsed(text).definitions()[0] for text in (before, after)), *solver, **options)


@pytest.mark.parametrize("name", [*SHAPES, *FUNCTIONS])
def test_a_wrong_rule_is_refuted(name):
    head, *bodies = (SHAPES | FUNCTIONS)[name]
    before, right, wrong = (
        function_text(body, head) if name in SHAPES else f"define {head} {{ {body} }}" for body in bodies
    )
    assert (verdict(before, right).outcome, verdict(before, wrong).outcome) == (PROVED, REFUTED)


def test_a_refutation_has_its_counterexample():
    found = verdict(function_text("icmp ne x, 77", "i32"), function_text("icmp eq x, x", "i32"))
    assert found.counterexample["x"] == 77


def test_what_is_not_finished_is_unknown():
    loop = """define i8 @f(i8 %n) { e: br label %l  l: %i = phi i8 [0, %e], [%j, %l]  %j = add i8 %i, 1
        %c = icmp ult i8 %j, 5  br i1 %c, label %l, label %x  x: ret i8 %j }"""
    five = "define i8 @f(i8 %n) { ret i8 5 }"
    assert [verdict(five, loop, turns=turns).outcome for turns in (4, 5)] == [UNKNOWN, PROVED]
    hard = function_text("udiv x, y; mul a, y; urem x, y; add b, d", "i64")
    assert verdict(hard, function_text("add x, 0", "i64"), Solver(effort=100_000)).outcome == UNKNOWN
