"""Variables, names, directives and versions."""

import re

import numpy as np
import pytest

import treadle
from support.nvptx import checked_ptx, launch, ptx_of, run
from support.oracles import assemble
from treadle import LimitError, OptionError, UnsupportedError
from treadle.driver import pipelines
from treadle.targets.target import Options


@pytest.mark.parametrize("bits", [64, 32])
def test_initialisers_hold_addresses_in_any_order(bits):
    text = """
    @first = internal global {ptr, i32} {ptr @second, i32 1}
    @second = addrspace(0) global {ptr, i32} {ptr @first, i32 2}
    @packed = addrspace(1) global <{i8, ptr}>
      <{i8 9, ptr getelementptr (i16, ptr addrspacecast (ptr addrspace(4) @table to ptr), i32 1)}>
    @table = addrspace(4) constant [3 x i16] [i16 10, i16 -20, i16 0]
    @code = addrspace(1) global ptr @seven
    define internal i32 @seven() { ret i32 7 }
    define ptx_kernel void @k(ptr %out) {
      %a = load ptr, ptr @first
      %b = load ptr, ptr %a
      %c = load ptr, ptr %b
      %field = getelementptr {ptr, i32}, ptr %c, i32 0, i32 1
      %two = load i32, ptr %field
      %entry = load ptr, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @packed, i32 1), align 1
      %short = load i16, ptr %entry
      %f = load ptr, ptr addrspace(1) @code
      %seven = call i32 %f()
      %long = sext i16 %short to i32
      %product = mul i32 %long, %seven
      %sum = add i32 %product, %two
      store i32 %sum, ptr %out
      ret void
    }"""
    out = np.zeros(1, "i4")
    run(text, 1, out, bits=bits)
    assert out[0] == -138


def test_32_bit_shared_and_local_pointers():
    text = """target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64"
    @s = addrspace(3) global [4 x i32] undef
    define void @set(ptr %p) { store i32 21, ptr %p
      ret void }
    define ptx_kernel void @k(ptr %out, i64 %at) {
      %own = alloca i32
      %p = getelementptr i32, ptr addrspace(3) @s, i64 %at
      %flat = addrspacecast ptr addrspace(3) %p to ptr
      call void @set(ptr %flat)
      call void @set(ptr %own)
      %x = load i32, ptr addrspace(3) %p
      %y = load i32, ptr %own
      %sum = add i32 %x, %y
      store i32 %sum, ptr %out
      ret void
    }"""
    out = np.zeros(1, "i4")
    assert re.search(r"ld.shared.b32 %r\d+, \[%r\d+\]", run(text, 1, out, np.int64(2)))
    assert out[0] == 42


def test_names_become_legal_and_stay_apart():
    names = ["a.b", "a_$_b", "größe", "x;\\0A.y", "9", "_", "WARP_SZ", "A7", "k_param_0", "$L1", "param0_0", "__local0"]
    text = "".join(f'@"{name}" = addrspace(1) global i32 {1 << at}\n' for at, name in enumerate(names))
    text += 'define internal i32 @"f g"(i32 %x) { ret i32 %x }\n'
    text += "define ptx_kernel void @k(ptr %out) {\n%own = alloca i32\n"
    text += '%s0 = call i32 @"f g"(i32 0)\nbr label %next\nnext:\n'
    for at, name in enumerate(names):
        text += f'%x{at} = load i32, ptr addrspace(1) @"{name}"\n%s{at + 1} = add i32 %s{at}, %x{at}\n'
    text += f"store volatile i32 0, ptr %own\nstore i32 %s{len(names)}, ptr %out\n"
    out = np.zeros(1, "i4")
    ptx = run(text + "%never = icmp eq i32 %s1, 0\nbr i1 %never, label %next, label %end\nend:\nret void }", 1, out)
    assert out[0] == (1 << len(names)) - 1
    assert ".visible .global .align 4 .b8 a_$_b[4] = {2};" in ptx


DEBUG = r"""define ptx_kernel void @k(ptr %p) !dbg !3 {
  store i32 1, ptr %p, !dbg !4
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "a\22\0A.entry é.cu", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "k", file: !1, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DILocation(line: 12, column: 3, scope: !3)
"""


