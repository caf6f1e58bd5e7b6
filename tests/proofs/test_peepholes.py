"""What each peephole makes is at least as defined as what it replaces, for every input, poison included."""

import itertools
import random

from support.optimising import gpu
from support.prover.claims import SWEEP, Proofs, changed, rewritten
from support.prover.shapes import function_text, instances, shapes, with_one_change
from treadle.passes.scalar.instcombine.worklist import INSTCOMBINE

PROOFS = Proofs()

# Each is tried at 8, 16, 32 and 64 bits, with a sample of constants, predicates and flags.
INTEGER_SHAPES = """
add x, 0 | add x, K; add a, K | add nuw nsw x, K; add nuw nsw a, K | sub K, x; add a, K | xor x, -1; add a, K | add x, x
sub x, y; add a, y | sub 0, x; add a, y | sub 0, x; add nsw y, a | sub x, x | sub x, K | sub nsw x, {-2**(n-1)}
sub -1, x | add x, y; sub a, y | add x, y; sub a, x | add x, y; sub x, a | add x, y; sub y, a | add x, K; sub K, a
sub x, y; sub x, a | sub 0, y; sub x, a | sub 0, y; sub nsw x, a | mul x, K | mul K, x | mul x, 0 | mul x, -1
mul nuw nsw x, {-2**(n-1)} | mul x, 3; mul a, K | mul nuw nsw x, 5; mul nuw nsw a, {2**(n-3)-1} | udiv x, K | urem x, K
and x, 3; udiv a, K | and x, 3; urem a, K | and x, 7; urem a, 9 | sdiv x, K | srem x, K | sdiv exact x, 4
lshr x, 1; srem a, K | lshr x, 1; sdiv a, K | shl x, S | lshr x, {n} | lshr 0, x | shl x, S; shl a, S
lshr x, S; lshr a, S | ashr x, S; ashr a, S | lshr x, S; shl a, S | ashr x, 2; shl a, 2 | lshr exact x, 3; shl a, 3
shl x, 2; lshr a, 2 | shl nuw x, 1; lshr a, 1 | shl nsw x, 1; lshr a, 1 | shl nsw x, 3; ashr a, 3 | and x, K; shl a, S
and x, K; ashr a, S | and x, {2**(n-1)-1}; shl a, 1 | and y, K; or x, a; lshr b, S | and x, K; and a, K
or x, K; or a, K | xor x, K; xor a, K | icmp P x, y; xor i1 a, true | shl x, S; or a, K | and x, 3; or a, 7
or x, 7; add y, 1; and b, 8; or a, d; or e, 3 | or x, K; and a, K | lshr x, S; and a, K | shl y, S; xor x, a; and b, K
and x, x | xor x, x | xor x, -1; and a, x | xor x, -1; or x, a | xor x, y; xor a, y | xor x, y; xor a, x
or x, y; or a, y | or x, y; and a, y | and x, y; or x, a | icmp P x, x | icmp P x, K | icmp P K, x | icmp ult x, 1
icmp ugt x, 0 | and x, K; icmp P a, K | or x, K; icmp P a, K | or x, 1; icmp eq a, K | add x, K; icmp eq a, K
add nsw x, K; icmp slt a, K | add nsw x, K; icmp P a, K | xor x, K; icmp ne a, K | sub x, y; icmp eq a, 0
xor x, y; icmp ne a, 0 | select c, K, K; icmp P a, K | umin x, K; icmp P a, K | smax x, K; icmp P a, K
zext x to W; icmp P W a, K | sext x to W; icmp P W a, K | zext x to W; zext y to W; icmp P W a, b
sext x to W; sext y to W; icmp P W a, b | zext x to W; zext y to W; xor W a, b | zext x to W; trunc W a to H
sext x to i128; trunc i128 a to i72 | trunc x to H; trunc H a to i1 | or x, {2**(n-2)}; trunc a to H
zext x to i72; sext i72 a to i128 | sext x to i72; sext i72 a to i128 | trunc x to H; zext H a to N
trunc nuw x to H; zext H a to N | trunc nsw x to H; sext H a to N | lshr x, S; sext a to W | freeze x; freeze a
xor i1 c, true; select a, x, y | select c, x, x | select c, x, poison | select c, poison, y | select true, x, y
select false, x, y | select c, x, y; select c, a, K | select c, x, y; select c, K, a | select c, 1, 0 | select c, -1, 0
icmp P x, y; select i1 a, false, c | icmp P x, y; select i1 a, c, true | icmp P x, y; select a, x, y
icmp P x, y; select a, y, x | icmp eq x, y; select a, x, y | icmp ne x, y; select a, x, y | icmp P x, 5; select a, x, 5
icmp P x, 5; select a, 6, x | icmp P x, 5; select a, x, 4 | icmp slt x, 0; sub 0, x; select a, b, x
icmp sgt x, -1; sub 0, x; select a, x, b | icmp sgt x, 0; sub nsw 0, x; select a, x, b | smax x, x | expect x, 1
mul x, K; and a, K | and x, K; and y, K; add a, b; lshr d, S
"""
# These have nothing to sample, or are slow at greater widths.
ON_BYTES = """
icmp eq i1 c, true | icmp eq i1 c, false | icmp ne i1 c, true | add i1 c, true | mul i1 c, c
sdiv i1 c, true | urem i1 c, true | select i1 c, true, false | select i1 c, false, true | select i1 c, c, false
shl 1, y; udiv x, a | lshr x, 1; lshr y, 1; sdiv a, b | lshr x, 1; lshr y, 1; srem a, b
sext x to i32; sitofp i32 a to float | zext x to i32; sitofp i32 a to half | zext x to i64; uitofp i64 a to double
add 3, 4 | bitcast x to i8
"""
# Where a condition of some rule only just holds, or only just fails. Most are then left alone.
NEAR_MISSES = """
add nsw x, {2**(n-1)-1}; add nsw a, 1 | add nsw x, 1; add nuw a, 1 | add nuw x, 1; add nsw a, 1
sub nuw 0, x; add nuw a, y | sub 0, x; add nsw a, y | sub nuw 0, y; sub nuw x, a | sub nsw 0, y; sub nuw x, a
sub 1, y; sub nsw x, a | add x, y; sub a, z | shl 1, y; urem x, a | shl 2, y; udiv x, a | sdiv x, 4
mul nsw x, {-2**(n-1)} | lshr x, 3; shl a, 3 | lshr x, 2; shl a, 3 | shl x, 3; ashr a, 3 | shl nuw x, 3; ashr a, 3
add x, y; and a, y | xor x, y; and a, y | or x, y; xor a, y | shl x, 8; lshr x, 24; and a, b
shl x, 8; lshr y, 24; or a, b | shl x, 8; lshr x, 23; or a, b | shl x, 40; lshr x, -8; or a, b
trunc x to i8; zext i8 a to i64; zext y to i64; or i64 b, d
trunc x to i8; zext i8 a to i64; zext y to i64; icmp ult i64 b, d | sext x to i64; uitofp i64 a to double
zext x to i64; bitcast i64 a to double | trunc x to H; zext H a to W | trunc x to H; sext H a to N
trunc nsw x to H; zext H a to N | trunc nuw x to H; sext H a to N | lshr x, 1; zext a to W
sitofp x to float; fptosi float a to N | sub x, y; icmp eq a, 1 | add x, y; icmp eq a, 0 | or x, y; icmp eq a, 0
add x, 1; icmp slt a, 5 | add nuw x, 1; icmp slt a, 5 | add nsw x, 1; icmp ult a, 5 | zext x to W; icmp ult W a, -1
trunc x to i8; zext i8 a to N; icmp ne b, 200 | select c, 1, 2 | select c, 2, 0 | select c, x, undef
select c, undef, y | icmp eq x, y; select a, x, y; select c, b, z | icmp ult x, y; select a, z, y; select c, b, x
icmp ult x, y; icmp ult y, z; select i1 a, b, c | icmp sgt x, 1; sub 0, x; select a, x, b
icmp sge x, 2; sub 0, x; select a, x, b | icmp ugt x, 0; sub 0, x; select a, x, b
icmp sgt x, 0; sub 1, x; select a, x, b | icmp sgt x, 0; sub 0, y; select a, x, b
icmp sgt x, -1; sub nuw 0, x; select a, x, b | icmp slt x, {-2**(n-1)+1}; select a, x, {2**(n-1)-1}
icmp ult x, {-2**(n-1)}; select a, x, {2**(n-1)-1} | icmp sgt x, {2**(n-1)-2}; select a, x, {-2**(n-1)} | smax x, y
icmp sgt x, -1; sub 0, x; select a, x, b | icmp slt x, 0; sub 0, x; select a, x, b | sub 1, x; icmp eq a, 5
icmp slt x, 2; sub 0, x; select a, b, x | and x, 6; shl a, 2; zext b to W; icmp eq W d, 8
"""
FLOAT_NEAR_MISSES = """
fadd x, 0.0 | fadd nnan x, 0.0 | fadd nsz x, 1.0 | fsub x, -0.0 | fsub 0.0, x | fsub nnan 0.0, x | fsub -1.0, x
fdiv -0.0, x | fsub x, x | fsub ninf x, x | fadd nnan x, x | fmul x, 0.0 | fmul nnan x, 0.0 | fmul nsz x, 0.0
fmul nnan nsz x, 2.0 | fdiv x, 3.0 | fdiv nsz x, 3.0 | fdiv x, 0.0 | fdiv x, 0xH0001 | fneg x; fneg y; frem a, b
fneg x; sqrt a | fcmp oeq x, x
"""
FLOAT_SHAPES = """
fadd x, -0.0 | fsub x, 0.0 | fsub -0.0, x | fneg x; fneg a | fneg y; fadd x, a | fneg y; fsub x, a | fneg x; fadd a, y
fsub nnan x, x | fmul x, 1.0 | fmul 1.0, x | fmul x, -1.0 | fcmp false x, y | fcmp true x, y | fcmp Q 1.0, x
fcmp Q x, y; xor i1 a, true | fneg x; fabs a | fabs x; fabs a | fadd nsz x, 0.0 | fsub nsz 0.0, x | fmul nnan nsz x, 0.0
"""
# These are slow, so they take no further flags, and only a sweep tries doubles.
PRODUCTS = """
fneg x; fneg y; fmul a, b | fneg x; fmul a, 3.0 | fneg x; fneg y; fdiv a, b | fneg x; fdiv a, 3.0 | fdiv x, -1.0
fdiv x, 4.0 | fdiv x, -0.5 | fdiv arcp x, 10.0
"""


