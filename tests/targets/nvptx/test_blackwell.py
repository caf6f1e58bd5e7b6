"""Tensor memory, sparse and scaled products, narrow floats and tensor maps, against LLVM and ptxas."""

import itertools
import re

import pytest

import treadle
from support import oracles
from support.nvptx import checked_ptx, ptx_of
from support.nvvm_calls import Call, calls_of, module_of, traced
from treadle.ir.intrinsic_index import find_intrinsic, table_of

FAMILIES = {
    "tensor memory": ("tcgen05", r"tcgen05\.(?!mma)"),
    "its products": ("tcgen05", r"tcgen05\.mma"),
    "sparse products": ("mma.sp", r"mma\.sp(?!.*(kind|scale))"),
    "narrow products": ("mma.sp", "kind|scale"),
    "narrow tiles": ("mma.sp", "matrix"),
    "narrow floats": ("f2tf32", r"e[23]m[123]|ue8m0|\.rs"),
    "tensor maps": ("tensormap", r"tensormap\.replace"),
    "groups of copies": ("cp.async.bulk", r"g2s.*(tile\.2d|gather4|w(\.128)?\.3d)"),
    "launch control": ("mapa", "clusterlaunchcontrol"),
    "arithmetic": ("add", r"\.sat\.f$|fabs\.ftz\.(v2)?f16"),
}


def calls_in(family):
    stem, pattern = FAMILIES[family]
    table = table_of("llvm.nvvm." + f"{stem}." * (stem != "add"))
    return [call for name, row in table.items() if re.search(pattern, name) for call in calls_of(row)]


def by_target(calls):
    def target(call):
        return call.processor, call.version

    return [(*key, list(group)) for key, group in itertools.groupby(sorted(calls, key=target), target)]


def llc(text, processor, version):
    return oracles.run("llc-22", f"-mcpu={processor}", f"-mattr=+ptx{version}", stdin=text).decode()


def one(name, *constants, space=1):
    row = find_intrinsic(f"llvm.nvvm.{name}")
    places = [at for at, word in enumerate(row.words()[1:]) if word[0] == "#"]
    return Call(row, dict(zip(places, constants, strict=True)), space)


def sample():
    """One call for each shape of signature and of template."""
    calls = [call for family in FAMILIES for call in calls_in(family) if not re.search(r"x(16|32|64|128)$", call.name)]
    return list({(call.row.ptx[:9], *sorted(set(call.row.words()))): call for call in calls}.values())


def compare(calls):
    for processor, version, group in by_target(calls):
        text = module_of(group)
        ptx = checked_ptx(text, processor)
        assert f".version {version / 10}" in ptx
        ours, theirs = traced(ptx, group), traced(llc(text, processor, 88), group)
        for at, call in enumerate(group):
            if re.search(r"commit(\.mc)?\.cg", call.name):  # LLVM calls this generic address a shared one
                theirs[at] = theirs[at][0].replace(".shared::cluster", ""), theirs[at][1]
        assert [each for each in zip(group, ours, theirs, strict=True) if each[1] != each[2]][:3] == []


def test_llvm_makes_the_same_instructions_of_a_sample():
    compare(sample())


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_llvm_makes_the_same_instructions(family):
    """With the operands in the same order. ptxas takes each on the least processor and version that its row claims."""
    compare(calls_in(family))


def test_literals_serve_as_operands():
    for processor, _, group in by_target(sample()):
        checked_ptx(module_of(group, literally=True), processor)


@pytest.mark.slow
@pytest.mark.parametrize("llvm", [14, 19])
def test_an_older_llvm_makes_the_same_instructions_of_the_assembly(llvm):
    """It knows none of these processors, but leaves assembly alone."""
    for processor, _, group in by_target(sample()):
        text = module_of(group)
        old = treadle.to_text(treadle.parse(text), llvm=llvm)
        theirs = oracles.run(f"llc-{llvm}", "-mcpu=sm_80", "-mattr=+ptx70", stdin=old).decode()
        assert "@llvm.nvvm" not in old and traced(theirs, group) == traced(ptx_of(text, processor), group)
        oracles.assemble(theirs.replace("sm_80", processor).replace(".version 7.0", ".version 8.8"), "-c", "-O0")


@pytest.mark.slow
@pytest.mark.parametrize(
    "processor",
    "sm_80 sm_89 sm_90a sm_100 sm_100a sm_100f sm_103a sm_110a sm_110f sm_120 sm_120a sm_120f sm_121a".split(),
)
def test_a_processor_is_refused_just_where_ptxas_refuses_it(processor, tmp_path):
    kinds = {(family, call.processors, call.processor): call for family in FAMILIES for call in calls_in(family)}
    wrong = []
    for call in kinds.values():
        text = module_of([call])
        try:
            refusal = ptx_of(text, processor) and ""
        except treadle.UnsupportedError as error:
            refusal = error.message
            assert call.row.name in refusal and f"the target is {processor}" in refusal
        forced = re.sub(
            r"\.version .*\n\.target .*", f".version 9.0\n.target {processor}", ptx_of(text, call.processor)
        )
        (tmp_path / "a.ptx").write_text(forced)
        result = oracles.attempt("ptxas", f"-arch={processor}", "-O0", tmp_path / "a.ptx", "-o", tmp_path / "a.cubin")
        if bool(refusal) != bool(result.returncode):
            wrong.append((call, refusal, result.stderr))
    assert wrong == []


