"""What sroa, gvn, licm and dse do to memory, and what they must leave."""

import pytest

from support.optimising import bodies, gpu, optimised

DECLARATIONS = """
@shared = addrspace(3) global [4 x i32] undef
@dynamic = external addrspace(3) global [0 x i32]
@dynamic.too = external addrspace(3) global [0 x i32]
@table = private constant [4 x i32] [i32 1, i32 2, i32 3, i32 4], align 4
declare void @unknown(ptr)
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.lifetime.start.p0(ptr)
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!11 = !{!1, !1, i64 0}
!12 = !{!2, !2, i64 0}
!13 = !{!3, !3, i64 0}
"""
PARAMETERS = "ptr %p, ptr %q, ptr noalias %only, ptr addrspace(1) %g, ptr addrspace(3) %s, i32 %x, i1 %c"
BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"


def after(passes, body, layout=""):
    text = f'target datalayout = "{layout}"\ndefine i32 @f({PARAMETERS}) {{\n{body.replace("; ", chr(10))}\n}}'
    return bodies(optimised(text + DECLARATIONS, passes, gpu()))["f"]


@pytest.mark.parametrize(
    ("address", "between", "is_reused"),
    [
        ("ptr %p", "store i32 0, ptr %q", False),
        ("ptr %p", "store i32 0, ptr %only", True),
        ("ptr %p", "store float 0.0, ptr %q, !tbaa !13", True),
        ("ptr %p", "store float 0.0, ptr %p, !tbaa !13; store i8 0, ptr %q", False),
        ("ptr %p", "store i8 0, ptr %q, !tbaa !11", False),
        ("ptr %p", "%n = getelementptr i8, ptr %p, i64 4; store i32 0, ptr %n", True),
        ("ptr %p", "%n = getelementptr i8, ptr %p, i64 -3; store i32 0, ptr %n", False),
        ("ptr %p", "%n = getelementptr i32, ptr %p, i32 %x; store i32 0, ptr %n", False),
        ("ptr %p", "%n = select i1 %c, ptr %only, ptr %q; store i32 0, ptr %n", False),
        ("ptr %p", "fence acquire", False),
        ("ptr %p", "%n = load atomic i32, ptr %only acquire, align 4", False),
        ("ptr %p", "call void @llvm.memcpy.p0.p0.i64(ptr %only, ptr %p, i64 8, i1 false)", True),
        ("ptr %only", BARRIER, False),
        ("ptr %local", "call void @unknown(ptr %q)", True),
        ("ptr %local", "store ptr %local, ptr %p; call void @unknown(ptr %q)", False),
        ("ptr addrspace(1) %g", "store i32 0, ptr addrspace(3) %s", True),
        ("ptr addrspace(3) @shared", "store i32 0, ptr addrspace(3) @dynamic", True),
        ("ptr addrspace(3) @dynamic.too", "store i32 0, ptr addrspace(3) @dynamic", False),
        ("ptr %p", "br i1 %c, label %t, label %e; t:; store i32 0, ptr %q; br label %e; e:", False),
        ("ptr %p", "br i1 %c, label %t, label %e; t:; store i32 0, ptr %only; br label %e; e:", True),
    ],
)
def test_a_load_is_reused_unless_it_may_have_changed(address, between, is_reused):
    load = f"load i32, {address}, !tbaa !12"
    body = after("gvn", f"%local = alloca i32; %a = {load}; {between}; %b = {load}; %r = sub i32 %a, %b; ret i32 %r")
    assert ("%b =" not in body) == is_reused


def test_a_store_later_in_a_loop_reaches_its_load():
    loop = "br label %l; l:; %b = load i32, ptr %p; store i32 %x, ptr %q; br i1 %c, label %l, label %e; e:; ret i32 %b"
    assert "%b = load" in after("gvn", f"store i32 1, ptr %p; {loop}")
    assert "ret i32 1" in after("gvn", f"store i32 1, ptr %p; {loop.replace('%q', '%only')}")


def test_volatile_accesses_all_stay():
    twice = "store volatile i32 1, ptr %a; %u{0} = load volatile i32, ptr %a"
    assert after("O3", f"%a = alloca i32; {twice.format(1)}; {twice.format(2)}; ret i32 0").count("volatile") == 4


def test_merged_instructions_keep_only_shared_promises():
    body = after(
        "gvn",
        "%a = load i32, ptr %p, !range !{i32 0, i32 9}; %b = load i32, ptr %p; %d = add nuw nsw i32 %a, %x; "
        "%e = add nsw i32 %x, %b; %r = xor i32 %d, %e; ret i32 %r",
    )
    assert "range" not in body and "%d = add nsw i32" in body and "%e" not in body