def sampled(shape, types, count):
    """Claims on up to `count` instances of each type that are rewritten."""
    for type in types:
        found = 0
        for text in dict.fromkeys(itertools.islice(instances(shape, type), 4 * (count + SWEEP))):
            yield (claim := rewritten(function_text(text, type), INSTCOMBINE))
            found += claim is not None
            if found == count + SWEEP:
                break


@PROOFS.group(*shapes(INTEGER_SHAPES))
def integers(shape):
    return sampled(shape, ["i8", "i16", "i32", "i64"], 1 + sum(map(shape.count, "KSP")))


@PROOFS.group()
def near_misses():
    for shape in shapes(NEAR_MISSES):
        yield rewritten(function_text(next(instances(shape, "i32", flags=False)), "i32"), INSTCOMBINE)
    for shape in shapes(FLOAT_NEAR_MISSES):
        yield rewritten(function_text(shape, "half"), INSTCOMBINE)
    for text in OTHER_NEAR_MISSES:
        yield rewritten(defined(text), INSTCOMBINE, gpu())


@PROOFS.group(*shapes(INTEGER_SHAPES) * bool(SWEEP))
def neighbours(shape):
    """The shape with one operator or operand changed."""
    rng = random.Random(shape)
    for text in itertools.islice(instances(shape, "i8"), SWEEP):
        yield rewritten(function_text(with_one_change(text, rng), "i8"), INSTCOMBINE)
    yield from sampled(shape, ["i8"], 1)


