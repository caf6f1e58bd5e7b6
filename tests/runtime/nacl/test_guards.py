"""Each way in which code might leave the sandbox ends the program, with a message that names it."""

import re
import struct

import pytest

import treadle
from support import oracles
from support.pexes import freeze, program, run
from treadle.targets.pnacl_sandbox import sandbox

HELPERS = """
declare i32 @llvm.nacl.setjmp(ptr)
declare void @llvm.nacl.longjmp(ptr, i32)
declare i64 @llvm.nacl.atomic.load.i64(ptr, i32)
@fixed = internal constant [4 x i8] c"abcd"
@buffer = internal global [1024 x i8] zeroinitializer, align 8
@pointer = internal global i32 ptrtoint (ptr @takes_a_word to i32)
define internal i32 @takes_a_word(i32 %a) { ret i32 %a }
define internal void @sets() {
  call i32 @llvm.nacl.setjmp(ptr @buffer)
  ret void
}
define internal void @jumps() {
  call void @llvm.nacl.longjmp(ptr @buffer, i32 1)
  ret void
}
define internal void @calls_itself() {
  call void @calls_itself()
  ret void
}
define internal void @allocates() {
  %space = alloca i8, i32 4000
  call void @allocates()
  ret void
}
"""
AT = "%at = add i32 %zero, {}\n%p = inttoptr i32 %at to ptr\n"
WILD, NO_FUNCTION = "wild access: the program may not touch the address", "an address that is no function's"
DEAD, OTHER_TYPE = "wild jump", "wild call: the function has another signature"
ARMS = [("%a", "%b"), ("-1", "0"), ("%a", "-1"), ("-1", "%b")]
FAULTS = {
    "trap": ("call void @llvm.trap()", 132, "trap: the program called llvm.trap"),
    "unreachable": ("unreachable\nafter:", 132, "reached an 'unreachable', in @main"),
    "division": ("udiv i32 1, %zero", 136, "division by zero"),
    "division by a constant": ("srem i64 1, 0", 136, "division by zero"),
    "division by undef": ("udiv i8 1, undef", 136, "division by zero"),
    "division of lanes": ("%v = insertelement <4 x i32> undef, i32 1, i32 0\nurem <4 x i32> %v, %v", 136, "by zero"),
    "division overflow": (
        "%m = sub i32 0, %argc\n%q = sdiv i32 -2147483648, %m\nstore i32 %q, ptr @buffer",
        136,
        "overflow",
    ),
    "null": ("store i8 1, ptr null", 139, f"{WILD} 0x0"),
    "unused load": ("load i8, ptr null", 139, f"{WILD} 0x0"),
    "page zero": (AT.format(65535) + "store i8 1, ptr %p", 139, f"{WILD} 0xffff"),
    "unmapped": (AT.format(1 << 30) + "store i8 1, ptr %p", 139, f"{WILD} 0x40000000"),
    "negative": (AT.format(-4) + "store i64 1, ptr %p", 139, WILD),
    "wrapped": (
        "%a = sub i32 0, %argc\n%b = add i32 %a, 9\n%p = inttoptr i32 %b to ptr\nstore i8 1, ptr %p",
        139,
        f"{WILD} 0x8",
    ),
    "constant": ("store i8 1, ptr @fixed", 139, f"{WILD} 0x10000"),
    "code": ("store i8 1, ptr @sets", 139, WILD),
    "atomic": ("call i64 @llvm.nacl.atomic.load.i64(ptr null, i32 6)", 139, WILD),
    "poison": ("%a = shl i32 1, 99\n%p = inttoptr i32 %a to ptr\nstore i8 1, ptr %p", 139, WILD),
    "memset": ("call void @llvm.memset.p0.i32(ptr @buffer, i8 0, i32 -1, i1 false)", 139, WILD),
    "memmove": (AT.format(-9) + "call void @llvm.memmove.p0.p0.i32(ptr %p, ptr @buffer, i32 -1, i1 false)", 139, WILD),
    "native stack": ("call void @calls_itself()", 139, "stack overflow"),
    "second stack": ("call void @allocates()", 139, "stack overflow"),
    "huge alloca": (AT.format(-16) + "alloca i8, i32 %at", 139, "stack overflow"),
    "null call": ("call void null()", 139, NO_FUNCTION),
    "call of data": ("call void @buffer()", 139, NO_FUNCTION),
    "call past the table": (AT.format(-1) + "call void %p()", 139, NO_FUNCTION),
    "empty host slot": (AT.format(63) + "call void %p()", 139, OTHER_TYPE),
    "wrong parameter": ("%f = load ptr, ptr @pointer\ncall i32 %f(i64 -1)", 139, OTHER_TYPE),
    "wrong result": ("%f = load ptr, ptr @pointer\ncall i64 %f(i32 1)", 139, OTHER_TYPE),
    "wrong direct call": ("call i32 @takes_a_word(i64 -1)", 139, OTHER_TYPE),
    "wrong host call": ("%f = load ptr, ptr @query.address\ncall i32 %f()", 139, OTHER_TYPE),
    "unset jump": ("call void @jumps()", 139, DEAD),
    "dead jump": ("call void @sets()\ncall void @jumps()", 139, DEAD),
    "forged jump": ("call i32 @llvm.nacl.setjmp(ptr @buffer)\nstore i8 9, ptr @buffer\ncall void @jumps()", 139, DEAD),
    "jump to another thread": (
        "call i32 @llvm.nacl.setjmp(ptr @buffer)\ncall i32 @thread_create(ptr @jumps, i32 0, i32 0)\n"
        "call void @thread_exit(i32 0)",
        139,
        DEAD,
    ),
    "thread of the wrong type": (
        "call i32 @thread_create(ptr @takes_a_word, i32 0, i32 0)\ncall void @thread_exit(i32 0)",
        139,
        OTHER_TYPE,
    ),
    "a thread's stack": (
        "call i32 @thread_create(ptr @calls_itself, i32 0, i32 0)\ncall void @thread_exit(i32 0)",
        139,
        "stack overflow",
    ),
}


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_ends_the_program(name, level):
    body, status, message = FAULTS[name]
    result = run(program(f"%zero = sub i32 %argc, 1\n{body}\nret i32 0", HELPERS), level=level)
    assert result.status == status and message in result.message


