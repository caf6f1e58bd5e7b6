"""Integers of odd and great widths, and their intrinsics. A sum leaves a carry above an odd width, to be ignored."""

from proofs.legaliser.cases import STEP, call, cast, if_legalised, legalised
from support.prover.claims import SWEEP, Proofs, changed
from support.prover.shapes import function_text, shapes
from treadle.ir import opcodes as op
from treadle.passes.legalise.legality import Legality

PROOFS = Proofs()

ODD_AND_WIDE = """
add x, y | sub x, y | and x, y | or x, y | xor x, y | freeze x | select c, x, y | add x, 0 | sub 0, x | bitcast x to {t}
shl x, 1; ashr a, 1; ashr b, 1; lshr d, 1
lshr x, 1; lshr a, 1 | shl x, {top} | ashr x, {top} | lshr x, {round} | icmp slt x, 0 | icmp sge x, 0 | icmp ult x, 0
add x, 1; zext a to i256 | add x, 1; sext a to i256 | add x, 1; sext a to i200 | add x, 1; trunc a to i3
"""
SHIFTS = "add x, 1; add y, 1; shl a, b | add x, 1; lshr a, y | add x, 1; ashr a, y"
COMPARISONS = [f"add x, 1; icmp {predicate} a, y" for predicate in op.INT_PREDICATES]


@PROOFS.group(8, 24, 40, 72, 128, *[5, 192, 136] * bool(SWEEP))
def integers(bits):
    for shape in shapes(ODD_AND_WIDE.format(t=f"i{bits}", top=bits - 1, round=min(bits - 2, 64))) + COMPARISONS:
        yield if_legalised(function_text(shape, f"i{bits}"))


@PROOFS.group(8, 24, 72, *[40, 128] * bool(SWEEP))
def shifts(bits):
    for shape in shapes(SHIFTS):
        yield legalised(function_text(shape, f"i{bits}"))


@PROOFS.group()
def three_limbs():
    for shape in "add x, y", "sub x, 5", "icmp sle x, y", "shl x, 70", "ashr x, 130", "sext i32 7 to i192; add a, x":
        yield legalised(function_text(shape, "i192"), "plain")
    yield legalised(cast("sext", "i32", "i128"))
    yield legalised(cast("bitcast", "i128", "<2 x double>"))


@PROOFS.group()
def booleans():
    for name in ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr"]:
        yield legalised(function_text(f"{name} x, y", "i1"))
    for predicate in op.INT_PREDICATES:
        yield legalised(function_text(f"icmp {predicate} x, y", "i1"))


@PROOFS.group()
def products():
    for name, bits in ("sm_90", 8), ("sm_90", 24), ("sm_90", 128), ("x86", 128):
        yield legalised(function_text("mul x, y", f"i{bits}"), name)
    yield legalised(function_text(f"and x, {2**64 - 1}; and y, {2**64 - 1}; mul a, b", "i128"), "plain")
    yield legalised(function_text(f"mul x, {2**64}", "i128"))
    yield legalised(function_text("zext x to i128; mul i128 a, 10; mul i128 b, 1", "i64"))


@PROOFS.group("udiv", "sdiv", "urem", "srem")
def quotients(name):
    yield legalised(function_text(f"add x, 1; add y, 1; {name} a, b", "i8"))
    yield legalised(function_text(f"{name} x, {16 if name[0] == 'u' else -16}", "i128"))
    tiny = Legality()
    tiny.widths = [3]
    yield changed(function_text(f"{name} x, y", "i6"), STEP["operations"], tiny, turns=6, reduced=True)


def integer_intrinsics(bits):
    t = f"i{bits}"
    for sign in "su":
        yield from (call(t, f"{sign}{name}", t, t) for name in ("min", "max", "add.sat", "sub.sat"))
        yield from (call(f"{{{t}, i1}}", f"{sign}{name}.with.overflow", t, t) for name in ("add", "sub"))
        yield call("i8", f"{sign}cmp", t, t)
        if bits <= 32:
            yield call(t, f"{sign}shl.sat", t, t)
        if bits == 32:
            yield call(f"{{{t}, i1}}", f"{sign}mul.with.overflow", t, t)
    yield from (call(t, name, t, "i1 false") for name in ("abs", "ctlz", "cttz"))
    yield from (call(t, name, t) for name in ["bitreverse"] + ["ctpop"] * (bits <= 64) + ["bswap"] * (bits % 16 == 0))
    for name in ("fshl", "fshr"):
        yield from (call(t, name, t, t, count) for count in [f"{t} {bits // 3}", f"{t} 0"] + [t] * (bits <= 32))


@PROOFS.group(("sm_90", 1), ("sm_90", 8), ("sm_90", 24), ("sm_90", 32), ("sm_90", 64), ("sm_90", 72), ("x86", 16))
def intrinsics(name, bits):
    for text in integer_intrinsics(bits):
        yield if_legalised(text, name)


@PROOFS.group()
def counts_in_pieces():
    yield legalised(call("i32", "bswap", "i32"), "plain")
    yield legalised(call("i128", "ctpop", "i128"))


test_proof = PROOFS.as_test()
