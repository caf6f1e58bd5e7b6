"""Offsets, strides, vector accesses, and address spaces across calls."""

import re

import numpy as np
import pytest

import treadle
from support.simulating import ir_kernel, words_of


def ptx(body, before="", parameters="ptr noalias align 16 %out, ptr noalias align 16 %in, i32 %n"):
    return treadle.compile(ir_kernel(body.replace("; ", "\n"), before, parameters), target="sm_90").text


def gather(indices):
    """Adds up the words of %in at indices that are computed by these lines, with @ for the load's number."""
    lines = []
    for number, index in enumerate(indices):
        total = "0" if number == 0 else f"%sum{number - 1}"
        line = (
            f"{index}; %p@ = getelementptr i32, ptr %in, i32 %i@; %v@ = load i32, ptr %p@; %sum@ = xor i32 %v@, {total}"
        )
        lines.append(line.replace("@", str(number)))
    return "; ".join([*lines, f"store i32 %sum{len(indices) - 1}, ptr %at"])


@pytest.mark.parametrize(("flags", "shared"), [("nsw", True), ("", False)])
def test_neighbours_share_an_address_unless_the_index_may_wrap(flags, shared):
    text = ptx(gather([f"%i@ = add {flags} i32 %n, {offset}" for offset in (-1, 1, 5)]))
    assert (len(set(re.findall(r"ld\.global\S* \S+ \[(%rd\d+)", text))) == 1) == shared


def test_rows_are_a_stride_apart():
    index = "%z@ = add i32 %t, {}; %a@ = mul i32 %z@, %n; %y@ = add i32 %a@, %tid; %b@ = mul i32 %y@, %width; "
    text = ptx(gather([index.format(offset) + "%i@ = add i32 %b@, %block" for offset in range(2, 8)]))
    assert len(re.findall(r"(?:mad\.lo|mul\.lo|add)\.s32", text)) <= 5 + 5


def copy(between="", align=16):
    lines = []
    for lane in range(4):
        lines.append(f"%p{lane} = getelementptr i32, ptr %from, i32 {lane}")
        lines.append(f"%v{lane} = load i32, ptr %p{lane}, align {4 if lane else align}")
        lines.append(between if lane == 1 else "")
    for lane in range(4):
        lines += [f"%q{lane} = getelementptr i32, ptr %out, i32 {lane}", f"store i32 %v{3 - lane}, ptr %q{lane}"]
    return "; ".join(["%from = getelementptr i32, ptr %in, i32 %n", *lines])


@pytest.mark.parametrize(
    ("between", "align", "loads"),
    [
        ("", 16, [".v4"]),
        ("", 8, [".v2", "", ""]),
        ("", 4, [""] * 4),
        ("store i32 0, ptr %at", 16, [".v4"]),
        ("store i32 0, ptr %in", 16, [".v2", "", ""]),
        ("fence seq_cst", 16, [".v2", "", ""]),
    ],
)
def test_loads_are_joined_where_they_are_aligned_and_nothing_between_may_write(between, align, loads):
    text = ptx(copy(between, align))
    assert re.findall(r"ld\.global(?:\.nc)?(\.v\d|)", text) == loads and "st.global.v4" in text


CALLEE = """@s = internal addrspace(3) global i32 undef
define {} i32 @get(ptr %p) noinline {{
  %v = load i32, ptr %p
  ret i32 %v
}}"""
SHARED = "addrspacecast (ptr addrspace(3) @s to ptr)"


@pytest.mark.parametrize(
    ("linkage", "first", "second", "load"),
    [
        ("internal", "%in", "%at", "ld.global.b32"),
        ("internal", SHARED, SHARED, "ld.shared.b32"),
        ("internal", "%in", SHARED, "ld.b32"),
        ("", "%in", "%in", "ld.b32"),
    ],
)
def test_a_callee_knows_the_space_that_all_its_callers_pass(linkage, first, second, load):
    calls = f"%a = call i32 @get(ptr {first}); store i32 %a, ptr %at; %b = call i32 @get(ptr {second})"
    assert load in ptx(f"{calls}; store i32 %b, ptr %out", CALLEE.format(linkage))


def test_arrays_share_the_shift_of_a_long_index():
    lines = "%p = getelementptr i32, ptr %in, i64 %n; %q = getelementptr i32, ptr %out, i64 %n; %v = load i32, ptr %p"
    text = ptx(f"{lines}; store i32 %v, ptr %q", parameters="ptr %out, ptr %in, i64 %n")
    assert text.count("shl.b64") == 1 and "mad.lo.s64" not in text


def test_guarded_blocks_share_an_index():
    guarded = """%is@ = icmp ult i32 %t, BOUND; br i1 %is@, label %then@, label %after@
    then@: %row@ = mul i32 %n, %t; %p@ = getelementptr i32, ptr %out, i32 %row@
    store volatile i32 @, ptr %p@; br label %after@; after@:"""
    body = "; ".join(guarded.replace("@", str(each)).replace("BOUND", str(8 << each)) for each in range(3))
    text = ptx(body, parameters="ptr %out, i32 %n")
    assert text.count("st.volatile") == 3 and text.count("mul.wide") == 1
    assert list(words_of(treadle.Program("sm_90", text.encode()), np.int32(2))[:6]) == [2, 1, 2, 3, 2, 5]
