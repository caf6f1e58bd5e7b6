"""What is outside PNaCl's subset is named: by the writer if no record can spell it, and always by the ABI check."""

import pytest

import treadle
from treadle.formats.pnacl.abi import violations
from treadle.formats.pnacl.writer import write_pexe

START = "define void @_start(i32 %a, float %x, <4 x i32> %v) {{\n%p = inttoptr i32 %a to ptr\n{}\nret void\n}}\n"
EMPTY = START.format("")
UNWRITABLE = [
    (START.format("getelementptr i8, ptr %p, i32 1"), "PNaCl has no 'getelementptr'"),
    (START.format("zext i32 %a to i128"), "PNaCl has no type i128"),
    (START.format("ptrtoint ptr %p to i64"), "an address is an i32, and this casts ptr to i64"),
    (START.format("load volatile i8, ptr %p"), "PNaCl has no volatile accesses"),
    (START.format("load atomic i8, ptr %p acquire, align 1"), "PNaCl has no atomic accesses"),
    (START.format("load i32, ptr %p, align 4"), "a load of i32 must have alignment 1, not 4"),
    (START.format("fadd fast float %x, %x"), "PNaCl has no fast-math flags"),
    (START.format("add <4 x i32> %v, zeroinitializer"), "PNaCl has no vector constant but undef"),
    (START.format("alloca i32"), "an alloca must be of i8, not i32"),
    (START.format("load i8, ptr getelementptr (i8, ptr @_start, i32 1)"), "PNaCl has no constant expressions"),
    (START.format("call i32 @llvm.smax.i32(i32 %a, i32 1)"), "PNaCl has no intrinsic @llvm.smax.i32"),
    (START.format('call void asm "nop", ""()'), "PNaCl has no inline assembly"),
    (START.format("call void (...) %p()"), "PNaCl has no variadic functions"),
    (START.format("call fastcc void %p()"), "PNaCl has no calling convention fastcc"),
    (START.format("call void %p(i32 inreg %a)"), "such as 'inreg'"),
    (START.format("load i8, ptr %p, !nontemporal !{i32 1}"), "PNaCl has no metadata"),
    (EMPTY + "@g = external global [4 x i8]", "@g: a variable must have an initialiser"),
    (EMPTY + "@g = internal global i32 5", "@g: a variable must hold an array of i8"),
    (EMPTY + "@g = weak global [1 x i8] zeroinitializer", "@g: PNaCl has no weak linkage"),
    (EMPTY + "@g = internal thread_local global [1 x i8] zeroinitializer", "@g: PNaCl has no 'thread_local'"),
    (EMPTY + "@g = internal alias i8, ptr @_start", "@g: PNaCl has no aliases"),
    (EMPTY + 'module asm "nop"', "PNaCl has no module-level assembly"),
]
UNFINISHED = [
    ("", "a program must define @_start"),
    (EMPTY + "declare void @f()", "@f: a program can declare only intrinsics without defining them"),
    (EMPTY + "define void @f() { ret void }", "@f: only @_start can be external"),
    (EMPTY + "define internal void @f(i8 %b) { ret void }", "a parameter or a result cannot be i8"),
    (START.format("icmp eq ptr %p, null"), "icmp must work on an address as an i32"),
    (
        START.format("call void @llvm.nacl.atomic.fence(i32 %a)") + "declare void @llvm.nacl.atomic.fence(i32)",
        "the memory order of llvm.nacl.atomic.fence must be one of the constants 1, 2, 3, 4, 5, 6",
    ),
]


@pytest.mark.parametrize(("text", "message"), UNWRITABLE + UNFINISHED, ids=lambda text: text[:40])
def test_a_violation_is_named_with_its_place(text, message):
    module = treadle.parse(text)
    (error,) = violations(module)
    assert message in error.message and error.place is not None
    if (text, message) in UNFINISHED:
        treadle.parse(write_pexe(module))
    else:
        with pytest.raises(treadle.UnsupportedError) as caught:
            write_pexe(module)
        assert str(caught.value) == str(error)


def test_all_are_listed():
    found = violations(treadle.parse(START.format("freeze i32 %a\nfneg float %x") + "declare void @f()"))
    assert [error.place.line for error in found] == [3, 4, 7]
