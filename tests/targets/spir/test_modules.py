"""What a written module declares, and what is refused."""

import re

import numpy as np
import pytest

import treadle
from support import oracles
from support.cases import OPENCL
from support.spirv import TRIPLE, declared, listing, opencl_ir, peer_read, written
from treadle.formats.spirv.reader import read_spirv

KERNELS = [folder for folder in OPENCL if (folder / "kernel.cl").exists()]


def kernel(body, parameters="ptr addrspace(1) %p", before=""):
    return f"{before}\ndefine spir_kernel void @k({parameters}) {{\n{body}\nret void\n}}\n"


def needs(text):
    return " ".join(re.findall(r'(?:Version: |OpCapability |OpExtension ")([\w.]+)', text))


@pytest.mark.parametrize("folder", KERNELS, ids=lambda folder: folder.name)
def test_kernels_of_each_era_and_level_are_valid(folder):
    for name, level in (("typed.ll", 0), ("O3.ll", 0), ("O0.ll", 3)):
        data = written((folder / name).read_text(), level)
        assert treadle.parse(data).function(folder.name).is_kernel
    assert peer_read(data).function(folder.name).is_kernel


FADD = "%r = atomicrmw fadd ptr addrspace(1) %p, float 1.0 monotonic"
NSW = "%a = load i32, ptr addrspace(1) %p\n%b = add nsw i32 %a, 1\nstore i32 %b, ptr addrspace(1) %p"
DOT = "%r = call i32 @_Z20dot_4x8packed_ss_intjj(i32 1, i32 2)", "", "declare i32 @_Z20dot_4x8packed_ss_intjj(i32, i32)"
BROADCAST = "declare i32 @_Z31sub_group_non_uniform_broadcastij(i32, i32)"
PRINTF = "%r = call i32 (ptr addrspace(1), ...) @printf(ptr addrspace(1) %p)"


@pytest.mark.parametrize(
    ("source", "features", "expected"),
    [
        (kernel("", ""), [], "1.0 Addresses Kernel"),
        ("define spir_func void @f() {\nret void\n}", [], "1.0 Addresses Linkage Kernel"),
        (kernel(NSW), [], "1.0 Addresses Kernel"),
        (
            kernel(NSW),
            ["+SPV_KHR_no_integer_wrap_decoration"],
            "1.0 Addresses Kernel SPV_KHR_no_integer_wrap_decoration",
        ),
        (
            kernel("store <8 x double> zeroinitializer, ptr addrspace(1) %p"),
            [],
            "1.0 Addresses Kernel Vector16 Float64",
        ),
        (kernel("%q = getelementptr half, ptr addrspace(1) %p, i32 1"), [], "1.0 Addresses Kernel Float16Buffer"),
        (kernel("%h = fneg half %x", "half %x"), [], "1.0 Addresses Kernel Float16Buffer Float16"),
        (
            kernel("%r = atomicrmw add ptr addrspace(1) %p, i64 1 monotonic"),
            [],
            "1.0 Addresses Kernel Int64 Int64Atomics",
        ),
        (kernel(FADD), [], "1.0 Addresses Kernel"),
        (
            kernel(FADD),
            ["+SPV_EXT_shader_atomic_float_add"],
            "1.0 Addresses Kernel AtomicFloat32AddEXT SPV_EXT_shader_atomic_float_add",
        ),
        (kernel(*DOT), [], "1.6 Addresses Kernel DotProductInput4x8BitPacked DotProduct"),
        (
            kernel(*DOT),
            ["+SPV_KHR_integer_dot_product"],
            "1.0 Addresses Kernel DotProductInput4x8BitPacked DotProduct SPV_KHR_integer_dot_product",
        ),
        (
            kernel("%r = call i32 @_Z31sub_group_non_uniform_broadcastij(i32 1, i32 2)", "", BROADCAST),
            [],
            "1.3 Addresses Kernel GroupNonUniformBallot",
        ),
        (
            kernel("%r = call i32 @_Z31sub_group_non_uniform_broadcastij(i32 1, i32 %n)", "i32 %n", BROADCAST),
            [],
            "1.5 Addresses Kernel GroupNonUniformBallot",
        ),
    ],
)
def test_a_module_declares_just_what_it_needs(source, features, expected):
    assert needs(listing(source, features=features)) == expected


