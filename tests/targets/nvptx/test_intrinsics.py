"""The tables of NVVM intrinsics, against ptxas and LLVM."""

import itertools

import numpy as np
import pytest

from support import oracles
from support.nvptx import THREAD, checked_ptx, ptx_of, run
from treadle import UnsupportedError
from treadle.ir.intrinsic_index import instantiate, table_of
from treadle.ir.types import VOID, TypeTable

ROWS = [row for prefix in ("llvm.nvvm.", "llvm.nvvm.tex.") for row in table_of(prefix).values() if row.ptx]


def wrapper(number, row):
    """A function that calls an intrinsic, and stores the result."""
    type = instantiate(row.name, [], TypeTable())[1]
    parameters = [f"{field} %a{at}" for at, field in enumerate(type.fields)]
    given = [f"{type.fields[at]} 1" if word[0] == "#" else parameters[at] for at, word in enumerate(row.words()[1:])]
    call = f"call {type.element} @{row.name}({', '.join(given)})"
    body = call if type.element is VOID else f"%r = {call}\nstore {type.element} %r, ptr %out"
    return f"define void @f{number}({', '.join(['ptr %out', *parameters])}) {{\n{body}\nret void }}\n"


def has_own_sampler(row):
    return row.name.startswith(("llvm.nvvm.tex.", "llvm.nvvm.tld4.")) and "unified" not in row.name


def test_every_template_assembles_on_the_least_target_and_version_that_it_claims():
    def needs(row):
        return max(row.sm, 75), max(row.version, 63)

    rows = sorted([row for row in ROWS if not row.dropped_in and not has_own_sampler(row)], key=needs)
    for (sm, _), group in itertools.groupby(rows, needs):
        checked_ptx("".join(itertools.starmap(wrapper, enumerate(group))), f"sm_{sm}")
    sampled = "".join(itertools.starmap(wrapper, enumerate(filter(has_own_sampler, ROWS))))
    checked_ptx('target triple = "nvptx64-nvidia-nvcl"\n' + sampled)


def test_llvm_agrees_with_every_signature():
    """LLVM knows nothing of libNVVM's rows, and lets those pass."""
    text = "".join(itertools.starmap(wrapper, enumerate(ROWS)))
    declarations = ""
    for row in ROWS:
        type = instantiate(row.name, [], TypeTable())[1]
        declarations += f"declare {type.element} @{row.name}({', '.join(map(str, type.fields))})\n"
    assert oracles.llvm_print(declarations + text).count("define ") == len(ROWS)


def test_a_shuffle_without_a_mask_is_refused_where_it_is_gone():
    text = wrapper(0, table_of("llvm.nvvm.")["llvm.nvvm.shfl.up.i32"])
    assert "shfl.up.b32" in ptx_of(text, "sm_60")
    with pytest.raises(UnsupportedError, match="gone since sm_70"):
        ptx_of(text, "sm_70")


@pytest.mark.parametrize("mode", ["3", "%three"])
def test_the_dialect_of_libnvvm(mode):
    text = f"""{THREAD}define ptx_kernel void @k(ptr %out, ptr %count, i32 %three) {{
      %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %pair = call {{i32, i1}} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 {mode}, i32 %id, i32 1, i32 31)
      %other = extractvalue {{i32, i1}} %pair, 0
      %low = icmp ult i32 %id, 8
      %vote = call {{i32, i1}} @llvm.nvvm.vote.sync(i32 -1, i32 {mode}, i1 %low)
      %ballot = extractvalue {{i32, i1}} %vote, 0
      %sum = add i32 %other, %ballot
      %to = getelementptr i32, ptr %out, i32 %id
      %start = call i32 @llvm.nvvm.ldg.global.i.i32.p0(ptr %count, i32 4)
      %all = add i32 %sum, %start
      store i32 %all, ptr %to
      %second = getelementptr i32, ptr %count, i32 1
      %old = call i32 @llvm.nvvm.atomic.load.inc.32.p0(ptr %second, i32 9)
      ret void
    }}"""
    out, count = np.zeros(32, "i4"), np.array([1000, 0], "i4")
    ptx = run(text, 32, out, count, np.int32(3))
    assert out.tolist() == [1255 + (lane ^ 1) for lane in range(32)] and count[1] == 2
    assert ptx.count("shfl.sync") == (1 if mode == "3" else 4) and "ld.global.nc" in ptx
