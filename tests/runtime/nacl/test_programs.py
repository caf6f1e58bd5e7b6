"""Programs compute what they should, with their arguments, streams and threads."""

import math
import struct

import pytest

import treadle
from support.pexes import freeze, program, run, run_module, string
from treadle.driver import pipelines
from treadle.runtime.nacl import process
from treadle.runtime.nacl.settings import Settings
from treadle.targets.target import Options

LEVELS = pytest.mark.parametrize("level", [0, 2])


def test_start_may_return():
    assert run(freeze("define void @_start(i32 %info) { ret void }")) == (0, b"", "")


def test_the_exit_status_is_the_programs():
    assert run(program("ret i32 298")) == (42, b"", "")


PRINT_ALL = """
define internal i32 @print_all(i32 %list) {
entry:
  br label %next
next:
  %at = phi i32 [ %list, %entry ], [ %after, %print ]
  %after = add i32 %at, 4
  %text = call i32 @peek(i32 %at)
  %ended = icmp eq i32 %text, 0
  br i1 %ended, label %done, label %scan
scan:
  %end = phi i32 [ %text, %next ], [ %past, %scan ]
  %past = add i32 %end, 1
  %p = inttoptr i32 %end to ptr
  %byte = load i8, ptr %p
  %last = icmp eq i8 %byte, 0
  br i1 %last, label %print, label %scan
print:
  %size = sub i32 %past, %text
  call void @put(i32 %text, i32 %size)
  br label %next
done:
  ret i32 %after
}
"""


def test_arguments_and_only_the_given_environment(monkeypatch):
    monkeypatch.setenv("SECRET", "kept")
    body = "%envp = call i32 @print_all(i32 %argv)\ncall i32 @print_all(i32 %envp)\nret i32 %argc"
    result = run(program(body, PRINT_ALL), "é", "", environment={"A": "b=c"})
    assert result == (3, "a.pexe\0é\0\0A=b=c\0".encode(), "")


def test_standard_input_is_copied():
    body = """
      %buffer = alloca i8, i32 100
      %count = alloca i8, i32 4
      br label %more
    more:
      call i32 @read(i32 0, ptr %buffer, i32 100, ptr %count)
      %n = load i32, ptr %count
      call void @put(ptr %buffer, i32 %n)
      %ended = icmp eq i32 %n, 0
      br i1 %ended, label %done, label %more
    done:
      ret i32 0"""
    data = bytes(range(256)) * 3
    assert run(program(body), stdin=data).output == data


@LEVELS
def test_variables_and_their_relocations(level):
    rest = """
    @text = internal constant [6 x i8] c"abcdef"
    @zeros = internal global [100000 x i8] zeroinitializer, align 4096
    @links = internal global <{ [1 x i8], i32, i32 }> <{ [1 x i8] c"x",
        i32 add (i32 ptrtoint (ptr @text to i32), i32 -1), i32 ptrtoint (ptr @seven to i32) }>
    define internal i32 @seven() { ret i32 7 }"""
    body = """
      %links = ptrtoint ptr @links to i32
      %first = add i32 %links, 1
      %before = call i32 @peek(i32 %first)
      %c = add i32 %before, 3
      call void @llvm.memmove.p0.p0.i32(ptr @zeros, ptr @text, i32 %argc, i1 false)
      call void @put(i32 %c, i32 4)
      call void @put(ptr @zeros, i32 2)
      %second = add i32 %links, 5
      %function = call ptr @peek(i32 %second)
      %seven = call i32 %function()
      %zeros = ptrtoint ptr @zeros to i32
      %odd = and i32 %zeros, 4095
      %status = add i32 %seven, %odd
      ret i32 %status"""
    assert run(program(body, rest), level=level) == (7, b"cdefa\0", "")