@pytest.mark.parametrize(
    ("source", "features", "message"),
    [
        (kernel(*DOT), ["+spirv1.5"], "needs SPIR-V 1.6 or the extension SPV_KHR_integer_dot_product"),
        (kernel(PRINTF, before="declare i32 @printf(ptr addrspace(1), ...)"), [], "SPV_EXT_relaxed_printf"),
        (kernel("call void %f()", "ptr %f"), [], "an indirect call"),
        (kernel("store ptr @k, ptr addrspace(1) %p"), [], "the address of @k"),
        (kernel('call void asm sideeffect "nop", ""()'), [], "inline assembly"),
        (kernel('call void asm sideeffect "", "q"(i128 %x)', "i128 %x"), [], "i128"),
        (kernel("br label %l\nl:\n%s = alloca i8\nstore ptr %s, ptr addrspace(1) %p\nbr label %l\nend:"), [], "again"),
        (kernel("%s = alloca i32, i32 %n", "i32 %n"), [], "an alloca whose size"),
        (kernel("call void @llvm.trap()"), [], "llvm.trap"),
        (kernel("%x = load fp128, ptr addrspace(1) %p"), [], "fp128"),
        (kernel("store i32 1, ptr addrspace(9) %p", "ptr addrspace(9) %p"), [], "the address space 9"),
        (
            kernel("%q = addrspacecast ptr addrspace(2) %p to ptr addrspace(4)", "ptr addrspace(2) %p"),
            [],
            "constant address",
        ),
        (kernel('fence syncscope("cluster") acquire'), [], "cluster"),
        (kernel("store i32 1, ptr @g", before="@g = global i32 0"), [], "@g, a variable in the private"),
        ("@g = addrspace(1) global ptr addrspace(1) @g", [], "@g, whose initialiser leads back"),
        (
            kernel("%r = call i32 @__spirv_IsNan(i32 1)", before="declare i32 @__spirv_IsNan(i32)"),
            [],
            "OpIsNan as a call",
        ),
    ],
)
def test_refusals_have_a_name_and_a_place(source, features, message):
    with pytest.raises(treadle.UnsupportedError, match=re.escape(message)) as caught:
        written(source, features=features)
    assert caught.value.place.line > 1


def test_blocks_come_in_the_order_of_dominance():
    body = """br label %first
    last:
      store i32 %x, ptr addrspace(1) %p
      ret void
    dead:
      br label %last
    first:
      %x = load i32, ptr addrspace(1) %p
      %late = alloca i32
      br i1 true, label %last, label %last
    end:"""
    assert re.findall(r"%(\w+) = Op(?:Label|Variable)", listing(kernel(body)))[1:] == ["late", "first", "last"]


def test_pointers_get_the_types_of_their_uses():
    text = listing(kernel("%q = getelementptr float, ptr addrspace(1) %p, i32 1\nstore float 1.0, ptr addrspace(1) %q"))
    assert "OpBitcast" not in text and "Int8" not in text


def test_a_kernel_that_is_called_stays_an_entry_point():
    source = "kernel void a(global int *p) { *p = 1; } kernel void b(global int *p) { a(p + 1); }"
    module = treadle.parse(written(opencl_ir(source, "-O0", version=14)))
    assert [function.name for function in module.definitions() if function.is_kernel] == ["a", "b"]


def test_contraction_is_off_unless_the_ir_allows_it():
    body = "%a = load float, ptr addrspace(1) %p\n%m = fmul FLAG float %a, %a\n%s = fadd FLAG float %m, %a"
    assert "ContractionOff" in listing(kernel(body.replace("FLAG", "")))
    assert "ContractionOff" not in listing(kernel(body.replace("FLAG", "contract")))
    assert "ContractionOff" not in listing(kernel(body.replace("FLAG", "")), fma=True)


DESCRIBED = """
__attribute__((reqd_work_group_size(8, 4, 1), vec_type_hint(float4), intel_reqd_sub_group_size(16)))
kernel void k(global float *restrict p, int n) {
#pragma nounroll
  for (int i = 0; i < n; i++)
    p[i] += 1;
}"""


