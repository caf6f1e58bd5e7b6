"""Markers, fixed point, masked accesses, lane shuffles and empty assembly, against LLVM's own results."""

import numpy as np
import pytest

import treadle
from support.oracles import assemble, run
from support.simulating import NVPTX, ir_kernel, simulated

ROWS = 32
V, M = "<4 x i32>", "<4 x i1>"
TAG = "ptr @tag, ptr @tag, i32 1"
START = f"""%v = load {V}, ptr %p, align 4  %m = icmp slt {V} %v, zeroinitializer
    %a = extractelement {V} %v, i32 0  %b = extractelement {V} %v, i32 1  %c = or i32 %b, 1  %w = load i64, ptr %p
    %s = and {V} %v, splat (i32 3)  %q = getelementptr i32, ptr %p, {V} %s  %f = sitofp {V} %v to <4 x float>
    %h = ashr i32 %a, 18  %odd = or {V} %v, splat (i32 1)  %few = and i32 %b, 7  %low = and i32 %a, 7"""
# Each may write the 32 bytes at %o, where its result is stored if it has one.
CALLS = {
    "fixed point": [
        *(f"i32 @llvm.{s}mul.fix.sat(i32 %a, i32 %b, i32 {scale})" for s in "su" for scale in (0, 31)),
        *(f"i32 @llvm.{s}div.fix.sat(i32 %a, i32 %c, i32 {scale})" for s in "su" for scale in (0, 9, 31)),
        "i32 @llvm.smul.fix(i32 %h, i32 %b, i32 16)",
        "i32 @llvm.umul.fix(i32 %a, i32 %b, i32 32)",
        "i32 @llvm.sdiv.fix(i32 %h, i32 %c, i32 16)",
        "i32 @llvm.udiv.fix(i32 %low, i32 %c, i32 28)",
        "i64 @llvm.smul.fix.sat(i64 %w, i64 %w, i32 62)",
        f"{V} @llvm.smul.fix.sat({V} %v, {V} %odd, i32 30)",
        f"{V} @llvm.sdiv.fix.sat({V} %s, {V} %odd, i32 30)",
    ],
    "masks": [
        f"{V} @llvm.masked.load.v4i32.p0(ptr %p, i32 4, {M} %m, {V} %s)",
        f"<4 x float> @llvm.masked.load(ptr %p, {M} %m, <4 x float> %f)",
        f"{V} @llvm.masked.gather.v4i32.v4p0(<4 x ptr> %q, i32 0, {M} %m, {V} %s)",
        f"{V} @llvm.masked.expandload(ptr align 4 %p, {M} %m, {V} %s)",
        f"void @llvm.masked.store.v4f32.p0(<4 x float> %f, ptr %o, i32 8, {M} %m)",
        f"void @llvm.masked.scatter({V} %v, <4 x ptr> align 4 %os, {M} %m)",
        f"void @llvm.masked.compressstore({V} %v, ptr %o, {M} %m)",
    ],
    "lanes": [
        "<4 x float> @llvm.experimental.vector.reverse.v4f32(<4 x float> %f)",
        f"<2 x i32> @llvm.vector.extract({V} %v, i64 2)",
        f"{V} @llvm.vector.insert({V} %v, <2 x i32> <i32 5, i32 6>, i64 2)",
        f"<8 x i32> @llvm.vector.interleave2.v8i32({V} %v, {V} %s)",
        f"{{<2 x i32>, <2 x i32>}} @llvm.vector.deinterleave2.v4i32({V} %v)",
        f"{V} @llvm.experimental.stepvector.v4i32()",
        "<8 x i1> @llvm.get.active.lane.mask(i32 %low, i32 %few)",
        "<8 x i1> @llvm.get.active.lane.mask(i32 %a, i32 %b)",
    ],
    "markers": [
        f"i32 @llvm.annotation.i32(i32 %a, {TAG})",
        f"void @llvm.var.annotation.p0.p0(ptr %p, {TAG}, ptr null)",
        f"void (...) @llvm.fake.use({V} %v)",
        'i1 @llvm.allow.runtime.check(metadata !"x")',
    ],
    "empty assembly": [
        *(f'void asm sideeffect "", "{each},~{{memory}}"(i32 %a)' for each in ("rm", "m", "X", "imr", "r|m")),
        'i64 asm "", "=rm,0"(i64 %w)',
        '{i32, i32} asm "", "=r,=r,1,0"(i32 %a, i32 %b)',
        'void asm sideeffect "", "=*rm,0,~{memory}"(ptr elementtype(i32) %o, i32 %a)',
        'void asm sideeffect "", "=*m,*m"(ptr elementtype(i32) %o, ptr elementtype(i32) %o)',
    ],
}


