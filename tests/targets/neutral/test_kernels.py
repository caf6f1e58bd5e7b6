"""Whole kernels on another vendor's target, with their known answers."""

import re

import pytest

import treadle
from support.cases import DEVICES, EDGES, KERNELS, OPENCL, check_case
from support.oracles import CASES, assemble, run
from support.rocm import machine_code

NOT_FOR_SPIRV = {
    "activation_table": "the address of the function",
    "kdtree_nearest": "is recursive",
    **{
        folder.name: r"treadle\.(warp|lane)\.\w+ has no equal in SPIR-V"
        for folder in KERNELS
        if re.search("llvm.nvvm.(shfl|vote)", (folder / "O0.ll").read_text())
    },
}
PORTABLE = [folder for folder in KERNELS if folder.name not in NOT_FOR_SPIRV]


def name_of(path):
    return path.name


def source_in(folder, name="O0.ll"):
    return folder / name if (folder / name).exists() else next(folder.glob("input.*"))


@pytest.mark.parametrize("folder", OPENCL, ids=name_of)
def test_the_simulator_runs_opencl(folder):
    check_case(source_in(folder, "typed.ll"), folder)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("folder", OPENCL, ids=name_of)
def test_opencl_as_ptx(folder, device):
    program = treadle.compile(source_in(folder), "sm_90")
    assemble(program.text)
    check_case(program, folder, device)


@pytest.mark.parametrize("folder", OPENCL, ids=name_of)
def test_opencl_as_spirv_runs_on_pocl_and_on_the_simulator(folder):
    program = treadle.compile(source_in(folder), "spirv64")
    run("spirv-val", "-", stdin=program.data)
    check_case(program, folder, "opencl")
    check_case(program, folder)


@pytest.mark.parametrize("folder", PORTABLE + [each for each in EDGES if "operators" in each.name], ids=name_of)
def test_cuda_as_spirv(folder):
    module = treadle.load(source_in(folder))
    run("spirv-val", "-", stdin=treadle.compile(module, "spirv64").data)
    check_case(module, folder, "opencl")


@pytest.mark.parametrize(("name", "reason"), NOT_FOR_SPIRV.items())
def test_what_spirv_lacks_is_named(name, reason):
    with pytest.raises(treadle.UnsupportedError, match=rf"O0.ll:\d+.*{reason}"):
        treadle.compile(CASES / "kernels" / name / "O0.ll", "spirv64")


@pytest.mark.parametrize("folder", OPENCL + KERNELS, ids=name_of)
@pytest.mark.slow
def test_amdgpu_ir_needs_only_rocm_s_libraries(folder):
    program = treadle.compile(source_in(folder), "gfx90a")
    assert "amdgpu_kernel" in program.text
    assert re.search(r"\b(global|flat)_(store|atomic)", machine_code(program))
