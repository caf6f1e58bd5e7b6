"""OpenCL's builtins in both directions: llvm-spirv's names, and the answers of PoCL's own compiler."""

import functools
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import treadle
from support import oracles
from support.opencl import run_source
from support.spirv import HEAD, declared, on_pocl, opencl_ir, peer_read, peer_written, validated, written
from treadle.analysis.verifier import verify_module
from treadle.formats.spirv.assembly import assemble, disassemble
from treadle.formats.spirv.builtins import row_of
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.opencl import to_opencl
from treadle.formats.spirv.opencl.table import CATALOGUE
from treadle.formats.spirv.reader import read_spirv
from treadle.formats.spirv.shapes import is_callable
from treadle.ir import opcodes as op


@functools.cache
def every_kind():
    return opencl_ir(Path(__file__).with_name("builtins.cl").read_text(), "-O1")


@functools.cache
def by_peer():
    return peer_written(treadle.to_text(treadle.parse(every_kind()), llvm=19))


def test_the_table_names_real_instructions_and_all_of_opencl_std():
    assert all(row_of(name) is not None and is_callable(name) for name in CATALOGUE.by_instruction)
    assert {f"ocl_{name}" for name in table("OpenCL.std").names()} <= set(CATALOGUE.by_instruction)


@pytest.mark.parametrize("environment", ["CL1.2", "CL2.0", "SPV-IR"])
def test_reading_gives_the_names_that_llvm_spirv_does(environment):
    module = read_spirv(by_peer(), "a.spv", environment)
    oracles.run("opt-22", "-disable-output", stdin=treadle.to_text(module))
    assert declared(module) == declared(peer_read(by_peer(), f"--spirv-target-env={environment}"))


def test_writing_gives_the_instructions_that_llvm_spirv_does():
    flag = "--spirv-target-env=CL2.0"
    assert declared(peer_read(written(every_kind()), flag)) == declared(peer_read(by_peer(), flag))


@pytest.mark.parametrize("environment", ["exact", "CL2.0", "SPV-IR"])
def test_what_is_read_can_be_written_again(environment):
    again = written(read_spirv(by_peer(), "a.spv", environment))
    assert declared(read_spirv(again, "a.spv", "CL2.0")) == declared(read_spirv(by_peer(), "a.spv", "CL2.0"))


def test_to_opencl_agrees_with_the_reader():
    module = peer_read(by_peer(), "--spirv-target-env=SPV-IR")
    to_opencl(module)
    verify_module(module)
    assert declared(module) == declared(treadle.parse(by_peer()))


def test_orders_and_scopes_are_kept():
    source = """kernel void k(global atomic_int *a, global int *p, int order) {
      atomic_fetch_add_explicit(a, 7, memory_order_acq_rel, memory_scope_work_group);
      atomic_add(p, 8);
      atomic_store_explicit(a, 9, order, memory_scope_all_svm_devices);
      sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    }"""
    data = written(opencl_ir(source, "-O1"))
    text = treadle.to_text(treadle.parse(data))
    assert re.search(r"atomic_fetch_add_explicit.*i32 7, i32 4, i32 1\)", text) and "@_Z10atomic_addPU3AS1Vii" in text
    assert re.search(r"atomic_store_explicit.*i32 9, i32 %\w+, i32 3\)", text)
    assert "@_Z17sub_group_barrierj12memory_scope(i32 1, i32 4)" in text
    assert treadle.to_text(read_spirv(data, "a.spv", "CL1.2")).count("call spir_func void @_Z9mem_fencej") >= 4


def test_llvm_spirvs_helpers_for_orders_that_vary():
    source = "kernel void k(global atomic_int *a, int order) { atomic_store_explicit(a, 9, order); }"
    module = treadle.parse(peer_written(opencl_ir(source, "-O1", version=14)))
    assert module.function("__translate_ocl_memory_order").is_local


RUN = """kernel void k(global float4 *v, global int4 *n, global float4 *f, global int4 *i, int axis) {
  size_t at = get_global_id(0);
  float4 a = v[at], b = v[at + 1];
  int4 x = n[at], y = n[at + 1];
  f += 4 * at, i += 10 * at;
  f[0] = clamp(a, -1.f, 2.f) + step(1.f, b);
  f[1] = frexp(a, i);
  f[2] = select(a, b, x);
  f[3] = (float4)(dot(a.x, b.x), convert_float_rtz(x.x), convert_float((uint)x.y), ldexp(a, 2).x);
  i[1] = isless(a, b) + 2 * isnan(a) + 4 * signbit(b);
  i[2] = (int4)(isgreater(a.x, b.x), any(x), all(y), all(x.x));
  i[3] = convert_int4(convert_uchar4_sat(x)) + convert_int4(convert_short4_sat(as_uint4(y)));
  i[4] = convert_int4_sat_rtp(a) - convert_int4(convert_ushort4(x));
  i[5] = max(x, 5) + as_int4(max(as_uint4(x), 5u)) + mul_hi(x, y) + as_int4(mul_hi(as_uint4(x), as_uint4(y)));
  i[6] = (int4)(get_global_size(axis), get_global_size(axis + 3), get_group_id(7), upsample((short)x.x, (ushort)y.x));
  global int *p = (global int *)(i + 7);
  p[0] = x.x, p[1] = 4;
  p[2] = atomic_min(p, y.x) + atomic_cmpxchg(p + 1, 4, y.y) + atomic_dec(p);
  int expected = at & 1 ? y.y : 0;
  p[3] = atomic_compare_exchange_strong((global atomic_int *)p + 1, &expected, 9);
  p[4] = expected;
  vstore3(x.xyz, 0, p + 5);
  vstore_half2_rtz(a.xy, 0, (global half *)(p + 8));
}"""


