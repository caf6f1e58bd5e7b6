"""A bit that is said to be known has that value for every input, unless the result is poison."""

import random

import z3

from support.optimising import parsed
from support.prover.claims import SWEEP, Claim, Proofs
from support.prover.refinement import prove_fact
from support.prover.shapes import function_text, shapes
from treadle.analysis.known_bits import known_bits

PROOFS = Proofs()

# L and R are partly known.
STEPS = """
add L, R | add nsw L, R | sub L, R | mul L, R | mul nsw L, R | udiv L, R | urem L, R | sdiv L, R | srem L, R
shl L, R | lshr L, R | ashr L, R | shl L, S | shl nsw L, S | lshr L, S | ashr L, S | and L, R | or L, R | xor L, R
umin L, R | umax L, R | smin L, R | smax L, R | select c, L, R | select c, L, z | add z, R | urem z, R | mul z, R
ctpop L | ctlz L, i1 false | cttz L, i1 false | abs L, i1 false | freeze L | zext L to i72 | sext L to i72
trunc L to i5 | add nuw L, R | shl nuw L, S
"""


def claim(function, zeros, ones, text):
    def agrees(bits):
        return z3.And(bits & zeros == 0, bits & ones == ones)

    assert not (zeros | ones) >> function.result_type.bits
    return Claim(f"zeros {zeros:#x} and ones {ones:#x} of\n{text}", lambda solver: prove_fact(function, agrees, solver))


def claim_on_result(text):
    function = parsed(text).definitions()[0]
    return claim(function, *known_bits(function.last.terminator.operands[0]), text)


def masks(rng, bits):
    """The bits that may be set, mostly in one run, and some that are."""
    high = rng.choice([bits, bits, bits - 1, bits - 1, bits // 2, 3])
    run = (1 << high) - (1 << rng.choice([0, 0, 1, 2]))
    free = run & rng.choice([-1, -1, rng.getrandbits(bits)])
    return free, rng.choice([0, 0, 4, 1 << high - 1, rng.getrandbits(high) & run])


@PROOFS.group(*shapes(STEPS))
def step(shape):
    rng = random.Random(shape)
    is_slow = shape.startswith(("mul", "udiv", "urem", "sdiv", "srem"))
    for bits in [8] * (8 + SWEEP) + [16, 32] + [64] * (not is_slow):
        (a, b), (c, d) = masks(rng, bits), masks(rng, bits)
        last = shape.replace("L", "b").replace("R", "e").replace("S", str(rng.choice([1, 2, bits - 1])))
        yield claim_on_result(function_text(f"and x, {a}; or a, {b}; and y, {c}; or d, {d}; {last}", f"i{bits}"))


@PROOFS.group()
def special_registers():
    names = [f"{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
    for name in [*names, "laneid", "warpsize"]:
        yield claim_on_result(f"define i32 @f() {{ %r = call i32 @llvm.nvvm.read.ptx.sreg.{name}()  ret i32 %r }}")


@PROOFS.group()
def merges():
    yield claim_on_result("""define i32 @f(i32 %x, i1 %c) { e: %a = and i32 %x, 60  br i1 %c, label %t, label %j
        t: %b = or i32 %a, 4  br label %j  j: %r = phi i32 [%a, %e], [69, %t]  ret i32 %r }""")
    yield claim_on_result("""define i32 @f(i32 %x, i2 %c) { e: %a = add i32 %x, 4
        switch i2 %c, label %j [i2 0, label %t  i2 1, label %u]  t: br label %j  u: br label %j
        j: %r = phi i32 [8, %e], [4, %t], [%a, %u]  ret i32 %r }""")
    yield claim_on_result("""define i32 @f(i32 %x, i1 %c) { e: %a = add i32 %x, 4  br i1 %c, label %t, label %j
        t: br label %j  j: %r = phi i32 [8, %e], [%a, %t]  ret i32 %r }""")


@PROOFS.group(*((flag, bits) for flag in ("", "nsw", "nuw") for bits in (32, 64)))
def counter(flag, bits):
    """By induction: the bits hold of the start, and of the next value if they hold of this one."""
    for first, step in (0, 4), (12, 8), (-16, 2), (8, -8), ("%m", 6), (4, "%m"):
        head = f"define i{bits} @f(i{bits} %x, i{bits} %y) {{ e: %m = and i{bits} %x, 1020"
        add = f"%n = add {flag} i{bits} %i, {step}"
        loop = parsed(f"{head}  br label %l  l: %i = phi i{bits} [{first}, %e], [%n, %l]  {add}  br label %l }}")
        zeros, ones = known_bits(loop.definitions()[0].last.first)
        assert zeros & 1
        any_value = f"%k = and i{bits} %y, {~zeros}  %i = or i{bits} %k, {ones}"
        for text in f"{head}  ret i{bits} {first} }}", f"{head}  {any_value}  {add}  ret i{bits} %n }}":
            yield claim(parsed(text).definitions()[0], zeros, ones, text)


test_proof = PROOFS.as_test()
