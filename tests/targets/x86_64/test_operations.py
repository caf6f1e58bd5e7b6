"""Every operator on many types, against llc's code for the same IR."""

import functools
import os
import random
import re

import pytest

from support.native import clang_object, llc, output, translate

DRIVER = r"""
#include <stdio.h>
#include <string.h>
typedef void Case(void *, void *, void *, void *);
extern struct { Case *run; int kind; } cases[];
static unsigned long state = 1;
static unsigned long next(void) { state ^= state << 13; state ^= state >> 7; return state ^= state << 17; }
static const double reals[] = {0.0, -0.0, 1, -1, 0.5, 2.5, -3.5, 1e-3, 255.9, 3e9, 1e19, 1e30, 1.0/0, -1.0/0, 0.0/0, 7};
static void fill(unsigned char *to, int kind) {
  int width = 1 << next() % 5;
  for (int at = 0; at < 64; at += kind ? kind : width) {
    double real = next() % 3 ? reals[next() % 16] : (long)next() / 1e15;
    float single = real; _Float16 half = real;
    if (kind) { memcpy(to + at, kind == 8 ? (void *)&real : kind == 4 ? (void *)&single : &half, kind); continue; }
    int style = next() % 8;
    for (int byte = 0; byte < width; byte++) to[at + byte] = style == 0 ? 0 : style == 1 ? 255 : next();
    if (style == 0) to[at + (next() & 1) * (width - 1)] = next() & 1 ? 128 : 1;
  }
}
int main(void) {
  for (int index = 0; cases[index].run; index++) {
    unsigned long sum = 0;
    for (int turn = 0; turn < 150; turn++) {
      _Alignas(16) unsigned char in[3][64], out[128] = {0};
      for (int each = 0; each < 3; each++) fill(in[each], cases[index].kind);
      if (turn % 10 == 0) memcpy(in[1], in[0], 64);
      cases[index].run(out, in[0], in[1], in[2]);
      for (int at = 0; at < 128; at++) sum = sum * 1000003 + out[at];
    }
    printf("%lx\n", sum);
  }
}
"""
FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
INT_PREDICATES = "eq ne ugt uge ult ule sgt sge slt sle".split()
FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split()


class Shape:
    def __init__(self, text):
        self.text = text
        self.count, self.scalar = (int(text[1:].split()[0]), text[:-1].split()[2]) if text[0] == "<" else (0, text)
        self.bits = FLOAT_BITS.get(self.scalar) or int(self.scalar[1:])

    def of(self, scalar):
        return f"<{self.count} x {scalar}>" if self.count else scalar

    def number(self, value):
        value = value % (1 << self.bits) if isinstance(value, int) else value
        return f"splat ({self.scalar} {value})" if self.count else str(value)


def call(t, name, *arguments, result=None):
    typed = ", ".join(each if " " in each else f"{t} {each}" for each in arguments)
    return result or t, f"%r = call {result or t} @llvm.{name}({typed})"


