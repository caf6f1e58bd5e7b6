"""Inlining, attribute inference and dead globals."""

import re

import pytest

from support.optimising import bodies, gpu, optimised, parsed, run_passes
from support.oracles import CASES

CALLER = "define i32 @caller(i32 %x) {\n  %r = call i32 @callee(i32 %x)\n  ret i32 %r\n}\n"


def is_inlined(head, body, passes="O3", target=None):
    text = f"{CALLER}define {head} {{\n{body}\n  ret i32 %x\n}}\ndeclare void @use(ptr)"
    return "@callee" not in bodies(optimised(text, passes, target))["caller"]


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("i32 @callee(i32 %x) noinline", "call void @use(ptr null)"),
        ("weak i32 @callee(i32 %x)", ""),
        ("i32 @callee(i32 %x) strictfp", "call void @use(ptr null) strictfp"),
        ("i32 @callee(i32 %x) alwaysinline", "call void @use(ptr null)\ncall i32 @callee(i32 1)"),
        ("i32 @callee(i32 %x) alwaysinline", "%a = alloca i8, i32 %x\ncall void @use(ptr %a)"),
        ("i32 @callee(i32 %x)", "call void @use(ptr null) returns_twice"),
        ("i32 @callee(i32 %x)", 'call void @use(ptr null) ["deopt"()]'),
        ("i32 @callee(i32 %x)", "br label %l\nl:\ncall void @use(ptr blockaddress(@callee, %l))"),
    ],
)
def test_calls_that_stay(head, body):
    assert not is_inlined(head, body, target=gpu())


def test_what_is_inlined_depends_on_the_level_and_the_target():
    plain, long = "i32 @callee(i32 %x)", "call void @use(ptr null)\n" * 200
    assert is_inlined(plain, "") and not is_inlined(plain, "", "O0")
    assert is_inlined(plain, long, target=gpu()) and not is_inlined(plain, long)
    assert is_inlined(f"{plain} alwaysinline", long, "O0")


def test_inlining_that_would_double_at_each_level_stops():
    text = "declare void @f0()\n" + "".join(
        f"define void @f{n + 1}() {{\n  call void @f{n}()\n  call void @f{n}()\n  ret void\n}}\n" for n in range(40)
    )
    module = run_passes(parsed(text), "O1", gpu(), verify=False)
    assert max(len(function.instructions()) for function in module.definitions()) < 10_000


def test_a_call_through_a_known_pointer_is_inlined():
    text = """
define internal i32 @twice(i32 %x) { %r = shl i32 %x, 1  ret i32 %r }
define internal i32 @apply(ptr %f, i32 %x) { %r = call i32 %f(i32 %x)  ret i32 %r }
define i32 @f() { %r = call i32 @apply(ptr @twice, i32 21)  ret i32 %r }
"""
    assert bodies(optimised(text, "O3")) == {"f": "  ret i32 42\n"}


@pytest.mark.parametrize("passes", ["O0", "O3"])
def test_a_table_that_is_only_read_is_not_copied(passes):
    found = bodies(optimised((CASES / "edges/byval-table-through-helper/input.ll").read_text(), passes, gpu()))
    assert list(found) == ["lookup"] and "alloca" not in found["lookup"]


def test_a_copy_keeps_no_promise_that_held_for_one_call():
    text = """
declare void @use(ptr)
define internal void @g(ptr %p) alwaysinline {
  store i32 0, ptr %p, !noalias !0
  tail call void @use(ptr %p)
  ret void
}
define void @f() {
  %a = alloca i32
  call void @g(ptr %a)
  ret void
}
!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
"""
    body = bodies(optimised(text, "O0"))["f"]
    assert "store" in body and "noalias" not in body and "tail" not in body


def test_calls_get_a_location_when_inlined_into_a_function_with_debug_info():
    text = """
define void @described() noinline !dbg !3 { ret void }
define internal void @plain() alwaysinline { call void @described()  ret void }
define void @f() !dbg !4 { call void @plain()  ret void }
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "a.c", directory: "")
!3 = distinct !DISubprogram(name: "described", unit: !1, spFlags: DISPFlagDefinition)
!4 = distinct !DISubprogram(name: "f", unit: !1, spFlags: DISPFlagDefinition)
"""
    assert "call void @described(), !dbg" in optimised(text, "O0")


@pytest.mark.parametrize(
    ("body", "want"),
    [
        ("%a = alloca i32\nstore i32 0, ptr %a", {"nounwind": None, "willreturn": None, "memory": "none"}),
        ("store i32 0, ptr %p", {"nounwind": None, "willreturn": None, "memory": "argmem: write"}),
        ("load i32, ptr @g\nbr label %l\nl:\nbr label %l\ne:", {"nounwind": None, "memory": "read"}),
        ("load volatile i32, ptr %p", {"nounwind": None, "willreturn": None}),
        ("call void @barrier()", {"convergent": None}),
    ],
)
def test_inferred_attributes(body, want):
    text = f"""
@g = global i32 0
declare void @barrier() convergent
define void @callee(ptr %p) convergent {{\n{body}\nret void\n}}
define void @caller(ptr %p) convergent {{\ncall void @callee(ptr %p) convergent\nret void\n}}
"""
    module = parsed(optimised(text, "function-attrs"))
    assert module.function("callee").attributes.function.items == want
    assert module.function("caller").entry.first.site.attributes.function.has("convergent") == ("convergent" in want)


def test_dead_globals():
    text = """
$pair = comdat any
$gone = comdat any
@pair = linkonce_odr global i32 0, comdat
@partner = linkonce_odr global i32 0, comdat($pair)
@gone = linkonce_odr global i32 0, comdat
@used = internal global i32 0
@llvm.used = appending global [1 x ptr] [ptr @used], section "llvm.metadata"
@cycle = internal global ptr @cycle
@described = internal global [2 x i32] zeroinitializer
@root = global ptr getelementptr (i8, ptr @pair, i64 1)
declare void @uncalled()
define internal ptx_kernel void @kernel() { ret void }
!notes = !{!0}
!0 = !{ptr getelementptr (i8, ptr @described, i64 4)}
"""
    result = optimised(text, "globaldce")
    assert set(re.findall(r"[@$]([\w.]+)", result)) == {"pair", "partner", "used", "llvm.used", "root", "kernel"}
