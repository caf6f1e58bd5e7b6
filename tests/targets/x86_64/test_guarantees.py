"""What a sandbox relies on, whatever the IR does."""

import re
import signal

import pytest

from support.native import TRIPLE, clang_ir, clang_object, disassemble, execute, objdump, output, translate
from treadle import parse
from treadle.passes.manager import Context
from treadle.targets.target import Options
from treadle.targets.x86_64.target import create

RESERVED = '"target-features"="+reserve-r14,+reserve-r15"'


def test_a_reserved_base_and_a_32_bit_address_cost_nothing():
    text = f"""define void @f(i32 %a, i32 %b) {RESERVED} {{
      %word = call i64 @llvm.read_register.i64(metadata !{{!"r15"}})
      %base = inttoptr i64 %word to ptr
      br label %next
    next:
      %sum = xor i32 %a, %b
      %wide = zext i32 %sum to i64
      %p = getelementptr i8, ptr %base, i64 %wide
      store i32 5, ptr %p, align 1
      ret void
    }}"""
    code = disassemble(translate(text))
    assert re.fullmatch(r"xor e(\w+),\w+;mov DWORD PTR \[r15\+r\1\*1\],0x5;ret", ";".join(code[-3:]))
    assert "r15" not in "".join(code[:-2])


@pytest.mark.parametrize("level", [0, 2])
def test_reserved_registers_keep_what_was_written(level):
    loads = "".join(f"%v{at} = load volatile i64, ptr @x\n" for at in range(20))
    stores = "".join(f"store volatile i64 %v{at}, ptr @x\n" for at in range(20))
    text = f"""@x = global i64 0
    declare void @exit(i32)
    define void @set(i64 %value) {RESERVED} {{
      call void @llvm.write_register.i64(metadata !{{!"r14"}}, i64 %value)
      ret void
    }}
    define void @crowd() {RESERVED} {{ {loads}{stores}ret void }}
    define void @main() {RESERVED} {{
      call void @set(i64 40)
      call void @crowd()
      %old = call i64 @llvm.read_register.i64(metadata !{{!"r14"}})
      call void @llvm.write_register.i64(metadata !{{!"r14"}}, i64 2)
      %new = call i64 @llvm.read_register.i64(metadata !{{!"r14"}})
      %sum = add i64 %old, %new
      %status = trunc i64 %sum to i32
      call void @exit(i32 %status)
      unreachable
    }}"""
    assert execute(translate(text, level)).returncode == 42


SOURCES = [
    "%x = freeze i32 %a", "%x = trunc i64 %w to i32", "%x = freeze i32 poison", "%x = call i32 @dirty(i64 %w)",
    "%t = trunc i64 %w to i32\n%x = shl i32 %t, 32", "%t = trunc i64 %w to i32\n%x = mul i32 %t, 1",
    "%t = trunc i64 %w to i32\n%x = select i1 false, i32 0, i32 %t", "%x = fptoui double %d to i32",
    "%z = sub i32 %a, %a\n%x = call i32 @llvm.cttz.i32(i32 %z, i1 true)", "%x = fptosi double %d to i32",
    "%t = trunc i64 %w to i32\n%x = call i32 @llvm.fshl.i32(i32 %t, i32 %t, i32 0)",
    "%v = bitcast i64 %w to <2 x i32>\n%x = extractelement <2 x i32> %v, i64 %w",
    "%t = trunc i64 %w to i32\n%x = udiv i32 %t, 1", "%t = trunc i64 %w to i32\n%x = and i32 %t, -1",
]  # fmt: skip


@pytest.mark.parametrize("level", [0, 2])
def test_an_extended_i32_is_below_four_gigabytes_even_if_it_is_poison(level):
    text = "declare i32 @dirty(i64)\n" + "".join(
        f"define i64 @f{at}(i32 %a, i64 %w, double %d) {{\n{source}\n%r = zext i32 %x to i64\nret i64 %r\n}}\n"
        for at, source in enumerate(SOURCES)
    )
    calls = "".join(
        f'long f{at}(long, long, double); printf("%ld", f{at}(-1, -2, -3e10) >> 32);' for at in range(len(SOURCES))
    )
    main = f"int printf(const char *, ...); long dirty(long x) {{ return x; }} int main() {{ {calls} }}"
    assert output(clang_object(main), translate(text, level)) == "0" * len(SOURCES)