def integer_cases(shape):
    t, n, bits, flags = shape.text, shape.number, shape.bits, shape.of("i1")
    numbers = [1, -1, 3, 7, 8, 10, 255, 65535, -128, 0xFFFFFFFF, 1 << 31, 0x123456789A] if not shape.count else [1, -3]
    for name in ("add", "sub", "mul", "and", "or", "xor"):
        for operands in ["%a, %b", f"{n(0)}, %b", *[f"%a, {n(each)}" for each in numbers]]:
            yield t, f"%r = {name} {t} {operands}"
    for name in ("shl", "lshr", "ashr"):
        yield t, f"%x = urem {t} %b, {n(bits)}\n%r = {name} {t} %a, %x" if bits > 1 else f"%r = {name} {t} %a, {n(0)}"
        for count in sorted({0, 1 % bits, bits // 2, bits - 1}):
            yield t, f"%r = {name} {t} %a, {n(count)}"
    for name in ("udiv", "sdiv", "urem", "srem") if bits > 1 else ():
        safe = f"%x = add {t} %b, {n(1)}\n%y = icmp ult {t} %x, {n(2)}\n%z = select {flags} %y, {t} {n(3)}, {t} %b"
        yield t, f"{safe}\n%r = {name} {t} %a, %z"
        for divisor in (2, 7, 10, -3):
            yield t, f"%r = {name} {t} %a, {n(divisor)}"
    for predicate in INT_PREDICATES:
        yield flags, f"%r = icmp {predicate} {t} %a, %b"
        yield t, f"%x = icmp {predicate} {t} {n(5)}, %a\n%r = select {flags} %x, {t} %b, {t} {n(0)}"
        yield flags, f"%x = and {t} %a, %b\n%r = icmp {predicate} {t} %x, {n(0)}"
    for width in (1, 8, 16, 24, 32, 40, 64, 128):
        other = shape.of(f"i{width}")
        for name in ("trunc",) if width < bits else ("zext", "sext") if width > bits else ():
            if width * shape.count <= 1024:
                yield other, f"%x = xor {t} %a, %b\n%r = {name} {t} %x to {other}"
                yield other, f"%r = {name} {t} %a to {other}"
        if width < bits:
            yield t, f"%x = trunc {t} %a to {other}\n%r = zext {other} %x to {t}"
    for real in ("float", "double"):
        for name in ("sitofp", "uitofp"):
            yield shape.of(real), f"%r = {name} {t} %a to {shape.of(real)}"
    for name in ("smin", "smax", "umin", "umax", "sadd.sat", "usub.sat"):
        yield call(t, name, "%a", "%b")
    for name in ("ctpop", "bitreverse", *(["bswap"] if bits % 16 == 0 else [])):
        yield call(t, name, "%a")
    for name in ("ctlz", "cttz", "abs"):
        yield call(t, name, "%a", "i1 false")
    for name in ("fshl", "fshr"):
        for rest in (("%b", "%c"), ("%a", "%c"), ("%b", f"{t} {n(3)}"), ("%a", f"{t} {n(bits)}")):
            yield call(t, name, "%a", *rest)
    for name in ("sadd", "usub", "smul", "umul") if not shape.count and bits > 1 else ():
        yield (
            "i1",
            f"%x = call {{{t}, i1}} @llvm.{name}.with.overflow({t} %a, {t} %b)\n%r = extractvalue {{{t}, i1}} %x, 1",
        )
    if bits > 3:
        yield t, f"%x = shl {t} %a, {n(3)}\n%y = lshr {t} %a, {n(bits - 3)}\n%r = or {t} %y, %x"
        yield t, f"%x = shl {t} %a, {n(2)}\n%y = add {t} %b, %x\n%z = add {t} %y, %c\n%r = add {t} %z, {n(9)}"


def float_cases(shape):
    t, n, flags = shape.text, shape.number, shape.of("i1")
    for name in ("fadd", "fsub", "fmul", "fdiv", "frem"):
        for operands in ("%a, %b", f"%a, {n(2.5)}", f"{n(0.0)}, %b"):
            yield t, f"%r = {name} {t} {operands}"
    yield t, f"%r = fneg {t} %a"
    for predicate in FLOAT_PREDICATES:
        yield flags, f"%r = fcmp {predicate} {t} %a, %b"
        for choices in (f"%a, {t} %b", f"%b, {t} %a", f"%c, {t} {n(1.0)}"):
            yield t, f"%x = fcmp {predicate} {t} %a, %b\n%r = select {flags} %x, {t} {choices}"
        words = Shape(shape.of("i32"))
        choices = f"{words.text} {words.number(0)}, {words.text} {words.number(9)}"
        yield words.text, f"%x = fcmp {predicate} {t} %a, %b\n%r = select {flags} %x, {choices}"
    for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round", "sin", "log2"):
        yield call(t, name, "%a")
    for name in ("copysign", "minimum", *(["pow"] if shape.bits > 16 else [])):
        yield call(t, name, "%a", "%b")
    if shape.bits > 16:
        yield call(t, "fma", "%a", "%b", "%c")
        yield call(t, "powi", "%a", "i32 5")
        yield call(t, "ldexp", "%a", f"{shape.of('i32')} {Shape(shape.of('i32')).number(-3)}")
        for name, second in (("frexp", shape.of("i32")), ("modf", t), ("sincos", t)):
            for index, result in enumerate((t, second)):
                pair = f"{{{t}, {second}}}"
                if (t, result) != ("<2 x double>", "<2 x i32>"):  # llc 22 stores a fraction in place of these exponents
                    yield result, f"%x = call {pair} @llvm.{name}({t} %a)\n%r = extractvalue {pair} %x, {index}"
    for negated in "ac":
        yield (
            t,
            f"%{negated}.n = fneg {t} %{negated}\n"
            + call(t, "fmuladd", "%a", "%b", "%c")[1].replace(f"%{negated}", f"%{negated}.n"),
        )
    for real, bits in FLOAT_BITS.items():
        if bits != shape.bits:
            yield shape.of(real), f"%r = {'fpext' if bits > shape.bits else 'fptrunc'} {t} %a to {shape.of(real)}"
    for width in (8, 32, 64, 128):
        for name in ("fptosi.sat", "fptoui.sat"):
            yield call(t, name, "%a", result=shape.of(f"i{width}"))


def vector_cases(shape):
    t, e, count, rng = shape.text, shape.scalar, shape.count, random.Random(shape.text)
    index = f"%i = load i8, ptr %pc\n%x = urem i8 %i, {count}\n"
    for lane in sorted({0, 1, count // 2, count - 1}):
        yield e, f"%r = extractelement {t} %a, i32 {lane}"
        yield t, f"%x = extractelement {t} %b, i32 1\n%r = insertelement {t} %a, {e} %x, i32 {lane}"
    yield e, f"{index}%r = extractelement {t} %a, i8 %x"
    yield t, f"{index}%y = extractelement {t} %b, i32 0\n%r = insertelement {t} %a, {e} %y, i8 %x"
    yield t, f"%i = load i8, ptr %pc\n%x = trunc i8 %i to i1\n%r = select i1 %x, {t} %a, {t} %b"
    yield t, f"%x = load {shape.of('i1')}, ptr %pc\n%r = select {shape.of('i1')} %x, {t} %a, {t} %b"
    for length in (count, count, count, count, 2, 3, 4, 8):
        limit = rng.choice([count, 2 * count])
        mask = ", ".join(f"i32 {rng.randrange(limit)}" for _ in range(length))
        yield f"<{length} x {e}>", f"%r = shufflevector {t} %a, {t} %b, <{length} x i32> <{mask}>"
    yield t, f"%r = shufflevector {t} %a, {t} %b, <{count} x i32> zeroinitializer"
    total = count * shape.bits
    for other in (f"i{total}", *[f"<{total // bits} x i{bits}>" for bits in (1, 8, 32, 64) if total % bits == 0]):
        yield other, f"%x = bitcast {t} %a to {other}\n%r = add {other} %x, %x"
        yield other, f"%r = bitcast {t} %a to {other}"
        mixed = f"%x = load {other}, ptr %pa\n%y = load {other}, ptr %pb\n%z = xor {other} %x, %y"
        yield t, f"{mixed}\n%r = bitcast {other} %z to {t}"


def from_whole_bytes(load):
    """LLVM leaves a load of part of a byte undefined, unless a store of the same type wrote it."""
    name, type, address = load.groups()
    bits = type[1] if type[0] == "<" else type[1:]
    some = f"{name}.all = load i32, ptr {address}\n{name}.some = trunc i32 {name}.all to i{bits}"
    return f"{some}\n{name} = bitcast i{bits} {name}.some to {type}"


def function(number, shape, result, body):
    """A result is stored in a form that has no padding and only one NaN."""
    found = Shape(result)
    body = "".join(f"%{name} = load {shape.text}, ptr %p{name}\n" for name in "abc") + body
    body = re.sub(r"(%\w+) = load (<\d x i1>|i1|i4|i2), ptr (%\w+)", from_whole_bytes, body)
    if found.scalar in FLOAT_BITS:
        body += f"\n%nan = fcmp uno {result} %r, %r"
        body += f"\n%kept = select {found.of('i1')} %nan, {result} {found.number(42.0)}, {result} %r"
        body += f"\nstore {result} %kept, ptr %out, align 1"
    elif found.bits == 1:
        body += f"\n%kept = sext {result} %r to {found.of('i8')}\nstore {found.of('i8')} %kept, ptr %out"
    else:
        body += f"\nstore {result} %r, ptr %out, align 1"
    return f"define internal void @f{number}(ptr %out, ptr %pa, ptr %pb, ptr %pc) {{\n{body}\nret void\n}}\n"


@functools.cache
def driver():
    return clang_object(DRIVER, "-O1")


TYPES = [
    "i1", "i8", "i16", "i24", "i32", "i64", "i128", "half", "float", "double", "<16 x i8>", "<8 x i16>", "<4 x i32>",
    "<2 x i64>", "<4 x float>", "<2 x double>", "<2 x float>", "<4 x i8>", "<3 x i32>", "<4 x i1>", "<8 x i1>",
    "<16 x i1>", "<2 x i1>",
]  # fmt: skip


@pytest.mark.fuzz
@pytest.mark.parametrize("type", TYPES)
def test_operators_agree_with_llc(type):
    shape = Shape(type)
    kind = FLOAT_BITS.get(shape.scalar, 0) // 8
    cases = [*(float_cases(shape) if kind else integer_cases(shape)), *(vector_cases(shape) if shape.count else ())]
    if shape.count and "TREADLE_FUZZ_CASES" not in os.environ:  # vectors are slow to compile, so each takes a sample
        cases = random.Random(type).sample(cases, len(cases) // 2)
    text = "".join(function(number, shape, *case) for number, case in enumerate(cases))
    rows = "".join(f"{{ptr, i32}} {{ptr @f{number}, i32 {kind}}}, " for number in range(len(cases)))
    text += f"@cases = constant [{len(cases) + 1} x {{ptr, i32}}] [{rows}{{ptr, i32}} zeroinitializer]\n"
    want, got = (output(driver(), data).split() for data in (llc(text), translate(text)))
    assert len(got) == len(cases)
    assert [case[1] for case, ours, theirs in zip(cases, got, want, strict=True) if ours != theirs] == []


@pytest.mark.parametrize("type", ["half", "float", "double"])
def test_minimumnum_orders_zeros_and_passes_over_any_nan(type):
    c_type = {"half": "_Float16"}.get(type, type)
    suffix = {"half": "f16", "float": "f"}.get(type, "")
    text = "".join(
        f"define {type} @{name}({type} %a, {type} %b) {{\n"
        f"%r = call {type} @llvm.{name}num({type} %a, {type} %b)\nret {type} %r\n}}\n"
        for name in ("minimum", "maximum")
    )
    main = f"""#include <stdio.h>
    typedef {c_type} T; T minimum(T, T), maximum(T, T);
    int main(void) {{
      T nan = __builtin_nans{suffix}(""), pairs[][2] = {{{{0., -0.}}, {{-0., 0.}}, {{nan, 1}}, {{2, nan}}, {{4, 3}}}};
      for (int i = 0; i < 5; i++)
        printf("%g,%g ", (double)minimum(pairs[i][0], pairs[i][1]), (double)maximum(pairs[i][0], pairs[i][1]));
    }}"""
    assert output(clang_object(main), translate(text)).split() == ["-0,0", "-0,0", "1,1", "2,2", "3,4"]