def program(calls):
    """@row does each call on one row of @in."""
    rng, lines = np.random.default_rng(0), []
    numbers = rng.integers(-(2**31), 2**31, 4 * ROWS) >> rng.choice([0, 0, 12, 31], 4 * ROWS)
    for at, call in enumerate(calls):
        lines.append(f"%o{at} = getelementptr [{len(calls)} x [8 x i32]], ptr %out, i32 %row, i32 {at}")
        lines.append(f"%o{at}s = getelementptr i32, ptr %o{at}, {V} %s")
        call = call.replace("%odd", "%Odd").replace("%o", f"%o{at}").replace("%Odd", "%odd")
        type = call.replace(" asm ", " @").partition(" @")[0]
        lines.append(f"call {call}" if "void" in type else f"%r{at} = call {call}  store {type} %r{at}, ptr %o{at}")
    return f"""@in = constant [{4 * ROWS} x i32] [{", ".join(f"i32 {each}" for each in numbers)}], align 16
    @tag = private constant [2 x i8] c"a\\00", section "llvm.metadata"
    define void @row(ptr %out, i32 %row) {{
      %p = getelementptr {V}, ptr @in, i32 %row  {START}  {" ".join(lines)}  ret void }}"""


def on_host(common, size):
    rows = " ".join(f"call void @row(ptr @out, i32 {row})" for row in range(ROWS))
    return f"""{common}\n@out = global [{size} x i8] zeroinitializer, align 32\ndeclare i64 @write(i32, ptr, i64)
    define i32 @main() {{ {rows}  call i64 @write(i32 1, ptr @out, i64 {size})  ret i32 0 }}"""


@pytest.mark.parametrize("kind", CALLS)
def test_agrees_with_llvm(kind):
    common, shape = program(CALLS[kind]), (ROWS, len(CALLS[kind]), 8)
    wanted = np.frombuffer(run("lli-22", stdin=on_host(common, 4 * np.prod(shape))), "i4").reshape(shape)
    kernel = ir_kernel("call void @row(ptr %out, i32 %t)", common)
    texts = [treadle.compile(kernel, "sm_90", opt_level=level).text for level in (0, 3)]
    assemble(texts[0], "-c", "-O0")
    for text in [kernel, *texts]:
        out = np.zeros(shape, "i4")
        simulated(text).launch(1, ROWS, out)
        assert [CALLS[kind][at] for at in np.flatnonzero((out != wanted).any((0, 2)))] == []


@pytest.mark.parametrize("version", [14, 19])
@pytest.mark.parametrize("kind", ["fixed point", "masks", "markers"])
def test_an_older_llvm_gets_the_same_results(kind, version):
    host = on_host(program(CALLS[kind]), ROWS * len(CALLS[kind]) * 32)
    old = treadle.to_text(treadle.parse(host), llvm=version)
    assert run(f"lli-{version}", stdin=old) == run("lli-22", stdin=host)


def test_a_lane_that_is_off_touches_no_memory():
    body = f"""%m = call {M} @llvm.get.active.lane.mask(i32 %t, i32 3)
    %v = call {V} @llvm.masked.load(ptr align 4 %at, {M} %m, {V} poison)
    %w = add {V} %v, splat (i32 1)
    call void @llvm.masked.store({V} %w, ptr align 4 %at, {M} %m)"""
    for text in ir_kernel(body), treadle.compile(ir_kernel(body), "sm_90").text:
        out = np.arange(3, dtype="i4")
        simulated(text).launch(1, 1, out)
        assert out.tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", ["returnaddress", "frameaddress"])
def test_a_frame_has_no_address_on_a_gpu_and_is_refused_on_x86(name):
    text, out = ir_kernel(f"%r = call ptr @llvm.{name}(i32 0)  store ptr %r, ptr %out"), np.ones(1, "i8")
    simulated(treadle.compile(text, "sm_90").text).launch(1, 1, out)
    assert out[0] == 0
    with pytest.raises(treadle.UnsupportedError, match=name):
        treadle.compile(f"define ptr @f() {{ %r = call ptr @llvm.{name}(i32 0)  ret ptr %r }}\n", "x86-64")


@pytest.mark.parametrize(
    "call",
    [
        "i32 @llvm.smul.fix(i32 %a, i32 %a, i32 32)",
        f"<2 x i32> @llvm.vector.extract({V} %v, i64 4)",
        "i32 @llvm.vector.reverse(i32 %a)",
        f"{V} @llvm.vector.interleave2.v4i32({V} %v, {V} %v)",
        f"{V} @llvm.masked.gather(ptr null, {M} zeroinitializer, {V} %v)",
    ],
)
def test_arguments_that_do_not_fit_are_invalid(call):
    with pytest.raises(treadle.InvalidIRError, match="do not fit"):
        treadle.compile(f"{NVPTX}define void @f(i32 %a, {V} %v) {{ %r = call {call}  ret void }}", "sm_90")
