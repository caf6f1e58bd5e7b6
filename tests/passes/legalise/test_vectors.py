"""Vectors and aggregates, lane by lane and in memory."""

import random

import numpy as np
import pytest

from support.nvptx import check_operations, ptx_of, run


def lanes(value, bits, count):
    return [value >> bits * at & (1 << bits) - 1 for at in range(count)]


def join(values, bits):
    return sum(int(value) % (1 << bits) << bits * at for at, value in enumerate(values))


@pytest.mark.parametrize(("count", "bits"), [(1, 32), (3, 32), (16, 8), (8, 1), (5, 7), (3, 24), (4, 16), (2, 128)])
def test_integer_vectors(count, bits):
    rng, t, e, v = random.Random(bits), f"<{count} x i{bits}>", f"i{bits}", f"v{count}i{bits}"
    rows = [(rng.getrandbits(count * bits), rng.getrandbits(count * bits), rng.randrange(count)) for _ in range(16)]
    mask = [rng.randrange(2 * count) for _ in range(4)]

    def each(function, width=bits):
        return lambda a, b, c: join(map(function, lanes(a, bits, count), lanes(b, bits, count)), width)

    def replaced(a, b, c):
        return join([1 if at == c else x for at, x in enumerate(lanes(a, bits, count))], bits)

    flags, pair = f"<{count} x i1>", f"{{{t}, <{count} x i1>}}"
    shuffle = f"%r = shufflevector {t} %a, {t} %b, <4 x i32> <{', '.join(f'i32 {at}' for at in mask)}>"
    overflow = f"%t = call {pair} @llvm.uadd.with.overflow.{v}({t} %a, {t} %b)\n%r = extractvalue {pair} %t, 1"
    table = [
        (t, f"%r = add {t} %a, %b", each(lambda x, y: x + y)),
        (t, f"%t = icmp ult {t} %a, %b\n%r = select {flags} %t, {t} %a, {t} %b", each(min)),
        (t, f"%r = call {t} @llvm.umax.{v}({t} %a, {t} %b)", each(max)),
        (flags, overflow, each(lambda x, y: x + y >> bits, 1)),
        (e, f"%r = call {e} @llvm.vector.reduce.add.{v}({t} %a)", lambda a, b, c: sum(lanes(a, bits, count)) % 2**bits),
        (e, f"%r = extractelement {t} %a, i8 %c", lambda a, b, c: lanes(a, bits, count)[c]),
        (t, f"%r = insertelement {t} %a, {e} 1, i8 %c", replaced),
        (f"i{count * bits}", f"%r = bitcast {t} %a to i{count * bits}", lambda a, b, c: a),
        (
            f"<4 x {e}>",
            shuffle,
            lambda a, b, c: join([lanes(a | b << count * bits, bits, 2 * count)[i] for i in mask], bits),
        ),
    ]
    check_operations([t, t, "i8"], rows, table)


@pytest.mark.parametrize(("count", "processor"), [(2, "sm_90"), (3, "sm_90"), (8, "sm_90"), (4, "sm_50")])
def test_half_vectors(count, processor):
    rng, t = np.random.default_rng(count), f"<{count} x half>"

    def bits(array):
        return int.from_bytes(array.astype("f2").tobytes(), "little")

    def on(function):
        return lambda *row: bits(function(*[np.frombuffer(x.to_bytes(2 * count, "little"), "f2") for x in row]))

    backwards = ", ".join(f"i32 {at}" for at in reversed(range(count)))
    table = [
        (t, f"%r = fmul {t} %a, %b", on(np.multiply)),
        (t, f"%r = fdiv {t} %a, %b", on(np.divide)),
        (t, f"%t = fmul contract {t} %a, splat (half 2.0)\n%r = fsub contract {t} %b, %t", on(lambda a, b: b - 2 * a)),
        (t, f"%t = fcmp ogt {t} %a, %b\n%r = select <{count} x i1> %t, {t} %a, {t} %b", on(np.maximum)),
        (t, f"%r = shufflevector {t} %a, {t} poison, <{count} x i32> <{backwards}>", on(lambda a, b: a[::-1])),
        (t, f"%r = insertelement {t} %a, half 1.0, i32 1", on(lambda a, b: np.where(np.arange(count) == 1, 1, a))),
    ]
    rows = [(bits(rng.uniform(-9, 9, count)), bits(rng.uniform(1, 9, count))) for _ in range(8)]
    ptx = check_operations([t, t], rows, table, processor=processor)
    assert ("mul.rn.f16x2" in ptx) == (count % 2 == 0 and processor == "sm_90")


