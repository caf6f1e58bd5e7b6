"""CUDA's atomic functions get CUDA's meaning, and no other atomic is weakened."""

import re

import numpy as np
import pytest

import treadle
from support.oracles import assemble, run
from treadle.cli.main import main
from treadle.driver.jobs import Recipe

EXCHANGE = "_ZL13__iAtomicExchPii"


def module(name=EXCHANGE, body="%old = atomicrmw xchg ptr %p, i32 %v seq_cst"):
    """Block 0 writes `data` and raises the flag, and block 1 waits for the flag and reads."""
    return f"""target triple = "nvptx64-nvidia-cuda"
    define internal i32 @{name}(ptr %p, i32 %v) alwaysinline {{
      {body}
      ret i32 %old
    }}
    define ptx_kernel void @k(ptr %data, ptr %flag) {{
      %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
      %writes = icmp eq i32 %block, 0
      br i1 %writes, label %write, label %wait
    write:
      store i32 42, ptr %data
      call i32 @{name}(ptr %flag, i32 1)
      ret void
    wait:
      %seen = load volatile i32, ptr %flag
      %raised = icmp ne i32 %seen, 0
      br i1 %raised, label %read, label %wait
    read:
      %x = load i32, ptr %data
      store volatile i32 %x, ptr %flag
      ret void
    }}"""


def synchronisation(ptx):
    return [word.replace(".global", "") for word in re.findall(r"\b(?:atom|fence)\.\S*\w", ptx)]


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (EXCHANGE, ["atom.exch.b32"]),
        (EXCHANGE + ".1", ["atom.exch.b32"]),
        ("_ZL19__iAtomicExch_blockPii", ["atom.relaxed.cta.exch.b32"]),
        ("_ZL20__iAtomicExch_systemPii", ["atom.relaxed.sys.exch.b32"]),
        ("_ZL12myAtomicExchPii", ["fence.sc.sys", "atom.acq_rel.sys.exch.b32"]),
    ],
)
def test_only_the_headers_functions_are_relaxed(name, expected, level):
    ptx = treadle.compile(module(name), "sm_90", opt_level=level).text
    assert synchronisation(ptx) == expected
    assemble(ptx)


def test_every_function_of_clangs_header_is_known():
    folder = run("clang-22", "-print-resource-dir").decode().strip()
    with open(f"{folder}/include/__clang_cuda_device_functions.h") as header:
        names = set(re.findall(r"\b__\w+Atomic\w+", header.read()))
    assert len(names) > 90
    body = "(ptr %p) {\n atomicrmw add ptr %p, i32 1 seq_cst\n ret void\n}\n"
    ptx = treadle.compile("".join(f"define void @_ZL{len(name)}{name}Pi{body}" for name in names), "sm_90").text
    assert ptx.count("atom.") == len(names) and "fence" not in ptx and "acq_rel" not in ptx


def test_it_comes_before_opt_inlines_and_before_retargeting(tmp_path, capsys):
    (tmp_path / "k.ll").write_text(module())
    assert main(["opt", "-O0", "-S", str(tmp_path / "k.ll")]) == 0
    assert 'syncscope("device") monotonic' in capsys.readouterr().out
    assert 'syncscope("agent") monotonic' in treadle.compile(module(), "gfx90a").text


def test_the_simulator_finds_a_missing_fence():
    data, flag = np.zeros(1, np.int32), np.zeros(1, np.int32)
    treadle.Kernel(module("ordered"), device="sim").launch(2, 1, data, flag)
    assert flag[0] == 42
    with pytest.raises(treadle.KernelFault, match="nothing to order"):
        treadle.Kernel(module(), device="sim").launch(2, 1, data, np.zeros(1, np.int32))


MIXED = """
      %old = atomicrmw add ptr %p, i32 %v monotonic
      cmpxchg ptr %p, i32 0, i32 %v acquire acquire
      atomicrmw or ptr %p, i32 %v syncscope("block") release
      call i32 @llvm.nvvm.atomic.xor.gen.i.sys.i32.p0(ptr %p, i32 %v)
"""


@pytest.mark.parametrize(
    ("choice", "add", "swap"),
    [(False, ".relaxed.sys", ".acquire.sys"), ("monotonic", "", ".acquire.sys"), (True, "", "")],
)
def test_the_option_takes_system_wide_instructions_and_spares_a_named_scope(choice, add, swap):
    recipe = Recipe("sm_90", cuda_atomics=bool(choice))
    recipe.spares_ordered = choice == "monotonic"
    ptx = recipe.compile((module("f", MIXED), "k.ll")).text
    others = ["atom.release.cta.or.b32", "atom.relaxed.sys.xor.b32"]
    assert synchronisation(ptx) == [f"atom{add}.add.u32", f"atom{swap}.cas.b32", *others]


def test_the_option_is_for_cuda_alone():
    with pytest.raises(treadle.OptionError, match="none of CUDA's atomics"):
        treadle.compile("define void @f() {\n ret void\n}", "x86-64", cuda_atomics=True)
