"""Finding clang and NVIDIA's files, and what is said when they are missing."""

from types import SimpleNamespace

import pytest

import treadle
from treadle.driver import toolkit

SOURCE = "__global__ void k() {}\n"


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("TREADLE_CLANG", "CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(toolkit, "sys", SimpleNamespace(path=[str(tmp_path)]))
    monkeypatch.setattr(toolkit, "_usual_homes", list)
    monkeypatch.setattr(toolkit, "_ask_pathfinder", lambda *_: [])


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def test_the_newest_clang_that_serves_is_taken(tmp_path):
    with pytest.raises(treadle.ToolError, match=r"none on the PATH.*apt install clang"):
        treadle.compile(SOURCE, "sm_90")
    put(tmp_path / "clang", "#!/bin/sh\necho 14.0.6")
    with pytest.raises(treadle.ToolError, match=r"needs clang 18 or later, and \S+ is clang 14"):
        toolkit.find_clang()
    for name in ("clang-19", "clang-21"):
        assert put(tmp_path / name) == toolkit.find_clang()


def test_a_clang_that_is_named_and_missing(tmp_path, monkeypatch):
    put(tmp_path / "nvidia/cu13/include/cuda.h", "#define CUDA_VERSION 13000")
    monkeypatch.setenv("TREADLE_CLANG", "nowhere")
    with pytest.raises(treadle.ToolError, match=r"crt/host_defines.h was not found.*pip install nvidia-cuda-crt\)"):
        treadle.compile(SOURCE, "sm_90")
    put(tmp_path / "nvidia/cu13/include/crt/host_defines.h")
    with pytest.raises(treadle.ToolError, match="cannot run nowhere"):
        treadle.compile(SOURCE, "sm_90")


def test_wheels_add_to_a_toolkit_of_their_own_release(tmp_path, monkeypatch):
    put(tmp_path / "nvidia/cuda_runtime/include/cuda.h", "#define CUDA_VERSION 12090")
    put(tmp_path / "nvidia/cuda_nvcc/include/crt/host_defines.h")
    put(tmp_path / "nvidia/cu13/include/cublas.h")
    headers = toolkit.find_headers()
    assert headers == ([f"{tmp_path}/nvidia/{name}/include" for name in ("cuda_nvcc", "cuda_runtime")], 12090)
    assert toolkit.advice_for_header("cub/cub.cuh", headers) == "pip install nvidia-cuda-cccl-cu12"
    for name in ("cuda.h", "crt/host_defines.h", "cccl/nv/target"):
        put(tmp_path / "kit/include" / name, "#define CUDA_VERSION 13010")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "kit"))
    folders = [f"{tmp_path}/{name}" for name in ("kit/include", "kit/include/cccl", "nvidia/cu13/include")]
    assert toolkit.find_headers() == (folders, 13010)


def test_ptxas_is_found_in_a_wheel(tmp_path):
    with pytest.raises(treadle.ToolError, match="pip install nvidia-cuda-nvcc"):
        treadle.assemble(treadle.Program("sm_90", b""))
    assert put(tmp_path / "nvidia/cu13/bin/ptxas") == toolkit.need_tool("ptxas")


@pytest.mark.parametrize("options", [{"defines": [""]}, {"defines": ["A=1\nB"]}, {"defines": ["-x"]}, {"std": "17"}])
def test_wrong_options_are_refused(options):
    with pytest.raises(treadle.OptionError):
        treadle.compile(SOURCE, "sm_90", **options)


def test_cuda_is_told_from_ir_that_speaks_of_it():
    text = '; __global__ void k()\nmodule asm "// __global__ void k()"\n@s = constant [12 x i8] c"__global__ k"\n'
    assert treadle.parse(text).variables()
    with pytest.raises(treadle.UnsupportedError, match=r"this is CUDA C\+\+"):
        treadle.parse(SOURCE)
