"""CUDA C++ as an input, with a real clang and NVIDIA's wheels. nvcc gives the second opinion."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import treadle
from support.oracles import assemble, cuda_home, nvcc_ptx, run, tool
from treadle.cli.main import main

pytestmark = pytest.mark.slow
FILL = '#include "value.h"\n__global__ void fill(int* p) { p[threadIdx.x] = VALUE + MORE; }\n'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_CLANG", tool("clang-22"))
    tool("ptxas")
    monkeypatch.setenv("CUDA_HOME", str(cuda_home()))
    monkeypatch.chdir(tmp_path)
    Path("my headers").mkdir()
    Path("my headers/value.h").write_text("#define VALUE 40\n")
    Path("fill.cu").write_text(FILL)


def filled(source, **options):
    out = np.zeros(1, np.int32)
    treadle.Kernel(source, "fill", "sim", **options).launch(1, 1, out)
    return out[0]


def test_options_reach_clang_and_the_cache_sees_a_changed_header(monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_DIR", "cache")
    options = {"include_dirs": ["my headers"], "defines": {"MORE": "__cplusplus/100%100"}, "std": "c++20"}
    program = treadle.compile("fill.cu", "sm_90", cache=True, **options)
    assert filled(program) == 60 and ".loc" not in program.text
    assert treadle.compile("fill.cu", "sm_90", cache=True, **options).data == program.data
    assert len(list(Path("cache").glob("?" * 64))) == 1
    Path("my headers/value.h").write_text("#define VALUE 50\n")
    assert filled(treadle.compile("fill.cu", "sm_90", cache=True, **options)) == 70


def test_a_file_as_windows_saves_it_and_with_a_name_like_a_flag():
    Path("-@k.cu").write_bytes(b"\xef\xbb\xbf" + FILL.replace("\n", "\r\n").encode())
    assert filled("-@k.cu", include_dirs="my headers", defines="MORE=2") == 42


MATH = """extern "C" __global__ void k(float* p) {
  p[0] = p[1] * p[2] + p[3]; p[4] = p[5] / p[6]; p[7] = sqrtf(p[8]); p[9] = __fmul_rn(p[10], p[11]) + p[12];
#ifdef CALLS
  p[13] = expf(p[14]); p[15] = powf(p[16], p[17]); p[18] = tanf(p[19]); p[20] = log10f(p[21]); p[22] = tanhf(p[23]);
#endif
}"""


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, []),
        ({"fma": False}, ["-fmad=false"]),
        ({"ftz": True, "prec_sqrt": False}, ["-ftz=true", "-prec-sqrt=false"]),
        ({"fast_math": True, "defines": ["CALLS"]}, ["--use_fast_math", "-DCALLS"]),
    ],
)
def test_the_math_options_choose_nvccs_instructions(ours, theirs):
    def chosen(ptx):
        found = re.findall(r"\b(?:fma|div|sqrt|ex2|lg2|sin|cos|tanh)\.\S+", ptx)
        return sorted(found), bool(re.search(r"mul\.rn(\.ftz)?\.f32", ptx))

    Path("k.cu").write_text(MATH)
    assert chosen(treadle.compile("k.cu", "sm_90", **ours).text) == chosen(nvcc_ptx("k.cu", *theirs))


def test_atomics_are_nvccs_unless_the_source_asks_for_more():
    Path("k.cu").write_text("""extern "C" __global__ void k(int* p, float* q, unsigned long long* r) {
      p[1] = atomicAdd(p, 1); p[2] = atomicCAS(p, 1, 2); q[1] = atomicExch(q, 2.f); r[1] = atomicMax(r, 3ull);
      p[3] = atomicAdd_block(p, 1); p[4] = atomicOr_system(p, 1);
    #ifndef __NVCC__
      __atomic_fetch_xor(p, 1, __ATOMIC_SEQ_CST);
    #endif
    }""")

    def atomics(ptx):
        return [set(each.split(".")) - {"relaxed", "global"} for each in re.findall(r"\b(?:atom|fence)\.\S*\w", ptx)]

    *plain, fence, ordered = atomics(treadle.compile("k.cu", "sm_90").text)
    untyped = [[each - {"u32", "s32"} for each in found] for found in (plain, atomics(nvcc_ptx("k.cu")))]
    assert untyped[0] == untyped[1] and fence == {"fence", "sc", "sys"} and "acq_rel" in ordered


def test_the_simulator_names_the_users_lines():
    Path("k.cu").write_text("""__global__ void late(int* p) {
      if (threadIdx.x == 0) atomicAdd(p, 1);
      else p[1] = *p;
    }""")
    with pytest.raises(treadle.KernelFault, match=r"k\.cu:3:\d+: error: .* atomically updates it at \S*k\.cu:2,"):
        treadle.Kernel("k.cu", device="sim").launch(1, 2, np.zeros(2, np.int32))


def test_cooperative_groups_of_several_warps_are_simulated():
    source = """#include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    namespace cg = cooperative_groups;
    __global__ void sums(int* p) {
      auto tile = cg::tiled_partition<64>(cg::this_thread_block());
      p[threadIdx.x] = cg::reduce(tile, p[threadIdx.x], cg::plus<int>());
    }"""
    values = np.arange(128, dtype=np.int32)
    expected = values.reshape(2, 64).sum(axis=1).repeat(64)
    treadle.Kernel(source, device="sim").launch(1, 128, values)
    assert (values == expected).all()


HINTS = """extern "C" __global__ void k(char* c, short* s, float* f, double* d, int4* v) {
  __stcs(c, __ldlu(c + 1)); __stcg(s, __ldca(s + 1)); __stwb(f, __ldlu(f + 1) + 0.5); __stcs(d, __ldca(d + 1));
  __stcg(v, __ldlu(v + 1));
}"""


OVERLOADS = """#include <cmath>
extern "C" __global__ void k(double* out, int n, float x) {
  int t = threadIdx.x;
  double all[] = {
    double(__reduce_add_sync(~0u, t - n)), double(__reduce_add_sync(~0u, short(t - n))),
    double(__reduce_add_sync(~0u, unsigned(t - n))), pow(x, 2), std::pow(x, 20), double(sizeof(pow(x, 2.f))),
    double(__nv_bswap16(n)), double(__nv_bswap32(n)), double(__nv_bswap64(n)), double(min(t - n, 3)),
    double(min(t - n, 3u)), double(max(t - 7ll, -2ll)), double(abs(t - n)), double(__clz(t) + __popc(t) + __brev(t))};
  for (int i = 0; i < 14; i++) out[t * 14 + i] = all[i];
}"""


def test_overloads_give_nvccs_values():
    Path("k.cu").write_text(OVERLOADS)
    ours, theirs = np.zeros((2, 32 * 14))
    treadle.Kernel(treadle.compile("k.cu", "sm_90"), device="sim").launch(1, 32, ours, 1000, 4097.0)
    treadle.Kernel(nvcc_ptx("k.cu"), device="sim").launch(1, 32, theirs, 1000, 4097.0)
    np.testing.assert_array_equal(ours, theirs)
    assert ours[0] == 496 - 32000


def test_cudas_min_bounds_a_loop():
    source = """extern "C" __global__ void k(float* a, int n) {
      float v[8] = {}, sum = 0;
      _Pragma("unroll") for (int i = 0; i < min(n, 8); i++) v[i] = a[i];
      _Pragma("unroll") for (int i = 0; i < 8; i++) sum = sum * 2 + v[i];
      *a = sum;
    }"""
    program, values = treadle.compile(source, "sm_90"), np.ones(8, np.float32)
    treadle.Kernel(program, device="sim").launch(1, 1, values, 3)
    assert values[0] == 128 + 64 + 32 and ".local" not in program.text


@pytest.mark.parametrize(("element", "kind"), [("signed char", "i1"), ("short", "i2"), ("_Float16", "f2")])
def test_a_vector_of_narrow_members_is_one_access(element, kind):
    source = f"""struct alignas(4 * sizeof({element})) V {{ {element} x, y, z, w; }};
    extern "C" __global__ void k(V* a, float* out) {{
      V v = a[threadIdx.x];
      out[threadIdx.x] = v.x + v.w;
      a[threadIdx.x] = V{{v.w, 7, ({element})(v.y - v.z), v.x}};
    }}"""
    program, out = treadle.compile(source, "sm_90"), np.zeros(2, np.float32)
    values = np.array([[-1, 2, 30, -4], [5, -6, 7, 8]], kind)
    treadle.Kernel(program, device="sim").launch(1, 2, values, out)
    assert values.tolist() == [[-4, 7, -28, -1], [8, 7, -13, 5]] and out.tolist() == [-5, 13]
    assert (program.text.count("ld.global"), program.text.count("st.global")) == (1, 2)
    assemble(program.text)


def test_cache_hints_that_clang_lacks_are_nvccs():
    def hints(ptx):
        return re.findall(r"(?:ld|st)\.global\.\w\w\b", ptx)

    Path("k.cu").write_text(HINTS)
    program = treadle.compile("k.cu", "sm_90")
    assert hints(program.text) == hints(nvcc_ptx("k.cu"))
    assemble(program.text)
    arrays = [np.array([1, -2], kind) for kind in "bhfd"] + [np.arange(8, dtype=np.int32)]
    treadle.Kernel(program, device="sim").launch(1, 1, *arrays)
    assert [each[0] for each in arrays[:4]] == [-2, -2, -1.5, -2] and list(arrays[4]) == [4, 5, 6, 7] * 2


def test_host_code_has_what_nvcc_gives_it():
    Path("k.cu").write_text("""#include <algorithm>
    enum { TWO = 2 };
    __host__ __device__ int least(int a) { return min(a, TWO); }
    __global__ void k(int* p) { *p = least(*p); }
    int main() {
      printf("%d %u %g %d ", least(5), max(-1, 1u), min(NAN, 1.5), isfinite(1.f * clock()));
      using namespace std;
      printf("%d", max(3, 4));
    }""")
    assert main(["compile", "k.cu", "-t", "sm_90", "-o", "k.o"]) == 0
    run("g++", "k.o", f"-L{cuda_home()}/lib", "-lcudart_static", "-o", "program")
    assert subprocess.run(["./program"], capture_output=True, text=True).stdout == "2 4294967295 1.5 1 4"


def test_run_and_explain_take_the_file_and_a_plain_name():
    Path("fill.cu").write_text(FILL + "__global__ void other() {}\n")
    np.save("out.npy", np.zeros(2, np.int32))
    common = ["fill.cu", "-Imy headers", "-DMORE=2", "-std=c++20", "-k", "fill"]
    assert main(["run", *common, "--device", "sim", "--block", "2", "out.npy"]) == 0
    assert list(np.load("out.npy")) == [42, 42]
    assert main(["explain", *common, "-t", "sm_90", "-o", "page.html"]) == 0
    text = Path("page.html").read_text()
    page = json.JSONDecoder().raw_decode(text, text.index('{"title"'))[0]
    [origin] = [origin for line, origin in page["source"] if "VALUE + MORE" in line]
    assert any("st.global" in line and at == origin for line, at in page["output"])
    assert "_Z4fillPi" in page["functions"] and "_Z5otherv" not in page["functions"]


@pytest.mark.parametrize(
    ("line", "target", "kind", "words"),
    [
        ("int x = nothing;", "sm_90", treadle.ParseError, "undeclared identifier 'nothing'"),
        ("#include <cusolverDn.h>", "sm_90", treadle.ParseError, "pip install nvidia-cusolver"),
        ('#include "mine.h"', "sm_90", treadle.ParseError, "give its folder with -I"),
        ("__device__ __managed__ int m;", "sm_90", treadle.UnsupportedError, "__managed__"),
        ("__global__ void k(void** p) { *p = malloc(4); }", "spirv64", treadle.UnsupportedError, "malloc"),
    ],
)
def test_an_error_has_its_place_in_the_source(line, target, kind, words):
    Path("k.cu").write_text(f"// one\n{line}\n")
    with pytest.raises(kind, match=words) as caught:
        treadle.compile("k.cu", target)
    assert (Path(caught.value.place.file).name, caught.value.place.line) == ("k.cu", 2)


def test_warnings_reach_the_user_and_lines_the_ptx(capsys):
    ptx = treadle.compile("#warning mind\n__global__ void k(int* p) { *p = 1; }", "sm_100f", line_info=True).text
    assert capsys.readouterr().err.startswith("<input>:1:2: warning: mind")
    assert re.search(r'\.file \d "<input>"', ptx) and re.search(r"\.loc \d 2 ", ptx)
    assemble(ptx)


def test_batches_and_libraries():
    Path("bad.cu").write_text("oops\n")
    Path("lib.cu").write_text("__device__ int value() { return 7; }\n")
    Path("my headers/value.h").write_text("__device__ int value();\n#define VALUE value()\n")
    options = {"include_dirs": ["my headers"], "defines": ["MORE"], "link": ["lib.cu"]}
    with ThreadPoolExecutor(1) as executor:
        program, error = treadle.compile_many(["fill.cu", "bad.cu"], "sm_90", executor=executor, **options)
    assert filled(program) == 8 and error.place.file == "bad.cu"
    assert main(["compile", "fill.cu", "bad.cu", "-tsm_90", "-j2", "-Imy headers", "-DMORE", "--link", "lib.cu"]) == 1
    assert Path("fill.ptx").read_bytes() == program.data and not Path("bad.ptx").exists()


ON_A_GPU = """
import ctypes, treadle
library = ctypes.CDLL("libcuda.so.1")
ctypes.c_int.in_dll(library, "capability").value = 86
treadle.Kernel("k.cu", "sized<860>", "cuda:0").launch(1, 1)
assert ctypes.c_int.in_dll(library, "launches").value == 1
"""


def test_a_source_is_parsed_for_the_gpu_that_is_to_run_it(monkeypatch):
    run("gcc", "-shared", "-fPIC", Path(__file__).parents[1] / "runtime/stand_in_driver.c", "-o", "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path.cwd()))
    Path("k.cu").write_text(
        "template <int> __global__ void sized() {} template __global__ void sized<__CUDA_ARCH__>();"
    )
    subprocess.run([sys.executable, "-c", ON_A_GPU], check=True)


# Stands in for the part of CUDA's runtime that a program calls as it starts: it saves the fatbin and names kernels.
REGISTRY = r"""
#include <stdio.h>
struct wrapper { int magic, version; const char *data; };
void **__wrap___cudaRegisterFatBinary(struct wrapper *given) {
  FILE *file = fopen("registered", "wb");
  fwrite(given->data, 16 + *(const long *)(given->data + 8), 1, file);
  fclose(file);
  return 0;
}
void __wrap___cudaRegisterFunction(void **handle, const char *stub, char *name) { puts(name); }
void __wrap___cudaRegisterFatBinaryEnd(void **handle) { fflush(0); _exit(0); }
"""


def test_a_whole_program_links_and_registers_treadles_code(capsys):
    source = str(Path(__file__).parents[2] / "examples/histogram.cu")
    assert main(["compile", source, "-t", "sm_90", "-o", "k.o"]) == 0 and not capsys.readouterr().err
    run("gcc", "-x", "c", "-include", "unistd.h", "-c", "-", "-o", "registry.o", stdin=REGISTRY)
    wrapped = [f"-Wl,--wrap={name}" for name in re.findall(r"__wrap_(\w+)", REGISTRY)]
    run("g++", "k.o", "registry.o", *wrapped, f"-L{cuda_home()}/lib", "-lcudart_static", "-o", "program")
    [kernel] = subprocess.run(["./program"], capture_output=True, text=True, check=True).stdout.split()
    program = treadle.compile(source, "sm_90")
    assert f".entry {kernel}(" in program.text
    assert Path("registered").read_bytes() == treadle.assemble(program, fatbin=True)
