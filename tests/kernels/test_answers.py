"""Real kernels, through every stage, give the known answers."""

import pytest

import treadle
from support import oracles
from support.cases import DEVICES, EDGES, KERNELS, check_case

INPUTS = [folder / "O0.ll" for folder in KERNELS] + [folder / "input.ll" for folder in EDGES]


def named(path):
    return path.parent.name


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("path", INPUTS, ids=named)
def test_compiled(path, level, device):
    program = treadle.compile(path, "sm_80", opt_level=level)
    check_case(program, path.parent, device)
    oracles.assemble(program.text, "-O0")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("path", INPUTS, ids=named)
@pytest.mark.slow
def test_from_the_module(path, device):
    typed = path.with_name("typed.ll")
    check_case(treadle.load(typed if typed.exists() else path), path.parent, device)


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize("name", ["kdtree_nearest", "particles_step"])
def test_with_debug_info(name, version):
    folder = oracles.CASES / "kernels" / name
    module = treadle.parse(oracles.clang_cuda((folder / "kernel.cu").read_text(), "-g", "-O2", version=version))
    oracles.llvm_print(treadle.to_text(module))
    program = treadle.compile(module, "sm_80")
    assert ".loc" in program.text
    oracles.assemble(program.text, "-O0")
    check_case(program, folder)