@pytest.mark.parametrize(
    ("type", "align", "wanted"),
    [
        ("<4 x float>", 16, ["v4.b32"]), ("<4 x float>", 8, ["v2.b32"] * 2), ("<3 x i32>", 16, ["v2.b32", "b32"]),
        ("<8 x half>", 16, ["v4.b32"]), ("<16 x i8>", 16, ["v4.b32"]), ("i128", 16, ["v2.b64"]),
        ("{double, double}", 16, ["v2.b64"]), ("float", 2, ["b16"] * 2),
    ],
)  # fmt: skip
def test_an_access_is_as_wide_as_its_alignment_allows(type, align, wanted):
    ptx = ptx_of(
        f"define ptx_kernel void @k(ptr %p, ptr %q) {{\n%v = load {type}, ptr %p, align {align}\n"
        f"store {type} %v, ptr %q, align {align}\nret void }}"
    )
    for head in ("ld.global.", "st.global."):
        found = [word.removeprefix(head).replace(".u", ".b").replace("u", "b") for word in ptx.split() if head in word]
        assert found == wanted


@pytest.mark.parametrize("align", [1, 2, 4])
def test_under_aligned_accesses(align):
    sizes = {"i16": 2, "i24": 3, "double": 8, "ptr": 8, "i128": 16, "fp128": 16, "<2 x half>": 4, "<3 x i64>": 24}
    sizes["<{i8, i32, [2 x i16]}>"] = 9
    source, out = np.arange(32, dtype="u1") + 1, np.zeros((len(sizes), 32), "u1")
    lines = [f"%from = getelementptr i8, ptr %p, i32 {align}"]
    for at, type in enumerate(sizes):
        lines += [
            f"%v{at} = load {type}, ptr %from, align {align}",
            f"%to{at} = getelementptr i8, ptr %q, i32 {32 * at + align}",
        ]
        lines.append(f"store {type} %v{at}, ptr %to{at}, align {align}")
    run("define ptx_kernel void @k(ptr %p, ptr %q) {\n" + "\n".join(lines) + "\nret void }", 1, source, out)
    for row, size in zip(out, sizes.values(), strict=True):
        assert row.tolist() == [0] * align + source[align : align + size].tolist() + [0] * (32 - align - size)


def test_aggregates_flow_through_phis_and_constant_expressions_are_computed():
    out = np.zeros(3, "i8")
    text = """
    %S = type {i8, {<2 x i64>, [0 x i8]}, ptr}
    @g = global [2 x i64] [i64 5, i64 6]
    define ptx_kernel void @k(ptr %out) {
    entry:
      br label %loop
    loop:
      %s = phi %S [{i8 0, {<2 x i64>, [0 x i8]} {<2 x i64> <i64 0, i64 1>, [0 x i8] undef},
                    ptr getelementptr (i64, ptr @g, i64 1)}, %entry], [%next, %loop]
      %n = extractvalue %S %s, 0
      %v = extractvalue %S %s, 1, 0
      %swapped = shufflevector <2 x i64> %v, <2 x i64> zeroinitializer, <2 x i32> <i32 1, i32 0>
      %kept = insertelement <2 x i64> %v, i64 0, i32 0
      %sum = add <2 x i64> %swapped, %kept
      %m = add i8 %n, 1
      %counted = insertvalue %S %s, i8 %m, 0
      %next = insertvalue %S %counted, <2 x i64> %sum, 1, 0
      %more = icmp ult i8 %m, 10
      br i1 %more, label %loop, label %done
    done:
      store <2 x i64> %sum, ptr %out, align 8
      %pointer = extractvalue %S %next, 2
      %six = load i64, ptr %pointer
      %last = getelementptr i64, ptr %out, i128 2
      store i64 %six, ptr %last
      ret void
    }"""
    run(text, 1, out)
    assert out.tolist() == [55, 89, 6]


def test_undefined_lanes_spoil_no_others():
    start = "%t = insertelement <{0} x i8> poison, i8 %a, i32 1\n%r = freeze <{0} x i8> %t"
    table = [(f"<{n} x i8>", start.format(n), lambda a: lambda found: found >> 8 & 255 == a) for n in (4, 16)]
    table.append(
        ("<4 x i8>", "%r = insertelement <4 x i8> poison, i8 %a, i32 3", lambda a: lambda found: found >> 24 == a)
    )
    check_operations(["i8"], [(77,)], table)
