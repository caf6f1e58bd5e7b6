"""mma, wmma and ldmatrix, against NumPy. The layouts here are written out as the PTX ISA's figures draw them."""

import numpy as np
import pytest

import treadle
from support.oracles import assemble, nvcc_ptx
from support.simulating import ptx_kernel, simulated

GROUP, MEMBER = np.divmod(np.arange(32), 4)
DTYPES = {"f16": "f2", "f32": "f4", "tf32": "f4", "f64": "f8", "s8": "i1", "u8": "u1", "s32": "i4"}


def encoded(numbers, kind):
    if kind == "bf16":
        return (numbers.astype("f4").view("u4") >> 16).astype("u2")
    if kind in ("s4", "u4"):
        return (numbers[:, ::2] & 15 | numbers[:, 1::2] << 4).astype("u1")
    return numbers.astype(DTYPES[kind])


def fragment(matrix, corners, run, kind):
    """Each lane has `run` neighbours in its group's row, from each corner."""
    columns = [matrix[row + GROUP, column + MEMBER * run + step] for row, column in corners for step in range(run)]
    return np.ascontiguousarray(encoded(np.stack(columns, 1), kind)).view("u8" if kind == "f64" else "u4")


def run_on_registers(instruction, results, operands, before="", threads=32):
    """Each operand has a row of registers for each lane. `instruction` has braces for the result and for each."""
    table = np.hstack([np.zeros((32, results), operands[0].dtype), *operands])
    size, count = table.itemsize, table.shape[1]
    names = iter(f"%v{index}" for index in range(count))
    groups = [", ".join(next(names) for _ in range(n)) for n in (results, *(each.shape[1] for each in operands))]
    body = f".reg .b{8 * size} %v<{count}>; mad.wide.u32 %at, %t, {size * count - 4}, %at;"
    body += "".join(f"ld.b{8 * size} %v{index}, [%at+{size * index}];" for index in range(count))
    body += instruction.format(*(f"{{{group}}}" for group in groups))
    body += "".join(f"st.b{8 * size} [%at+{size * index}], %v{index};" for index in range(results))
    ptx = ptx_kernel(body, before)
    assemble(ptx, "-O0")
    simulated(ptx).launch(1, threads, table)
    return table[:, :results]


@pytest.mark.parametrize(
    ("m", "k", "kinds", "run"),
    [
        (16, 16, "f32.f16.f16.f32", 2), (16, 8, "f16.f16.f16.f16", 2), (16, 16, "f32.bf16.bf16.f32", 2),
        (16, 8, "f32.tf32.tf32.f32", 1), (16, 4, "f32.tf32.tf32.f32", 1), (8, 4, "f64.f64.f64.f64", 1),
        (16, 32, "s32.s8.u8.s32", 4), (8, 16, "s32.u8.s8.s32", 4), (16, 64, "s32.s4.u4.s32", 8),
    ],
)  # fmt: skip
def test_mma(m, k, kinds, run):
    random, (total, left, right, _) = np.random.default_rng(k), kinds.split(".")
    a, b, c = (
        random.integers(0 if kind[0] == "u" else -8, 8, shape)
        for kind, shape in ((left, (m, k)), (right, (k, 8)), (total, (m, 8)))
    )
    rows, columns = range(0, m, 8), range(0, k, 4 * run)
    operands = [
        fragment(a, [(row, column) for column in columns for row in rows], run, left),
        fragment(b.T, [(0, column) for column in columns], run, right),
        fragment(c, [(row, 0) for row in rows], 2, total),
    ]
    wanted = fragment(a @ b + c, [(row, 0) for row in rows], 2, total)
    instruction = f"mma.sync.aligned.m{m}n8k{k}.row.col.{kinds} {{}}, {{}}, {{}}, {{}};"
    assert np.array_equal(run_on_registers(instruction, wanted.shape[1], operands), wanted)


def filled(count, value, dtype="u4"):
    return np.full((32, count), value, dtype).view("u4")


@pytest.mark.parametrize(
    ("form", "operands", "wanted"),
    [
        ("m8n8k16.row.col.satfinite.s32.s8.s8.s32", [filled(1, 1), filled(1, 1), filled(2, 2**31 - 2)], 2**31 - 1),
        ("m8n8k16.row.col.s32.s8.s8.s32", [filled(1, 1), filled(1, 1), filled(2, 2**31 - 2)], 2**31 + 2),
        ("m8n8k128.row.col.s32.b1.b1.s32.xor.popc", [filled(1, 0b1100), filled(1, 0b0111), filled(2, 1)], 13),
        ("m8n8k128.row.col.s32.b1.b1.s32.and.popc", [filled(1, 0b1100), filled(1, 0b0111), filled(2, 1)], 5),
        ("m16n8k4.row.col.f32.tf32.tf32.f32", [filled(2, 0x3F801FFF), filled(1, 1, "f4"), filled(4, 0)], 0x40800000),
    ],
)
def test_saturation_single_bits_and_the_bits_that_tf32_ignores(form, operands, wanted):
    found = run_on_registers(f"mma.sync.aligned.{form} {{}}, {{}}, {{}}, {{}};", operands[2].shape[1], operands)
    assert (found == wanted).all()