def test_modes_hints_and_lines_come_back():
    data = written(opencl_ir(DESCRIBED, "-O1", "-gline-tables-only", "-Xclang", "-main-file-name", "-Xclang", "a.cl"))
    for module in (treadle.parse(data), peer_read(data)):
        text = treadle.to_text(module)
        assert "!reqd_work_group_size" in text and "!{i32 8, i32 4, i32 1}" in text and "!{i32 16}" in text
        assert "<4 x float>" in text and "llvm.loop.unroll.disable" in text and "noalias" in text
    stores = [
        inst for inst in treadle.parse(data).function("k").instructions() if inst.align and inst.type.name == "void"
    ]
    assert [inst.loc.user_place().line for inst in stores] == [6]


HANDLES = """
constant sampler_t fixed = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
float4 get(read_only image2d_t image, sampler_t how) { return read_imagef(image, how, (float2)(1, 2)); }
kernel void k(read_only image2d_t from, write_only image3d_t to, sampler_t how,
              global int *g, local int *l, read_only pipe int p) {
  write_imagef(to, (int4)(1), get(from, how) + get(from, fixed));
  event_t events[2] = {async_work_group_copy(l, g, 4, 0), async_work_group_copy(l + 4, g, 4, 0)};
  wait_group_events(2, events);
  commit_read_pipe(p, reserve_read_pipe(p, 2));
}"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_handles_that_old_ir_has_as_pointers(level):
    old, new = (read_spirv(written(opencl_ir(HANDLES, level, version=version)), "a.spv") for version in (14, 22))
    assert declared(old) == declared(new) and not any("__spirv" in name for name in declared(old))
    assert str(old.function("k").value_type) == str(new.function("k").value_type)


def test_builtin_variables_and_specialisation_constants():
    before = """@__spirv_BuiltInGlobalSize = external addrspace(1) constant <3 x i64>
    declare i32 @_Z20__spirv_SpecConstantii(i32, i32)"""
    body = """%y = load i64, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @__spirv_BuiltInGlobalSize, i64 8)
    store i64 %y, ptr addrspace(1) %p
    %c = call i32 @_Z20__spirv_SpecConstantii(i32 7, i32 40)
    store i32 %c, ptr addrspace(1) %p"""
    text = treadle.to_text(peer_read(written(kernel(body, before=before)), "--spec-const=7:i32:41"))
    assert "@_Z15get_global_sizej(i32 1)" in text and "store i32 41" in text


def test_a_cast_keeps_its_stated_rounding():
    source = kernel("%r = fptosi float %x to i32, !spirv.Decorations !{!{i32 39, i32 2}, !{i32 28}}", "float %x")
    assert declared(peer_read(written(source))) == {"_Z19convert_int_sat_rtpf"}


def test_32_bit_modules():
    source = TRIPLE.replace("64", "") + kernel("%c = icmp eq ptr addrspace(1) %p, null")
    assert "Physical32" in listing(source) and "Int64" not in listing(source)


@pytest.mark.parametrize(
    ("declaration", "use"),
    [("declare i32 @0()", "call i32 @0()"), ("@0 = external addrspace(1) global i32", "load i32, ptr addrspace(1) @0")],
)
def test_what_has_no_name_cannot_be_imported(declaration, use):
    with pytest.raises(treadle.UnsupportedError, match="a declaration without a name"):
        written(kernel(f"%r = {use}\nstore i32 %r, ptr addrspace(1) %p", before=declaration))


@pytest.mark.parametrize(
    ("triple", "bits"), [("spirv64v1.2", 64), ("spirv32v1.2", 32), ("spirv", 64), ("spirv1.2", 64)]
)
def test_a_triple_may_name_a_version_or_no_width(triple, bits):
    text = f"""target triple = "{triple}-unknown-unknown"
    define spir_kernel void @k(ptr addrspace(1) %p, i32 %x) {{
      %y = add nsw i32 %x, 1
      store i32 %y, ptr addrspace(1) %p
      ret void
    }}"""
    program = treadle.compile(text, f"spirv{bits}")
    oracles.run("spirv-val", "--target-env", "spv1.2" if "1.2" in triple else "spv1.6", "-", stdin=program.data)
    for source in (text, program, treadle.compile(text, "sm_80")):
        out = np.zeros(1, np.int32)
        treadle.Kernel(source, device="sim").launch(1, 1, out, 6)
        assert out == 7
    with pytest.raises(treadle.UnsupportedError, match="Vulkan"):
        treadle.compile(text.replace("-unknown-unknown", "-unknown-vulkan1.3"), f"spirv{bits}")
