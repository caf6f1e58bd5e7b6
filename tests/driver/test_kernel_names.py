"""A kernel answers to its name in C++, with GNU's demangler and with LLVM's."""

import shutil

import pytest

import treadle
from support.oracles import tool
from treadle.driver.kernel_names import find_kernel

FLOATS, INTS = "_ZN2ns6reduceIfLj256EEEvPKT_PS1_", "_ZN2ns6reduceIjLj256EEEvPKT_PS1_"
NESTED = "_Z4wrapI3BoxIS0_IiEEEvT_"
SYMBOLS = [FLOATS, INTS, NESTED, "_Z5scalePf", "_Z5scalePd", "_Z4fillPi", "_ZN2ns4fillEPi", "_ZN12_GLOBAL__N_14anonEPf"]
MODULE = treadle.parse("".join(f"define ptx_kernel void @{name}() {{\n ret void\n}}\n" for name in SYMBOLS))


@pytest.fixture(params=["c++filt", "llvm-cxxfilt-22"])
def demangler(request, tmp_path, monkeypatch):
    (tmp_path / request.param).symlink_to(shutil.which(tool(request.param)))
    monkeypatch.setenv("PATH", str(tmp_path))


def test_each_spelling(demangler):
    names = {
        "ns::reduce<float, 256>": FLOATS, "reduce<float,256u>": FLOATS, "reduce<unsigned, 256>": INTS,
        "reduce<float, 256>(const float *, float *)": FLOATS, "wrap": NESTED, "wrap<Box<Box<int>>>": NESTED,
        "scale(double*)": "_Z5scalePd", "fill": "_Z4fillPi", "::fill": "_Z4fillPi", "ns::fill": "_ZN2ns4fillEPi",
        "anon": "_ZN12_GLOBAL__N_14anonEPf",
    }  # fmt: skip
    assert {name: find_kernel(MODULE, name).name for name in names} == names


def test_an_ambiguous_name_lists_the_candidates_and_no_others(demangler):
    with pytest.raises(treadle.LaunchError, match=r"one of\n  scale\(float\*\), or _Z5scalePf\n  scale\(double\*\).*$"):
        find_kernel(MODULE, "scale")
    with pytest.raises(treadle.LaunchError, match="there is no kernel duce"):
        find_kernel(MODULE, "duce")


def test_a_symbol_needs_no_demangler(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_kernel(MODULE, FLOATS).name == FLOATS
    with pytest.raises(treadle.LaunchError, match=r"need c\+\+filt"):
        find_kernel(MODULE, "fill")
