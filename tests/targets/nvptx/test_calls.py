"""The calling convention, and the lowering of arguments."""

import re

import numpy as np
import pytest

import treadle
from support import oracles
from support.nvptx import THREAD, checked_ptx, launch, ptx_of, run
from treadle import UnsupportedError

# with the bytes that each fills
TYPES = {
    "i1": 1, "i8": 1, "i16": 2, "i24": 3, "i40": 5, "i64": 8, "i128": 16, "half": 2, "bfloat": 2, "float": 4,
    "double": 8, "<2 x half>": 4, "<3 x i32>": 12, "<8 x i8>": 8, "{i16, i8, i8, float}": 8, "[3 x i16]": 6,
    "<{i8, i64}>": 9,
}  # fmt: skip


def identities():
    return "".join(
        f"define {type} @same{at}(i8 %pad, {type} %x) {{ ret {type} %x }}\n" for at, type in enumerate(TYPES)
    )


def caller():
    lines = []
    for at, type in enumerate(TYPES):
        lines += [
            f"%x{at} = load {type}, ptr %in, align 16",
            f"%y{at} = call {type} @same{at}(i8 0, {type} %x{at})",
            f"%f{at} = select i1 %yes, ptr @same{at}, ptr null",
            f"%z{at} = call {type} %f{at}(i8 0, {type} %y{at})",
            f"%to{at} = getelementptr [16 x i8], ptr %out, i32 {at}",
            f"store {type} %z{at}, ptr %to{at}, align 16",
        ]
    return "define ptx_kernel void @k(ptr %in, ptr %out, i1 %yes) {\n" + "\n".join(lines) + "\nret void }\n"


def check_identities(ptx):
    source, out = np.arange(1, 17, dtype="u1"), np.zeros((len(TYPES), 16), "u1")
    launch(ptx, 1, source, out, np.uint8(1))
    assert out.tolist() == [source[:size].tolist() + [0] * (16 - size) for size in TYPES.values()]


@pytest.mark.parametrize("bits", [64, 32])
def test_every_kind_of_value_goes_there_and_back(bits):
    check_identities(checked_ptx(identities() + caller(), bits=bits))


def test_parameters_are_declared_as_llvm_declares_them():
    text = (
        identities()
        + "define void @copied(ptr byval({i8, double}) align 16 %a, ptr byval([3 x i8]) %b, ...) { ret void }"
    )
    theirs = oracles.run("llc-22", "-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_90", stdin=text).decode()
    pattern = r"\.param ([.\w ]+) (?:func_retval0|\w+_param_\d)(\[\d+\])?"
    assert re.findall(pattern, ptx_of(text)) == re.findall(pattern, theirs)


@pytest.mark.parametrize(("bits", "level"), [(64, 0), (64, 2), (32, 2)])
def test_by_value_arguments_recursion_and_varargs(bits, level):
    text = """
    %Pair = type {i32, [3 x i32]}
    define i32 @spoil(ptr byval(%Pair) align 4 %p, i32 %at) {
      store i32 100, ptr %p
      %item = getelementptr %Pair, ptr %p, i32 0, i32 1, i32 %at
      %x = load i32, ptr %item
      ret i32 %x
    }
    define i32 @factorial(i8 signext %n) {
      %small = icmp slt i8 %n, 2
      br i1 %small, label %one, label %more
    one:
      ret i32 1
    more:
      %m = sub i8 %n, 1
      %below = call i32 @factorial(i8 signext %m)
      %wide = sext i8 %n to i32
      %r = mul i32 %below, %wide
      ret i32 %r
    }
    define i32 @total(i32 %first, ...) {
      %list = alloca ptr
      %copy = alloca ptr
      call void @llvm.va_start.p0(ptr %list)
      %a = va_arg ptr %list, i32
      call void @llvm.va_copy.p0(ptr %copy, ptr %list)
      %b = va_arg ptr %copy, double
      %c = va_arg ptr %copy, %Pair
      call void @llvm.va_end.p0(ptr %list)
      %whole = fptosi double %b to i32
      %last = extractvalue %Pair %c, 1, 2
      %x = add i32 %first, %a
      %y = add i32 %x, %whole
      %z = add i32 %y, %last
      ret i32 %z
    }
    define ptx_kernel void @k(ptr byval(%Pair) align 4 %p, ptr %out) {
      %a = call i32 @spoil(ptr byval(%Pair) align 4 %p, i32 1)
      %b = load i32, ptr %p
      %c = call i32 @factorial(i8 signext 5)
      %d = call i32 (i32, ...) @total(i32 1000, i32 200, double 30.0, ptr byval(%Pair) align 4 %p)
      %v1 = insertelement <4 x i32> poison, i32 %a, i32 0
      %v2 = insertelement <4 x i32> %v1, i32 %b, i32 1
      %v3 = insertelement <4 x i32> %v2, i32 %c, i32 2
      %v4 = insertelement <4 x i32> %v3, i32 %d, i32 3
      store <4 x i32> %v4, ptr %out
      ret void
    }"""
    out, pair = np.zeros(4, "i4"), np.array((1, [2, 3, 4]), [("a", "i4"), ("b", "i4", 3)])[()]
    run(text, 1, pair, out, bits=bits, level=level)
    assert out.tolist() == [3, 1, 120, 1234]