def test_line_info_and_a_file_name_that_stays_text():
    ptx = checked_ptx(DEBUG)
    assert r'.file 1 "/src/a\042\012.entry \303\251.cu"' in ptx
    assert re.findall(r"\.loc .*", ptx) == [".loc 1 12 3"]
    assert ".loc" not in ptx_of(DEBUG, line_info=False)
    assert '.file 1 "test.ll"' in ptx_of("define void @f() { ret void }", line_info=True)


def test_launch_bounds():
    ptx = checked_ptx("""define ptx_kernel void @a() "nvvm.maxntid"="128,2" "nvvm.minctasm"="3" { ret void }
    define ptx_kernel void @b() "nvvm.reqntid"="64" "nvvm.maxntid"="128" "nvvm.maxnreg"="40" { ret void }""")
    assert "a()\n.maxntid 128, 2\n.minnctapersm 3\n{" in ptx and "b()\n.reqntid 64\n.maxnreg 40\n{" in ptx
    for bound in ("1 { ret; }", "9" * 5000):
        with pytest.raises(UnsupportedError, match="malformed"):
            ptx_of(f'define ptx_kernel void @a() "nvvm.maxntid"="{bound}" {{ ret void }}')


@pytest.mark.parametrize(("system", "form"), [("cuda", ".param .u64 .ptr .surfref"), ("nvcl", ".param .surfref")])
def test_images(system, form):
    ptx = checked_ptx(f"""target triple = "nvptx64-nvidia-{system}"
    define ptx_kernel void @k(i64 %image, i32 %x) {{
      call void @llvm.nvvm.sust.b.1d.i32.trap(i64 %image, i32 %x, i32 1)
      ret void
    }}
    !nvvm.annotations = !{{!0}}
    !0 = !{{ptr @k, !"wroimage", i32 0}}""")
    assert f"{form} k_param_0" in ptx


def test_aliases_and_constructors():
    ptx = checked_ptx("""
    @count = addrspace(1) global i32 1
    @inner = internal alias i32, ptr addrspace(1) @count
    @llvm.global_ctors = appending global [2 x {i32, ptr, ptr}]
      [{i32, ptr, ptr} {i32 9, ptr @twice, ptr null}, {i32, ptr, ptr} {i32 1, ptr @once, ptr null}]
    @other = alias void (), ptr @once
    define void @once() { store i32 5, ptr addrspace(1) @inner
      ret void }
    define internal void @twice() { call void @other()
      ret void }""")
    assert ".alias other, once;" in ptx and "[count], 5" in ptx
    assert re.findall(r"call.uni (\w+)", ptx.partition("nvptx$device$init")[2]) == ["once", "twice"]


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("@g = addrspace(3) global i32 1", UnsupportedError, "@g has an initialiser in address space 3"),
        ("@g = thread_local global i32 1", UnsupportedError, "@g is thread-local"),
        ("@g = global ptr addrspace(3) @s\n@s = addrspace(3) global i8 undef", UnsupportedError, "address of @s"),
        ("@a = alias i32, ptr @g\n@g = global i32 1", UnsupportedError, "@a is a second name"),
        (
            "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]\n"
            "declare void @f()\ndeclare void @nvptx$device$init()",
            UnsupportedError,
            "has the name of the kernel that runs",
        ),
        ("@g = global [68719476736 x i8] zeroinitializer", LimitError, "past the limit"),
        ("@g = global i8 0, align 4294967296", LimitError, "past PTX's limit"),
    ],
)
def test_what_ptx_cannot_hold_is_refused(text, error, message):
    with pytest.raises(error, match=f"test.ll:2.*{message}"):
        ptx_of(text)


SHUFFLE = """define i32 @f(i32 %x) {
  %r = call i32 @llvm.nvvm.shfl.sync.up.i32(i32 -1, i32 %x, i32 1, i32 0)
  ret i32 %r
}"""


