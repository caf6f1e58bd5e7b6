"""Whatever a function asks for is honoured, changes nothing, or is refused by name."""

import re

import numpy as np
import pytest

import treadle
from support import oracles
from support.simulating import NVPTX, ir_kernel
from treadle.ir.tables.attributes import ATTRIBUTES

SQUARING = """define ptx_kernel void @k(ptr %p) ATTRIBUTES {
  %x = load float, ptr %p
  %y = fmul float %x, 4.0
  store float %y, ptr %p
  %is_zero = fcmp oeq float 0x37A0000000000000, 0.0
  %flag = uitofp i1 %is_zero to float
  %second = getelementptr float, ptr %p, i32 1
  store float %flag, ptr %second
  ret void
}
"""
HARDENING = ["safestack", "shadowcallstack", "speculative_load_hardening", "fn_ret_thunk_extern", "hybrid_patchable"]


def with_attributes(attributes):
    return NVPTX + SQUARING.replace("ATTRIBUTES", "#0") + f"attributes #0 = {{ {attributes} }}\n"


def answers(program):
    values = np.array([2.0**-127, 9], np.float32)
    treadle.Kernel(program, device="sim").launch(1, 1, values)
    return values.tolist()


@pytest.mark.parametrize(
    ("attributes", "flushes"),
    [
        ("denormal_fpenv(float: preservesign)", True),
        ("denormal_fpenv(preservesign|preservesign)", True),
        ("denormal_fpenv(ieee, float: preservesign)", True),
        ('"denormal-fp-math-f32"="preserve-sign,preserve-sign"', True),
        ("denormal_fpenv(preservesign, float: ieee)", False),
        ("denormal_fpenv(dynamic) nooutline", False),
    ],
)
def test_subnormals_are_flushed_where_that_is_asked(attributes, flushes):
    text = with_attributes(attributes.replace(" nooutline", ""))
    for source in (text, NVPTX + SQUARING.replace("ATTRIBUTES", attributes)):
        assert answers(treadle.compile(source, "sm_80")) == answers(source) == ([0, 1] if flushes else [2.0**-125, 0])
    peer = oracles.run("llc-22", "-mcpu=sm_80", stdin=treadle.to_text(treadle.parse(text))).decode()
    assert ("mul.rn.ftz.f32" in peer) == flushes


def test_a_malformed_mode_is_an_error():
    with pytest.raises(treadle.ParseError, match="as in denormal_fpenv"):
        treadle.parse(with_attributes("denormal_fpenv(double: ieee)"))


def test_no_other_function_attribute_changes_the_instructions():
    """So a new row that does must be honoured, or be listed in `analysis.requests`."""
    plain = [name for name, kind in ATTRIBUTES.items() if "f" in kind.places and not kind.argument]
    names = sorted(set(plain) - {*HARDENING, "naked", "builtin", "optnone", "noreturn", "sspreq"})
    body = "{\n store i32 7, ptr %p\n ret void\n}\n"
    text = NVPTX + "".join(f"define void @f{at}(ptr %p) unnamed_addr {name} {body}" for at, name in enumerate(names))
    for ptx in (oracles.run("llc-22", stdin=text).decode(), treadle.compile(text, "sm_80", opt_level=0).text):
        bodies = [re.sub(r"//.*|f\d+_param|\s", "", each) for each in re.findall(r"(?ms)^{.*?^}", ptx)]
        assert len(bodies) == len(names) and len(set(bodies)) == 1


@pytest.mark.parametrize("target", ["sm_90", "spirv64", "x86-64", "sim"])
@pytest.mark.parametrize(
    "attribute", [*HARDENING, "of_next_year", '"nvvm.of_next_year"', '"use-soft-float"="true"', '"stackrealign"']
)
def test_what_would_be_dropped_is_refused(attribute, target):
    text = with_attributes(attribute).removeprefix(NVPTX)
    name = re.search(r"[\w.-]+", attribute)[0]
    with pytest.raises(treadle.UnsupportedError, match=f":1:\\d+: error: the attribute '{name}' in @k"):
        answers(text) if target == "sim" else treadle.compile(text.replace("ptx_kernel", ""), target)


def test_so_is_what_a_call_or_a_parameter_asks():
    for body, before in [
        ("call void @f() #0", "declare void @f()\nattributes #0 = { of_next_year }"),
        ("call void @f(ptr %at)", "declare void @f(ptr of_next_year)"),
    ]:
        with pytest.raises(treadle.UnsupportedError, match="of_next_year"):
            treadle.compile(ir_kernel(body, before), "sm_90")
    for asked in ("prefix i32 1", "noimplicitfloat", "alignstack(32)"):
        with pytest.raises(treadle.UnsupportedError, match=f"the {re.match('[a-z]+', asked)[0]} .* @f"):
            treadle.compile(f"define void @f() {asked} {{\n ret void\n}}", "x86-64")
    assert ".entry" in treadle.compile(with_attributes('"use-soft-float"="false" "nvvm.kernel"'), "sm_90").text


CLUSTERS = '"nvvm.blocksareclusters" "nvvm.reqntid"="32" "nvvm.cluster_dim"="2,1,1"'


def directives(ptx):
    return sorted(re.findall(r"(?m)^\.(?:req|blocks).*", ptx))


def test_a_grid_of_clusters():
    ptx = treadle.compile(with_attributes(CLUSTERS), "sm_90").text
    peer = oracles.run("llc-22", "-mcpu=sm_90", "-mattr=+ptx90", stdin=with_attributes(CLUSTERS)).decode()
    oracles.assemble(ptx)
    assert directives(ptx) == directives(peer) == directives(treadle.compile(peer, "sm_90").text)
    for attributes, target in [(CLUSTERS, "sm_80"), (CLUSTERS, "spirv64"), (CLUSTERS.split()[0], "sm_90")]:
        with pytest.raises(treadle.UnsupportedError, match="cluster"):
            treadle.compile(with_attributes(attributes), target)
