"""LLVM's AMDGPU back end, and the names that ROCm's device libraries define."""

import functools
import re
from pathlib import Path

import pytest

from support.oracles import run


@functools.cache
def _defined():
    libraries = [path for name in ("ocml", "ockl") for path in Path("/usr/lib").glob(f"*/amdgcn/bitcode/{name}.bc")]
    if not libraries:
        pytest.skip("needs ROCm's device libraries: apt install rocm-device-libs")
    return set(run("llvm-nm-22", "--defined-only", "-j", *libraries).decode().split())


def machine_code(program):
    """llc's assembly for a program that calls nothing but those libraries."""
    declared = set(re.findall(r"(?m)^declare .*?@(?!llvm\.)([\w.]+)\(", program.text))
    assert declared <= _defined()
    return run("llc-22", "-O1", f"-mcpu={program.target}", stdin=program.data).decode()
