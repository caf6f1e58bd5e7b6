"""The prover reads IR as others do: the evaluator for poison and undefined behaviour, and lli for values."""

import itertools
import random

import pytest
import z3

from support.evaluator import UndefinedBehaviourError, evaluate
from support.optimising import output_of, parsed
from support.prover.encoder import Run, arguments_of
from support.prover.shapes import boundaries, function_text, instances, shapes
from support.prover.unbounded import on_integers
from support.prover.values import NO, YES, scalar_of

OPERATORS = shapes("""
add x, y | sub x, y | mul x, y | udiv x, y | sdiv x, y | urem x, y | srem x, y | shl x, y | lshr x, y | ashr x, y
and x, y | or x, y | xor x, y | icmp P x, y | trunc x to H | zext x to W | sext x to W | select c, x, y | abs x, i1 true
""")
INTRINSICS = """
smin x, y | umax x, y | sadd.sat x, y | uadd.sat x, y | ssub.sat x, y | usub.sat x, y | and y, 15; sshl.sat x, a
and y, 15; ushl.sat x, a | scmp x, y | ucmp x, y | ctpop x | ctlz x, i1 false | cttz x, i1 false | bitreverse x
bswap x | fshl x, y, z | fshr x, y, z | sitofp x to float | uitofp x to float
"""
ON_FLOATS = """
fadd x, y | fsub x, y | fmul x, y | fdiv x, y | fneg x | fabs x | copysign x, y | fma x, y, z | sqrt x | floor x
ceil x | round x | rint x | minimum x, y | maximum x, y | minimumnum x, y | fptosi x to i32 | fptoui x to i32
fpext x to double; fmul double a, a; fptrunc double b to float | fcmp Q x, y | fcmp Q y, z | fcmp Q x, z | fcmp Q x, x
"""
SINGLES = [0, 1, 0x3F000000, 0x3FC00000, 0x40200000, 0x3DCCCCCD, 0x4F000000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000]


def run_on(function, numbers):
    """None stands for poison."""
    arguments = [
        scalar_of(each.type, z3.BitVecVal(number or 0, each.type.bits), YES if number is None else NO)
        for each, number in zip(function.arguments, numbers, strict=True)
    ]
    return Run(function, arguments)


def holds(condition):
    return z3.is_true(z3.simplify(condition))


@pytest.mark.parametrize("shape", OPERATORS)
def test_poison_and_undefined_behaviour_are_the_evaluator_s(shape):
    rng, values = random.Random(shape), [None, 0, 1, 2, 3, 4, 7, 8, 9, 15]
    for text in dict.fromkeys(itertools.islice(instances(shape, "i4"), 12)):
        [function] = parsed(function_text(text, "i4")).definitions()
        for x, y in [(8, 15), (None, 15), *rng.sample([*itertools.product(values, repeat=2)], 16)]:
            run = run_on(function, given := [x, y, 0, rng.choice([None, 0, 1])])
            try:
                wanted = evaluate(function, given)
            except UndefinedBehaviourError:
                assert holds(run.undefined), (text, given)
            else:
                assert holds(z3.Not(run.undefined)), (text, given)
                is_value = z3.And(z3.Not(run.result.poison), run.result.bits == (wanted or 0))
                assert holds(run.result.poison if wanted is None else is_value), (text, given)


@pytest.mark.parametrize(("table", "type"), [(INTRINSICS, "i32"), (ON_FLOATS, "float")], ids=["integers", "floats"])
def test_values_are_lli_s(table, type):
    rng, functions, calls, runs = random.Random(1), [], [], []
    values = [bits | sign for bits in SINGLES for sign in (0, 1 << 31)] if type == "float" else boundaries(32)
    for number, shape in enumerate(shapes(table)):
        text = function_text(shape.replace("Q", rng.choice("one ueq ole ugt uno oge une".split())), type)
        [function] = parsed(text).definitions()
        functions.append(text.replace("@f(", f"@f{number}("))
        for _ in range(16):
            given, result, at = (
                [rng.choice([*values, rng.getrandbits(32)]) for _ in "xyz"],
                function.result_type,
                len(runs),
            )
            runs.append((shape, given, run_on(function, [*given, 0]).result))
            listed = ", ".join(f"{type} bitcast (i32 {bits} to {type})" for bits in given)
            calls.append(f"""%r{at} = call {result} @f{number}({listed}, i1 0)
                %w{at} = {"zext" if result.bits == 1 else "bitcast"} {result} %r{at} to i32
                call i32 (ptr, ...) @printf(ptr @format, i32 %w{at})""")
    head = '@format = constant [4 x i8] c"%u\\0A\\00"\ndeclare i32 @printf(ptr, ...)'
    printed = output_of("\n".join([head, *functions, "define i32 @main() {", *calls, "ret i32 0 }"])).split()
    compared = 0
    for (shape, given, result), bits in zip(runs, map(int, printed), strict=True):
        if not holds(result.poison):
            wanted = z3.BitVecVal(bits, 32)
            same = result.bits == bits if result.number is None else result.number == z3.fpBVToFP(wanted, z3.Float32())
            assert holds(same), (shape, given, bits)
            compared += 1
    assert compared > 0.9 * len(runs)


def test_a_formula_on_integers_has_the_same_value():
    rng = random.Random(1)
    steps = "add x, y | sub y, x | mul x, K | udiv x, 3 | sdiv x, -3 | urem x, 5 | srem x, 7 | shl x, 2 | lshr x, 3"
    steps = shapes(f"{steps} | ashr x, 1 | and x, 7 | smax x, y | umin x, y")
    for bits in [8, 96] * 12:
        shape = "; ".join(rng.choice(steps).replace(" x", f" {last}") for last in "xab")
        [function] = parsed(function_text(next(instances(shape, f"i{bits}")), f"i{bits}")).definitions()
        x, y, *_ = arguments = arguments_of(function, may_be_poison=False)
        result = Run(function, arguments).result
        given = [(each.bits, z3.BitVecVal(rng.choice(boundaries(bits)), bits)) for each in (x, y)]
        for term in result.bits, result.poison:
            wanted = z3.simplify(z3.substitute(term, *given))
            for fact, answer in (term == wanted, z3.sat), (term != wanted, z3.unsat):
                solver = z3.SimpleSolver()
                solver.add(on_integers(z3.And(fact, *(unknown == number for unknown, number in given)))[0])
                assert solver.check() == answer, shape
