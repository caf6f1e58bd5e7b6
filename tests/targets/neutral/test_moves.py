"""What changes besides builtins when a kernel moves to another vendor, and what is refused."""

import numpy as np
import pytest

import treadle
from support.oracles import clang_cuda, clang_opencl, llvm_print, run, tool
from support.rocm import machine_code

CUDA = """
#include "prelude.h"
struct Pair { float scale; int bias[3]; };
__device__ int table[4] = {5, 6, 7, 8};
__constant__ int offset = 100;
extern __shared__ int tile[];
__attribute__((noinline)) __device__ int mirrored(Pair pair, int i) {
  pair.bias[1] += tile[blockDim.x - 1 - i];
  return pair.bias[i % 3];
}
extern "C" __device__ int __nv_popc(int);
extern "C" __device__ float __nv_ll2float_rd(long long), __nv_erff(float), __nv_fmodf(float, float);
extern "C" __global__ void k(Pair pair, int *out, float *reals) {
  int i = threadIdx.x;
  tile[i] = i * table[i % 4];
  int odd = __nvvm_bar0_popc(i & 1);
  out[i] = mirrored(pair, i) + pair.bias[1] + odd + offset + __nv_popc(i);
  reals[i] = __nv_erff(pair.scale * i) + __nv_fmodf(1e9f, i + 1);
  ROUNDED
}
"""


@pytest.mark.parametrize("level", [0, 3])
def test_cuda_s_memories_and_libdevice_reach_opencl(level):
    tool("poclcc")
    text = clang_cuda(CUDA.replace("ROUNDED", "reals[40 + i] = __nv_ll2float_rd((1LL << 40) - i);"), "-O0")
    pair, results = np.array((0.03, [1, 2, 3]), "f4,3i4")[()], []
    for code, device, more in ((text, "sim", []), (treadle.compile(text, "spirv64", opt_level=level), "opencl", [160])):
        results.append((np.zeros(40, "i4"), np.zeros(80, "f4")))
        treadle.Kernel(code, device=device).launch(1, 40, pair, *results[-1], *map(treadle.Local, more), shared=160)
    np.testing.assert_array_equal(results[1][0], results[0][0])
    np.testing.assert_allclose(results[1][1][:40], results[0][1][:40], 1e-6)
    np.testing.assert_array_equal(results[1][1][40:], [2.0**40] + [2.0**40 - 2**16] * 39)


@pytest.mark.parametrize("level", [0, 3])
def test_cuda_s_memories_reach_amdgpu(level):
    program = treadle.compile(clang_cuda(CUDA.replace("ROUNDED", ""), "-O0"), "gfx1100", opt_level=level)
    assert "byref(" in program.text and "__ocml_fmod_f32" in program.text and "s_barrier" in machine_code(program)


PRINTS = """
#include "prelude.h"
extern "C" __device__ int printf(const char *, ...);
extern "C" __global__ void k(int n) { printf("%d %lld %.2f %c%%\\n", n, -1LL << 40, n * 0.5f, 'a'); }
"""


def test_printing_moves(capfd):
    tool("poclcc")
    text = clang_cuda(PRINTS, "-O1")
    treadle.Kernel(text, device="opencl").launch(1, 1, 7)
    assert capfd.readouterr().out == f"7 {-1 << 40} 3.50 a%\n"
    assert "__ockl_printf_append_args" in machine_code(treadle.compile(text, "gfx90a"))


