"""treadle refuses a kernel's size exactly where ptxas does."""

import pytest

import treadle
from support import oracles
from support.simulating import NVPTX


def parameters(size):
    return f"define ptx_kernel void @k(i8 %a, ptr byval([{size - 4} x i8]) align 4 %b) {{\n ret void\n}}"


def constants(size):
    return f"@a = addrspace(4) global i32 1\n@b = addrspace(4) global [{size - 4} x i8] zeroinitializer"


def shared(size):
    """@k reaches two of the variables, one of them through a call."""
    return f"""@a = addrspace(3) global [40000 x i8] undef
    @b = addrspace(3) global [{size - 40000} x i8] undef
    @c = addrspace(3) global [40000 x i8] undef
    define void @f() noinline {{ store volatile i8 1, ptr addrspacecast (ptr addrspace(3) @b to ptr)
      ret void }}
    define ptx_kernel void @k() {{ store volatile i8 1, ptr addrspace(3) @a
      call void @f()
      ret void }}
    define ptx_kernel void @other() {{ store volatile i8 1, ptr addrspace(3) @c
      ret void }}"""


@pytest.mark.parametrize(
    ("make", "target", "most"),
    [
        (parameters, "sm_90", 32764),
        (constants, "sm_80", 65536),
        (shared, "sm_90", 48 << 10),
        (shared, "sm_100f", 48 << 10),
        (shared, "sm_90a", 227 << 10),
        (shared, "sm_120a", 99 << 10),
    ],
)
def test_the_limit_is_that_of_ptxas(make, target, most):
    oracles.assemble(treadle.compile(NVPTX + make(most), target).text)
    with pytest.raises(treadle.LimitError, match=f":\\d+:\\d+: error: .* {most + 1} bytes of .* limit of {most}"):
        treadle.compile(NVPTX + make(most + 1), target)
    larger = treadle.compile(NVPTX + make(most), target).text
    size = most - (40000 if make is shared else 4)
    with pytest.raises(AssertionError, match="too much"):
        oracles.assemble(larger.replace(f"[{size}]", f"[{size + 1}]"))


def test_large_parameters_raise_the_version():
    versions = [treadle.compile(parameters(size), "sm_80").text.split()[5] for size in (4096, 4097)]
    assert versions == ["7.0", "8.1"]
    oracles.assemble(treadle.compile(parameters(4352), "sm_80", ptx_version="7.0").text)
    with pytest.raises(treadle.UnsupportedError, match=r"4353 bytes of parameters, needs PTX 8\.1"):
        treadle.compile(parameters(4353), "sm_80", ptx_version="7.0")
