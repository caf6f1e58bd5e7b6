"""Finds and runs what treadle borrows for CUDA C++: clang, CUDA's headers, and NVIDIA's assembler."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from treadle.errors import ToolError
from treadle.formats.table import LLVM_VERSION

OLDEST_CLANG = 18
_EXTRA = "install treadle's extra 'cu', or set CUDA_HOME to a toolkit"
_BASIC_HEADERS = {"cuda.h": "nvidia-cuda-runtime", "crt/host_defines.h": "nvidia-cuda-crt"}
# The wheel of CUDA 13 that has a header, by a pattern of its name.
_WHEELS = {
    r"(cub|thrust|cuda|nv)/": "nvidia-cuda-cccl",
    r"cuda_profiler_api\.h": "nvidia-cuda-profiler-api",
    r"nvtx3/": "nvidia-nvtx",
    r"nvrtc\.h": "nvidia-cuda-nvrtc",
    r"cupti": "nvidia-cuda-cupti",
    r"cudnn(_\w+(?<!frontend))?\.h": "nvidia-cudnn-cu13",
    r"nccl\.h": "nvidia-nccl-cu13",
    **{name: f"nvidia-{name}" for name in ("cublas", "cufft", "curand", "cusolver", "cusparse", "npp", "nvjpeg")},
}


class Headers(NamedTuple):
    folders: list[str]
    version: int  # 13000 for CUDA 13.0


def run(command: list[str], folder: str | None = None, given: bytes = b"") -> tuple[int, bytes, str]:
    """A program's exit status, its output, and its messages."""
    try:
        done = subprocess.run(command, cwd=folder, input=given, capture_output=True)
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
    return done.returncode, done.stdout, done.stderr.decode(errors="replace")


def find_clang() -> str:
    """The newest on the PATH whose IR treadle knows, unless TREADLE_CLANG names one."""
    if named := os.environ.get("TREADLE_CLANG"):
        return named
    plain = shutil.which("clang")
    own = 0 if plain is None else _major_version(plain)
    for version in range(LLVM_VERSION, OLDEST_CLANG - 1, -1):
        if found := shutil.which(f"clang-{version}") or (plain if own == version else None):
            return found
    if plain is not None and own > LLVM_VERSION:
        return plain
    problem = "there is none on the PATH" if plain is None else f"{plain} is clang {own}"
    advice = "install one, as with 'apt install clang-19' or 'conda install clang-22', or name it in TREADLE_CLANG"
    raise ToolError(f"CUDA C++ needs clang {OLDEST_CLANG} or later, and {problem}: {advice}")


@functools.cache
def _major_version(clang: str) -> int:
    number = re.match(rb"\d+", run([clang, "-dumpversion"])[1])
    return int(number[0]) if number else 0


def _named_homes() -> list[Path]:
    return [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name)]


def _usual_homes() -> list[Path]:
    nvcc = shutil.which("nvcc")
    return [*([Path(nvcc).resolve().parents[1]] if nvcc else []), Path("/usr/local/cuda")]


def _wheels(is_shared: bool) -> list[Path]:
    """From CUDA 13, NVIDIA's wheels share a folder. Before, each has its own."""
    found = [each for folder in sys.path for each in sorted(Path(folder, "nvidia").glob("*/"))]
    return [each for each in found if (each.name == "cu13") == is_shared]


def _ask_pathfinder(function: str, name: str) -> list[Path]:
    """It knows conda's layouts, and takes long to import."""
    with contextlib.suppress(ImportError, AttributeError, RuntimeError):
        if found := getattr(importlib.import_module("cuda.pathfinder"), function)(name):
            return [Path(found)]
    return []


def _header_sets() -> Iterator[list[Path]]:
    yield from ([home / "include"] for home in _named_homes())
    yield from ([home / "include" for home in _wheels(is_shared)] for is_shared in (True, False))
    yield _ask_pathfinder("find_nvidia_header_directory", "cudart")
    yield from ([home / "include"] for home in _usual_homes())


def find_headers() -> Headers:
    """The first installation that has the basic headers. Wheels of its release may add their libraries' headers."""
    lacking = list(_BASIC_HEADERS)
    for folders in _header_sets():
        found = {name: each / name for name in _BASIC_HEADERS for each in folders[::-1] if (each / name).is_file()}
        lacking = min(lacking, [name for name in _BASIC_HEADERS if name not in found], key=len)
        if not lacking:
            defined = re.search(rb"#\s*define\s+CUDA_VERSION\s+(\d+)", found["cuda.h"].read_bytes())
            if defined is None:
                raise ToolError(f"{found['cuda.h']} is not CUDA's header: it does not define CUDA_VERSION")
            version = int(defined[1])
            if version >= 12000:
                folders += [home / "include" for home in _wheels(version >= 13000)]
            every = [str(each) for folder in folders for each in (folder, folder / "cccl") if each.is_dir()]
            return Headers(list(dict.fromkeys(every)), version)
    wheels = " ".join(_BASIC_HEADERS[name] for name in lacking)
    raise ToolError(f"CUDA's header {lacking[0]} was not found: {_EXTRA} (or just: pip install {wheels})")


def advice_for_header(name: str, headers: Headers) -> str:
    """What to do about a header that clang did not find."""
    for pattern, wheel in _WHEELS.items():
        if re.match(pattern, name):
            return f"pip install {wheel if headers.version >= 13000 else wheel.removesuffix('-cu13') + '-cu12'}"
    if name in ("cmath", "climits", "cstdlib", "limits", "stdlib.h"):  # the first that clang's own headers include
        return "install the C++ library's headers, as with 'apt install g++'"
    if name == "omp.h":
        return "install OpenMP's header for clang, as with 'apt install libomp-dev'"
    return "give its folder with -I"


def find_tool(name: str) -> str | None:
    """One of NVIDIA's programs: on the PATH, in a toolkit or in a wheel."""
    homes = [*_named_homes(), *_wheels(True), *_wheels(False), *_usual_homes()]
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(str(home / "bin") for home in homes))
    found = found or next(map(str, _ask_pathfinder("find_nvidia_binary_utility", name)), None)
    return found and os.path.abspath(found)


def need_tool(name: str) -> str:
    found = find_tool(name)
    if found is None:
        raise ToolError(f"NVIDIA's {name} was not found: {_EXTRA} (or just: pip install nvidia-cuda-nvcc)")
    return found