def test_builtins_give_the_answers_of_pocls_own_compiler():
    numbers = np.random.default_rng(1)
    given = numbers.normal(0, 3, (33, 4)).astype(np.float32), numbers.integers(-(2**31), 2**31, (33, 4), np.int32)
    given[1][::3] >>= 22
    data = written(opencl_ir(RUN, "-O1"))
    results = []
    for source in (RUN, data, written(treadle.parse(data), 3)):
        results.append([np.zeros((32, 4, 4), np.float32), np.zeros((32, 10, 4), np.int32)])
        run_source(source, 32, 1, *given, *results[-1], np.int32(0))
    np.testing.assert_equal(results[1], results[0])
    np.testing.assert_equal(results[2], results[0])


PAIRS = {
    "IAddCarry": lambda a, b, top: a + b,
    "ISubBorrow": lambda a, b, top: (a - b) % top + (a < b) * top,
    "UMulExtended": lambda a, b, top: a * b,
    "SMulExtended": lambda a, b, top: ((a ^ top // 2) - top // 2) * ((b ^ top // 2) - top // 2) % top**2,
}


def pairs_kernel(bits, lanes):
    """Each thread stores both members of each of the four instructions."""
    data = "%number" if lanes == 1 else "%data"
    text = HEAD.replace("OpMemoryModel", "OpCapability Int8\nOpMemoryModel")
    text += f"""OpEntryPoint Kernel %k "k" %ids
    OpDecorate %ids BuiltIn GlobalInvocationId
    OpDecorate %ids Constant
    %void = OpTypeVoid
    %number = OpTypeInt {bits} 0
    {"" if bits == 64 else "%size = OpTypeInt 64 0"}
    {"" if lanes == 1 else f"%data = OpTypeVector %number {lanes}"}
    %axes = OpTypeVector %size 3
    %input = OpTypePointer Input %axes
    %ids = OpVariable %input Input
    %pair = OpTypeStruct {data} {data}
    %pointer = OpTypePointer CrossWorkgroup {data}
    %signature = OpTypeFunction %void {"%pointer " * 10}
    %k = OpFunction %void None %signature
    {"".join(f"%p{at} = OpFunctionParameter %pointer " for at in range(10))}
    %entry = OpLabel
    %all = OpLoad %axes %ids
    %id = OpCompositeExtract %size %all 0
    {"".join(f"%q{at} = OpPtrAccessChain %pointer %p{at} %id " for at in range(10))}
    %a = OpLoad {data} %q0
    %b = OpLoad {data} %q1
    """
    for at, name in enumerate(PAIRS):
        text += f"%{name} = Op{name} %pair %a %b\n"
        for member in (0, 1):
            text += f"%{name}{member} = OpCompositeExtract {data} %{name} {member}\n"
            text += f"OpStore %q{2 + 2 * at + member} %{name}{member}\n"
    text = "; Version: 1.0\n" + text + "OpReturn\nOpFunctionEnd\n"
    return validated(assemble(text.replace("%size", "%number") if bits == 64 else text, "pairs.spvasm"))


@pytest.mark.parametrize(("bits", "lanes"), [(32, 1), (64, 1), (8, 4), (32, 2)])
def test_structure_results_go_through_both_directions(bits, lanes):
    module = treadle.parse(pairs_kernel(bits, lanes))
    calls = [inst for inst in module.function("k").instructions() if inst.site.attributes.parameter(0).has("sret")]
    assert len(calls) == 4
    for call, name in zip(calls, PAIRS, strict=True):
        assert name in call.callee.name and str(call.type) == "void" and not call.name
        assert call.next.opcode == op.LOAD and call.next.address is call.operands[0] and len(call.next.uses) == 2
    data = written(module)
    assert all(f"Op{name}" in disassemble(data, "a.spv") for name in PAIRS) and "OpFunctionCall" not in disassemble(
        data, "a"
    )
    top = 1 << bits
    cases = list(itertools.product([0, 1, 2, top // 2 - 1, top // 2, top // 3, top - 2, top - 1], repeat=2))
    arrays = [np.array(column, f"u{bits // 8}") for column in zip(*cases, strict=True)]
    arrays += [np.zeros_like(arrays[0]) for _ in range(8)]
    on_pocl(validated(treadle.compile(data, "spirv64", opt_level=0).data), len(cases) // lanes, *arrays)
    for at, reference in enumerate(PAIRS.values()):
        found = [int(low) + int(high) * top for low, high in zip(*arrays[2 + 2 * at : 4 + 2 * at], strict=True)]
        assert found == [reference(a, b, top) for a, b in cases]