@pytest.mark.parametrize(
    ("attribute", "use", "is_copied"),
    [
        ("", "%q = getelementptr i32, ptr %p, i32 %n\n%x = load volatile i32, ptr %q", False),
        ("", "call void @llvm.memcpy.p0.p0.i32(ptr %out, ptr %p, i32 %n, i1 false)", False),
        ("", "call void @copies(ptr byval([4 x i32]) %p)", False),
        ("", "call void @keeps(ptr %p)", True),
        ("", "store ptr %p, ptr %out", True),
        ("", "%q = getelementptr i32, ptr %p, i32 %n\nstore volatile i32 1, ptr %q", True),
        ('"nvvm.grid_constant"', "call void @keeps(ptr %p)", False),
    ],
)
def test_a_kernel_copies_its_argument_only_if_it_must(attribute, use, is_copied):
    ptx = checked_ptx(f"""
    declare void @keeps(ptr)
    declare void @copies(ptr byval([4 x i32]))
    define ptx_kernel void @k(ptr byval([4 x i32]) align 4 {attribute} %p, ptr %out, i32 %n) {{
      {use}
      ret void
    }}""")
    assert (".local" in ptx) == is_copied
    assert ("cvta.param" in ptx) == bool(attribute)


@pytest.mark.parametrize(
    ("attributes", "more", "is_cached"),
    [
        ("noalias", "", True),
        ("", "", False),
        ("noalias", "store i32 1, ptr %p", False),
        ("noalias", "store ptr %p, ptr %out", False),
    ],
)
def test_only_memory_that_holds_still_is_read_through_the_cache(attributes, more, is_cached):
    ptx = ptx_of(f"""define ptx_kernel void @k(ptr {attributes} %p, ptr %out, i1 %c) {{
      %x = load i32, ptr %p
      %either = select i1 %c, ptr %p, ptr %out
      %y = load i16, ptr %either
      store i32 %x, ptr %out
      store i16 %y, ptr %out
      {more}
      ret void
    }}""")
    assert ("ld.global.nc.b32" in ptx) == is_cached
    assert "ld.global.b16" in ptx


def test_a_dynamic_alloca():
    text = f"""{THREAD}define ptx_kernel void @k(ptr %out) {{
      %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %count = add i32 %id, 1
      %mark = call ptr @llvm.stacksave.p0()
      %a = alloca i32, i32 %count
      %last = getelementptr i32, ptr %a, i32 %id
      store volatile i32 %count, ptr %last
      %x = load volatile i32, ptr %last
      call void @llvm.stackrestore.p0(ptr %mark)
      %to = getelementptr i32, ptr %out, i32 %id
      store i32 %x, ptr %to
      ret void
    }}"""
    out = np.zeros(4, "i4")
    assert ".version 7.3" in run(text, 4, out, processor="sm_75")
    assert out.tolist() == [1, 2, 3, 4]
    with pytest.raises(UnsupportedError, match="needs sm_52"):
        ptx_of(text, "sm_50")


def test_inline_assembly():
    text = r"""define ptx_kernel void @k(ptr %out, i8 %byte) {
      %a = call i32 asm "{ .reg .b32 t$$; add.u32 t$$, $1, ${2:n}; mul.lo.u32 $0, $0, t$$; }",
        "=r,r,n,0"(i32 9, i32 2, i32 6)
      %pair = call {<4 x i8>, i8} asm "mov.b32 $0, $2; add.u16 $1, $3, 1;", "=r,=c,r,c"(i32 %a, i8 %byte)
      store {<4 x i8>, i8} %pair, ptr %out
      ret void
    }"""
    out = np.zeros(8, "u1")
    run(text, 1, out, np.uint8(4))
    assert out.tolist() == [42, 0, 0, 0, 5, 0, 0, 0]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ('call void asm "$1", "r"(i32 %n)', r"refers to '\$1'"),
        ('call void asm "$0", "n"(i32 %n)', "needs a constant"),
        ('call void asm "$0", "{eax}"(i32 %n)', "constraint '{eax}'"),
        ("call void @llvm.nvvm.no.such.thing(<9 x i77> zeroinitializer)", "llvm.nvvm.no.such.thing"),
        ('call void null() ["convergencectrl"(token none), "deopt"()]', "bundle 'deopt'"),
        ('call void asm "exit;", ""() ["deopt"()]', "bundle 'deopt'"),
        ("call void @treadle.ptx.slot()", "a call of @treadle.ptx.slot"),
        ("call void @k()", "a call of the kernel @k"),
        ("%x = load volatile i32, ptr addrspace(9) null", "address space 9"),
    ],
)
def test_refusals_name_the_thing_and_its_place(code, message):
    text = f"define void @f(i32 %n) {{\n{code}\nret void }}\ndefine ptx_kernel void @k() {{ ret void }}\n"
    with pytest.raises(treadle.UnsupportedError, match=f"test.ll:3.*{message}"):
        ptx_of(text + "declare void @llvm.nvvm.no.such.thing(<9 x i77>)\ndeclare void @treadle.ptx.slot()")