@pytest.mark.slow
def test_constants_have_the_ranges_that_llvm_gives_them():
    """It gives none to a dimension, or to a copy's group."""
    calls = [call for family in FAMILIES for call in calls_in(family)]
    rows = {call.row: call for call in calls if not re.search(r"g2s|\.dim|\.stride", call.name)}
    declarations = oracles.llvm_print(module_of([call for row, call in rows.items() if row.immediates]))
    for name, parameters in re.findall(r"(?m)^declare .*@([\w.]+)\((.*)\)", declarations):
        row, ranges = find_intrinsic(name), re.findall(r"range\(i\d+ (\d+), (\d+)\)", parameters)
        ours = [(each.argument, value) for each in row.immediates for value in each.values]
        assert [
            [value for _, value in group] for _, group in itertools.groupby(sorted(ours), lambda pair: pair[0])
        ] == [list(range(int(low), int(high))) for low, high in ranges], name


@pytest.mark.parametrize(
    ("call", "processor", "words"),
    [
        (one("tcgen05.ld.32x32b.x2", 0), "sm_120a", "x2 needs one of sm_100a, .*, and the target is sm_120a"),
        (one("tcgen05.mma.shared", 3, 1, 0), "sm_103a", "with 3 as argument 6, needs one of sm_100a, sm_101a, sm_110a"),
        (one("tcgen05.mma.shared", 4, 1, 0), "sm_100a", "argument 6 of .* must be from 0 to 3, not 4"),
        (one("tcgen05.mma.tensor.ashift", 0, 1, 2), "sm_100a", "argument 8 of .* must be from 0 to 1, not 2"),
        (one("mma.sp.m16n8k64.row.col.s8", -1), "sm_80", "argument 14 of .* must be 0, not -1"),
        (one("cp.async.bulk.tensor.g2s.tile.1d", 0, 0, 3), "sm_100a", "must be from 0 to 2, not 3"),
        (one("tensormap.replace.rank", space=5), "sm_90a", "rank cannot reach address space 5"),
    ],
    ids=str,
)
def test_what_ptx_lacks_is_refused_with_its_place(call, processor, words):
    with pytest.raises(treadle.TreadleError, match=rf"test\.ll:\d+.*{words}"):
        treadle.compile(treadle.parse(module_of([call]), "test.ll"), processor)


def test_a_constant_raises_the_version_unless_that_is_fixed():
    plain, packed = [module_of([one("tensormap.replace.elemtype", kind)]) for kind in (12, 13)]
    assert ".version 8.6" in ptx_of(plain, "sm_100a") and ".version 8.7" in ptx_of(packed, "sm_100a")
    with pytest.raises(treadle.UnsupportedError, match=r"with 13 as argument 2, needs PTX 8\.7"):
        ptx_of(packed, "sm_100a", ptx_version=86)


@pytest.mark.parametrize("layout", ["", 'target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"'])
def test_tensor_memory_through_the_optimiser(layout):
    """A vector is carried round a loop, equal loads stay apart, and an address has 32 bits in any layout."""
    text = f"""{layout}
    target triple = "nvptx64-nvidia-cuda"
    define ptx_kernel void @k(i32 %base, i32 %count, ptr %out) {{
    entry:
      %memory = inttoptr i32 %base to ptr addrspace(6)
      %next = getelementptr i8, ptr addrspace(6) %memory, i32 8
      br label %loop
    loop:
      %at = phi i32 [0, %entry], [%more, %loop]
      %sum = phi <8 x i32> [splat (i32 1), %entry], [%total, %loop]
      call void @llvm.nvvm.tcgen05.st.32x32b.x8(ptr addrspace(6) %next, <8 x i32> %sum, i1 0)
      call void @llvm.nvvm.tcgen05.wait.st()
      %first = call <8 x i32> @llvm.nvvm.tcgen05.ld.32x32b.x8(ptr addrspace(6) %memory, i1 0)
      %second = call <8 x i32> @llvm.nvvm.tcgen05.ld.32x32b.x8(ptr addrspace(6) %memory, i1 0)
      call void @llvm.nvvm.tcgen05.wait.ld()
      call void @llvm.nvvm.tcgen05.st.32x32b.x8(ptr addrspace(6) %next, <8 x i32> %second, i1 1)
      %total = add <8 x i32> %sum, %first
      %more = add i32 %at, 1
      %again = icmp ult i32 %more, %count
      br i1 %again, label %loop, label %end
    end:
      store <8 x i32> %total, ptr %out
      ret void
    }}"""
    ptx = treadle.compile(treadle.parse(text), "sm_100a").text
    oracles.assemble(ptx)
    assert re.findall(r"tcgen05\.([\w:]+)", ptx) == ["st", "wait::st", "ld", "ld", "wait::ld", "st"]
    assert set(re.findall(r"tcgen05.*\[(%[a-z]+)", ptx)) == {"%r"}


def test_the_optimiser_keeps_apart_calls_that_differ_in_a_constant():
    call = (
        "call void @llvm.nvvm.tcgen05.mma.shared(ptr addrspace(6) %d, i64 1, i64 2, i32 3, i1 1, i32 {}, i32 1, i32 0)"
    )
    text = f"""target triple = "nvptx64-nvidia-cuda"
    define void @f(ptr addrspace(6) %d, i1 %which) {{
      br i1 %which, label %one, label %other
    one: {call.format(0)}
      ret void
    other: {call.format(1)}
      ret void
    }}"""
    assert sorted(re.findall(r"kind::(\w+)", treadle.compile(treadle.parse(text), "sm_100a").text)) == ["f16", "tf32"]