def test_a_structure_keeps_its_layout():
    """SPIR aligns an i128 to 8 bytes and NVPTX to 16, and the byte offset must still find the field."""
    text = """target triple = "spir64"
    define spir_kernel void @k(ptr addrspace(1) %p) {
      %field = getelementptr {i8, i128, i32}, ptr addrspace(1) %p, i64 1, i32 2
      store i32 7, ptr addrspace(1) %field
      ret void
    }"""
    out = np.zeros(32, "i4")
    treadle.Kernel(treadle.compile(text, "sm_90"), device="sim").launch(1, 1, out)
    assert np.flatnonzero(out).tolist() == [(32 + 24) // 4]


def test_a_kernel_may_call_a_kernel_and_require_its_size():
    text = """target triple = "spir64"
    define spir_kernel void @inner(ptr addrspace(1) %p, ptr addrspace(3) %tile) {
      store i32 7, ptr addrspace(3) %tile
      %v = load i32, ptr addrspace(3) %tile
      store i32 %v, ptr addrspace(1) %p
      ret void
    }
    define spir_kernel void @k(ptr addrspace(1) %p, ptr addrspace(3) %tile) !reqd_work_group_size !0 {
      call spir_kernel void @inner(ptr addrspace(1) %p, ptr addrspace(3) %tile)
      ret void
    }
    !0 = !{i32 1, i32 1, i32 1}"""
    out, program = np.zeros(1, "i4"), treadle.compile(text, "sm_90")
    treadle.Kernel(program, "k", "sim").launch(1, 1, out, treadle.Local(4))
    assert out[0] == 7 and ".reqntid 1, 1, 1" in program.text
    assert '"amdgpu-flat-work-group-size"="1,1"' in llvm_print(treadle.compile(text, "gfx90a").data)
    with pytest.raises(treadle.LaunchError, match=r"requires a block of \(1, 1, 1\)"):
        treadle.Kernel(text, "k", "sim").launch(1, 2, out, treadle.Local(4))
    with pytest.raises(treadle.LaunchError, match="argument 2 is a __local pointer"):
        treadle.Kernel(text, "k", "sim").launch(1, 1, out, out)


@pytest.mark.parametrize("as_spirv", [False, True])
def test_the_simulator_reports_the_line_of_an_opencl_race(as_spirv):
    source = "kernel void k(global int *out, local int *tile) {\n  tile[get_local_id(0)] = 1;\n  *out = tile[0];\n}"
    code = clang_opencl(source, "-O0", "-gline-tables-only")
    kernel = treadle.Kernel(treadle.compile(code, "spirv64", opt_level=0) if as_spirv else code, device="sim")
    with pytest.raises(treadle.KernelFault, match=r"<stdin>:[23]") as caught:
        kernel.launch(1, 64, np.zeros(1, "i4"), treadle.Local(256))
    assert caught.value.kind == "race"


def test_orderings_survive_spirv():
    source = """kernel void k(global atomic_int *p) {
        atomic_store_explicit(p, atomic_load_explicit(p + 1, memory_order_acquire), memory_order_release); }"""
    ptx = treadle.compile(treadle.compile(clang_opencl(source, "-O1"), "spirv64").data, "sm_90").text
    assert "ld.acquire.gpu" in ptx and "st.release.gpu" in ptx


def test_32_bits_move_to_32_bits():
    text, out = (
        clang_opencl("kernel void k(global int *p) { p[get_global_id(0)] = 3; }", target="spir"),
        np.zeros(2, "i4"),
    )
    run("spirv-val", "-", stdin=treadle.compile(text, "spirv32").data)
    treadle.Kernel(text, device="sim").launch(1, 2, out)
    assert out.tolist() == [3, 3]
    for target in ("spirv64", "gfx90a", "x86-64"):
        with pytest.raises(treadle.UnsupportedError, match=f"'spir' cannot be compiled for {target}"):
            treadle.compile(text, target)


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("kernel void k(read_only image2d_t i, global int *p) { *p = get_image_width(i); }", "spirv.Image"),
        ("__attribute__((overloadable)) int mine(int); kernel void k(global int *p) { *p = mine(1); }", "mine has no"),
        ("__attribute__((overloadable)) int sin(int); kernel void k(global int *p) { *p = sin(1); }", "sin is not"),
        ('kernel void k(int n) { printf("%v2d", n); }', "no argument that fits '%v2d'"),
    ],
)
def test_opencl_that_cannot_move_is_named(source, named):
    with pytest.raises(treadle.UnsupportedError, match=named):
        treadle.compile(clang_opencl(source, "-O0"), "sm_90")