@PROOFS.group(*shapes(ON_BYTES))
def bytes_(shape):
    return sampled(shape, ["i8"], 3)


@PROOFS.group(*shapes(FLOAT_SHAPES))
def floats(shape):
    return sampled(shape, ["float", "double"], 8 if "Q" in shape else 1)


@PROOFS.group(*shapes(PRODUCTS))
def float_products(shape):
    for type in ["half", "float", "double"][: 3 if SWEEP else 2]:
        yield changed(function_text(shape, type), INSTCOMBINE)


@PROOFS.group()
def rotations():
    for count, join in itertools.product((1, 8, 31), ("or", "xor")):
        yield changed(function_text(f"shl x, {count}; lshr x, {32 - count}; {join} b, a", "i32"), INSTCOMBINE)


PAIR, NESTED = "{i32, i32}", "{i32, {i32, i32}}"
OTHERS = {
    "member": f"""i32 @f({NESTED} %s, i32 %x) {{ %a = insertvalue {NESTED} %s, i32 %x, 1, 1
        %b = insertvalue {NESTED} %a, i32 5, 0  %c = extractvalue {NESTED} %b, 1  %r = extractvalue {PAIR} %c, 1""",
    "inner member": f"""i32 @f({NESTED} %s, {PAIR} %p) {{ %a = insertvalue {NESTED} %s, {PAIR} %p, 1
        %r = extractvalue {NESTED} %a, 1, 0""",
    "member of a member": f"""i32 @f({NESTED} %s) {{ %a = extractvalue {NESTED} %s, 1
        %r = extractvalue {PAIR} %a, 0""",
    "member put back": f"""{PAIR} @f({PAIR} %s) {{ %a = extractvalue {PAIR} %s, 1
        %r = insertvalue {PAIR} %s, i32 %a, 1""",
    "lane put back": """<2 x i32> @f(<2 x i32> %v, i32 %i) { %a = extractelement <2 x i32> %v, i32 %i
        %r = insertelement <2 x i32> %v, i32 %a, i32 %i""",
    **{
        f"lane {lane}": f"""i32 @f(<2 x i32> %v, <2 x i32> %w, i32 %x) {{ %a = insertelement <2 x i32> %v, i32 %x, i32 1
        %b = shufflevector <2 x i32> %w, <2 x i32> %a, <4 x i32> <i32 1, i32 2, i32 3, i32 poison>
        %r = extractelement <4 x i32> %b, i32 {lane}"""
        for lane in range(4)
    },
    **{
        f"two shuffles {mask}": f"""<2 x i32> @f(<2 x i32> %x) {{
        %a = shufflevector <2 x i32> %x, <2 x i32> poison, <3 x i32> <i32 1, i32 0, i32 poison>
        %r = shufflevector <3 x i32> %a, <3 x i32> poison, <2 x i32> <{mask}>"""
        for mask in ("i32 1, i32 0", "i32 poison, i32 1", "i32 2, i32 0")
    },
    "two bitcasts": """<2 x i16> @f(<4 x i8> %x) { %a = bitcast <4 x i8> %x to float
        %r = bitcast float %a to <2 x i16>""",
    "widened float": "float @f(float %x) { %a = fpext float %x to double  %r = fptrunc double %a to float",
    "address as a pointer": "i32 @f(i32 %x) { %a = inttoptr i32 %x to ptr  %r = ptrtoint ptr %a to i32",
    "flat pointer": """ptr addrspace(3) @f(ptr addrspace(3) %x) { %a = addrspacecast ptr addrspace(3) %x to ptr
        %r = addrspacecast ptr %a to ptr addrspace(3)""",
    "no offset": "ptr @f(ptr %x) { %r = getelementptr inbounds [2 x i32], ptr %x, i64 0, i32 0",
    **{
        f"offsets {first}, {second}": f"""ptr @f(ptr %x) {{ %a = getelementptr {first} {PAIR}, ptr %x, i64 3, i32 1
        %r = getelementptr {second} i16, ptr %a, i32 -1"""
        for first, second in itertools.product(("", "inbounds", "nuw"), ("", "inbounds"))
    },
    "exchange": """i32 @f(ptr %p, i32 %x) { %pair = cmpxchg ptr %p, i32 %x, i32 1 monotonic monotonic
        %old = extractvalue {i32, i1} %pair, 0  %done = extractvalue {i32, i1} %pair, 1
        %r = select i1 %done, i32 %x, i32 %old""",
    "branch": """i32 @f(i1 %c, i32 %x) { e: %n = xor i1 %c, true  br i1 %n, label %t, label %j  t: br label %j
        j: %r = phi i32 [%x, %e], [7, %t]""",
    "phi": """i32 @f(i1 %c, i32 %x) { e: br i1 %c, label %t, label %j  t: br label %j
        j: %r = phi i32 [%x, %e], [%x, %t]""",
    "constant": "i1 @f() { %r = call i1 @llvm.is.constant.i32(i32 4)",
    "assumption": "i8 @f(i8 %r) { call void @llvm.assume(i1 true)",
    "store of poison": "i8 @f(i8 %r, ptr %p) { store i16 poison, ptr %p",
    "empty fill": "i8 @f(i8 %r, ptr %p) { call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 0, i1 false)",
    "copy in place": "i8 @f(i8 %r, ptr %p, i64 %n) { call void @llvm.memmove(ptr %p, ptr %p, i64 %n, i1 false)",
}


