"""Old and new spellings, files as people save them, and errors."""

import codecs

import pytest

import treadle
from support import oracles
from support.modules import SAMPLES


def reprinted(text):
    return treadle.to_text(treadle.parse(text))


def test_llvm_14_is_upgraded():
    text = oracles.llvm_print(reprinted((SAMPLES / "typed.ll").read_text()))
    for wanted in (
        "define ptx_kernel void @kernel(ptr byval(%node) %given",
        '"nvvm.maxntid"="1,8" "nvvm.minctasm"="2"',
        "call void @llvm.lifetime.start.p0(ptr %copy)",
        "@llvm.memcpy.p0.p0.i64(",
        "%constexpr = lshr i64 ptrtoint (ptr @second to i64), 3",
        "memory(argmem: read)",
        "ptr readonly captures(none)",
    ):
        assert wanted in text


def test_llvm_3_is_upgraded():
    text = reprinted("""
        @text = linker_private constant [3 x i8] c"%d\\00"
        @same = alias internal [3 x i8]* @text
        @llvm.global_ctors = appending global [1 x { i32, void ()* }] [{ i32, void ()* } { i32 7, void ()* @start }]
        declare void @start()
        declare i32 @printf(i8*, ...)
        declare i32 @llvm.ctlz.i32(i32)
        declare void @llvm.memset.p0i8.i32(i8*, i8, i32, i32, i1)
        define i32 @f({ i32, i64 }* byval %s, i8* %p) readnone {
          %at = getelementptr inbounds { i32, i64 }* %s, i32 0, i32 1
          %x = volatile load i64* %at, !old !0
          call i32 (i8*, ...)* @printf(i8* getelementptr ([3 x i8]* @text, i32 0, i32 0), i64 %x)
          call void @llvm.memset.p0i8.i32(i8* %p, i8 0, i32 9, i32 4, i1 false)
          %n = call i32 @llvm.ctlz.i32(i32 %1)
          ret i32 %n
        }
        !0 = metadata !{metadata !"x", i32 1}
    """)
    for wanted in (
        "ptr byval({ i32, i64 }) %s",
        "getelementptr inbounds { i32, i64 }, ptr %s",
        "load volatile i64, ptr %at",
        "call i32 (ptr, ...) @printf(",
        "@llvm.memset.p0.i32(ptr align 4 %p, i8 0, i32 9, i1 false)",
        "@llvm.ctlz.i32(i32 %1, i1 false)",
        "@same = internal alias [3 x i8], ptr @text",
        "[{ i32, ptr, ptr } { i32 7, ptr @start, ptr null }]",
    ):
        assert wanted in oracles.llvm_print(text)


@pytest.mark.parametrize(
    ("literal", "bits"),
    [
        ("float -inf", 0xFF800000), ("float f0x3FB8AA3B", 0x3FB8AA3B), ("float 0.1", 0x3DCCCCCD),
        ("half +qnan", 0x7E00),
        ("float nan(0x5)", 0x7FC00005), ("double 0x1.8p1", 0x4008 << 48), ("bfloat 3.0e38", 0x7F62),
        ("float 1.00000005960464477539062500001", 0x3F800001),  # through a double, this would round down
    ],
)  # fmt: skip
def test_float_literals_of_newer_llvms(literal, bits):
    assert treadle.parse(f"@x = global {literal}\n").symbols["x"].initializer.bits == bits


def test_what_llvm_22_lacks_is_kept():
    text = reprinted("""
        declare void @f(ptr nofuture(1, 2)) #0
        attributes #0 = { someday(float: never) }
        !list = !{!DIBasicType(name: "x", novelty: DW_NEW_thing)}
    """)
    assert "nofuture(1, 2)" in text and "someday(float: never)" in text and "novelty: DW_NEW_thing" in text


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("  ", "\t").rstrip().encode(),
        lambda text: f"; Größe\n{text}".encode("latin-1"),
        lambda text: "\ufeff" + text,
    ],
)
def test_files_as_people_save_them(save):
    text = (SAMPLES / "language.ll").read_text()
    assert reprinted(save(text)) == reprinted(text)


def test_bytes_in_a_string_are_kept():
    assert 'c"\\F6\\C3\\B6"' in reprinted(b'@s = global [3 x i8] c"\xf6\xc3\xb6"')


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_explained(encoding):
    with pytest.raises(treadle.ParseError, match="must be saved as UTF-8"):
        treadle.parse("@x = global i8 0\n".encode(encoding))


