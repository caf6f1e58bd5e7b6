"""OpenCL's mangled names, against clang's."""

import re

import pytest

from support.oracles import CASES, run
from treadle.ir.gpu.mangling import demangle, is_unsigned, mangle

SOURCE = """
kernel void k(global float4 *v, global atomic_int *a, read_only image2d_t image, sampler_t s, local uint *u) {
  int4 e; float4 c; int old = 0;
  v[0] = remquo(v[1], v[2], &e) + sincos(v[3], &c) + select(v[0], v[1], e) + read_imagef(image, s, e.xy);
  atomic_compare_exchange_strong_explicit(a, &old, 1, memory_order_relaxed, memory_order_relaxed, memory_scope_device);
  event_t done = async_work_group_copy(u, (const global uint *)v, get_work_dim(), 0);
  wait_group_events(1, &done);
}
"""


def test_clang_s_names_are_taken_apart_and_put_together():
    text = run(
        "clang-22", "-x", "cl", "-cl-std=CL2.0", "-target", "spir64", "-S", "-emit-llvm", "-o-", "-", stdin=SOURCE
    )
    texts = [text.decode(), *(path.read_text() for path in CASES.glob("opencl/*/O0.ll"))]
    symbols = set(re.findall(r"@(_Z\w+)", "".join(texts)))
    assert len(symbols) > 30
    for symbol in symbols:
        name, parameters = demangle(symbol)
        assert name and "S_" not in "".join(parameters) and mangle(name, parameters) == symbol


def test_substitutions_are_expanded():
    assert demangle("_Z6remquoDv4_fS_PU3AS4Dv4_j") == ("remquo", ["Dv4_f", "Dv4_f", "PU3AS4Dv4_j"])
    assert [is_unsigned(code) for code in ("Dv4_f", "PU3AS4VKDv4_j", "PU7_Atomicm", "Dh")] == [False, True, True, False]


@pytest.mark.parametrize(
    "symbol", ["f", "_Z", "_Z9short", "_Z1fS_", "_ZN1a1bEv", "_Z1fP", "_Z1fF", "_Z1f" + "P" * 9999]
)
def test_other_symbols_have_no_name(symbol):
    assert demangle(symbol) == ("", [])
