"""Whatever is read and written again, as text or bitcode, is the same module to LLVM."""

import pickle

import pytest

import treadle
from support import oracles
from support.modules import SAMPLES, canonical, debug_build
from treadle.driver.files import read_module
from treadle.driver.saving import serialise
from treadle.ir.clone import copy_module

SOURCES = {
    "language": lambda: (SAMPLES / "language.ll").read_bytes(),
    "clang 22": lambda: (oracles.CASES / "kernels/ray_spheres/O0.ll").read_bytes(),
    "clang 14": lambda: (oracles.CASES / "kernels/activation_table/typed.ll").read_bytes(),
    "clang 22 -g": lambda: debug_build("ray_spheres", "-O2").encode(),
    "clang 22 -g -O0": lambda: debug_build("particles_step").encode(),
    "clang 14 -g": lambda: debug_build("kdtree_nearest", "-O2", version=14).encode(),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_way_through(name):
    text = SOURCES[name]()
    wanted = canonical(text)
    for module in (treadle.parse(text), treadle.parse(oracles.run("llvm-as-22", stdin=text))):
        assert canonical(serialise(module, ".ll")) == wanted
        assert canonical(serialise(module, ".bc")) == wanted
        assert treadle.to_text(copy_module(module)) == treadle.to_text(module)
    assert canonical(treadle.to_text(treadle.parse(serialise(module, ".bc")))) == wanted


@pytest.mark.parametrize("name", ["typed", "clang 14 -g"])
def test_bitcode_of_llvm_14(name):
    bitcode = oracles.run(
        "llvm-as-14", stdin=SOURCES[name]() if name in SOURCES else (SAMPLES / "typed.ll").read_bytes()
    )
    assert canonical(treadle.to_text(treadle.parse(bitcode))) == canonical(bitcode)


@pytest.mark.slow
def test_all_of_libdevice():
    assert canonical(serialise(treadle.load(oracles.libdevice()), ".bc")) == canonical(oracles.libdevice().read_bytes())


def test_bodies_are_read_on_demand():
    library = read_module(oracles.libdevice().read_bytes(), "libdevice", lazily=True)
    assert not library.definitions()
    library.function("__nv_sinf").load_body()
    assert [function.name for function in library.definitions()] == ["__nv_sinf"]


def test_a_module_pickles():
    module = treadle.load(SAMPLES / "language.ll")
    assert canonical(treadle.to_text(pickle.loads(pickle.dumps(module)))) == canonical(treadle.to_text(module))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("define void @f() {\na: call void @llvm.x(metadata label %a)\nret void }", "a label as metadata"),
        ("declare void @f(ptr captures(99999999999999999999))", "captures"),
    ],
)
def test_what_bitcode_cannot_hold_is_refused(text, message):
    with pytest.raises(treadle.UnsupportedError, match=f"{message}.* has no form in bitcode"):
        serialise(treadle.parse(text), ".bc")
