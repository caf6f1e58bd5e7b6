"""Math intrinsics through libdevice, and nvcc's options."""

import sys

import numpy as np
import pytest

import treadle
from support import oracles
from support.cases import DEVICES

TYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
REFERENCES = {
    "exp": np.exp, "exp2": np.exp2, "exp10": lambda x: 10**x, "log": np.log, "log2": np.log2, "log10": np.log10,
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan,
    "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh,
}  # fmt: skip


def kernel(type, results, extra=""):
    """A kernel whose thread t stores each of these expressions of %x, which is in[t], in a row of its own."""
    body = "".join(
        f"%r{at} = {text}\n%p{at} = getelementptr [8 x {type}], ptr %out, i32 {at}, i32 %t\n"
        f"store {type} %r{at}, ptr %p{at}\n"
        for at, text in enumerate(results)
    )
    return f"""define ptx_kernel void @k(ptr %in, ptr %out) {{
        %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %at = getelementptr {type}, ptr %in, i32 %t
        %x = load {type}, ptr %at
        {extra}\n{body} ret void\n}}"""


def run(source, values, rows, device="sim", **options):
    program, out = treadle.compile(source, "sm_80", **options), np.zeros((rows, 8), values.dtype)
    oracles.assemble(program.text, "-O0")
    treadle.Kernel(program, device=device).launch(1, 8, values, out)
    return out


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("type", TYPES)
def test_intrinsics_are_accurate(type, device):
    x = np.linspace(0.05, 0.95, 8).astype(TYPES[type])
    calls = [f"call {type} @llvm.{name}({type} %x)" for name in REFERENCES]
    calls += [f"call {type} @llvm.{name}({type} %x, {type} 2.5)" for name in ("pow", "atan2")]
    calls += [f"call {type} @llvm.{name}({type} %x, i32 3)" for name in ("powi", "ldexp")]
    wide = x.astype(np.longdouble)
    wanted = [*(each(wide) for each in REFERENCES.values()), wide**2.5, np.arctan2(wide, 2.5), wide**3, wide * 8]
    np.testing.assert_allclose(run(kernel(type, calls), x, len(calls), device), wanted, rtol=4 * np.finfo(x.dtype).eps)


def test_intrinsics_with_two_results():
    x = np.array([0, -0.0, 1e-42, -2.75, 1e30, np.inf, 1, 0.3], np.float32)
    extra = """%f = call { float, i32 } @llvm.frexp(float %x)\n%e = extractvalue { float, i32 } %f, 1
        %m = call { float, float } @llvm.modf(float %x)\n%s = call { float, float } @llvm.sincos(float %x)"""
    results = ["extractvalue { float, i32 } %f, 0", "sitofp i32 %e to float"]
    results += [f"extractvalue {{ float, float }} %{pair}, {at}" for pair in "ms" for at in (0, 1)]
    with np.errstate(invalid="ignore"):
        wanted = [*np.frexp(x), *np.modf(x), np.sin(x.astype(float)), np.cos(x.astype(float))]
    np.testing.assert_allclose(run(kernel("float", results, extra), x, 6), wanted, rtol=3e-7)


def test_flush_to_zero():
    source, tiny = kernel("float", ["fadd float %x, %x"]), np.full(8, 1e-41, np.float32)
    assert run(source, tiny, 1).all() and not run(source, tiny, 1, ftz=True).any()


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({}, ["div.rn.f32", "sqrt.rn.f32", "mul.rn.f32"], ["sin.approx"]),
        ({"prec_div": False}, ["sqrt.rn.f32"], ["div.rn.f32"]),
        ({"prec_sqrt": False}, ["div.rn.f32", "sqrt.approx"], []),
        ({"fast_math": True}, ["sin.approx", "sqrt.approx.ftz", "fma.rn.ftz"], ["div.rn"]),
    ],
)
def test_options_choose_instructions(options, present, absent):
    results = [
        "fdiv float 3.0, %x",
        "call float @llvm.sqrt(float %x)",
        "call float @llvm.sin(float %x)",
        "fadd float %y, 1.0",
    ]
    ptx = treadle.compile(kernel("float", results, "%y = fmul float %x, %x"), "sm_80", **options).text
    assert all(word in ptx for word in present) and not any(word in ptx for word in absent)


@pytest.mark.parametrize("level", [0, 3])
def test_reflection_removes_what_the_target_lacks(level):
    source = """@name = private constant [12 x i8] c"__CUDA_ARCH\\00"
        declare i32 @__nvvm_reflect(ptr)
        define ptx_kernel void @k(ptr %out) {
          %arch = call i32 @__nvvm_reflect(ptr @name)
          %new = icmp uge i32 %arch, 900
          br i1 %new, label %cluster, label %done
        cluster:
          call void @llvm.nvvm.fence.sc.cluster()
          br label %done
        done:
          store i32 %arch, ptr %out
          ret void
        }"""
    out = np.zeros(1, np.int32)
    treadle.Kernel(treadle.compile(source, "sm_86", opt_level=level), device="sim").launch(1, 1, out)
    assert out[0] == 860 and "fence.sc.cluster" in treadle.compile(source, "sm_90", opt_level=level).text


def test_without_libdevice_the_error_says_how_to_get_it(monkeypatch):
    source = kernel("float", ["call float @llvm.exp(float %x)"])
    treadle.compile(source, "sm_80")
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", None)
    monkeypatch.delenv("CUDA_HOME", raising=False)
    with pytest.raises(treadle.LinkError, match=r":6:\d+: error: @__nv_expf .* extra 'cuda'"):
        treadle.compile(source, "sm_80")


def test_on_macos_the_advice_is_the_file_from_linuxs_wheel_and_that_serves(monkeypatch):
    source, home = kernel("float", ["call float @llvm.log(float %x)"]), oracles.cuda_home()
    treadle.compile(source, "sm_80")
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", None)
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(treadle.LinkError, match=r"no wheel for this system.*--platform manylinux.*FOLDER/nvidia/cu13"):
        treadle.compile(source, "sm_80")
    monkeypatch.setenv("CUDA_HOME", str(home))
    assert "fma.rn.f32" in treadle.compile(source, "sm_80").text
