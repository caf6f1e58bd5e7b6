"""Block transfers and atomics."""

import functools
import random

import numpy as np
import pytest

from support.evaluator import signed
from support.nvptx import THREAD, checked_ptx, ptx_of, run
from treadle import UnsupportedError


@pytest.mark.parametrize("align", [1, 4, 16])
def test_transfers(align):
    cases = [
        (name, size, is_known, to, start)
        for name, to, start in (("memcpy", 640, 0), ("memmove", 0, align), ("memmove", align, 0), ("memset", align, 0))
        for size in (0, 23, 600)
        for is_known in (True, False)
    ]
    memory = np.random.default_rng(0).integers(0, 256, (len(cases), 1280), "u1")
    wanted, lines = memory.copy(), []
    for at, (name, size, is_known, to, start) in enumerate(cases):
        wanted[at, to : to + size] = 0xAB if name == "memset" else memory[at, start : start + size]
        lines += [f"%{n}{at} = getelementptr i8, ptr %p, i32 {1280 * at + x}" for n, x in (("to", to), ("from", start))]
        lines.append(f"%size{at} = add i32 %zero, {size}")
        source = "i8 %byte" if name == "memset" else f"ptr align {align} %from{at}"
        callee = f"@llvm.{name}.p0{'' if name == 'memset' else '.p0'}.i32"
        length = size if is_known else f"%size{at}"
        lines.append(f"call void {callee}(ptr align {align} %to{at}, {source}, i32 {length}, i1 false)")
    body = "\n".join(lines)
    run(
        f"define ptx_kernel void @k(ptr %p, i32 %zero, i8 %byte) {{\n{body}\nret void }}",
        1,
        memory,
        np.int32(0),
        np.uint8(0xAB),
    )
    assert (memory == wanted).all()


def test_an_alloca_after_a_loop_that_was_made_stays_static():
    ptx = ptx_of("""
    declare void @use(ptr)
    define void @f(ptr %p, i32 %n) {
      call void @llvm.memset.p0.i32(ptr %p, i8 0, i32 %n, i1 false)
      %a = alloca i32
      call void @use(ptr %a)
      ret void
    }""")
    assert ".local .align 4" in ptx and "alloca" not in ptx


def updates(n):
    view = functools.partial(signed, bits=n)
    return {
        "add": lambda old, x: old + x, "sub": lambda old, x: old - x, "and": lambda old, x: old & x,
        "nand": lambda old, x: ~(old & x), "or": lambda old, x: old | x, "xor": lambda old, x: old ^ x,
        "xchg": lambda old, x: x, "umax": max, "umin": min, "usub_sat": lambda old, x: max(old - x, 0),
        "max": lambda old, x: max(old, x, key=view), "min": lambda old, x: min(old, x, key=view),
        "uinc_wrap": lambda old, x: 0 if old >= x else old + 1,
        "udec_wrap": lambda old, x: x if old == 0 or old > x else old - 1,
        "usub_cond": lambda old, x: old - x if old >= x else old,
    }  # fmt: skip


@pytest.mark.parametrize(("n", "processor"), [(8, "sm_90"), (16, "sm_60"), (32, "sm_90"), (64, "sm_30")])
def test_atomics_on_neighbouring_elements(n, processor):
    """Each thread has its own element, so narrow ones contend for a word. The last row is compared and swapped."""
    rng, t, table = random.Random(n), f"i{n}", updates(n)
    cells, given = (
        np.array([[rng.getrandbits(n) for _ in range(8)] for _ in range(len(table) + 1)], f"u{n // 8}") for _ in "ab"
    )
    given[-1, ::2] = cells[-1, ::2]
    before, operands, lines = cells.tolist(), given.tolist(), []
    for at, name in enumerate([*table, "cmpxchg"]):
        lines += [f"%{p}{at} = getelementptr [8 x {t}], ptr %{p}, i32 {at}, i32 %id" for p in "pq"]
        lines.append(f"%x{at} = load {t}, ptr %q{at}")
        if name == "cmpxchg":
            lines.append(f"%pair = cmpxchg ptr %p{at}, {t} %x{at}, {t} 7 acq_rel acquire")
            lines += [f"%ok = extractvalue {{{t}, i1}} %pair, 1", f"%old{at} = zext i1 %ok to {t}"]
        else:
            lines.append(f"%old{at} = atomicrmw {name} ptr %p{at}, {t} %x{at} monotonic")
        lines.append(f"store {t} %old{at}, ptr %q{at}")
    body = "\n".join(["%id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()", *lines])
    run(
        f"{THREAD}define ptx_kernel void @k(ptr %p, ptr %q) {{\n{body}\nret void }}",
        8,
        cells,
        given,
        processor=processor,
    )
    for at, (name, update) in enumerate(table.items()):
        assert cells[at].tolist() == [update(old, x) % 2**n for old, x in zip(before[at], operands[at], strict=True)], (
            name
        )
    assert given[:-1].tolist() == before[:-1]
    assert given[-1].tolist() == [1, 0] * 4
    assert cells[-1].tolist() == [old if at % 2 else 7 for at, old in enumerate(before[-1])]


@pytest.mark.parametrize("processor", ["sm_50", "sm_90"])
def test_contended_float_atomics_and_private_ones(processor):
    half, single, double = np.zeros(2, "f2"), np.zeros(2, "f4"), np.zeros(1, "f8")
    text = f"""{THREAD}define ptx_kernel void @k(ptr %h, ptr %f, ptr %d) {{
      %own = alloca float
      %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %x = uitofp i32 %id to float
      store float 1.0, ptr %own
      %r0 = atomicrmw fadd ptr %own, float %x seq_cst
      %y = load atomic float, ptr %own acquire, align 4
      %r1 = atomicrmw fadd ptr %h, half 1.0 monotonic
      %r2 = atomicrmw fmax ptr %f, float %y syncscope("block") seq_cst
      %r3 = atomicrmw fsub ptr %d, double 0.5 monotonic
      ret void
    }}"""
    run(text, 40, half, single, double, processor=processor)
    assert (half.tolist(), single.tolist(), double.tolist()) == ([40, 0], [40, 0], [-20])


@pytest.mark.parametrize(
    ("code", "message"),
    [("i32 1 monotonic, align 2", "align 2 is misaligned"), ("i128 1 monotonic", "atomic 'add' of i128")],
)
def test_an_atomic_that_cannot_be_made_is_refused(code, message):
    with pytest.raises(UnsupportedError, match=message):
        ptx_of(f"define void @f(ptr %p) {{\n%r = atomicrmw add ptr %p, {code}\nret void }}", "sm_80")


def test_128_bit_atomics_assemble():
    text = """define ptx_kernel void @k(ptr %p, ptr %out) {
      %old = atomicrmw add ptr %p, i128 1 monotonic
      %now = load atomic i128, ptr %p acquire, align 16
      store i128 %now, ptr %out
      ret void
    }"""
    ptx = checked_ptx(text)
    assert ".version 8.4" in ptx and "cas.b128" in ptx and "ld.acquire.sys.global.b128" in ptx
