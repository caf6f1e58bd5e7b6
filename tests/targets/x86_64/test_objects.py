"""Symbols, sections and relocations as a linker takes them; and what is refused."""

import re
import subprocess

import pytest

from support.native import clang_ir, clang_object, link, objdump, output, translate
from treadle.errors import LimitError, UnsupportedError

LIBRARY = r"""
#include <stdio.h>
int shared, replaced __attribute__((weak)) = 1, numbers[4] = {1, 2, 3, 4}, *third = &numbers[2];
extern int absent __attribute__((weak)), others[4] __attribute__((alias("numbers")));
_Thread_local int mine = 5; static _Thread_local long blank[3]; extern _Thread_local int theirs;
_Alignas(256) char aligned[3]; __attribute__((visibility("hidden"))) int hidden = 8;
__attribute__((section("marks"), used)) static int marks[2] = {6, 7}; extern int __start_marks[], __stop_marks[];
static int step(void) { return ++blank[2] + mine++ + theirs; }
int (*const steps[])(void) = {step}; int stepping(void) __attribute__((alias("step")));
__attribute__((constructor(200))) static void second(void) { puts("second"); }
__attribute__((constructor)) static void last(void) { puts("last"); }
__attribute__((constructor(101), section(".text.early"))) static void first(void) { puts("first"); }
__attribute__((destructor)) static void end(void) { puts("end"); }
void *report(void *unused) {
  printf("%d %d %d %d %d %d ", shared, replaced, *third, !&absent, others[1], hidden + (int)((long)aligned & 255));
  printf("%d %ld %d ", __start_marks[1], __stop_marks - __start_marks, steps[0]());
  printf("%d\n", stepping()); return 0;
}
"""
MAIN = r"""
#include <pthread.h>
int shared = 9, replaced = 2; _Thread_local int theirs = 100; void *report(void *);
int main(void) {
  report(0); pthread_t thread; pthread_create(&thread, 0, report, 0); pthread_join(thread, 0); report(0); }
"""
WANT = "first\nsecond\nlast\n" + "9 2 3 1 2 8 7 2 106 108\n" * 2 + "9 2 3 1 2 8 7 2 110 112\nend\n"


@pytest.mark.parametrize("flag", ["-O0", "-O2"])
def test_symbols_in_a_program(flag):
    assert output(clang_object(MAIN), translate(clang_ir(LIBRARY, flag, "-fcommon"))) == WANT


def test_symbols_in_a_shared_library(tmp_path):
    library = link(tmp_path, [translate(clang_ir(LIBRARY, "-O1", "-fPIC", "-fcommon"))], "lib.so", "-shared")
    program = link(tmp_path, [clang_object(MAIN)], "program", library)
    assert subprocess.run([program], capture_output=True, text=True).stdout == WANT


def test_zeros_take_no_room_and_odd_names_are_kept():
    data = translate('@"a b;\\22" = global [100000000 x i8] zeroinitializer\n@0 = private constant i8 1\n')
    assert len(data) < 1000
    assert re.search(r'(?m) O \.bss\s+0+5f5e100 a b;"$', objdump(data, "-t"))


def body(text):
    return f"define void @f(ptr %p) {{\n{text}\nret void\n}}\n"


REFUSED = {
    "x86_fp80": body("%x = load x86_fp80, ptr %p\n%y = fadd x86_fp80 %x, %x\nstore x86_fp80 %y, ptr %p"),
    "type x86_fp80": "define x86_fp80 @f(x86_fp80 %x) {\nret x86_fp80 %x\n}",
    "fp128": body("call void %p(fp128 0xL0)"),
    "inline assembly": body('call void asm sideeffect "nop", ""()'),
    "bundle 'deopt'": body('call {float, float} @llvm.sincos.f32(float 1.0) ["deopt"()]'),
    "module asm": 'module asm "nop"',
    "invoke": "define void @f() personality ptr @f {\ninvoke void @f() to label %a unwind label %b\na:\nret void\n"
    "b:\nlandingpad i32 cleanup\nret void\n}",
    "indirectbr": body("indirectbr ptr %p, [label %a]\na:"),
    "win64cc": body("call win64cc void %p()"),
    "i128": body("store atomic i128 0, ptr %p seq_cst, align 16"),
    "llvm.x86.sse2.pause": "declare void @llvm.x86.sse2.pause()\n" + body("call void @llvm.x86.sse2.pause()"),
    "addrspace(256)": body("store i8 0, ptr addrspace(256) null"),
    "register 'r15'": body('call void @llvm.write_register.i64(metadata !{!"r15"}, i64 0)'),
    "ifunc": "@g = ifunc void (), ptr @f\ndefine ptr @f() {\nret ptr null\n}",
    "musttail": "define void @f(ptr byval([9 x i64]) %p) {\n"
    "musttail call void @f(ptr byval([9 x i64]) %p)\nret void\n}",
    "x86_64-pc-windows-msvc": 'target triple = "x86_64-pc-windows-msvc"\n',
    "vscale": body("%x = load <vscale x 4 x i32>, ptr %p\nstore <vscale x 4 x i32> %x, ptr %p"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_their_cause(name):
    with pytest.raises(UnsupportedError, match=re.escape(name)) as caught:
        translate(REFUSED[name])
    assert caught.value.place is not None


def test_a_frame_has_a_limit():
    with pytest.raises(LimitError, match="the frame of @f"):
        translate(body("%a = alloca [4000000000 x i8]\nstore ptr %a, ptr %p"))