@pytest.mark.parametrize("level", [0, 2])
def test_no_operation_leaves_bits_above_an_address(level):
    """The back end extends an i32 for nothing, trusting that whatever made it has cleared the register's upper half."""
    binary = "add sub mul and or xor shl lshr ashr udiv sdiv urem srem".split()
    pairs = ["%a, %b", "%a, 1", "%a, -1", "%a, 3", "%a, 8", "-7, %b"]
    operations = [f"{name} i32 {pair}" for name in binary for pair in pairs]
    operations += [f"{name} i32 %a, {zero}" for name in binary[:9] for zero in ("0", "%zero")]
    for x in ("%a", "%zero"):
        operations += [f"call i32 @llvm.{name}.i32(i32 {x}, i1 {f})" for name in ("ctlz", "cttz") for f in ("0", "1")]
        operations += [f"call i32 @llvm.{name}.i32(i32 {x})" for name in ("ctpop", "bswap")]
        operations += [f"call i32 @llvm.nacl.atomic.rmw.i32(i32 {n}, ptr %cell, i32 {x}, i32 6)" for n in range(1, 7)]
        operations += [f"call i32 @llvm.nacl.atomic.cmpxchg.i32(ptr %cell, i32 {x}, i32 %b, i32 6, i32 6)"] * 2
    operations += [f"select i1 {c}, i32 {x}, i32 {y}" for c in ("%yes", "%no", "true") for x, y in ARMS]
    operations += [f"{cast} {x} to i32" for cast in ("sext", "zext") for x in ("i1 %yes", "i8 %byte", "i16 %half")]
    operations += [f"{cast} {x} to i32" for cast in ("fptosi", "fptoui") for x in ("double %real", "float %single")]
    operations += ["bitcast float %single to i32", "call i32 @same(i32 %a)", "load i32, ptr %cell"]
    operations += [f"extractelement <4 x i32> %lanes, i32 {n}" for n in range(4)]
    body = """
      %cell = alloca i8, i32 8, align 8
      %one = zext i32 %argc to i64
      %wide = sub i64 -100, %one
      %high = mul i64 %one, -4294967296
      %a = trunc i64 %wide to i32
      %b = trunc i64 %wide to i32
      %zero = trunc i64 %high to i32
      %byte = trunc i64 %wide to i8
      %half = trunc i64 %wide to i16
      %yes = trunc i64 %wide to i1
      %no = trunc i64 %high to i1
      %real = sitofp i64 %wide to double
      %single = sitofp i64 %high to float
      %low = insertelement <4 x i32> undef, i32 %a, i32 0
      %lanes = insertelement <4 x i32> %low, i32 %a, i32 1
    """
    for n, operation in enumerate(operations):
        body += f"%r{n} = {operation}\n%w{n} = zext i32 %r{n} to i64\ncall void @show(i64 %w{n})\n"
    rest = """
    declare i32 @llvm.nacl.atomic.rmw.i32(i32, ptr, i32, i32)
    declare i32 @llvm.nacl.atomic.cmpxchg.i32(ptr, i32, i32, i32, i32)
    define internal i32 @same(i32 %a) { ret i32 %a }
    define internal void @show(i64 %word) {
      %slot = alloca i8, i32 8
      store i64 %word, ptr %slot
      call void @put(ptr %slot, i32 8)
      ret void
    }"""
    words = struct.iter_unpack("<4xI", run(program(body + "ret i32 0", rest), level=level).output)
    assert [operation for operation, (high,) in zip(operations, words, strict=True) if high] == []


