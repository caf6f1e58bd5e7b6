"""Aliases, tables of shared addresses, and modules that name no target."""

import subprocess

import numpy as np
import pytest

import treadle
from support import oracles
from support.simulating import NVPTX, ir_kernel
from treadle import lang


def compiled(text, level=3):
    ptx, spirv = treadle.compile(text, "sm_80", opt_level=level), treadle.compile(text, "spirv64", opt_level=level)
    oracles.assemble(ptx.text)
    subprocess.run([oracles.tool("spirv-val"), "-"], input=spirv.data, check=True)
    return ptx, spirv


def results(program, name=None, count=6):
    out = np.zeros(count, np.int32)
    treadle.Kernel(program, name, device="sim").launch(1, count, out)
    return out.tolist()


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("linkage", ["private", ""])
def test_a_kernel_has_every_name_that_exports_it(linkage, level):
    aliases = "@one = alias void (ptr), ptr @k\n@two = weak alias void (ptr), ptr @one\n"
    text = ir_kernel("store i32 %t, ptr %at", aliases).replace("define", f"define {linkage}")
    for program in (text, *compiled(text, level)):
        for name in ["one", "two"] + ["k"] * (not linkage):
            assert results(program, name) == list(range(6))
    oracles.run("llc-22", "-mcpu=gfx90a", stdin=treadle.compile(text, "gfx90a", opt_level=level).data)


@pytest.mark.parametrize("space", ["", "addrspace(1)"])
def test_a_variable_takes_the_name_that_exports_it(space):
    target = "ptr addrspacecast (ptr addrspace(1) @own to ptr)" if space else "ptr @own"
    before = f"@own = private {space} global i32 5\n@step = alias i32, {target}"
    text = ir_kernel(f"%v = load i32, ptr {space} @own\nstore i32 %v, ptr %at", before)
    for program in (text, compiled(text)[0]):
        kernel, out = treadle.Kernel(program, device="sim"), np.zeros(1, np.int32)
        assert kernel.read_global("step", np.int32) == 5
        kernel.write_global("step", np.int32(8))
        kernel.launch(1, 1, out)
        assert out == 8


STAGES = """#include "prelude.h"
__device__ __attribute__((noinline)) int pick(int **table, int t) { return table[t % 3][t]; }
extern "C" __global__ void k(int *out) {
  __attribute__((shared)) int ping[8], pong[8], spare[8];
  int t = __nvvm_read_ptx_sreg_tid_x();
  ping[t] = 10, pong[t] = 20, spare[t] = 30;
  int *buffers[3] = {ping, pong, spare};
  BODY
}"""


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-Xclang", "-disable-llvm-passes"]])
@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("out[t] = buffers[t % 3][t];", [10, 20, 30] * 2),
        ("for (int **at = buffers; at != buffers + t % 4; at++) out[t] += (*at)[t];", [0, 10, 30, 60, 0, 10]),
        ("out[t] = pick(buffers, t);", [10, 20, 30] * 2),
    ],
)
def test_a_table_of_shared_addresses(body, wanted, flags):
    text = oracles.clang_cuda(STAGES.replace("BODY", body), *flags)
    for program in (text, *compiled(text), *compiled(text, 0)):
        assert results(program) == wanted


def test_such_a_table_may_not_outlive_its_reader():
    before = "@s = addrspace(3) global i32 undef\n@table = private constant ptr addrspace(3) @s"
    with pytest.raises(treadle.UnsupportedError, match="@table holds addresses of shared variables"):
        treadle.compile(ir_kernel("store ptr @table, ptr %out", before), "sm_80")


def test_a_module_with_no_triple_has_one_layout_everywhere():
    text = ir_kernel("""%second = getelementptr {i32, i64}, ptr %out, i32 0, i32 1
    %after = getelementptr i32, ptr %second, i32 1
    store i32 7, ptr %second
    store i32 8, ptr %after""").removeprefix(NVPTX)
    optimised = treadle.parse(text)
    lang.optimise(optimised, lang.pipeline(3))
    for source in (text, treadle.parse(text), optimised, treadle.to_text(optimised)):
        for program in (source, treadle.compile(source, "sm_80")):
            out = np.zeros(4, np.int32)
            treadle.Kernel(program, device="sim").launch(1, 1, out)
            assert out.tolist() == [0, 0, 7, 8]


def test_a_kernel_does_not_run_without_its_module_s_constructors():
    before = "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]\n"
    text = ir_kernel("", before + "define void @f() {\n ret void\n}")
    for source in (text, treadle.compile(text, "sm_80")):
        with pytest.raises(treadle.UnsupportedError, match="has constructors"):
            treadle.Kernel(source, "k", device="sim")