GUARDED = r"""
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
void deep(long); static char *guard, spare[65536];
static void caught(int number, siginfo_t *info, void *context) {
  _exit((unsigned long)((char *)info->si_addr - guard) < 4096 ? 7 : 8); }
static void *start(void *unused) { sigaltstack(&(stack_t){spare, 0, sizeof spare}, 0); deep(SIZE); return 0; }
int main(void) {  /* a stack, one page of guard, and below that memory that is not the stack's */
  char *all = mmap(0, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(guard = all + (7 << 20), 4096, PROT_NONE);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = caught, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  pthread_attr_t attributes; pthread_attr_init(&attributes); pthread_attr_setstack(&attributes, guard + 4096, 1 << 19);
  pthread_t thread; pthread_create(&thread, &attributes, start, 0); pthread_join(thread, 0);
}
"""


@pytest.mark.parametrize(("count", "size"), [("2000000", 0), ("%size", 2000000), ("%size", -4096)])
def test_a_large_frame_never_jumps_the_guard(count, size):
    text = f"define void @deep(i64 %size) {{\n%p = alloca i8, i64 {count}\nstore volatile i8 1, ptr %p\nret void\n}}"
    assert execute(clang_object(GUARDED, f"-DSIZE={size}"), translate(text)).returncode == 7


@pytest.mark.parametrize("level", [0, 2])
def test_values_survive_a_second_return(level):
    kept, later = (", ".join(f"{letter}{at} = source + {at}" for at in range(14)) for letter in "ab")
    total, other = ("+".join(f"{letter}{at}" for at in range(14)) for letter in "ab")
    source = f"""#include <setjmp.h>
    int printf(const char *, ...), getpid(void); volatile long source = 1; jmp_buf buffer;
    __attribute__((noinline)) void jump(long x) {{ if (x) _longjmp(buffer, 1); }}
    int main() {{
      long {kept}; double real = source / 4.0;
      if (_setjmp(buffer)) {{ printf("%ld %g", {total}, real); return 0; }}
      source = 1000; long {later}; getpid(); jump({other}); return {other} * b0;
    }}"""
    assert output(translate(clang_ir(source, "-O1"), level)) == "105 0.25"


@pytest.mark.parametrize("value", [-1, 6, 1 << 30])
def test_a_jump_table_is_checked_even_if_its_default_is_unreachable(value):
    cases = " ".join(f"i32 {at}, label %b{at}" for at in range(6))
    blocks = "".join(f"b{at}:\nret i32 {at}\n" for at in range(6))
    data = translate(f"""@x = global i32 {value}
    define i32 @main() {{
      %x = load i32, ptr @x
      switch i32 %x, label %never [{cases}]
    never:
      unreachable
    {blocks}}}""")
    assert any(re.fullmatch(r"jmp r\w+", line) for line in disassemble(data))
    assert "RELOCATION RECORDS FOR [.rodata]" in objdump(data, "-r")
    assert execute(data).returncode == -signal.SIGILL


def test_a_trap_is_an_illegal_instruction():
    assert execute(translate("define i32 @main() {\ncall void @llvm.trap()\nret i32 0\n}")).returncode == -signal.SIGILL


def test_a_loader_gets_sections_and_progress():
    module = parse(TRIPLE + "define double @a() {\nret double 1.5\n}\ndefine void @b() {\nret void\n}\n")
    target, reports = create(module.triple, Options("x86-64", 2)), []
    Context(module, target.info, 2).run(target.lowering())
    code = target.assemble(module, lambda done, total: reports.append((done, total)))
    assert reports == [(1, 2), (2, 2)]
    assert {section.name: section.is_code for section in code.sections} == {".text": True, ".rodata": False}
    assert [symbol.name for symbol in code.symbols if symbol.is_function] == ["a", "b"]
