"""What PTX says around an instruction or an operand means the same once it is compiled again."""

import re

import numpy as np
import pytest

import treadle
from support import oracles
from support.simulating import HEADER, ptx_kernel, simulated


def recompiled(text):
    program = treadle.compile(text, "sm_90")
    oracles.assemble(program.text)
    return program.text


def results(text, threads=1, count=1):
    oracles.assemble(text)
    found = []
    for source in (text, recompiled(text)):
        found.append(np.zeros(count, np.int32))
        simulated(source).launch(1, threads, found[-1])
    assert found[0].tolist() == found[1].tolist()
    return found[0].tolist()


@pytest.mark.parametrize("load", ["ld.global.cv", "ld.global.cg", "ld.ca", "ld.mmio.relaxed.sys.global"])
def test_a_load_that_polls_stays_in_its_loop(load):
    text = ptx_kernel(f"""mov.u32 %r1, %ctaid.x; setp.ne.u32 %p1, %r1, 0; @%p1 bra other;
    atom.exch.b32 %r1, [%at], 1;
    poll: {load}.u32 %r2, [%at+4]; setp.eq.u32 %p1, %r2, 0; @%p1 bra poll;
    st.u32 [%at+8], %r2; ret;
    other: atom.add.u32 %r1, [%at], 0; setp.eq.u32 %p1, %r1, 0; @%p1 bra other;
    atom.exch.b32 %r1, [%at+4], 7; ret;""")
    out, again = np.zeros(3, np.int32), recompiled(text)
    simulated(again, checks=False).launch(2, 1, out)
    assert out[2] == 7 and re.search(rf"ld\S*\.{max(load.split('.')[1:], key=lambda word: word != 'global')}\.", again)


@pytest.mark.parametrize("qualifier", ["cg", "wt", "wb"])
def test_stores_that_another_thread_may_see_are_all_kept(qualifier):
    again = recompiled(ptx_kernel(f"st.global.{qualifier}.v2.u32 [%at], {{1, %t}};\n" * 2))
    assert again.count(f"st.global.{qualifier}.v2") == 2


def test_a_cache_operator_hides_no_race():
    with pytest.raises(treadle.KernelFault, match="nothing to order"):
        text = ptx_kernel("st.global.cg.u32 [%at], %t; ld.global.cg.u32 %r1, [%at+4]; st.u32 [%at+256], %r1;")
        simulated(text).launch(1, 64, np.zeros(128, np.int32))


def test_an_explicit_cluster_of_no_stated_size():
    assert ".explicitcluster" in recompiled(HEADER + ".entry k() .explicitcluster { ret; }")


def test_the_float_rules_of_the_first_processors_are_refused():
    with pytest.raises(treadle.UnsupportedError, match="the target sm_13"):
        treadle.parse(".version 1.4\n.target sm_13\n")


def test_an_element_of_an_array_as_an_operand():
    body = """ld.global.u32 %r1, g[1]; ld.u32 %r2, g[%t+2]; st.shared.u32 s[%t], %r2;
    mov.u64 %rd1, s[%t]; ld.shared.u32 %r2, [%rd1]; ld.global.u8 %r3, g[0];
    add.u32 %r1, %r1, %r2; add.u32 %r1, %r1, %r3; st.u32 [%at], %r1;"""
    text = ptx_kernel(body, ".global .u32 g[4] = {1, 20, 300, 4000}; .shared .u32 s[2];")
    assert results(text, 2, 2) == [321, 4021]


def test_a_call_through_a_table_of_functions():
    before = "".join(
        f".func (.reg .b32 r) {name}(.reg .b32 x) {{ {code}; ret; }}\n"
        for name, code in [("twice", "shl.b32 r, x, 1"), ("bump", "add.u32 r, x, 100")]
    )
    body = "and.b32 %r1, %t, 1; ld.global.u64 %rd1, steps[%r1]; call (%r2), %rd1, (%t), steps; st.u32 [%at], %r2;"
    assert results(ptx_kernel(body, before + ".global .u64 steps[2] = {twice, bump};"), 4, 4) == [0, 101, 4, 103]


EXPRESSIONS = [
    "7 % 3", "-7 % 3", "(-8 % -7) < 0", "-1 < 0", "-1 < 0U", "(.u64)-1 >> 60", "(.s64)~0 >> 60", "2 == 2 & 3 != 3",
    "1 <= 1 && 2 >= 3 || 4 > 3", "0 ? 1 : 2 ? 3 : 4", "(1 ? -1 : 0U) > 0", "1 + 2 * 3 << 1 | 1", "!0 + !5", "1.5 < 2.5",
    "1.0 / 4.0 + 0.5 == 0.75", "-7 / 2", "(-1 & -1) < 0",
]  # fmt: skip


def test_constant_expressions_have_the_values_that_ptxas_gives_them(tmp_path):
    text = ptx_kernel("", f".visible .global .u64 all[] = {{0x1122334455667788, {', '.join(EXPRESSIONS)}}};")
    (tmp_path / "a.ptx").write_text(text)
    oracles.run("ptxas", "-arch=sm_90", tmp_path / "a.ptx", "-o", tmp_path / "a.cubin")
    cubin, found = (tmp_path / "a.cubin").read_bytes(), simulated(text).read_global("all", np.int64)
    wanted = np.frombuffer(cubin, np.int64, len(found), cubin.index(found[:1].tobytes()))
    assert dict(zip(EXPRESSIONS, found[1:], strict=True)) == dict(zip(EXPRESSIONS, wanted[1:], strict=True))
