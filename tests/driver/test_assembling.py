"""A program's file has the format that its suffix names, or is refused."""

from pathlib import Path

import pytest

import treadle
from support.oracles import run, tool
from treadle.cli.main import main

KERNEL = (
    'target triple = "nvptx64-nvidia-cuda"\ndefine ptx_kernel void @k(ptr %p) {\n store i32 1, ptr %p\n ret void\n}'
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.ll").write_text(KERNEL)


@pytest.fixture
def wheel(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(tool("ptxas")).parent), prepend=":")


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_a_cubin_is_ptxass_and_a_fatbin_holds_it(wheel, target):
    program = treadle.compile(KERNEL, target)
    treadle.save(program, "k.ptx")
    run("ptxas", f"-arch={target}", "k.ptx", "-o", "theirs")
    cubin = Path("theirs").read_bytes()
    assert main(["compile", "in.ll", "-t", target, "-o", "k.CUBIN"]) == 0
    assert Path("k.CUBIN").read_bytes() == treadle.assemble(program) == cubin
    treadle.save(program, "k.fatbin")
    assert Path("k.fatbin").read_bytes().startswith(b"\x50\xed\x55\xba") and cubin in Path("k.fatbin").read_bytes()
    assert main(["llc", "in.ll", f"-mcpu={target}", "-o", "llc.cubin"]) == 0
    assert Path("llc.cubin").read_bytes().startswith(b"\x7fELF")


def test_a_failure_of_ptxas_is_passed_on_and_spares_the_file(wheel, capsys):
    Path("in.ll").write_text(KERNEL.replace("store i32 1, ptr %p", "call void @absent()") + "declare void @absent()")
    Path("k.cubin").write_text("old")
    assert main(["compile", "in.ll", "-t", "sm_90", "-o", "k.cubin"]) == 1
    assert "absent" in capsys.readouterr().err and Path("k.cubin").read_text() == "old"


@pytest.mark.parametrize(
    "command",
    [
        *(f"compile -t sm_90 -o k.{suffix}" for suffix in "spv spvasm o bc ll pexe so cu".split()),
        "compile -t sm_90 -j 1 -o k.o",
        "compile -t spirv64 -o k.cubin",
        "compile -t spirv64 -o k.ll",
        "compile -t gfx90a -o k.hsaco",
        "llc -mcpu=sm_90 -o k.o",
        "llvm-spirv -o k.ptx",
    ],
)
def test_another_formats_suffix_is_refused(command, capsys):
    output = Path(command.split()[-1])
    assert main([*command.split(), "in.ll"]) != 0
    assert f"cannot be written as a '{output.suffix}' file" in capsys.readouterr().err and not output.exists()


def test_a_suffix_of_no_format_is_the_users_own():
    assert main(["compile", "in.ll", "-t", "sm_90", "-o", "k.txt"]) == 0
    assert ".entry k" in Path("k.txt").read_text()
    with pytest.raises(treadle.OptionError, match="only PTX"):
        treadle.assemble(treadle.compile(KERNEL, "spirv64"))
