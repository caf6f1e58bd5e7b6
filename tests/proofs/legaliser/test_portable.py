"""The intrinsics that become the same IR on every target."""

from proofs.legaliser.cases import call, function
from support.optimising import parsed
from support.prover.claims import Claim, Proofs, changed
from support.prover.refinement import prove
from treadle.passes.legalise.portable import expand_portable
from treadle.passes.manager import Pass

PROOFS = Proofs()
EXPAND = Pass("expand", "", lambda function, context: expand_portable(function.module) or True)
V2, V4 = "<2 x i32>", "<4 x i32>"


def means(text, plain):
    """That the expansion of a function does what a function of plain IR does."""
    wanted, found = (parsed(each).definitions()[-1] for each in (plain, text))
    expand_portable(found.module)
    return Claim(text + plain, lambda solver: prove(wanted, found, solver))


def shuffle(source, indices, other="%x", to="%r"):
    mask = ", ".join(f"i32 {at}" for at in indices)
    return f"{to} = shufflevector {source} %x, {source} {other}, <{len(indices)} x i32> <{mask}>\n"


@PROOFS.group("smul", "umul", "sdiv", "udiv")
def fixed_point(name):
    bits = 8 if "mul" in name else 4
    t = f"i{bits}"
    for end in "", ".sat":
        for scale in 0, 2, bits - (name[0] == "s"):
            yield changed(call(t, f"{name}.fix{end}", t, t, f"i32 {scale}"), EXPAND, reduced=bits < 8)


@PROOFS.group()
def masked():
    v, mask = "<2 x i16>", "<2 x i1>"
    for load, store, pointer in [
        ("load", "store", "ptr"), ("gather", "scatter", "<2 x ptr>"), ("expandload", "compressstore", "ptr"),
    ]:  # fmt: skip
        for align in "", "align 4":
            given = f"{pointer} {align} %x, {mask} %y"
            body = f"%r = call {v} @llvm.masked.{load}({given}, {v} %z)"
            yield changed(function(v, [pointer, mask, v], body), EXPAND)
            body = f"call void @llvm.masked.{store}({v} %z, {given})"
            yield changed(function("void", [pointer, mask, v], body), EXPAND)


@PROOFS.group()
def lanes():
    yield means(call(V4, "vector.reverse", V4), function(V4, [V4], shuffle(V4, [3, 2, 1, 0])))
    yield means(call(V2, "vector.extract", V4, "i64 2"), function(V2, [V4], shuffle(V4, [2, 3])))
    body = f"%w = shufflevector {V2} %y, {V2} %y, {V4} <i32 0, i32 1, i32 0, i32 1>\n" + shuffle(V4, [0, 1, 4, 5], "%w")
    yield means(call(V4, "vector.insert", V4, V2, "i64 2"), function(V4, [V4, V2], body))
    yield means(call(V4, "vector.interleave2.v4i32", V2, V2), function(V4, [V2, V2], shuffle(V2, [0, 2, 1, 3], "%y")))
    pair, body = f"{{{V2}, {V2}}}", shuffle(V4, [0, 2], to="%a") + shuffle(V4, [1, 3], to="%b")
    body += f"%p = insertvalue {pair} poison, {V2} %a, 0  %r = insertvalue {pair} %p, {V2} %b, 1"
    yield means(call(pair, "vector.deinterleave2.v4i32", V4), function(pair, [V4], body))
    yield means(call(V2, "stepvector"), function(V2, [], f"%r = freeze {V2} <i32 0, i32 1>"))
    body = """%b = zext i32 %x to i64  %n = zext i32 %y to i64  %c = add i64 %b, 1
        %p = icmp ult i64 %b, %n  %q = icmp ult i64 %c, %n
        %v = insertelement <2 x i1> poison, i1 %p, i32 0  %r = insertelement <2 x i1> %v, i1 %q, i32 1"""
    yield means(call("<2 x i1>", "get.active.lane.mask", "i32", "i32"), function("<2 x i1>", ["i32", "i32"], body))


@PROOFS.group()
def markers():
    where = "ptr null", "ptr null", "i32 1"
    yield means(call("i32", "annotation", "i32", *where), function("i32", ["i32"], "%r = add i32 %x, 0"))
    yield means(call("void", "var.annotation", "ptr", *where, "ptr null"), function("void", ["ptr"], ""))
    yield means(call("i1", "allow.ubsan.check", "i8 0"), function("i1", [], "%r = freeze i1 true"))
    yield means(call("ptr", "returnaddress", "i32 0"), function("ptr", [], "%r = freeze ptr null"))


test_proof = PROOFS.as_test()
