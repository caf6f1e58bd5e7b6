"""Varied CUDA C++, from each front end and at each level, gives what the host gives or what is known to be right."""

import ctypes
import functools
import re
from pathlib import Path

import numpy as np
import pytest

import treadle
from support import oracles

HERE = Path(__file__).parent
INPUT = np.random.default_rng(1).integers(0, 2**32, 128, dtype=np.uint32)
# The front end with its flags, and treadle's level: None runs the module as it was read.
BUILDS = [("22 -O0", 3), ("22 -O2 -g", 0), ("14 -O0 -g", None), ("14 -O2", 3), ("nvcc", 3)]
every_build = pytest.mark.parametrize("build", BUILDS, ids=str)


@functools.cache
def built(name, front_end, level):
    version, *flags = front_end.split()
    if version == "nvcc":
        text = oracles.nvcc_ptx(HERE / name, "-w", "-std=c++17", *flags)
    else:
        text = oracles.clang_cuda((HERE / name).read_text("utf-8"), "-Wno-narrowing", *flags, version=int(version))
    if level is not None:
        text = treadle.compile(text, "sm_90", opt_level=level).text
        oracles.assemble(text, "-O0")
    return treadle.parse(text)


def kernel(name, build):
    return treadle.Kernel(built("device.cu", *build), name, device="sim")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    path = tmp_path_factory.mktemp("host") / "language.so"
    flags = "-x c++ -std=c++17 -w -Wno-narrowing -fsigned-char -fwrapv -shared -fPIC".split()
    oracles.run("g++", *flags, HERE / "language.cu", "-o", path)
    return ctypes.CDLL(str(path))


@every_build
@pytest.mark.slow
def test_the_device_agrees_with_the_host(build, host):
    names = re.findall(r"(?m)^CHECK\((\w+)", (HERE / "language.cu").read_text())
    for name in names[:-1] if build[0].startswith("nvcc") else names:
        found, wanted = np.zeros((2, 32), np.uint64)
        getattr(host, name)(ctypes.c_void_p(wanted.ctypes.data), ctypes.c_void_p(INPUT.ctypes.data))
        treadle.Kernel(built("language.cu", *build), name, device="sim").launch(1, 32, found, INPUT)
        assert found.tolist() == wanted.tolist(), name


@every_build
def test_printf(build, capsys):
    kernel("prints", build).launch(1, 1, np.array([-5], "i4"))
    assert capsys.readouterr().out.splitlines() == [
        "plain 100%",
        "-5 -5 4294967291 10 ff FF a|   -5|-5   |-0005|+5| 5|-005|0xff 010",
        "-5 -5 -5 -5497558138880 18446744073709551611 4 fffffffffffffffb",
        "-1.250000 -1.67 -5.000000e+10 1.000000E-10 1e-05 1E+20      2.500|2.5e+00 |1.00000 0x1.8p+0 -0x1.abp+0 0X0P+0",
        "0x2p+0 0x1.p+0 -0x01.000p+0 0x1.000000000000000p-1 0x0.0000000000001p-1022",
        "-inf inf   INF|é|      ab|ab      |ab|  -5|0.2|1",
    ]


@every_build
def test_assert(build):
    asserts = kernel("asserts", build)
    asserts.launch(1, 7, np.arange(8, dtype="i4"))
    with pytest.raises(treadle.KernelFault, match=r"thread \(7, 0, 0\).* 'in\[threadIdx.x\] != 7' at .*:\d+"):
        asserts.launch(1, 8, np.arange(8, dtype="i4"))


@every_build
def test_shared_memory_and_launch_bounds(build):
    shares, out, t = kernel("shares", build), np.ones(128, "i4"), np.arange(64)
    shares.launch(1, 64, out, shared=768)
    total = 32 + (t[::2] ** 2).sum()
    assert out[64:].tolist() == ((63 - t) ** 2 - (t ^ 1) + (63 - t) // 2 + total).tolist()
    with pytest.raises(treadle.LaunchError, match="may have 64 threads"):
        shares.launch(1, 65, out, shared=768)


@every_build
def test_arguments(build):
    record = np.array([(-2, 1e10, True, (4, 5, -6))], np.dtype("i1, f8, ?, (3,)i2", align=True))[0]
    out, wide = np.zeros(11, "i8"), np.void(((-9 << 64) + 8).to_bytes(16, "little", signed=True))
    kernel("arguments", build).launch(1, 1, True, -3, 65535, wide, record, np.float32(7), record, out)
    assert out.tolist() == [1, -3, 65535, -9, 8, -2, 10**10, 1, -6, 7, 10]


@every_build
def test_assembly(build):
    out = np.zeros((32, 8), "u8")
    kernel("assembly", build).launch(1, 32, out)
    rows = [[t + 2**32 - 16, t + 93, 2 * t + 1, 4 * t + 2, 3 * (t ^ 1), t, sum(range(t + 2)), 6] for t in range(32)]
    assert out.tolist() == rows


@pytest.mark.parametrize("build", [each for each in BUILDS if not each[0].startswith("14")], ids=str)
def test_halves(build):
    out, x = np.zeros((32, 3), "f2"), np.arange(32, dtype="f2") + np.float16(0.3)
    kernel("halves", build).launch(1, 32, np.float16(0.3), out)
    assert out.T.tolist() == [(x * x).tolist(), (x + 1 - x).tolist(), np.where(x > 10, 10 / x, -x).tolist()]
