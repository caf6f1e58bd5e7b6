"""The public functions."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import treadle
from support.cases import KERNELS

PATH = next(folder for folder in KERNELS if folder.name == "black_scholes") / "O0.ll"


def test_every_public_name_is_there_and_documented():
    manual = (PATH.parents[4] / "docs/python.md").read_text()
    promised = "assemble compile compile_many load parse save to_text Kernel Local Module Program Struct KernelFault"
    errors = "Tool Device Internal InvalidIR Launch Limit Link Option Parse Treadle Unsupported"
    assert sorted(treadle.__all__) == sorted(promised.split() + [f"{kind}Error" for kind in errors.split()])
    for name in treadle.__all__:
        assert getattr(treadle, name).__name__ == name and name in manual


def test_any_form_of_input_gives_the_same_program():
    module = treadle.load(PATH)
    before = treadle.to_text(module)
    programs = {
        treadle.compile(each, "sm_90").data for each in (module, module, PATH, str(PATH), PATH.read_bytes(), before)
    }
    assert len(programs) == 1 and treadle.to_text(module) == before and gc.isenabled()


def test_the_same_bytes_for_any_hash_seed_and_from_threads():
    with ThreadPoolExecutor(4) as pool:
        programs = set(pool.map(lambda _: treadle.compile(PATH, "sm_90").data, range(4)))
    for seed in "12":
        command = [sys.executable, "-m", "treadle", "compile", PATH, "-t", "sm_90"]
        programs.add(subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}))
    assert len(programs) == 1


def test_libraries_link_in_any_order():
    main = (
        "declare i32 @a()\ndefine ptx_kernel void @k(ptr %p) {\n%x = call i32 @a()\nstore i32 %x, ptr %p\nret void\n}"
    )
    first = "declare i32 @b()\ndefine i32 @a() {\n%x = call i32 @b()\nret i32 %x\n}"
    second = "define i32 @b() {\nret i32 42\n}\ndefine void @unused() {\nret void\n}"
    program, out = treadle.compile(main, "sm_80", link=[second, treadle.parse(first)]), np.zeros(1, np.int32)
    treadle.Kernel(program, device="sim").launch(1, 1, out)
    assert out[0] == 42 and "unused" not in program.text


@pytest.mark.parametrize("options", [{"target": "sm90"}, {"target": "sm_11"}, {"opt_level": 4}, {"ptx_version": "80"}])
def test_wrong_options(options):
    with pytest.raises(treadle.OptionError):
        treadle.compile(PATH, **{"target": "sm_90"} | options)


def test_another_architecture_is_refused():
    with pytest.raises(treadle.UnsupportedError, match="aarch64"):
        treadle.compile('target triple = "aarch64"\n', "sm_90")


def test_compiling_loads_neither_numpy_nor_the_simulator():
    script = f"import sys, treadle; treadle.compile({str(PATH)!r}, 'sm_90'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numpy" not in loaded and "treadle.runtime" not in loaded and "treadle.ir.values" in loaded


def test_a_long_dead_block_is_freed_whole():
    """CPython frees a long chain in stages, which a compiled class must be fit for."""
    chain = "".join(f"%v{i + 1} = add i32 %v{i}, 1\n" for i in range(2000))
    text = f"define i32 @f(i32 %v0) {{\nret i32 0\ndead:\n{chain}ret i32 %v2000\n}}"
    script = "import sys, treadle; print(treadle.compile(sys.stdin.read(), 'sm_90').text)"
    assert "add" not in subprocess.check_output([sys.executable, "-Xdev", "-c", script], input=text, text=True).split()
