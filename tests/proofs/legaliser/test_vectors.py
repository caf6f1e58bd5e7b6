"""Vectors and aggregates."""

from proofs.legaliser.cases import call, cast, function, if_legalised, legalised
from support.prover.claims import Proofs

PROOFS = Proofs()


@PROOFS.group(("sm_90", 3, "i32"), ("sm_90", 4, "i8"), ("sm_90", 4, "half"), ("sm_90", 2, "half"), ("x86", 4, "i32"))
def lanes(name, count, t):
    v, conditions = f"<{count} x {t}>", f"<{count} x i1>"
    add, compare, extreme = ("fadd", "fcmp olt", "maximum") if t == "half" else ("add nsw", "icmp ult", "umax")
    mask = "<4 x i32> <i32 0, i32 1, i32 poison, i32 3>"
    for text in [
        function(v, [v, v], f"%a = {add} {v} %x, %y  %r = {add} {v} %a, %y"),
        function(v, [v, v], f"%c = {compare} {v} %x, %y  %r = select {conditions} %c, {v} %x, {v} %y"),
        function(f"<4 x {t}>", [v, v], f"%r = shufflevector {v} %x, {v} %y, {mask}"),
        call(v, extreme, v, v),
        *(function(t, [v, "i8"], f"%r = extractelement {v} %x, i8 {at}") for at in ("%y", 1, 4)),
        *(function(v, [v, "i8", t], f"%r = insertelement {v} %x, {t} %z, i8 {at}") for at in ("%y", 1, 4)),
        function(v, [v, t], f"%a = insertelement {v} %x, {t} %y, i8 0  %r = insertelement {v} %a, {t} %y, i8 1"),
    ]:
        yield if_legalised(text, name)


@PROOFS.group()
def reductions():
    for name in "add mul and or xor smax umin".split():
        yield legalised(call("i32", f"vector.reduce.{name}", "<3 x i32>"))
    yield legalised(call("float", "vector.reduce.fadd", "float", "<2 x float>"))
    yield legalised(call("float", "vector.reduce.fmaximum", "<3 x float>"))
    yield legalised(call("{<2 x i32>, <2 x i1>}", "sadd.with.overflow", "<2 x i32>", "<2 x i32>"))


@PROOFS.group()
def members():
    s = "{i8, [2 x {i32, <2 x i16>}], i64}"
    yield legalised(function("<2 x i16>", [s], f"%r = extractvalue {s} %x, 1, 1, 1"))
    yield legalised(function(s, [s, "i32"], f"%r = insertvalue {s} %x, i32 %y, 1, 1, 0"))
    body = "%p = call {i32, i1} @llvm.uadd.with.overflow(i32 %x, i32 %y)"
    body += "%s = extractvalue {i32, i1} %p, 0  %c = extractvalue {i32, i1} %p, 1  %r = select i1 %c, i32 %x, i32 %s"
    yield legalised(function("i32", ["i32", "i32"], body))


@PROOFS.group()
def bitcasts():
    pairs = [("<4 x i8>", "float"), ("<3 x i16>", "<2 x i24>"), ("<8 x i1>", "i8"), ("<2 x i64>", "<4 x float>")]
    for first, second in pairs:
        yield from (legalised(cast("bitcast", *pair)) for pair in ((first, second), (second, first)))
    yield legalised(cast("bitcast", "<4 x half>", "<4 x i16>"), poison=[])
    yield legalised(
        function("<4 x i16>", [], "%r = bitcast <4 x half> <half 1.0, half poison, half undef, half 2.0> to <4 x i16>")
    )


test_proof = PROOFS.as_test()