def test_a_host_call_on_a_full_stack_is_an_overflow():
    rest = "define internal void @f() {\ncall i32 @tls_get()\ncall void @f()\nret void\n}"
    result = run(program("call void @f()\nret i32 0", rest), memory=1 << 20)
    assert result.status == 139 and result.message.startswith("stack overflow")


def test_a_setjmp_buffer_holds_only_a_token():
    body = "call void @sets()\ncall void @put(ptr @buffer, i32 1024)\nret i32 0"
    assert run(program(body, HELPERS)).output == (1 + (1 << 40)).to_bytes(1024, "little")


def test_overwriting_the_second_stack_leaves_return_addresses_alone():
    rest = """define internal void @smash() {
      %space = alloca i8, i32 8
      call void @llvm.memset.p0.i32(ptr %space, i8 -1, i32 200, i1 false)
      ret void
    }"""
    assert run(program("alloca i8, i32 200\ncall void @smash()\nret i32 5", rest)).status == 5


@pytest.mark.parametrize("name", ["memset", "__sandbox_fault", "__sandbox_table", r"\01__sandbox_start"])
def test_a_function_cannot_stand_in_for_the_runtime(name):
    rest = f'define internal void @"{name}"() {{\ncall void @exit(i32 0)\nret void\n}}'
    body = "call void @llvm.memset.p0.i32(ptr %p, i8 7, i32 %argc, i1 false)\ncall void @put(ptr %p, i32 1)"
    result = run(program(f"%p = alloca i8\n{body}\nunreachable", rest))
    assert result[:2] == (132, b"\7")


def test_the_time_limit():
    result = run(program("br label %spin\nspin:\nbr label %spin"), timeout=0.05)
    assert result == (124, b"", "timeout: the program ran for its limit of 0.05 s")


@pytest.mark.parametrize(
    ("contents", "memory", "message"),
    [
        ("[2000000 x i8] zeroinitializer", 1 << 20, "do not fit in 1048576 bytes"),
        ("[4000000000 x i8] zeroinitializer", 1 << 32, "takes the variables past the limit"),
        ('<{ [1 x i8], [1000000000 x i8] }> <{ [1 x i8] c"a", [1000000000 x i8] zeroinitializer }>', 1 << 32, "past"),
    ],
)
def test_variables_that_do_not_fit(contents, memory, message):
    with pytest.raises(treadle.TreadleError, match=message):
        run(program("ret i32 0", f"@big = internal global {contents}"), memory=memory)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('call void asm "nop", ""()', "no inline assembly"),
        ('call i64 @llvm.read_register.i64(metadata !{!"r15"})', "no intrinsic @llvm.read_register.i64"),
        ("indirectbr ptr %p, [label %next]\nnext:", "no 'indirectbr'"),
        ("va_arg ptr %p, i32", "no 'va_arg'"),
        ("atomicrmw add ptr %p, i32 1 seq_cst", "no 'atomicrmw'"),
        ("load [100000 x i8], ptr %p", "no type [100000 x i8]"),
        ("load <2 x ptr>, ptr %p", "no type <2 x ptr>"),
        ("call void %p(ptr byval(i64) %p)", "no 'byval'"),
        ("call void (...) %p()", "no variadic functions"),
    ],
)
def test_what_cannot_be_confined_is_refused(text, message):
    module = treadle.parse(f'target triple = "le32-unknown-nacl"\ndefine void @f(ptr %p) {{\n{text}\nret void\n}}')
    with pytest.raises(treadle.UnsupportedError, match=re.escape(f"in @f: PNaCl has {message}")):
        sandbox(module)


def test_confined_ir_is_valid_and_promises_nothing():
    module = treadle.parse(freeze((oracles.CASES.parent / "formats/pnacl/subset.ll").read_text()))
    sandbox(module)
    text = oracles.llvm_print(treadle.to_text(module))
    assert 'target triple = "x86_64' in text and not re.search(r"undef|poison|alloca|nsw|nuw|inbounds|tail ", text)
    assert re.findall(r"= inttoptr (\w+)", text) == ["i64"] * text.count("call i64 @llvm.read_register")
