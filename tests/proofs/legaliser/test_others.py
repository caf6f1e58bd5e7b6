"""Addresses, hints, constant expressions, switches and phis."""

import itertools

from proofs.legaliser.cases import call, cast, function, legalised
from support.prover.claims import Proofs

PROOFS = Proofs()


@PROOFS.group()
def addresses():
    yield legalised(cast("ptrtoint", "ptr", "i8"))
    yield legalised(cast("ptrtoint", "ptr", "i128"))
    yield legalised(cast("inttoptr", "i24", "ptr"))
    yield legalised(function("ptr", ["ptr", "i8"], "%r = getelementptr [4 x i32], ptr %x, i8 %y, i8 2"))
    yield legalised(call("ptr", "ptrmask", "ptr", "i64"), "plain")
    yield legalised(call("ptr", "load.relative", "ptr", "i32"))


@PROOFS.group()
def hints():
    yield legalised(call("void", "assume", "i1"))
    yield legalised(function("i8", ["ptr"], "%h = call ptr @llvm.invariant.start(i64 1, ptr %x)  %r = load i8, ptr %x"))
    yield legalised(call("i32", "expect", "i32", "i32 1"))
    yield from (legalised(call("i1", "is.constant", operand)) for operand in ("i32", "i32 3"))
    for least in ("true", "false"):
        yield legalised(call("i64", "objectsize", "ptr", f"i1 {least}", "i1 false", "i1 false"))


@PROOFS.group()
def constant_expressions():
    address = "ptrtoint (ptr getelementptr (i32, ptr @g, i64 3) to i64)"
    for t, constant in [
        ("i64", f"add (i64 {address}, i64 {address})"),
        ("{i64, i8}", f"{{i64 {address}, i8 1}}"),
        ("ptr", "no_cfi @h"),
    ]:
        yield legalised(f"@g = global i32 0  declare void @h()\ndefine {t} @f() {{ ret {t} {constant} }}")


def switch(t, cases, default="br label %end"):
    """Each case is a number and one of three targets."""
    listed = " ".join(f"{t} {number}, label %{to}" for number, to in cases.items())
    ways = "[1, %a], [2, %b]" + ", [3, %entry]" * [*cases.values()].count("end") + ", [4, %other]" * ("br" in default)
    return function("i32", [t], f"""entry: switch {t} %x, label %other [{listed}]
        a: br label %end  b: br label %end  other: {default}  end: %r = phi i32 {ways}""")  # fmt: skip


@PROOFS.group(8, 32, 64, 128)
def switches(bits):
    half = 1 << bits - 1
    many = {-half: "a", -3: "b", -2: "b", -1: "b", 0: "a", 1: "end", 2: "end", 5: "other", 9: "a", half - 1: "b"}
    for cases, default in itertools.product(({}, {7: "a"}, many), ("br label %end", "unreachable")):
        yield legalised(switch(f"i{bits}", cases, default), "plain")
    yield legalised(switch("i2", {0: "a", 1: "b", -1: "end", -2: "a"}), "plain")


@PROOFS.group("i8", "i128", "<3 x i32>", "{i8, <2 x half>}")
def phis(t):
    body = f"e: br i1 %z, label %t, label %j  t: br label %j  j: %r = phi {t} [%x, %e], [%y, %t]"
    yield legalised(function(t, [t, t, "i1"], body))
    yield legalised(function(t, [t, t, "i1"], body.replace("%y", "undef")))
    yield legalised(function(t, [t, t, "i1"], f"%a = freeze {t} %x  %r = select i1 %z, {t} %a, {t} zeroinitializer"))


test_proof = PROOFS.as_test()