@pytest.mark.parametrize("target", ["spirv64", "gfx90a"])
@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("*p = (long)malloc(4);", "@malloc has no equal"),
        ('asm volatile("bar.sync 1, 64;");', "treadle.barrier is only supported"),
        ("*p = __nvvm_add_rz_f(*p, 1);", "treadle.rounded.fadd has no equal"),
        ('printf("%s", p);', "cannot print '%s'"),
    ],
)
def test_cuda_that_cannot_move_is_named(body, named, target):
    heads = 'extern "C" __device__ void *malloc(unsigned long); extern "C" __device__ int printf(const char *, ...);'
    text = clang_cuda(f'#include "prelude.h"\n{heads}\n__global__ void k(float *p) {{ {body} }}', "-O1")
    with pytest.raises(treadle.UnsupportedError, match=named):
        treadle.compile(text, target)


DYNAMIC = """target triple = "nvptx64-nvidia-cuda"
@tile = external addrspace(3) global [0 x i32]
define i32 @unrelated(i32 %x) { ret i32 %x }
define void @inner() noinline { store i32 1, ptr addrspacecast (ptr addrspace(3) @tile to ptr)
  ret void }
define void @outer() noinline { call void @inner()
  ret void }
define ptx_kernel void @k() { call void @outer()
  ret void }
"""


def test_only_what_uses_dynamic_shared_memory_is_inlined():
    listing = run("spirv-dis", "-", stdin=treadle.compile(DYNAMIC, "spirv64", opt_level=0).data).decode()
    assert '"unrelated" Export' in listing and "OpFunctionCall" not in listing
    with pytest.raises(treadle.UnsupportedError, match="@p leads to dynamic shared memory"):
        treadle.compile(DYNAMIC + "@p = addrspace(1) global ptr addrspace(3) @tile", "spirv64")


def test_a_texture_is_refused_wherever_its_annotation_says_so():
    text = """target triple = "nvptx64-nvidia-cuda"
    @t = addrspace(1) global i64 0
    !nvvm.annotations = !{!0}
    !0 = !{ptr addrspace(1) @t, !"other", i32 1, !"texture", i32 1}"""
    with pytest.raises(treadle.UnsupportedError, match=r":2:.*@t is or takes a texture"):
        treadle.compile(text, "gfx90a")


def test_opencl_takes_a_null_pointer_and_one_array_twice():
    tool("poclcc")
    kernel = treadle.Kernel(
        clang_opencl("kernel void k(global int *a, global int *b) { *a = b ? *b + 1 : 9; }"), device="opencl"
    )
    array = np.zeros(4, "i4")
    kernel.launch(1, 1, array, None)
    kernel.launch(1, 1, array, array)
    assert array[0] == 10


def bounded_kernel(bound):
    return f'target triple = "nvptx64-nvidia-cuda"\ndefine ptx_kernel void @k() "nvvm.reqntid"="{bound}" {{ ret void }}'


@pytest.mark.parametrize(
    ("target", "expected"),
    [("sm_90", ".reqntid 32, 4"), ("spirv64", "LocalSize 32 4 1"), ("gfx90a", '-work-group-size"="128,128"')],
)
def test_every_target_reads_a_launch_bound_alike(target, expected):
    assert expected in treadle.compile(bounded_kernel("32, 4"), target).text
    for malformed in ("x,4", "1,1,1,1", "9" * 5000):
        with pytest.raises(treadle.UnsupportedError, match=r'<input>:2:\d+: error: @k has a malformed "nvvm.reqntid"'):
            treadle.compile(bounded_kernel(malformed), target)


def test_a_downgrade_refuses_a_malformed_launch_bound():
    with pytest.raises(treadle.UnsupportedError, match=r'@k has a malformed "nvvm\.reqntid"'):
        treadle.to_text(treadle.parse(bounded_kernel("x,4")), llvm=19)
