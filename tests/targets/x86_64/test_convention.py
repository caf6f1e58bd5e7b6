"""Calls in both directions between treadle's code and LLVM's."""

import random

import pytest

from support.native import clang_ir, clang_object, llc, output, translate

DECLARATIONS = r"""
#include <stdarg.h>
#include <stdio.h>
typedef float v4 __attribute__((vector_size(16)));
struct pair { float x, y; }; struct mixed { double d; int i; }; struct triple { float x, y, z; };
struct odd { char c[3]; }; struct longs { long a, b; }; struct big { long a[5]; char tail; };
struct huge { _Alignas(16) int a[101]; };
struct pair scale(struct pair, float); struct mixed mix(struct mixed, struct odd, struct triple);
struct triple turn(struct triple); struct odd spell(struct odd);
struct big grow(int, struct big, struct longs, struct longs, struct longs, struct huge);
__int128 wide(int, __int128, __int128, __int128, long); signed char narrow(signed char, unsigned short, _Bool);
v4 lanes(v4, double, double, double, double, double, double, double, v4, float);
double sum(const char *, ...); double _Complex square(double _Complex); long apply(long (*)(long), long);
"""
CALLEES = r"""
struct pair scale(struct pair p, float by) { return (struct pair){p.x * by, p.y + by}; }
struct mixed mix(struct mixed m, struct odd o, struct triple t) {
  return (struct mixed){m.d + t.z - t.y, m.i + o.c[2]}; }
struct triple turn(struct triple t) { return (struct triple){t.y, t.z, t.x}; }
struct odd spell(struct odd o) { o.c[1] += o.c[2]; return o; }
struct big grow(int n, struct big b, struct longs x, struct longs y, struct longs z, struct huge h) {
  b.a[n] += x.b * y.a - z.b + h.a[100]; b.tail++; h.a[100] = 0; return b; }
__int128 wide(int a, __int128 b, __int128 c, __int128 d, long e) { return b * c / a + (d >> e); }
signed char narrow(signed char a, unsigned short b, _Bool c) { return c ? a - b / 300 : 1; }
v4 lanes(v4 a, double b, double c, double d, double e, double f, double g, double h, v4 i, float j) {
  return a * i + (float)(b + c - d + e - f + g * h) + j; }
static double rest(const char *kinds, va_list list) {
  double total = 0;
  for (; *kinds; kinds++)
    total = total * 1.5 + (*kinds == 'i' ? va_arg(list, int) : *kinds == 'd' ? va_arg(list, double) :
                           *kinds == 'm' ? va_arg(list, struct mixed).i : va_arg(list, struct big).a[4]);
  return total; }
double sum(const char *kinds, ...) {
  va_list list, again; va_start(list, kinds); va_copy(again, list);
  double total = rest(kinds, list) + rest(kinds, again); va_end(list); va_end(again); return total; }
double _Complex square(double _Complex z) { return z * z; }
long apply(long (*f)(long), long x) { return f(x + 1); }
"""
CALLER = r"""
static long twice(long x) { return 2 * x; }
int main(void) {
  struct pair p = scale((struct pair){1, 2}, 3); struct odd o = spell((struct odd){{1, 2, -3}});
  struct triple t = turn((struct triple){4, 5, 6}); struct mixed m = mix((struct mixed){.5, 7}, o, t);
  struct big b = {{1, 2, 3, 4, 5}, 6}; struct huge h = {0}; h.a[100] = 1000;
  struct big c = grow(2, b, (struct longs){1, 2}, (struct longs){3, 4}, (struct longs){5, 6}, h);
  __int128 w = wide(-7, (__int128)3 << 62, 1234567, (__int128)-5 << 90, 3);
  v4 v = lanes((v4){1, 2, 3, 4}, 1, 2, 3, 4, 5, 6, 7, (v4){5, 6, 7, 8}, 9); double _Complex z = square(1 + 2.0i);
  printf("%g %g %d %g %g %d\n", p.x, p.y, o.c[1], t.z, m.d, m.i);
  printf("%ld %d %ld %d %lx %lx %d\n", c.a[2], c.tail, b.a[2], h.a[100],
         (long)(w >> 64), (long)w, narrow(-3, 65000, 1));
  printf("%g %g %g %g %ld\n", v[0], v[3], __real__ z, __imag__ z, apply(twice, 20));
  printf("%g\n", sum("idmiiiiidddddddddbm", 1, 2., m, 3, 4, 5, 6, 7, 1., 2., 3., 4., 5., 6., 7., 8., 9., b, m));
}
"""


@pytest.mark.parametrize(("flag", "level"), [("-O0", 0), ("-O0", 2), ("-O2", 2)])
def test_c_functions_call_and_are_called(flag, level):
    theirs = [clang_object(DECLARATIONS + half, "-O1") for half in (CALLER, CALLEES)]
    ours = [translate(clang_ir(DECLARATIONS + half, flag), level) for half in (CALLER, CALLEES)]
    want = output(*theirs)
    assert output(ours[0], theirs[1]) == want
    assert output(theirs[0], ours[1]) == want


