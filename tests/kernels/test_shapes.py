"""Small kernels with the shapes of CUTLASS's and others', compiled from CUDA C++ as users compile them."""

import re

import numpy as np
import pytest

import treadle
from support.oracles import CASES, assemble, cuda_home, tool

pytestmark = pytest.mark.slow
WAITS = r"serialized|warpgroup\.wait is injected"  # what ptxas says when it makes one product wait for another


@pytest.fixture(autouse=True)
def toolkit(monkeypatch):
    monkeypatch.setenv("TREADLE_CLANG", tool("clang-22"))
    tool("ptxas")
    monkeypatch.setenv("CUDA_HOME", str(cuda_home()))


def compiled(name, target="sm_90"):
    return treadle.compile(CASES / f"shapes/{name}.cu", target)


def test_an_iterator_that_holds_its_own_index_lies_in_registers():
    program, out = compiled("iterator_state"), np.full((2, 64), -1, np.float32)
    treadle.Kernel(program, device="sim").launch(1, 32, out, 64)
    assert ".local" not in program.text
    assert out.tolist() == [[0, 2] * 32, [1, 3] * 32]


def test_the_last_of_many_requests_to_unroll_is_met(caplog):
    program, out, n = compiled("unroll_budget"), np.zeros((64, 32), np.float32), 2
    a = np.random.default_rng(0).integers(0, 8, 128).astype(np.float32)
    treadle.Kernel(program, device="sim").launch(1, 32, a, out, n)
    assert ".local" not in program.text and not caplog.records
    stage, k, i, t = np.ogrid[:32, :n, :64, :32]
    terms = a[t + stage + k] * a[t + n * k + i] + (i % 8 == stage % 8) * a[t + i // 8]
    np.testing.assert_array_equal(out, terms.sum((0, 1)))


def test_asynchronous_products_are_not_serialised():
    ptx = compiled("wgmma", "sm_90a").text
    assert len(set(re.findall(r"wgmma\.mma_async\S* (\{.*?\})", ptx))) == 1
    assert not re.search(WAITS, assemble(ptx))
    first = re.search(r"wgmma\.mma_async\S* \{(%\w+).*", ptx)
    assert re.search(WAITS, assemble(ptx.replace(first[0], f"{first[0]}\nadd.f32 {first[1]}, {first[1]}, 1.0;")))


def test_atomics_bring_no_fence_and_so_hide_no_race():
    program, bins = compiled("atomic_fence"), np.zeros(256, np.uint32)
    given = np.random.default_rng(0).integers(0, 256, 512, np.uint8)
    treadle.Kernel(program, "histogram", "sim").launch(2, 256, given, bins)
    assert not re.search(r"\bfence\.|membar", program.text)
    np.testing.assert_array_equal(bins, np.bincount(given, minlength=256))
    with pytest.raises(treadle.KernelFault) as raised:
        treadle.Kernel(program, "missing_fence", "sim").launch(2, 1, *(np.zeros(1, np.int32) for _ in range(3)))
    assert raised.value.kind == "race"