OTHER_NEAR_MISSES = [
    f"{PAIR} @f({PAIR} %s) {{ %a = extractvalue {PAIR} %s, 0  %r = insertvalue {PAIR} %s, i32 %a, 1",
    f"{PAIR} @f({PAIR} %s, {PAIR} %t) {{ %a = extractvalue {PAIR} %t, 1  %r = insertvalue {PAIR} %s, i32 %a, 1",
    OTHERS["lane put back"].replace("%a, i32 %i", "%a, i32 0"),
    "<2 x i8> @f(<2 x i8> %x, <2 x i8> %y) { %r = shufflevector <2 x i8> %x, <2 x i8> %y, <2 x i32> <i32 0, i32 2>",
    "double @f(double %x) { %a = fptrunc double %x to float  %r = fpext float %a to double",
    "i128 @f(i128 %x) { %a = inttoptr i128 %x to ptr  %r = ptrtoint ptr %a to i128",
    "ptr @f(ptr %x) { %r = getelementptr [2 x i32], ptr %x, i64 1, i32 0",
    "ptr @f(ptr %x) { %a = getelementptr nuw i8, ptr %x, i64 -1  %r = getelementptr nusw i8, ptr %a, i64 3",
    "ptr @f(ptr %x) { %a = getelementptr nusw i8, ptr %x, i64 3  %r = getelementptr inbounds i8, ptr %a, i64 3",
    OTHERS["exchange"].replace("i32 %x, i32 %old", "i32 7, i32 %old"),
    "i8 @f(i8 %r, ptr %p) { store i16 undef, ptr %p",
    "i8 @f(i8 %r, ptr %p) { call void @llvm.memset(ptr %p, i8 1, i64 1, i1 false)",
    "i8 @f(i8 %r, ptr %p, ptr %q) { call void @llvm.memmove(ptr %p, ptr %q, i64 1, i1 false)",
]


def defined(text):
    return f"define {text}\n ret {text.partition(' @f')[0]} %r }}"


@PROOFS.group(*OTHERS)
def others(name):
    yield changed(defined(OTHERS[name]), INSTCOMBINE, gpu())


test_proof = PROOFS.as_test()
