"""The runtime's native code, as IR that treadle compiles: ways into and out of the sandbox, and the signal handler."""

from __future__ import annotations

import functools

from treadle.driver.files import read_module
from treadle.runtime.nacl import system
from treadle.runtime.nacl.loader import Library
from treadle.runtime.nacl.report import SIGNALLED, Record, Report
from treadle.runtime.nacl.translate import assemble
from treadle.targets.pnacl_sandbox import TRIPLE
from treadle.targets.pnacl_sandbox import interface as i
from treadle.targets.x86_64.objects import ObjectCode

# A thread's record goes on, past what sandboxed code knows of.
_HOST_BASE = i.THREAD_RECORD_SIZE  # what the two pinned registers held outside
_HOST_THREAD = _HOST_BASE + 8
EXIT_FLAG = _HOST_THREAD + 8  # thread_exit's argument
_EXIT_BUFFER = EXIT_FLAG + 8
THREAD_RECORD_SIZE = _EXIT_BUFFER + i.JUMP_BUFFER_SIZE

_SI_ADDR, _CONTEXT_RSP, _CONTEXT_RIP = 16, 160, 168  # in siginfo_t and ucontext_t

_TEXT = f"""
target triple = "{TRIPLE}"
@report = external global i64

declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32)
declare void @_exit(i32)
declare i32 @pause()
declare i64 @llvm.read_register.i64(metadata)
declare void @llvm.write_register.i64(metadata, i64)

; Runs one of the program's two entries, until it returns, which gives 0, or its thread exits.
define i32 @enter(i64 %base, ptr %thread, ptr %entry, i32 %argument) #0 {{
  %base.slot = getelementptr i8, ptr %thread, i64 {_HOST_BASE}
  %host.base = call i64 @llvm.read_register.i64(metadata !0)
  store i64 %host.base, ptr %base.slot
  %thread.slot = getelementptr i8, ptr %thread, i64 {_HOST_THREAD}
  %host.thread = call i64 @llvm.read_register.i64(metadata !1)
  store i64 %host.thread, ptr %thread.slot
  %buffer = getelementptr i8, ptr %thread, i64 {_EXIT_BUFFER}
  %jumped = call i32 @_setjmp(ptr %buffer) returns_twice
  %first = icmp eq i32 %jumped, 0
  br i1 %first, label %run, label %leave
run:
  %record = ptrtoint ptr %thread to i64
  call void @llvm.write_register.i64(metadata !0, i64 %base)
  call void @llvm.write_register.i64(metadata !1, i64 %record)
  call void %entry(i32 %argument)
  br label %leave
leave:
  %old.base = load i64, ptr %base.slot
  %old.thread = load i64, ptr %thread.slot
  call void @llvm.write_register.i64(metadata !0, i64 %old.base)
  call void @llvm.write_register.i64(metadata !1, i64 %old.thread)
  ret i32 %jumped
}}

; The one host call that is not Python, whose frames a jump must not cross.
define void @thread_exit(i32 %flag) #0 {{
  %record = call i64 @llvm.read_register.i64(metadata !1)
  %thread = inttoptr i64 %record to ptr
  %slot = getelementptr i8, ptr %thread, i64 {EXIT_FLAG}
  store i32 %flag, ptr %slot
  %buffer = getelementptr i8, ptr %thread, i64 {_EXIT_BUFFER}
  call void @_longjmp(ptr %buffer, i32 1)
  unreachable
}}

define void @{i.LONGJMP}(i64 %token, i32 %value, ptr %where) #0 {{
start:
  %record = call i64 @llvm.read_register.i64(metadata !1)
  %thread = inttoptr i64 %record to ptr
  %head = getelementptr i8, ptr %thread, i64 {i.JUMPS}
  %unset = icmp eq i64 %token, 0
  br i1 %unset, label %dead, label %follow
follow:
  %link = phi ptr [ %head, %start ], [ %next, %compare ]
  %jump = load ptr, ptr %link
  %ended = icmp eq ptr %jump, null
  br i1 %ended, label %dead, label %compare
compare:
  %next = getelementptr i8, ptr %jump, i64 {i.NEXT_JUMP}
  %slot = getelementptr i8, ptr %jump, i64 {i.JUMP_TOKEN}
  %known = load i64, ptr %slot
  %same = icmp eq i64 %known, %token
  br i1 %same, label %found, label %follow
found:
  %buffer = getelementptr i8, ptr %jump, i64 {i.JUMP_BUFFER}
  call void @_longjmp(ptr %buffer, i32 %value)
  unreachable
dead:
  call void @{i.FAULT}(i32 {i.DEAD_JUMP}, ptr %where)
  unreachable
}}

define void @{i.FAULT}(i32 %fault, ptr %where) {{
  call void @end(i32 %fault, ptr %where, ptr null, ptr null)
  unreachable
}}

define void @on_signal(i32 %signal, ptr %info, ptr %context) {{
  %cause = add i32 %signal, {SIGNALLED}
  %code.slot = getelementptr i8, ptr %context, i64 {_CONTEXT_RIP}
  %code = load ptr, ptr %code.slot
  %data.slot = getelementptr i8, ptr %info, i64 {_SI_ADDR}
  %data = load ptr, ptr %data.slot
  %stack.slot = getelementptr i8, ptr %context, i64 {_CONTEXT_RSP}
  %stack = load ptr, ptr %stack.slot
  call void @end(i32 %cause, ptr %code, ptr %data, ptr %stack)
  unreachable
}}

define internal void @end(i32 %cause, ptr %code, ptr %data, ptr %stack) {{
  %earlier = atomicrmw add ptr @report, i64 1 seq_cst
  %first = icmp eq i64 %earlier, 0
  br i1 %first, label %write, label %wait
write:
  %wide = zext i32 %cause to i64
  %code.slot = getelementptr i8, ptr @report, i64 {Record.code_address.offset}
  store ptr %code, ptr %code.slot
  %data.slot = getelementptr i8, ptr @report, i64 {Record.data_address.offset}
  store ptr %data, ptr %data.slot
  %stack.slot = getelementptr i8, ptr @report, i64 {Record.stack_address.offset}
  store ptr %stack, ptr %stack.slot
  %cause.slot = getelementptr i8, ptr @report, i64 {Record.cause.offset}
  store atomic i64 %wide, ptr %cause.slot release, align 8
  call void @_exit(i32 1)
  unreachable
wait:
  call i32 @pause()
  br label %wait
}}

attributes #0 = {{ "target-features"="{i.FEATURES}" }}
!0 = !{{!"{i.BASE_REGISTER}"}}
!1 = !{{!"{i.THREAD_REGISTER}"}}
"""


@functools.cache
def _code() -> ObjectCode:
    return assemble(read_module(_TEXT, "<glue>"), 0)


def load_glue(report: Report) -> Library:
    imports = {name: system.c_function(name) for name in ("_setjmp", "_longjmp", "_exit", "pause")}
    return Library(_code(), {"report": report.address, **imports})


def load_program(code: ObjectCode, glue: Library) -> Library:
    """These imports are all that a program's code can name outside itself."""
    imports = {name: system.c_function(name) for name in i.C_FUNCTIONS}
    imports |= {name: glue.address(name) for name in (i.FAULT, i.LONGJMP)}
    return Library(code, {i.SETJMP: system.c_function("_setjmp"), **imports})
