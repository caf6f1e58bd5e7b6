"""What SPIR-V has no type or instruction for gives LLVM's answers on PoCL."""

import random

import numpy as np
import pytest

import treadle
from support.spirv import compare_with_llvm, on_host, on_pocl, peer_read, written


def samples(bits, count=40):
    rng, top = random.Random(bits), 1 << bits
    edges = [0, 1, top - 1, top // 2, top // 2 - 1]
    pairs = [(a, b) for a in edges for b in edges] + [
        (rng.getrandbits(bits), rng.getrandbits(bits)) for _ in range(count)
    ]
    return [(a, b, rng.getrandbits(bits)) for a, b in pairs]


def integer_operations(bits, lanes=0):
    """Each result is widened to whole bytes, since LLVM leaves the rest of a last byte unspecified."""

    def shape(width):
        return f"<{lanes} x i{width}>" if lanes else f"i{width}"

    def every(number):
        return f"splat (i{bits} {number})" if lanes else str(number)

    t, flag, name = shape(bits), shape(1), f"v{lanes}i{bits}" if lanes else f"i{bits}"
    amount = f"%tn = urem {t} %c, {every(bits if bits > 1 else 1)}\n"
    divisor = f"%th = lshr {t} %b, {every(1)}\n%td = or {t} %th, {every(1)}\n"
    codes = [f"%t = {operator} {t} %a, %b" for operator in "add sub mul and or xor".split()]
    codes += [f"{amount}%t = {operator} {t} %a, %tn" for operator in "shl lshr ashr".split()]
    codes += [f"{divisor}%t = {operator} {t} %a, %td" for operator in "udiv srem sdiv".split() if bits > 1]
    codes += [f"%t = call {t} @llvm.{each}.{name}({t} %a, {t} %b)" for each in "smin umax sadd.sat usub.sat".split()]
    codes += [f"%t = call {t} @llvm.{each}.{name}({t} %a, i1 false)" for each in "abs ctlz cttz".split()]
    codes += [
        f"%t = call {t} @llvm.{each}.{name}({t} %a)"
        for each in ["ctpop", "bitreverse", "bswap"][: 2 + (bits % 16 == 0)]
    ]
    codes += [f"%t = call {t} @llvm.fshr.{name}({t} %a, {t} {other}, {t} %c)" for other in ("%a", "%b") if bits <= 128]
    codes += [f"%tc = icmp slt {t} %a, %b\n%t = select {flag} %tc, {t} %a, {t} %c", f"%t = freeze {t} %a"]
    wide = shape((bits + 8) // 8 * 8)
    found = [(wide, f"{code}\n%r = sext {t} %t to {wide}") for code in codes]
    pair = f"{{{t}, {flag}}}"
    flags = [f"%t = icmp {predicate} {t} %a, %b" for predicate in "eq ult sge".split()]
    for each in ("uadd", "smul"):
        flags.append(
            f"%tp = call {pair} @llvm.{each}.with.overflow.{name}({t} %a, {t} %b)\n%t = extractvalue {pair} %tp, 1"
        )
    flags += [f"%t = trunc {t} %a to {flag}"] if bits > 1 else []
    found += [(shape(8), f"{code}\n%r = zext {flag} %t to {shape(8)}") for code in flags]
    real = f"<{lanes} x float>" if lanes else "float"
    return [*found, (real, f"%r = sitofp {t} %a to {real}")] if bits <= 128 else found


@pytest.mark.parametrize("bits", [1, 24, 64, 72, 200])
def test_integers(bits):
    compare_with_llvm([f"i{bits}"] * 3, samples(bits), integer_operations(bits))


@pytest.mark.parametrize(("lanes", "bits"), [(4, 32), (8, 1), (5, 8), (2, 24)])
def test_vectors(lanes, bits):
    t, e, whole = f"<{lanes} x i{bits}>", f"i{bits}", f"i{lanes * bits}"
    index = f"%ti = bitcast {t} %c to {whole}\n%tj = urem {whole} %ti, {lanes}\n"
    wider = "zext {} %t to <7 x i64>".format(f"<7 x {e}>")
    operations = [
        ("i64", f"%t = call {e} @llvm.vector.reduce.xor.v{lanes}{e}({t} %a)\n%r = zext {e} %t to i64"),
        ("i64", f"{index}%t = extractelement {t} %a, {whole} %tj\n%r = zext {e} %t to i64"),
        (t, f"{index}%r = insertelement {t} %a, {e} 1, {whole} %tj"),
        (t, f"{index}%tc = icmp eq {whole} %tj, 1\n%r = select i1 %tc, {t} %a, {t} %b"),
        ("<7 x i64>", f"%t = shufflevector {t} %a, {t} %b, <7 x i32> <{'i32 3, i32 0, ' * 3}i32 1>\n%r = {wider}"),
    ]
    compare_with_llvm([t] * 3, samples(lanes * bits, 20), integer_operations(bits, lanes) + operations)


def test_floats():
    values = [0.0, -0.0, 1.5, -2.5, 1e30, 3e-5, -7.0, float("inf"), 100.25]
    bits = [int(np.float32(value).view(np.uint32)) for value in values]
    rows = [(a, b, 3) for a in bits for b in bits[2:7]]
    unary = "fabs floor ceil trunc rint round roundeven canonicalize".split()
    operations = [("float", f"%r = call float @llvm.{name}.f32(float %a)") for name in unary]
    binary = "minnum maxnum minimum maximum copysign".split()
    operations += [("float", f"%r = call float @llvm.{name}.f32(float %a, float %b)") for name in binary]
    for predicate in "false oeq one ord uno ueq ult uge true".split():
        operations.append(("i8", f"%t = fcmp {predicate} float %a, %b\n%r = sext i1 %t to i8"))
    operations += [
        ("float", "%t = call float @llvm.minnum.f32(float %a, float 1.0e9)\n%r = frem float %t, %b"),
        ("float", "%r = call float @llvm.fma.f32(float %a, float %b, float %b)"),
        ("float", "%t = fmul float %a, %b\n%r = fadd float %t, %b"),
        ("float", "%r = call float @llvm.ldexp.f32.i32(float %a, i32 %c)"),
        ("{float, i32}", "%r = call {float, i32} @llvm.frexp.f32.i32(float %b)"),
        ("{float, float}", "%r = call {float, float} @llvm.modf.f32(float %b)"),
        ("i24", "%r = call i24 @llvm.fptosi.sat.i24.f32(float %a)"),
        ("i8", "%t = call i1 @llvm.is.fpclass.f32(float %a, i32 612)\n%r = zext i1 %t to i8"),
        (
            "double",
            '%r = call double @llvm.experimental.constrained.fpext.f64.f32(float %a, metadata !"fpexcept.ignore")',
        ),
    ]
    compare_with_llvm(["float", "float", "i32"], rows, operations)


def test_minimumnum_orders_zeros_and_passes_over_nan():
    bits = [int(np.float32(value).view(np.uint32)) for value in (0.0, -0.0, 1.5, float("nan"))]
    operations = [("float", f"%r = call float @llvm.{name}mumnum.f32(float %a, float %b)") for name in ("mini", "maxi")]
    compare_with_llvm(["float", "float", "i32"], [(a, b, 0) for a in bits for b in bits][:-1], operations)


def test_bfloat_is_computed_in_float():
    text = """define spir_kernel void @k(ptr addrspace(1) %p) {
      %a = load <2 x bfloat>, ptr addrspace(1) %p
      %r = fmul <2 x bfloat> %a, %a
      store <2 x bfloat> %r, ptr addrspace(1) %p
      ret void
    }"""
    data = (np.float32([1.5, -3]).view(np.uint32) >> 16).astype(np.uint16)
    on_pocl(written(text), 1, data)
    assert (data.astype(np.uint32) << 16).view(np.float32).tolist() == [2.25, 9]


PRELUDE = """
%odd = type <{ i24, i1, <5 x i8>, [0 x i32], i72 }>
@table = internal addrspace(2) constant [2 x { i24, i8 }]
  [{ i24, i8 } { i24 -2, i8 3 }, { i24, i8 } { i24 70000, i8 4 }]
@private = private constant [3 x i32] [i32 5, i32 6, i32 7]
@long = internal addrspace(2) constant [70000 x i8] c"LONG"
define internal spir_func { i24, <5 x i8> } @pass(i128 %w, i24 signext %n, <5 x i8> %v) noinline {
  %high = lshr i128 %w, 100
  %t = trunc i128 %high to i24
  %sum = add i24 %t, %n
  %first = insertvalue { i24, <5 x i8> } poison, i24 %sum, 0
  %both = insertvalue { i24, <5 x i8> } %first, <5 x i8> %v, 1
  ret { i24, <5 x i8> } %both
}
define internal spir_func i32 @choose(i24 %n, ptr addrspace(1) %p) noinline {
  %q = getelementptr i32, ptr addrspace(1) %p, i32 1
  switch i24 %n, label %other [i24 1, label %join  i24 -1, label %join]
other:
  %s = getelementptr i8, ptr addrspace(1) %p, i32 8
  br label %join
join:
  %at = phi ptr addrspace(1) [%q, %0], [%q, %0], [%s, %other]
  %r = load i32, ptr addrspace(1) %at
  ret i32 %r
}
""".replace("LONG", "abcdefg" * 10000)


@pytest.mark.parametrize("level", [0, 3])
def test_memory_and_calls(level):
    space, pair = "ptr addrspace(1)", "{ i24, <5 x i8> }"
    bit = "%ti = trunc i128 %a to i1\n%tj = zext i1 %ti to i32\n"
    call = f"%t = call spir_func {pair} @pass(i128 %a, i24 signext %b, <5 x i8> %c)\n"
    slot = "%ts = alloca [4 x i64]\ncall void @llvm.memset.p0.i64(ptr %ts, i8 7, i64 32, i1 false)\n"
    slot += f"call void @llvm.memcpy.p0.p1.i24(ptr %ts, {space} %a.at, i24 11, i1 false)\n"
    slot += "%tu = getelementptr i8, ptr %ts, i1 0\n"
    slot += "%tv = getelementptr i8, ptr %tu, i32 3\n"
    operations = [
        ("i24", f"{call}%r = extractvalue {pair} %t, 0"),
        ("<5 x i8>", f"{call}%r = extractvalue {pair} %t, 1"),
        ("i32", f"%r = call spir_func i32 @choose(i24 %b, {space} %a.at)"),
        (
            "i24",
            f"{bit}%t = getelementptr {{ i24, i8 }}, ptr addrspace(2) @table, i32 %tj\n"
            "%r = load i24, ptr addrspace(2) %t",
        ),
        ("i32", f"{bit}%t = getelementptr i32, ptr @private, i32 %tj\n%r = load i32, ptr %t"),
        (
            "i8",
            f"{bit}%t = getelementptr [69999 x i8], ptr addrspace(2) @long, i32 %tj\n%r = load i8, ptr addrspace(2) %t",
        ),
        ("<5 x i8>", f"%t = getelementptr %odd, {space} %a.at, i32 0, i32 2\n%r = load <5 x i8>, {space} %t, align 1"),
        (
            "[4 x i64]",
            f"{slot}call void @llvm.memmove.p0.p0.i64(ptr %tv, ptr %ts, i64 20, i1 false)\n"
            "%r = load [4 x i64], ptr %ts",
        ),
        ("[2 x i32]", f"{bit}%r = select i1 %ti, [2 x i32] [i32 1, i32 2], [2 x i32] [i32 3, i32 4]"),
        ("i8", f"%t = icmp ult {space} %a.at, %b.at\n%r = zext i1 %t to i8"),
    ]
    rows = [(a, b % (1 << 24), c % (1 << 40)) for a, b, c in samples(128, 8)]
    compare_with_llvm(["i128", "i24", "<5 x i8>"], rows, operations, PRELUDE, level)


def test_atomics():
    operations = {
        "i32": "add sub and or xor nand max umin xchg uinc_wrap", "i64": "add umax", "i8": "add xchg",
        "float": "fadd fmax xchg",
    }  # fmt: skip
    table = []
    for type, names in operations.items():
        start = (
            f"%tp = getelementptr i8, ptr addrspace(1) %slots, i32 {{}}\n%tv = load {type}, ptr addrspace(1) %b.at\n"
        )
        start += f"%tu = load {type}, ptr addrspace(1) %a.at\n"
        start += f"store atomic {type} %tu, ptr addrspace(1) %tp release, align 8\n"
        changes = [f"%t = atomicrmw {name} ptr addrspace(1) %tp, {type} %tv seq_cst, align 8" for name in names.split()]
        if type != "float":
            changes.append(f"%t = cmpxchg ptr addrspace(1) %tp, {type} %tv, {type} 5 release acquire, align 8")
        for change in changes:
            end = f"\nfence acq_rel\n%r = load atomic {type}, ptr addrspace(1) %tp acquire, align 8"
            table.append((type, start.format(256 * len(table) + 8) + change + end))
    compare_with_llvm([], [(a, b) for a in (0x3FC00000, 0x40200007) for b in (0x3FC00000, 0xC1000009)], table)


def test_addresses_in_initialisers():
    """PoCL does not relocate these, so llvm-spirv reads them and the host runs them."""
    text = """
    @link = internal addrspace(1) global { ptr addrspace(4), i24 } {
      ptr addrspace(4) addrspacecast (ptr addrspace(1) @step to ptr addrspace(4)), i24 9 }
    @step = internal addrspace(1) global ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @words, i32 1)
    @words = internal addrspace(1) global [2 x i32] [i32 11, i32 12]
    @byte = addrspace(1) global i8 1
    @bytes = addrspace(1) global [2 x ptr addrspace(1)] [ptr addrspace(1) @byte, ptr addrspace(1) null]
    define spir_kernel void @k(ptr addrspace(1) %p) {
      %step = load ptr addrspace(4), ptr addrspace(1) @link
      %word = load ptr addrspace(1), ptr addrspace(4) %step
      %r = load i32, ptr addrspace(1) %word
      store i32 %r, ptr addrspace(1) %p
      ret void
    }"""
    data = written(text)
    for module in (peer_read(data), treadle.parse(data)):
        found = np.zeros(1, np.int32)
        on_host(treadle.to_text(module), found)
        assert found == 12