@LEVELS
def test_vectors_and_floats(level):
    data = struct.pack("<4i4f8h", 7, -8, 900, 1 << 30, 1.5, -2.25, 10.0, -0.5, *range(-4, 4))
    body = """
      %base = ptrtoint ptr @data to i32
      %at.f = add i32 %base, 16
      %at.h = add i32 %base, 32
      %p.f = inttoptr i32 %at.f to ptr
      %p.h = inttoptr i32 %at.h to ptr
      %i = load <4 x i32>, ptr @data, align 4
      %f = load <4 x float>, ptr %p.f, align 4
      %h = load <8 x i16>, ptr %p.h, align 2
      %whole = fptosi <4 x float> %f to <4 x i32>
      %divisor = insertelement <4 x i32> %whole, i32 -4, i32 3
      %quotient = sdiv <4 x i32> %i, %divisor
      store <4 x i32> %quotient, ptr @data, align 4
      %real = sitofp <4 x i32> %i to <4 x float>
      %rest = frem <4 x float> %real, %f
      %size = call <4 x float> @llvm.fabs.v4f32(<4 x float> %f)
      %positive = fcmp oeq <4 x float> %size, %f
      %chosen = select <4 x i1> %positive, <4 x float> %rest, <4 x float> %size
      store <4 x float> %chosen, ptr %p.f, align 4
      %square = mul <8 x i16> %h, %h
      store <8 x i16> %square, ptr %p.h, align 2
      call void @put(ptr @data, i32 48)
      %grows = icmp sgt <8 x i16> %square, %h
      %mask = bitcast <8 x i1> %grows to i8
      %status = zext i8 %mask to i32
      ret i32 %status"""
    result = run(program(body, string("data", data)), level=level)
    wanted = (7, 4, 90, -(1 << 28), math.fmod(7, 1.5), 2.25, 0, 0.5, *[n * n for n in range(-4, 4)])
    assert struct.unpack("<4i4f8h", result.output) == wanted and result.status == 0b11001111


