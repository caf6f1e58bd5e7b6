"""sroa and dse keep each byte's own meaning: poison stays where it is, and an overrun stays to be found."""

import itertools

import numpy as np
import pytest

import treadle
from support.nvptx import TRIPLES
from support.optimising import optimised
from support.oracles import run

CARRIERS = ["{i64}", "{double}", "{<2 x i32>}", "{<4 x i16>}", "[8 x i8]", "{ptr}"]
# Each leaves 7 in the first word of %a, and poison in the second.
WRITERS = [
    "%pair = insertvalue {i32, i32} poison, i32 7, 0; store {i32, i32} %pair, ptr %a",
    "store i32 7, ptr %a; store i32 %bad, ptr %second",
    "store i32 %bad, ptr %second; store i32 7, ptr %a",
    "store i64 poison, ptr %a; store i32 7, ptr %a",
    "%wide = sext i32 %bad to i64; store i64 %wide, ptr %a; store i32 7, ptr %a",
    "%pair = insertelement <2 x i32> poison, i32 %seven, i32 0; store <2 x i32> %pair, ptr %a",
    "store <2 x float> poison, ptr %a; store i32 %seven, ptr %a",
]


def copying(name, carrier, writer, order):
    types = {"a": "{i32, i32}", "b": carrier, "c": "{i32, i32}"}
    body = "; ".join(f"%{each} = alloca {types[each]}, align 8" for each in order)
    body += f"; %second = getelementptr i8, ptr %a, i64 4; {writer}"
    for target, source in ("ba", "cb"):
        body += f"; call void @llvm.memcpy.p0.p0.i64(ptr %{target}, ptr %{source}, i64 8, i1 false)"
    body += "; %v = load i32, ptr %c; ret i32 %v"
    return f"""define internal i32 @{name}.body(i32 %seven, i32 %bad) {{ {body.replace("; ", chr(10))} }}
    define i32 @{name}() {{ %v = call i32 @{name}.body(i32 7, i32 poison)
      ret i32 %v }}\n"""


@pytest.mark.parametrize("passes", ["sroa", "O3"])
def test_a_poison_field_does_not_spoil_its_neighbour(passes):
    """LLVM folds what is left, and spreads poison wherever the IR lets it."""
    cases = list(itertools.product(CARRIERS, WRITERS, ["abc", "bac", "cba"]))
    text = optimised("".join(copying(f"f{number}", *case) for number, case in enumerate(cases)), passes)
    folded = run(
        "opt-22", "-passes=cgscc(inline),function(instsimplify,instcombine),globaldce", "-S", stdin=text
    ).decode()
    assert "alloca" not in text and folded.count("ret i32 7") == len(cases)


def overrunning(access):
    return f"""target triple = "{TRIPLES[64]}"
define ptx_kernel void @k(ptr %out, i32 %n) {{
entry:
  %a = alloca [4 x i32]
  %last = getelementptr i32, ptr %a, i32 3
  %past = getelementptr inbounds i32, ptr %a, i32 4
  %before = getelementptr inbounds i32, ptr %a, i32 -1
  store i32 %n, ptr %last
  %kept = load i32, ptr %last
  store i32 %kept, ptr %out
  %overruns = icmp sgt i32 %n, 4
  br i1 %overruns, label %bad, label %end
bad:
  {access.replace("; ", chr(10))}
  br label %end
end:
  ret void
}}"""


@pytest.mark.parametrize("level", [1, 3])
@pytest.mark.parametrize(
    "access",
    [
        "store i32 1, ptr %past",
        "store i32 1, ptr %before",
        "store {i32, i32} {i32 1, i32 2}, ptr %last",
        "%v = load i32, ptr %past; store i32 %v, ptr %out",
        "store i32 1, ptr %past; %v = load i32, ptr %past; store i32 %v, ptr %out",
        "call void @llvm.memset.p0.i32(ptr %a, i8 0, i32 20, i1 false)",
    ],
)
def test_an_overrun_of_a_local_array_is_still_reported_once_optimised(access, level):
    kernel = treadle.Kernel(treadle.compile(overrunning(access), "sm_80", opt_level=level), device="sim")
    out = np.zeros(1, np.int32)
    kernel.launch(1, 1, out, 4)
    assert out[0] == 4
    with pytest.raises(treadle.KernelFault) as fault:
        kernel.launch(1, 1, out, 5)
    assert fault.value.kind == "out-of-bounds"