TYPES = [
    "i1", "i8", "i16", "i24", "i32", "i64", "i128", "half", "float", "double", "ptr", "<16 x i8>", "<8 x i16>",
    "<4 x i32>", "<4 x float>", "<2 x float>", "<4 x i1>", "<8 x i1>", "<16 x i1>", "{i32, double}", "[2 x i64]",
    "{i8, {float, i64}, i1}", "[5 x i32]", "{<4 x i32>, i16}", "{}",
]  # fmt: skip
HELPERS = """
@line = private constant [5 x i8] c"%lx\\0A\\00"
@spare = internal global [64 x i8] zeroinitializer, align 16
declare i32 @printf(ptr, ...)
define internal void @show() {
  %a = load i64, ptr @spare
  %b = load i64, ptr getelementptr (i8, ptr @spare, i64 8)
  %c = load i64, ptr getelementptr (i8, ptr @spare, i64 16)
  call i32 (ptr, ...) @printf(ptr @line, i64 %a)
  call i32 (ptr, ...) @printf(ptr @line, i64 %b)
  call i32 (ptr, ...) @printf(ptr @line, i64 %c)
  store [3 x i64] zeroinitializer, ptr @spare
  ret void
}
"""


def show(type, name):
    if type == "<4 x i1>":  # the rest of its byte is unspecified
        return f"{name}.bytes = zext {type} {name} to <4 x i8>\n" + show("<4 x i8>", f"{name}.bytes")
    return f"store {type} {name}, ptr @spare\ncall void @show()\n"


@pytest.mark.parametrize("level", [0, 2])
def test_random_signatures(level):
    rng, callees, main = random.Random(level), HELPERS, ""
    noise = "".join(f"\\{rng.randrange(2) if at % 8 == 0 else rng.randrange(60):02X}" for at in range(512))
    caller = HELPERS + f'@noise = constant [512 x i8] c"{noise}", align 16\n'
    for number in range(2 * len(TYPES)):
        types = [TYPES[number // 2], *rng.choices(TYPES, k=rng.randrange(20))]
        rng.shuffle(types)
        result = TYPES[number // 2]
        parameters = ", ".join(f"{type} %v{number}.{at}" for at, type in enumerate(types))
        shown = "".join(show(type, f"%v{number}.{at}") for at, type in enumerate(types))
        callees += (
            f"define {result} @f{number}({parameters}) {{\n{shown}ret {result} %v{number}.{types.index(result)}\n}}\n"
        )
        caller += f"declare {result} @f{number}({parameters})\n"
        for at, type in enumerate(types):
            main += f"%v{number}.{at} = load {type}, ptr getelementptr (i8, ptr @noise, i64 {16 * rng.randrange(28)})\n"
        main += f"%r{number} = call {result} @f{number}({parameters})\n" + show(result, f"%r{number}")
    caller += f"define i32 @main() {{\n{main}ret i32 0\n}}\n"
    theirs = llc(caller), llc(callees)
    want = output(*theirs)
    assert output(translate(caller, level), theirs[1]) == want
    assert output(theirs[0], translate(callees, level)) == want


def test_the_va_arg_instruction():
    steps = "".join(
        f"%i{at} = va_arg ptr %list, i32\n%d{at} = va_arg ptr %list, double\n%c{at} = sitofp i32 %i{at} to double\n"
        f"%p{at} = fmul double %c{at}, %d{at}\n%s{at + 1} = fadd double %s{at}, %p{at}\n"
        for at in range(10)
    )
    text = f"""define double @dot(double %s0, ...) {{
      %list = alloca [24 x i8], align 8
      call void @llvm.va_start(ptr %list)
      {steps}ret double %s10
    }}"""
    pairs = ", ".join(f"{at}, {at}.5" for at in range(10))
    main = f'int printf(const char *, ...); double dot(double, ...); int main() {{ printf("%g", dot(1, {pairs})); }}'
    assert float(output(clang_object(main), translate(text))) == 1 + sum(at * (at + 0.5) for at in range(10))


@pytest.mark.parametrize("level", [0, 2])
def test_a_musttail_call_takes_no_stack(level):
    source = r"""
    int printf(const char *, ...);
    long odd(long, long), (*volatile next)(long, long) = odd;
    long even(long n, long sum) { if (!n) return sum; __attribute__((musttail)) return next(n - 1, sum + n); }
    long odd(long n, long sum) { __attribute__((musttail)) return even(n - 1, sum + n); }
    int main() { printf("%ld", even(10000000, 0)); }
    """
    assert output(translate(clang_ir(source), level)) == "50000005000000"