@LEVELS
def test_atomics_of_each_width(level):
    lines, declarations, wanted = ["%cell = alloca i8, i32 8, align 8", "%out = alloca i8, i32 8"], [], b""
    for bits in (8, 16, 32, 64):
        t, name = f"i{bits}", "@llvm.nacl.atomic"
        declarations += [
            f"declare void {name}.store.{t}({t}, ptr, i32)\ndeclare {t} {name}.load.{t}(ptr, i32)",
            f"declare {t} {name}.rmw.{t}(i32, ptr, {t}, i32)\ndeclare {t} {name}.cmpxchg.{t}(ptr, {t}, {t}, i32, i32)",
        ]
        steps = [f"rmw.{t}(i32 {n}, ptr %cell, {t} {x}, i32 {n})" for n, x in enumerate([5, 20, 2, 15, 1, 9], 1)]
        steps += [f"cmpxchg.{t}(ptr %cell, {t} {old}, {t} 77, i32 6, i32 6)" for old in (8, 9)]
        lines.append(f"call void {name}.store.{t}({t} 10, ptr %cell, i32 6)")
        for n, step in enumerate([*steps, f"load.{t}(ptr %cell, i32 3)"]):
            lines += [f"%{t}.{n} = call {t} {name}.{step}", f"store {t} %{t}.{n}, ptr %out"]
            lines.append(f"call void @put(ptr %out, i32 {bits // 8})")
        wanted += b"".join(n.to_bytes(bits // 8, "little", signed=True) for n in (10, 15, -5, -5, 11, 10, 9, 9, 77))
    declarations.append("declare void @llvm.nacl.atomic.fence(i32)\ndeclare void @llvm.nacl.atomic.fence.all()")
    declarations.append("declare i1 @llvm.nacl.atomic.is.lock.free(i32, ptr)")
    lines += ["call void @llvm.nacl.atomic.fence(i32 1)", "call void @llvm.nacl.atomic.fence.all()"]
    lines += [
        "%free = call i1 @llvm.nacl.atomic.is.lock.free(i32 8, ptr %cell)",
        "%odd = call i1 @llvm.nacl.atomic.is.lock.free(i32 7, ptr %cell)",
        "%differ = xor i1 %free, %odd",
        "%s = zext i1 %differ to i32",
        "ret i32 %s",
    ]
    assert run(program("\n".join(lines), "\n".join(declarations)), level=level) == (1, wanted, "")


WORKERS = """
@total = internal global [4 x i8] zeroinitializer, align 4
@busy = internal global [12 x i8] c"\\01\\00\\00\\00\\01\\00\\00\\00\\01\\00\\00\\00", align 4
@stacks = internal global [3000 x i8] zeroinitializer, align 16
declare i32 @llvm.nacl.atomic.rmw.i32(i32, ptr, i32, i32)
declare ptr @llvm.nacl.read.tp()

define internal void @worker() {
entry:
  %own = alloca i8, i32 4, align 16
  %flag = call ptr @llvm.nacl.read.tp()
  store ptr %flag, ptr %own
  br label %count
count:
  %n = phi i32 [ 0, %entry ], [ %next, %count ]
  call i32 @llvm.nacl.atomic.rmw.i32(i32 1, ptr @total, i32 1, i32 6)
  %next = add i32 %n, 1
  %more = icmp ult i32 %next, 100000
  br i1 %more, label %count, label %done
done:
  %kept = load i32, ptr %own
  call void @thread_exit(i32 %kept)
  unreachable
}

define internal void @spawn(i32 %number) {
  %stacks = ptrtoint ptr @stacks to i32
  %below = mul i32 %number, 1000
  %bottom = add i32 %stacks, %below
  %top = add i32 %bottom, 1000
  %flag = call i32 @flag(i32 %number)
  call i32 @thread_create(ptr @worker, i32 %top, i32 %flag)
  ret void
}

define internal i32 @flag(i32 %number) {
  %busy = ptrtoint ptr @busy to i32
  %offset = mul i32 %number, 4
  %flag = add i32 %busy, %offset
  ret i32 %flag
}

define internal void @join(i32 %number) {
  %flag = call i32 @flag(i32 %number)
  call i32 @wait_abs(i32 %flag, i32 1, i32 0)
  ret void
}
"""


@LEVELS
def test_threads_share_memory_and_keep_their_own_pointers(level):
    calls = [f"call void @{what}(i32 {n})" for what in ("spawn", "join") for n in range(3)]
    body = "\n".join([*calls, "call void @put(ptr @total, i32 4)", "call void @put(ptr @busy, i32 12)", "ret i32 0"])
    assert run(program(body, WORKERS), level=level) == (0, struct.pack("<4i", 300000, 0, 0, 0), "")


def test_a_thread_outlives_the_first_threads_exit():
    rest = """
    @first = internal global [4 x i8] c"\\01\\00\\00\\00"
    @stack = internal global [1000 x i8] zeroinitializer
    define internal void @late() {
      call i32 @wait_abs(ptr @first, i32 1, i32 0)
      call void @put(ptr @first, i32 1)
      ret void
    }"""
    body = """
      %stack = ptrtoint ptr @stack to i32
      %top = add i32 %stack, 1000
      call i32 @thread_create(ptr @late, i32 %top, i32 0)
      call void @thread_exit(ptr @first)
      ret i32 9"""
    assert run(program(body, rest)) == (0, b"\0", "")


@LEVELS
def test_longjmp_unwinds_both_stacks(level):
    rest = """
    declare i32 @llvm.nacl.setjmp(ptr)
    declare void @llvm.nacl.longjmp(ptr, i32)
    define internal void @throw(ptr %buffer, i32 %value) {
      %big = alloca i8, i32 100000
      call i32 @llvm.nacl.setjmp(ptr %big)
      call void @llvm.nacl.longjmp(ptr %buffer, i32 %value)
      unreachable
    }"""
    body = """
      %buffer = alloca i8, i32 1024, align 8
      %kept = mul i32 %argc, 1000
      %turn = call i32 @llvm.nacl.setjmp(ptr %buffer)
      %more = icmp ult i32 %turn, %kept
      br i1 %more, label %again, label %done
    again:
      %next = add i32 %turn, 1
      call void @throw(ptr %buffer, i32 %next)
      unreachable
    done:
      %status = udiv i32 %turn, 10
      ret i32 %status"""
    assert run(program(body, rest), level=level) == (100, b"", "")


@LEVELS
def test_allocas_in_a_loop_are_freed(level):
    rest = """
    define internal i32 @frame(i32 %size) {
      %space = alloca i8, i32 %size, align 256
      %address = ptrtoint ptr %space to i32
      ret i32 %address
    }"""
    body = """
    entry:
      br label %loop
    loop:
      %n = phi i32 [ 0, %entry ], [ %next, %loop ]
      %mark = call ptr @llvm.stacksave.p0()
      %space = alloca i8, i32 1000000
      store i32 %n, ptr %space
      %address = call i32 @frame(i32 1000001)
      %same = load i32, ptr %space
      call void @llvm.stackrestore.p0(ptr %mark)
      %next = add i32 %same, 1
      %more = icmp ult i32 %next, 100
      br i1 %more, label %loop, label %done
    done:
      %status = add i32 %next, %address
      ret i32 %status"""
    assert run(program(body, rest), level=level) == (100, b"", "")


def test_a_direct_call_may_pass_more_or_fewer_arguments():
    rest = "define internal i32 @sum(i32 %a, i32 %b) {\n%c = add i32 %a, %b\nret i32 %c\n}"
    body = "%a = call i32 @sum(i32 3)\n%b = call i32 @sum(i32 %a, i32 4, double 1.0)\ncall void @sum()\nret i32 %b"
    assert run(program(body, rest)).status == 7


def test_a_browser_plug_in_needs_a_pepper_host():
    body = "%table = alloca i8, i32 8\ncall i32 @query(ptr @name, ptr %table, i32 8)\nret i32 0"
    with pytest.raises(treadle.UnsupportedError, match="needs a Pepper host"):
        run(program(body, string("name", b"nacl-irt-ppapihook-0.1")))


def test_optimised_code_is_confined_too():
    """It has what no pexe can: getelementptr, pointers as values, typed variables and vector constants."""
    module = treadle.parse("""
    target triple = "le32-unknown-nacl"
    @numbers = internal global [3 x { i8, i64 }] [{ i8, i64 } { i8 1, i64 2 }, { i8, i64 } { i8 3, i64 4 },
                                                  { i8, i64 } { i8 5, i64 6 }]
    @last = internal global ptr getelementptr ([3 x { i8, i64 }], ptr @numbers, i32 0, i32 2, i32 1)
    define void @_start(ptr %info) {
      %argc.at = getelementptr inbounds i32, ptr %info, i32 2
      %argc = load i32, ptr %argc.at
      %middle = getelementptr { i8, i64 }, ptr @numbers, i32 %argc, i32 1
      %last = load volatile ptr, ptr @last
      %lower = icmp ult ptr %middle, %last
      %chosen = select i1 %lower, ptr %last, ptr null
      %six = load i64, ptr %chosen
      %four = load i64, ptr %middle
      %scale = extractelement <2 x i64> <i64 1, i64 100>, i32 %argc
      %product = mul nsw i64 %six, %scale
      %sum = add i64 %product, %four
      %address = inttoptr i64 %sum to ptr
      store volatile i8 0, ptr %address
      ret void
    }""")
    target, context = pipelines.lower(module, Options("x86-64", 2), True)
    outcome = process.run(target.assemble(context.module), Settings(["a"]))
    assert outcome.message == f"wild access: the program may not touch the address {604:#x}, in @_start"


def test_a_program_must_be_finished():
    text = "declare i32 @getpid()\ndefine void @_start(i32 %info) {\ncall i32 @getpid()\nret void\n}"
    with pytest.raises(treadle.UnsupportedError, match="@getpid: a program can declare only intrinsics"):
        run_module(treadle.parse(freeze(text)))