TILES = ".shared .align 16 .b8 tiles[512];"
ROW = "mov.u32 %r0, tiles; mad.lo.u32 %r0, %t, 16, %r0;"


@pytest.mark.parametrize("how", ["", ".trans"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_ldmatrix(count, how):
    tiles = np.arange(256, dtype="u2").reshape(4, 8, 8)
    load = f"ldmatrix.sync.aligned.m8n8.x{count}{how}.shared.b16 {{0}}, [%r0];"
    found = run_on_registers(
        f"{ROW} st.shared.v4.b32 [%r0], {{1}}; {load}", count, [tiles.reshape(32, 8).view("u4")], TILES
    )
    wanted = np.hstack([(tile.T if how else tile).reshape(32, 2) for tile in tiles[:count]])
    assert np.array_equal(found.view("u2"), wanted)


PRODUCT = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r2, %r3}, {%r1}, {%t}, {%t, %t}; st.u32 [%at], %r2;"


@pytest.mark.parametrize(
    ("body", "threads", "kind"),
    [
        (PRODUCT, 48, "barrier"),
        (f"setp.lt.u32 %p0, %t, 5; @%p0 bra END; {PRODUCT} END: bar.sync 0;", 32, "barrier"),
        (f"{ROW} ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r1}}, [%r0]; {PRODUCT}", 32, "uninitialised"),
        (f"{ROW} ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r1}}, [%r0+8];", 32, "misaligned"),
    ],
)
def test_faults(body, threads, kind):
    with pytest.raises(treadle.KernelFault) as caught:
        simulated(ptx_kernel(body, TILES)).launch(1, threads, np.zeros(64, "u4"))
    assert caught.value.kind == kind


WMMA = """#include <mma.h>
using namespace nvcuda::wmma;
#define PRODUCT(NAME, M, N, K, KIND, IN, OUT, A, B, C) \\
  extern "C" __global__ void NAME(const IN *a, const IN *b, OUT *c) { \\
    fragment<matrix_a, M, N, K, KIND, A##_major> x; fragment<matrix_b, M, N, K, KIND, B##_major> y; \\
    fragment<accumulator, M, N, K, OUT> z; \\
    c += threadIdx.x / 32 * 1024; \\
    load_matrix_sync(x, a, 32); load_matrix_sync(y, b, 32); load_matrix_sync(z, c, 32, mem_##C##_major); \\
    mma_sync(z, x, y, z); \\
    for (int i = 0; i < z.num_elements; i++) z.x[i] = z.x[i] + z.x[i]; \\
    store_matrix_sync(c, z, 32, mem_##C##_major); }
"""
FORMS = [
    (16, 16, 16, "half", "half", "float", "row", "col", "row"),
    (32, 8, 16, "half", "half", "half", "col", "row", "col"),
    (8, 32, 16, "__nv_bfloat16", "__nv_bfloat16", "float", "row", "row", "row"),
    (16, 16, 8, "precision::tf32", "float", "float", "col", "col", "col"),
    (8, 8, 4, "double", "double", "double", "row", "col", "row"),
    (32, 8, 16, "signed char", "signed char", "int", "row", "row", "row"),
]
KINDS = {"half": "f16", "__nv_bfloat16": "bf16", "float": "f32", "double": "f64", "signed char": "s8", "int": "s32"}


def test_wmma_from_nvcc_and_compiled_again(tmp_path):
    lines = [f"PRODUCT(k{number}, {', '.join(map(str, form))})\n" for number, form in enumerate(FORMS)]
    (tmp_path / "a.cu").write_text(WMMA + "".join(lines))
    original = nvcc_ptx(tmp_path / "a.cu")
    again = treadle.compile(original, "sm_80").text
    assemble(again, "-O0")
    a, b, c = np.random.default_rng(0).integers(-4, 4, (3, 32, 32))
    for module in map(treadle.parse, (original, again)):
        for number, (m, n, k, _, given, total, *layouts) in enumerate(FORMS):
            wanted = c.copy()
            x, y, z = (
                each.T if layout == "col" else each for each, layout in zip((a, b, wanted), layouts, strict=True)
            )
            z[:m, :n] = 2 * (x[:m, :k] @ y[:k, :n] + z[:m, :n])
            out = encoded(np.stack([c, c]), KINDS[total])
            treadle.Kernel(module, f"k{number}", "sim").launch(1, 64, *(encoded(e, KINDS[given]) for e in (a, b)), out)
            assert (out == wanted).all(), FORMS[number]


@pytest.mark.parametrize(
    "instruction",
    [
        "mma.sync.aligned.m16n8k16.row.col.f16.e4m3.e4m3.f16 {%r0, %r1}, {%t, %t}, {%t}, {%t, %t}",
        "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%t], {%t}",
        "mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 %rd0, [%t], 16",
        "cp.async.bulk.commit_group",
    ],
)
def test_what_came_after_sm_80_is_refused_by_name(instruction):
    with pytest.raises(treadle.TreadleError, match=instruction.split()[0]):
        simulated(ptx_kernel(f"{instruction};"))


@pytest.mark.parametrize("target", ["spirv64", "gfx90a"])
def test_other_vendors_refuse_a_product_by_name(target):
    with pytest.raises(treadle.UnsupportedError, match=r"mma\.m8n8k16"):
        treadle.compile(ptx_kernel(PRODUCT), target)