def test_an_error_shows_its_line_and_a_caret():
    with pytest.raises(treadle.ParseError) as caught:
        treadle.parse("define void @f(i32 %a) {\n  %b = add i64 %a, 1\n  ret void\n}\n", "a.ll")
    assert str(caught.value) == "a.ll:2:16: error: %a is of type i32, not i64\n  %b = add i64 %a, 1\n               ^"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@x = global ptr @y", ":1:17: error: @y is never defined"),
        ("@x = global i8 0\n@x = global i8 1", ":2:1: error: @x is defined twice"),
        ('@x = global [1 x i8] c"a', "never closed"),
        ("@x = global [2 x i8] [i8 1]", "has 2 members, not 1"),
        ("@x = global float 0x3FB999999999999A", "cannot hold"),
        ("define void @f() {\n  ret void", "found the end of the file"),
        ("define void @f() {\n  %x = store i8 0, ptr null\n  ret void\n}", "cannot have a name"),
        ('@g = global i8 0, code_model "huge"', "tiny, small"),
        ("%t = type { [1 x %t] }", "holds itself"),
        ("%t = type { %t }\n@g = global ptr getelementptr (%t, ptr @g, i32 1)", "holds itself"),
        ("!0 = !DILocation(line: 1)", "needs the field 'scope'"),
        ('target datalayout = "e-i64:63"', "malformed part, 'i64:63'"),
        (
            "@y = global i8 0\n@x = global i64 udiv (i64 ptrtoint (ptr @y to i64), i64 3)",
            "'udiv', which LLVM has removed",
        ),
        ("@x = global " + "[1 x " * 5000 + "i8" + "]" * 5000 + " undef", "limit of 128"),
        ("".join(f"%t{n} = type {{ %t{n + 1} }}\n" for n in range(5000)) + "%t5000 = type {}", "limit of 128"),
        ("@x = global i9000000 0", "limit of 8388608 bits"),
        ("@x = global i32", "found the end of the file"),
        ("@x = global { i32 }", "found the end of the file"),
        ("@x = global ptr no_cfi null", "a name such as @f"),
        ('@x = global i8 0, gc "a"', "a property that @x can have"),
        ("@x = global i8 0\n@y = alias i8, ptr @x, align 4", "a property that @y can have"),
        ('declare void @f() code_model "small"', "found 'code_model'"),
        ("declare thread_local void @f()", "cannot be thread_local"),
        ("define void @f() prefix i8 1 prefix i8 2 { ret void }", "found 'prefix'"),
        ("declare cc9999 void @f()", "at most 10 bits"),
        ("declare void @f(ptr initializes((1)))", "as in initializes"),
        ("declare void @f(float nofpclass(1024))", "as in nofpclass"),
        ("@x = global ptr getelementptr inrange(1) (i8, ptr @x, i64 1)", "as in inrange"),
        ("!a = !{!0}\n!0 = !DIExpression(!0)", "only operations and unsigned numbers"),
        ("!a = !{!DIExpression(DW_OP_constu, 18446744073709551616)}", "only operations and unsigned numbers"),
        ("!a = !{!0}\n!0 = !DIArgList(!0)", "holds only values"),
        ("!a = !{!DIArgList(i32 1)}", "only in a function"),
        ("define void @f(i8 %x) { ret void, !a !{!DIArgList(i8 %x)} }", "cannot hold a local value"),
        ('!a = !{!{ptr asm "", ""}}', "inline assembly as a value"),
    ],
    ids=lambda text: text[:30],
)
def test_errors(text, message):
    with pytest.raises(treadle.TreadleError, match=message):
        treadle.parse(text)


def test_rare_spellings_mean_what_they_do_to_llvm():
    text = """
@0 = global i32 0
@01 = global ptr @00
declare range(i32 u0x10, s0x7F) i32 @f() #00
declare void @g(ptr captures(ret : address), ptr initializes((u0x0, 4)))
define i32 @h(i32 %00) {
01:
  %02 = add i32 %0, 1
  br label %003, !llvm.loop !00
3:
  ret i32 %2
}
attributes #0 = { memory(argmem : read, inaccessiblemem :write) }
!0 = distinct !{!000}
"""
    assert oracles.llvm_print(treadle.to_text(treadle.parse(text))) == oracles.llvm_print(text)


def test_a_retired_intrinsic_leaves_no_declaration():
    text = (
        "declare i32 @llvm.ctlz.i32(i32)\ndefine i32 @f(i32 %x) {\n%n = call i32 @llvm.ctlz.i32(i32 %x)\nret i32 %n\n}"
    )
    assert [each.name for each in treadle.parse(text).functions()] == ["f", "llvm.ctlz.i32"]


def test_the_vectoriser_s_hints_of_llvm_3_get_today_s_names():
    hints = '!0 = metadata !{metadata !"llvm.vectorizer.unroll", i32 2}\n'
    hints += '!1 = metadata !{metadata !"llvm.vectorizer.width", i32 4}\n!hints = !{!0, !1}'
    printed = treadle.to_text(treadle.parse(hints))
    assert '"llvm.loop.interleave.count", i32 2' in printed and '"llvm.loop.vectorize.width", i32 4' in printed