def test_the_version_is_the_least_that_serves():
    for processor, version in (
        ("sm_20", "3.2"),
        ("sm_75", "6.3"),
        ("sm_90a", "8.0"),
        ("sm_100f", "8.8"),
        ("sm_120", "8.7"),
    ):
        assert f".version {version}\n.target {processor}\n" in checked_ptx("define void @f() { ret void }", processor)
    assert ".version 6.0" in ptx_of(SHUFFLE, "sm_35")
    assert ".version 8.1" in ptx_of(SHUFFLE, features=["+ptx81"])
    with pytest.raises(UnsupportedError, match=r"shfl.sync.up.i32 needs PTX 6.0, and 5.0 was asked for"):
        ptx_of(SHUFFLE, "sm_35", ptx_version=50)
    with pytest.raises(UnsupportedError, match=r"shfl.sync.up.i32 needs sm_30"):
        ptx_of(SHUFFLE, "sm_20")
    with pytest.raises(OptionError, match=r"sm_90 needs PTX 7.8"):
        ptx_of(SHUFFLE, ptx_version=70)
    with pytest.raises(OptionError, match="no processor 'sm_91'"):
        ptx_of(SHUFFLE, "sm_91")


@pytest.mark.parametrize(
    ("flags", "attribute", "fma", "wanted"),
    [
        ("", "", None, "mul.rn.f32 add.rn.f32 div.rn.f32 sqrt.rn.f32"),
        ("contract", "", None, "fma.rn.f32 div.rn.f32 sqrt.rn.f32"),
        ("contract", "", False, "mul.rn.f32 add.rn.f32 div.rn.f32 sqrt.rn.f32"),
        ("arcp", "", True, "fma.rn.f32 div.full.f32 sqrt.rn.f32"),
        (
            "fast",
            '"denormal-fp-math-f32"="preserve-sign"',
            None,
            "fma.rn.ftz.f32 div.approx.ftz.f32 sqrt.approx.ftz.f32",
        ),
    ],
)
def test_floats_are_exact_unless_something_allows_less(flags, attribute, fma, wanted):
    text = f"""define float @f(float %a, float %b) {attribute} {{
      %p = fmul {flags} float %a, %b
      %s = fadd {flags} float %p, %b
      %q = fdiv {flags} float %s, %a
      %r = call {flags} float @llvm.sqrt.f32(float %q)
      ret float %r
    }}"""
    assert re.findall(r"\S+\.f32", ptx_of(text, fma=fma)) == wanted.split()


def test_a_module_with_no_bodies_and_the_same_bytes_twice():
    text = "@table = addrspace(1) global [1 x ptr] [ptr @f]\ndeclare void @f(ptr)\ndeclare void @unused()"
    ptx = ptx_of(text, "sm_20")
    assemble(ptx, "-c")
    assert ptx.index(".extern .func f(") < ptx.index("table[1] = {f}") and "unused" not in ptx
    assert ptx == ptx_of(text, "sm_20")


def test_a_pointer_made_of_a_narrow_number_is_that_number():
    text = """@g = global ptr getelementptr (i8, ptr inttoptr (i16 -1 to ptr), i64 3)
      define ptx_kernel void @k(ptr %out) {
        %p = load ptr, ptr @g
        store ptr %p, ptr %out
        ret void
      }"""
    out = np.zeros(1, np.uint64)
    run(text, 1, out)
    assert out[0] == 65538


REFLECT = r"""target triple = "nvptx64-nvidia-cuda"
@name = private constant [14 x i8] c"no__CUDA_ARCH\00"
declare i32 @__nvvm_reflect(ptr)
define ptx_kernel void @k(ptr %out) {
  %arch = call i32 @__nvvm_reflect(ptr getelementptr (i8, ptr @name, i32 2))
  br label %test
unknown:
  %same = phi i32 [%arch, %test]
  ret void
test:
  %none = icmp eq i32 %arch, 0
  br i1 %none, label %unknown, label %known
known:
  store i32 %arch, ptr %out
  ret void
}"""


@pytest.mark.parametrize(("processor", "answer"), [("sm_90a", 900), ("", 750)])
def test_reflection_reads_the_string_that_it_is_given_and_names_the_processor(processor, answer):
    program = pipelines.generate(treadle.parse(REFLECT), Options(processor), optimising=False)
    out = np.zeros(1, np.int32)
    launch(program.text, 1, out)
    assert out[0] == answer


def test_math_on_too_long_a_vector_is_refused():
    type = "<10000000 x float>"
    with pytest.raises(LimitError, match="10000000 scalars"):
        treadle.compile(
            f"define {type} @f({type} %x) {{\n%y = call {type} @llvm.sin({type} %x)\nret {type} %y\n}}", "sm_90"
        )
