"""Integers of every kind of width give Python's answers."""

import operator
import random

import pytest

from support.evaluator import signed
from support.nvptx import check_operations, ptx_of
from treadle import LimitError

WIDTHS = [1, 5, 8, 16, 24, 32, 40, 64, 72, 128, 200]


def samples(bits, count=96):
    rng, top = random.Random(bits), 1 << bits
    edges = [0, 1, top - 1, top // 2, top // 2 - 1, ((1 << 64) - 1) % top, (1 << 64) % top]

    def one():
        return rng.choice([rng.choice(edges), rng.getrandbits(bits), rng.getrandbits(rng.randint(1, bits))])

    return [(one(), one(), rng.randrange(bits)) for _ in range(count)]


def quotient(a, b):
    return abs(a) // abs(b) * (-1 if a * b < 0 else 1)


def operators(n):
    t, mask = f"i{n}", (1 << n) - 1
    for name in ("add", "sub", "mul", "and", "or", "xor"):
        apply = getattr(operator, f"__{name}__")
        yield t, f"%r = {name} {t} %a, %b", lambda a, b, c, apply=apply: apply(a, b) & mask
    for amount in ["%c", *sorted({0, n // 3, min(64, n - 1), n - 1})]:
        by = (lambda c: c) if amount == "%c" else (lambda c, amount=amount: amount)
        yield t, f"%r = shl {t} %a, {amount}", lambda a, b, c, by=by: a << by(c) & mask
        yield t, f"%r = lshr {t} %a, {amount}", lambda a, b, c, by=by: a >> by(c)
        yield t, f"%r = ashr {t} %a, {amount}", lambda a, b, c, by=by: signed(a, n) >> by(c) & mask
    for name in ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"):
        apply, view = getattr(operator, name[-2:]), (lambda x: signed(x, n)) if name[0] == "s" else int
        yield "i1", f"%r = icmp {name} {t} %a, %b", lambda a, b, c, apply=apply, view=view: apply(view(a), view(b))
    dirty = f"%t = add {t} %a, %b\n"  # leaves a carry above an odd width
    for other in sorted({1, 8, 20, 64, 100, 256} - {n}):
        for name in ("zext", "sext") if other > n else ("trunc",):
            view = (lambda x: signed(x, n)) if name == "sext" else int
            reference = lambda a, b, c, view=view, other=other: view(a + b & mask) % (1 << other)  # noqa: E731
            yield f"i{other}", f"{dirty}%r = {name} {t} %t to i{other}", reference


def divisions(n):
    t, mask = f"i{n}", (1 << n) - 1
    start = f"%t0 = icmp eq {t} %b, 0\n%t1 = select i1 %t0, {t} 1, {t} %b\n%r = "
    yield t, f"{start}udiv {t} %a, %t1", lambda a, b, c: a // (b or 1)
    yield t, f"{start}urem {t} %a, %t1", lambda a, b, c: a % (b or 1)
    if n > 4:
        start = f"%t2 = add {t} %b, 1\n%t0 = icmp ult {t} %t2, 2\n%t1 = select i1 %t0, {t} 3, {t} %b\n%r = "
        divisor = lambda b: 3 if b in (0, mask) else signed(b, n)  # noqa: E731
        yield t, f"{start}sdiv {t} %a, %t1", lambda a, b, c: quotient(signed(a, n), divisor(b)) & mask
        yield t, f"{start}srem {t} %a, %t1", lambda a, b, c: a - quotient(signed(a, n), divisor(b)) * divisor(b) & mask
        yield t, f"%r = sdiv {t} %a, -4", lambda a, b, c: quotient(signed(a, n), -4) & mask


def intrinsics(n):
    t, mask = f"i{n}", (1 << n) - 1

    def call(name, *arguments):
        listed = ", ".join(each if " " in each else f"{t} {each}" for each in arguments)
        return f"%r = call {t} @llvm.{name}.{t}({listed})"

    yield t, call("abs", "%a", "i1 false"), lambda a, b, c: abs(signed(a, n)) & mask
    yield t, call("ctpop", "%a"), lambda a, b, c: a.bit_count()
    yield t, call("ctlz", "%a", "i1 false"), lambda a, b, c: n - a.bit_length()
    yield t, call("cttz", "%a", "i1 false"), lambda a, b, c: (a & -a).bit_length() - 1 if a else n
    yield t, call("bitreverse", "%a"), lambda a, b, c: int(f"{a:0{n}b}"[::-1], 2)
    if n % 16 == 0:
        yield t, call("bswap", "%a"), lambda a, b, c: int.from_bytes(a.to_bytes(n // 8, "big"), "little")
    yield t, call("fshl", "%a", "%b", "%c"), lambda a, b, c: (a << n | b) << c >> n & mask
    yield t, call("fshr", "%a", "%c", "%b"), lambda a, b, c: (a << n | c) >> b % n & mask
    yield t, call("fshr", "%a", "%b", "1"), lambda a, b, c: (a << n | b) >> 1 % n & mask
    for sign, view, low, high in (("u", int, 0, mask), ("s", lambda x: signed(x, n), -(mask + 1) // 2, mask // 2)):
        yield from _signed_intrinsics(n, call, sign, view, low, high)


def _signed_intrinsics(n, call, sign, view, low, high):
    t, mask = f"i{n}", (1 << n) - 1
    yield t, call(f"{sign}min", "%a", "%b"), lambda a, b, c: min(a, b, key=view)
    yield t, call(f"{sign}max", "%a", "%b"), lambda a, b, c: max(a, b, key=view)
    yield t, call(f"{sign}shl.sat", "%a", "%c"), lambda a, b, c: min(max(view(a) << c, low), high) & mask
    code = f"%r = call i8 @llvm.{sign}cmp.i8.{t}({t} %a, {t} %b)"
    yield "i8", code, lambda a, b, c: (view(a) > view(b)) - (view(a) < view(b)) & 255
    for name in ("add", "sub", "mul"):
        exact = lambda a, b, name=name: getattr(operator, name)(view(a), view(b))  # noqa: E731
        if name != "mul":
            yield t, call(f"{sign}{name}.sat", "%a", "%b"), lambda a, b, c, f=exact: min(max(f(a, b), low), high) & mask
        pair = f"{{{t}, i1}}"
        code = f"%t = call {pair} @llvm.{sign}{name}.with.overflow.{t}({t} %a, {t} %b)\n%r = extractvalue {pair} %t, "
        yield t, code + "0", lambda a, b, c, f=exact: f(a, b) & mask
        yield "i1", code + "1", lambda a, b, c, f=exact: not low <= f(a, b) <= high


@pytest.mark.parametrize("bits", WIDTHS)
@pytest.mark.slow
def test_every_operation(bits):
    check_operations([f"i{bits}"] * 3, samples(bits), [*operators(bits), *divisions(bits), *intrinsics(bits)])


def test_the_oldest_target_and_32_bit_pointers():
    check_operations(["i32"] * 3, samples(32), list(intrinsics(32)), processor="sm_20", bits=32)


def test_the_widest_integer():
    table = [row for row in operators(1024) if row[1].startswith(("%r = sub", "%r = ashr i1024 %a, %c"))]
    check_operations(["i1024"] * 3, samples(1024, 32), table)


def test_products_of_32_bit_factors():
    table = []
    for cast, view in (("zext", int), ("sext", lambda x: signed(x, 32))):
        start = f"%t0 = {cast} i32 %a to i64\n%t1 = {cast} i32 %b to i64\n"
        for factor in (-3, 7, 1 << 31, 1 << 32):
            code = f"{start}%t2 = mul i64 %t0, {factor}\n%r = add i64 %t2, %t1"
            table.append(("i64", code, lambda a, b, c, v=view, k=factor: (v(a) * k + v(b)) % 2**64))
        table.append(("i64", f"{start}%r = mul i64 %t0, %t1", lambda a, b, c, v=view: v(a) * v(b) % 2**64))
        table.append(("i64", f"{start}%r = shl i64 %t0, 30", lambda a, b, c, v=view: (v(a) << 30) % 2**64))
    mixed = "%t0 = zext i32 %a to i64\n%t1 = sext i32 %b to i64\n%r = mul i64 %t0, %t1"
    table.append(("i64", mixed, lambda a, b, c: a * signed(b, 32) % 2**64))
    table.append(("i32", "%t = lshr i32 %a, 27\n%r = and i32 %t, 255", lambda a, b, c: a >> 27))
    ptx = check_operations(["i32"] * 3, samples(32), table)
    assert "mul.wide.u32" in ptx and "mul.wide.s32" in ptx and "bfe.u32" in ptx


@pytest.mark.parametrize("type", ["i1025", "<2 x i2000>", "{i8, [2 x i8000000]}", "[20000 x i8]", "<70000 x i8>"])
def test_a_value_past_a_limit_is_refused(type):
    text = f"define void @f(ptr %p, ptr %q) {{\n%a = load {type}, ptr %p\nstore {type} %a, ptr %q\nret void }}"
    with pytest.raises(LimitError, match=r"test.ll:3.*past the limit"):
        ptx_of(text)
