"""`treadle llvm-spirv`."""

import subprocess
import sys

import pytest

from support import oracles
from support.spirv import TRIPLE, validated
from treadle.cli.main import main

SOURCE = TRIPLE + """
declare spir_func i32 @_Z20__spirv_SpecConstantii(i32, i32)
declare spir_func float @_Z20__spirv_SpecConstantif(i32, float)
declare spir_func i32 @_Z15sub_group_electv()
define spir_kernel void @k(ptr addrspace(1) %p) {
  %n = call spir_func i32 @_Z20__spirv_SpecConstantii(i32 1, i32 5)
  %x = call spir_func float @_Z20__spirv_SpecConstantif(i32 2, float 1.0)
  %first = call spir_func i32 @_Z15sub_group_electv()
  store i32 %n, ptr addrspace(1) %p
  store float %x, ptr addrspace(1) %p
  %old = atomicrmw add ptr addrspace(1) %p, i32 %first monotonic
  %sum = atomicrmw fadd ptr addrspace(1) %p, float %x monotonic
  ret void
}
"""  # fmt: skip


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.ll").write_text(SOURCE)
    assert main(["llvm-spirv", "k.ll", "--spirv-ext=+all,-SPV_KHR_expect_assume,+SPV_INTEL_anything"]) == 0
    validated((tmp_path / "k.spv").read_bytes())
    return tmp_path


def printed(capsys, *arguments):
    assert main(["llvm-spirv", *arguments, "-S", "-o", "-"]) == 0
    return capsys.readouterr().out


def test_files_go_beside_the_input(folder):
    assert main(["llvm-spirv", "-r", "k.spv"]) == 0
    assert b"spir_kernel void @k" in oracles.run("llvm-dis-22", "k.bc", "-o", "-")


def test_a_pipe():
    data = SOURCE.encode()
    for flags in ([], ["-r"]):
        command = [sys.executable, "-m", "treadle", "llvm-spirv", *flags]
        data = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    assert b"sub_group_elect" in oracles.run("llvm-dis-22", stdin=data)


def test_extensions_are_written_only_when_allowed(folder, capsys):
    assert "OpAtomicFAddEXT" in printed(capsys, "k.ll", "--spirv-ext=+SPV_EXT_shader_atomic_float_add")
    assert "OpExtension" not in printed(capsys, "k.ll")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], ["_Z10atomic_add", "store i32 5", "store float 1.0"]),
        (["--spirv-target-env=CL2.0"], ["atomic_fetch_add_explicit"]),
        (["-spirv-target-env", "SPV-IR"], ["__spirv_AtomicIAdd"]),
        (["--spec-const", "1:i32:-7 2:f32:2.5"], ["store i32 -7", "store float 2.5"]),
        (["--spec-const=2:f32:0x40400000"], ["store i32 5", "store float 3.0"]),
    ],
)
def test_reading(folder, capsys, flags, expected):
    text = printed(capsys, "-r", "k.spv", *flags)
    assert all(each in text for each in expected)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["k.ll", "--spirv-max-version=1.2"], 1, "k.ll:9:12: error: OpGroupNonUniformElect needs SPIR-V 1.3"),
        (["-r", "k.spv", "--spirv-max-version=1.2"], 1, "SPIR-V 1.3"),
        (["-r", "k.spv", "--spirv-ext=-all"], 1, "forbids SPV_EXT_shader_atomic_float_add"),
        (["-r", "k.ll"], 1, "not SPIR-V"),
        (["k.ll", "--spirv-ext=SPV_KHR_linkonce_odr"], 2, "+SPV_NAME"),
        (["-r", "k.spv", "--spec-const=1:i64:3"], 2, "has the type i32"),
        (["-r", "k.spv", "--spec-const=9:i32:3"], 2, "no specialisation constant 9"),
        (["-r", "k.spv", "--spec-const=1:i32:x"], 2, "expected an integer"),
    ],
)
def test_a_failure_leaves_the_output_whole(folder, capsys, arguments, status, message):
    (folder / "out").write_text("earlier")
    assert main(["llvm-spirv", *arguments, "-o", "out"]) == status
    assert message in capsys.readouterr().err and (folder / "out").read_text() == "earlier"
