"""Address-space inference."""

from support.optimising import bodies, gpu, optimised

PRELUDE = """
target datalayout = "e-p3:32:32"
@tile = addrspace(3) global [8 x i32] undef
declare void @use(ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
"""


def inferred(body):
    head = "define void @f(ptr addrspace(1) %g, ptr addrspace(3) %s, ptr %p, i64 %i, i1 %c) {\nentry:\n"
    casts = "%fg = addrspacecast ptr addrspace(1) %g to ptr\n%fs = addrspacecast ptr addrspace(3) %s to ptr\n"
    text = f"{PRELUDE}{head}{casts}{body.replace('; ', chr(10))}\nret void\n}}"
    return bodies(optimised(text, "infer-address-spaces dce", gpu()))["f"]


def test_a_loop_carries_one_pointer_in_its_space():
    body = inferred(
        "br label %l; l:; %at = phi ptr [%fg, %entry], [%next, %l]; store ptr %at, ptr %at; "
        "%next = getelementptr i32, ptr %at, i64 1; br i1 %c, label %l, label %e; e:"
    )
    assert body.count("phi") == body.count("phi ptr addrspace(1)") == body.count("getelementptr") == 1
    assert "store ptr %" in body and ", ptr addrspace(1) %at" in body


def test_constant_expressions_and_selects():
    body = inferred(
        "%a = select i1 %c, ptr %fs, ptr getelementptr (i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i8 2); "
        "%b = getelementptr nusw i32, ptr %a, i64 %i; %v = atomicrmw add ptr %b, i32 1 monotonic"
    )
    assert "addrspacecast" not in body and "atomicrmw add ptr addrspace(3)" in body and "nusw" not in body


def test_a_pointer_into_either_of_two_spaces_stays_flat():
    for other in ("%fs", "%p", "null"):
        assert "store i32 0, ptr %a" in inferred(f"%a = select i1 %c, ptr %fg, ptr {other}; store i32 0, ptr %a")


def test_memory_intrinsics_are_declared_anew():
    body = inferred("call void @llvm.memcpy.p0.p0.i64(ptr %fs, ptr %fg, i64 %i, i1 false)")
    assert "@llvm.memcpy.p3.p1.i64(ptr addrspace(3) %s, ptr addrspace(1) %g" in body


def test_the_target_assumes_spaces_and_refuses_accesses():
    text = """
define ptx_kernel void @f(ptr %p, ptr addrspace(42) %odd) {
  %q = addrspacecast ptr addrspace(42) %odd to ptr
  store i32 0, ptr %p
  store ptr %p, ptr %q
  ret void
}
"""
    body = optimised(text, "infer-address-spaces", gpu())
    assert "store i32 0, ptr addrspace(1)" in body and "store ptr %p, ptr %q" in body