@pytest.mark.parametrize(
    ("header", "guarded", "is_hoisted"),
    [
        ("%v = load i32, ptr %p", "store i32 %v, ptr %only", True),
        ("%v = load i32, ptr %p", "store i32 %v, ptr %q", False),
        ("%v = load i32, ptr addrspace(3) @shared", BARRIER, False),
        ("", "%v = load i32, ptr %p", False),
        ("", "%v = load i32, ptr addrspace(3) @shared", False),
        ("", "%v = load i32, ptr @table", True),
        ("", "%v = mul nsw i32 %x, %x", True),
        ("", "%v = udiv i32 1, %x", False),
        ("%v = udiv i32 1, %x", "", True),
        ("call void @unknown(ptr null); %v = udiv i32 1, %x", "", False),
    ],
)
def test_hoisting(header, guarded, is_hoisted):
    body = after(
        "licm", f"br label %l; l:; {header}; br i1 %c, label %b, label %e; b:; {guarded}; br label %l; e:; ret i32 0"
    )
    assert (body.index("%v =") < body.index("l:")) == is_hoisted


@pytest.mark.parametrize(
    ("between", "is_dead"),
    [
        ("%v = load i32, ptr %only", True),
        ("%v = load i32, ptr %q", False),
        ("call void @unknown(ptr null)", False),
        ("store atomic i32 1, ptr %only release, align 4", False),
        (BARRIER, False),
    ],
)
def test_overwritten_stores(between, is_dead):
    assert ("i32 7" not in after("dse", f"store i32 7, ptr %p; {between}; store i64 8, ptr %p; ret i32 0")) == is_dead


def test_an_array_that_is_never_read_goes():
    body = "%a = alloca [9 x i32]; %e = getelementptr i32, ptr %a, i32 %x; store i32 1, ptr %e; ret i32 0"
    assert after("O3", body) == "  ret i32 0\n"


@pytest.mark.parametrize(("layout", "want"), [("e", 0x3344), ("E", 0x1122)])
def test_a_punned_slice_follows_the_byte_order(layout, want):
    body = "%a = alloca i32; store i32 u0x11223344, ptr %a; %h = load i16, ptr %a; %r = zext i16 %h to i32; ret i32 %r"
    assert after("sroa instcombine", body, layout) == f"  ret i32 {want}\n"


@pytest.mark.parametrize(
    "body",
    [
        "%a = alloca {i32, i32}, addrspace(5); %f = addrspacecast ptr addrspace(5) %a to ptr; "
        "%m = getelementptr i8, ptr %f, i64 4; store i32 %x, ptr %m; %r = load i32, ptr %m",
        "%a = alloca <4 x i32>; store <4 x i32> zeroinitializer, ptr %a; %m = getelementptr i32, ptr %a, i64 2; "
        "store i32 %x, ptr %m; %v = load <4 x i32>, ptr %a; %r = extractelement <4 x i32> %v, i32 2",
        "%a = alloca i32; %b = alloca ptr; store ptr %a, ptr %b; %l = load ptr, ptr %b; store i32 %x, ptr %l; "
        "%r = load i32, ptr %a",
        "%a = alloca i32; %b = alloca i32; store i32 %x, ptr %a; store i32 %x, ptr %b; "
        "%m = select i1 %c, ptr %a, ptr %b; %r = load i32, ptr %m",
        "%a = alloca i64; store i64 -1, ptr %a; %m = getelementptr i8, ptr %a, i64 4; store i32 %x, ptr %m; "
        "store i32 3, ptr %a; %w = load i64, ptr %a; %h = lshr i64 %w, 32; %r = trunc i64 %h to i32",
    ],
)
def test_a_value_comes_back_out_of_its_alloca(body):
    """It is frozen if it shared an integer with other bytes, which its poison would have spoilt."""
    wanted = "  %r = freeze i32 %x\n  ret i32 %r\n" if "alloca i64" in body else "  ret i32 %x\n"
    assert after("sroa instcombine", f"{body}; ret i32 %r") == wanted


def test_a_copy_of_a_table_is_the_table_unless_it_is_written():
    body = (
        "%a = alloca [4 x i32]; call void @llvm.lifetime.start.p0(ptr %a); "
        "call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr @table, i64 16, i1 false); "
        "%e = getelementptr i32, ptr %a, i32 %x; {}; %r = load i32, ptr %e; ret i32 %r"
    )
    assert "alloca" not in after("sroa", body.format(""))
    assert "alloca" in after("sroa", body.format("store i32 0, ptr %a"))
