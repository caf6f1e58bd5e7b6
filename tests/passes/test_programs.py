"""Whole programs: they print the same after the passes, and real kernels come out valid and without their allocas."""

import functools
import os

import pytest

from support.csmith import csmith_program
from support.optimising import gpu, optimised, output_of, parsed, run_passes
from support.oracles import CASES, clang_cuda, llvm_print
from support.random_programs import random_program
from treadle.formats.llvm.printer import print_module

CSMITH_CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150")) // 20
PIPELINES = [
    "O1",
    "O3",
    "gvn licm dse dce",
    "mem2reg sccp simplifycfg",
    "sroa loop-simplify lcssa licm gvn function-attrs gvn",
    "sroa loop-rotate loop-unroll licm promote-stores slsr",
    "inline lcssa simplifycfg loop-simplify dse",
    "inline forward-fields reassociate-exactly reassociate stack-coloring",
]


@functools.cache
def reference(seed):
    text = random_program(seed)
    return text, output_of(text)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("passes", PIPELINES)
def test_random_programs_print_the_same(passes, seed):
    text, want = reference(seed)
    target = gpu() if seed % 2 else None
    assert output_of(print_module(run_passes(parsed(text), passes, target, verify=False))) == want


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(1, 1 + CSMITH_CASES))
def test_csmith_programs_print_the_same(seed, tmp_path):
    text, want = csmith_program(seed, tmp_path, "-g" if seed % 4 == 3 else "-g0")
    passes, target = ("O3 stack-coloring load-store-vectorizer", gpu()) if seed % 2 else ("O3 expand-division", None)
    result = print_module(run_passes(parsed(text), passes, target, verify=False))
    llvm_print(result)
    assert result.count("alloca") < text.count("alloca")
    assert output_of(result) == want != ""


@pytest.mark.parametrize("path", sorted(CASES.glob("kernels/*/O0.ll")), ids=lambda path: path.parent.name)
@pytest.mark.slow
def test_kernels_keep_only_indexed_arrays_in_memory(path):
    before = path.read_text()
    after = optimised(before, "O3", gpu())
    assert all("alloca [" in line or "alloca %" in line for line in after.splitlines() if " = alloca " in line)
    assert after.count("\n  ") < before.count("\n  ") or "llvm.loop.unroll.enable" in before


@pytest.mark.parametrize("passes", ["O0", "O3"])
def test_debug_info_survives_inlining(passes):
    source = (CASES / "kernels/gemv_int8/kernel.cu").read_text()
    flags = "-g", "--cuda-noopt-device-debug", "-O2", "-Xclang", "-disable-llvm-passes"
    after = optimised(clang_cuda(source, *flags), passes, gpu())
    assert "inlinedAt" in after and "!llvm.loop" in after and "#dbg_" in after


def test_a_long_chain_needs_no_recursion():
    count = 3000
    steps = [
        f"b{n}:\n  %l{n} = load i32, ptr %v\n  %s{n} = add i32 %l{n}, 1\n  store i32 %s{n}, ptr %v\nbr label %b{n + 1}"
        for n in range(count)
    ]
    head = "define i32 @f(i32 %x) {\n  %v = alloca i32\n  store i32 %x, ptr %v\n  br label %b0"
    text = "\n".join([head, *steps, f"b{count}:\n  %r = load i32, ptr %v\n  ret i32 %r\n}}"])
    [function] = run_passes(parsed(text), "O3", verify=False).definitions()
    total, _ = function.instructions()
    assert total.operands[1].value == count
