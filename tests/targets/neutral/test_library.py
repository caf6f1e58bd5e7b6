"""OpenCL C's functions, lifted and run on the simulator, against PoCL's."""

import itertools
import re

import numpy as np
import pytest

import treadle
from support.cases import DEVICES
from support.opencl import run_source
from support.oracles import assemble, clang_opencl
from support.rocm import machine_code
from treadle.formats.spirv.opencl.table import CATALOGUE
from treadle.targets.spir.lift import LIBRARY
from treadle.targets.spir.opencl.vectors import stem_of

DTYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "long": "i8", "ulong": "u8",
    "float": "f4", "double": "f8",
}  # fmt: skip


def calls(names, arguments):
    return [f"{name}({arguments})" for name in names.split()]


def evaluate(expressions, type, lanes, inputs, device):
    """Each expression of x, y and z at each input: what PoCL gives, and what treadle does as IR and as PTX."""
    whole, load = f"{type}{lanes}", f"vload{lanes}(i, %s)" if lanes else "%s[i]"
    store = (
        f"vstore{lanes}(r, i * {len(expressions)} + %d, out);" if lanes else f"out[i * {len(expressions)} + %d] = r;"
    )
    steps = [f"r = convert_{whole}({each}); {store % at}" for at, each in enumerate(expressions)]
    source = f"""kernel void k(global {type} *a, global {type} *b, global {type} *c, global {type} *out) {{
        size_t i = get_global_id(0);
        {whole} x = {load % "a"}, y = {load % "b"}, z = {load % "c"}, r, t; int{lanes} n;
        {"".join(steps).replace("#", lanes).replace("TYPE", type)} }}"""
    width = int(lanes or 1)
    count = len(inputs[0]) // width
    text = clang_opencl(source, "-O1", "-ffp-contract=off")
    program = treadle.compile(text, "sm_90")
    results = [np.zeros((count, len(expressions), width), DTYPES[type]) for _ in range(3)]
    run_source(source, count, 1, *inputs, results[0])
    for code, where, out in ((text, "sim", results[1]), (program, device, results[2])):
        treadle.Kernel(code, device=where).launch(1, count, *inputs, out)
    if lanes:
        assemble(program.text, "-O0")
        machine_code(treadle.compile(text, "gfx90a")) if "_rt" not in source else None
    return results


def compare(expressions, results, inputs, rtol=0.0, atol=0.0):
    want, *others = results
    for got, (at, expression) in itertools.product(others, enumerate(expressions)):
        a, b = got[:, at].ravel(), want[:, at].ravel()
        with np.errstate(all="ignore"):
            close = np.isclose(a, b, rtol, atol, equal_nan=True) if rtol else (a == b) | (a != a) & (b != b)
        wrong = [([each[i] for each in inputs], a[i], b[i]) for i in np.flatnonzero(~close)[:3]]
        assert not wrong, expression


def triples(values, dtype):
    """Every pair of the values, with a third in turn, cut to a multiple of every vector's length."""
    x, y = (each.ravel() for each in np.meshgrid(np.array(values, dtype), np.array(values, dtype)))
    z = np.random.default_rng(1).permutation(x)
    return [np.resize(each, -(-len(x) // 12) * 12) for each in (x, y, z)]


def integers(type):
    limits = np.iinfo(DTYPES[type])
    values = [0, 1, 2, 7, 77, limits.max, limits.max - 1, limits.max // 2, limits.max // 3, limits.min, limits.min + 1]
    return triples(values + ([-1, -2, -77] if limits.min else []), DTYPES[type])


def reals(type, *more):
    values = [0.0, -0.0, 1, -1, 0.5, -0.25, 2.5, -3.5, 0.1, 0.9, 7.3, -11.7, 3, -2, np.inf, -np.inf, np.nan, *more]
    return triples(values, DTYPES[type])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("type", "lanes"), [("char", "3"), ("ushort", ""), ("int", ""), ("uint", "2"), ("long", ""), ("ulong", "2")]
)
def test_integer_functions(type, lanes, device):
    expressions = [
        *calls("abs clz ctz popcount", "x"),
        *calls("abs_diff add_sat sub_sat hadd rhadd max min mul_hi rotate", "x, y"),
        *calls("mad_hi mad_sat bitselect select", "x, y, z"),
        "clamp(x, min(y, z), max(y, z))",
        "max(x, (TYPE)5)",
        "mad24(convert_int#(x) >> 12, convert_int#(y) >> 12, convert_int#(z))",
        "upsample(convert_short#(x), convert_ushort#(y)) >> 3",
        *calls(" ".join(f"convert_{each}#_sat" for each in DTYPES if each not in ("float", "double")), "x"),
    ]
    if type[0] != "u":
        expressions += [f"(TYPE#){each}" for each in calls("any all", "x")]
    compare(expressions, evaluate(expressions, type, lanes, integers(type), device), integers(type))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("type", "lanes"), [("float", ""), ("double", "2")])
def test_exact_float_functions(type, lanes, device):
    expressions = [
        *calls("ceil floor trunc rint round fabs logb sign isfinite isinf isnan isnormal signbit", "x"),
        *calls("copysign fdim fmax fmin fmod maxmag minmag nextafter remainder step", "x, y"),
        *calls("isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isordered", "x, y"),
        *calls("fma bitselect", "x, y, z"),
        *(f"{name}(x, &t)" for name in ("fract", "modf")),
        *(f"({name}(x, &t), t)" for name in ("fract", "modf")),
        "frexp(x, &n)",
        "(frexp(x, &n), n)",
        "ilogb(fmax(x, (TYPE)-9))",
        "ldexp(x, convert_int#_sat(y) >> 24)",
        "(remquo(fmin(fabs(x), 99), clamp(fabs(y), (TYPE)0.5, (TYPE)9), &n), n & 7)",
        *calls(
            "convert_int#_sat convert_uchar#_sat_rte convert_short#_sat_rtp convert_long#_sat_rtn", "fmax(x, -9e9f)"
        ),
    ]
    inputs = reals(type, 1e-40, 3e38)
    compare(expressions, evaluate(expressions, type, lanes, inputs, device), inputs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("type", "lanes"), [("float", "2"), ("double", "")])
def test_rounded_float_functions(type, lanes, device):
    expressions = [
        *calls("acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh cospi erf erfc exp exp2", "x"),
        *calls("exp10 expm1 log log2 log10 log1p rsqrt sin sinh sinpi sqrt tan tanh degrees radians", "x"),
        *calls("atan2 atan2pi hypot pow powr", "x, y"),
        *calls("lgamma tgamma tanpi", "clamp(x, (TYPE)-5, (TYPE)9) + (TYPE)0.03"),
        *calls("pown rootn", "x, convert_int#(clamp(y, (TYPE)-9, (TYPE)9))"),
        "sincos(x, &t)",
        "(sincos(x, &t), t)",
        "(lgamma_r(clamp(x, (TYPE)-5, (TYPE)9) + (TYPE)0.03, &n), n)",
        "smoothstep((TYPE)-1, (TYPE)3, fmax(x, (TYPE)-9))",
    ]
    tolerance = 32 * np.finfo(DTYPES[type]).eps
    compare(expressions, evaluate(expressions, type, lanes, reals(type), device), reals(type), tolerance, tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("lanes", ["3", "4"])
def test_geometric_functions_and_shuffles(lanes, device):
    expressions = [
        *(f"(float#){each}" for each in calls("dot distance fast_distance", "x, y") + calls("length fast_length", "x")),
        *calls("normalize fast_normalize native_sin half_exp native_recip", "x"),
        "cross(x, y)",
        "mix(x, y, 0.25f)",
        "(float#)(length(x * 1e30f) / 1e30f)",
        "(float#)(length(x * 1e-30f) * 1e30f)",
        "normalize(x * 1e-30f)",
        *(["shuffle(x, as_uint4(y))", "shuffle2(x, y, as_uint4(z))"] if lanes == "4" else []),
    ]
    inputs = list(np.random.default_rng(2).uniform(-3, 3, (3, 96)).astype("f4"))
    compare(expressions, evaluate(expressions, "float", lanes, inputs, device), inputs, 1e-3, 1e-3)


def both_ways(source, grid, block, make_arguments, device):
    """The arrays after PoCL's run, and after treadle's, which must be equal."""
    want, text = make_arguments(), clang_opencl(source, "-O0")
    run_source(source, grid, block, *want)
    for code, where in ((text, "sim"), (treadle.compile(text, "sm_90"), device)):
        got = make_arguments()
        treadle.Kernel(code, "k", device=where).launch(grid, block, *got)
        for a, b in zip(got, want, strict=True):
            if isinstance(a, np.ndarray):
                np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("device", DEVICES)
def test_directed_conversions_and_halves(device):
    source = """kernel void k(global double *x, global long *n, global float *out, global half *halves) {
        int i = get_global_id(0);
        vstore8((float8)(convert_float_rtz(x[i]), convert_float_rtp(x[i]), convert_float_rtn(x[i]), convert_float(x[i]),
            convert_float_rtz(n[i]), convert_float_rtp(n[i]), convert_float_rtn(n[i]), convert_float_rtp((uint)n[i])),
            2 * i, out);
        global half *own = halves + 8 * i;
        vstore_half_rtp((float)x[i], 0, own); vstore_half_rtz((float)x[i], 1, own);
        vstore_half2((float2)(x[i], 3), 1, own); vstorea_half3_rtn((float3)(x[i], 1, -x[i]), 1, own);
        vstore8((float8)(vload_half(0, own), vload_half3(1, own), vloada_half3(1, own), 0), 2 * i + 1, out); }"""

    def arguments():
        random = np.random.default_rng(3)
        return random.normal(0, 99, 32), random.integers(-(2**62), 2**62, 32), np.zeros(512, "f4"), np.zeros(256, "f2")

    both_ways(source, 1, 32, arguments, device)


@pytest.mark.parametrize("device", DEVICES)
def test_work_items_know_where_they_are(device):
    queries = "get_global_id get_global_size get_local_id get_local_size get_group_id get_num_groups get_global_offset"
    steps = "".join(f"*out++ = {call};" for call in calls(queries, "axis"))
    source = f"""kernel void k(global int *out) {{
        out += 32 * get_global_linear_id();
        *out++ = get_work_dim(); *out++ = get_local_linear_id();
        for (uint axis = 0; axis < 4; axis++) {{ {steps} }} }}"""
    both_ways(source, (2, 3, 2), (4, 2, 3), lambda: [np.zeros(32 * 288, "i4")], device)


@pytest.mark.parametrize("device", DEVICES)
def test_atomics_and_copies(device):
    source = """kernel void k(global int *a, global atomic_uint *u, global float2 *v,
                              local float2 *tile, local int *sum) {
        int i = get_local_id(0);
        if (i == 0) *sum = 0;
        event_t done = async_work_group_strided_copy(tile, v, 50, 2, 0);
        wait_group_events(1, &done);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(sum, tile[49 - i].y); atomic_min(a, i - 9); atomic_max((global uint *)a + 1, i - 9);
        atomic_dec(a + 2); atomic_xor(a + 3, i * i); atomic_cmpxchg(a + 4, 7 * i, 99);
        atomic_fetch_min_explicit(u, i - 9, memory_order_relaxed, memory_scope_device);
        atomic_fetch_sub(u + 1, i);
        uint seen = atomic_load_explicit(u + 2, memory_order_acquire);
        while (!atomic_compare_exchange_weak(u + 2, &seen, seen * 3 + 1));
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (i == 0) atomic_store(u + 3, *sum);
        done = async_work_group_copy(v + 50, tile, 50, 0);
        wait_group_events(1, &done); }"""

    def arguments():
        arrays = np.arange(10, 15, dtype="i4"), np.full(4, 5, "u4"), np.arange(200, dtype="f4")
        return *arrays, treadle.Local(400), treadle.Local(4)

    both_ways(source, 1, 40, arguments, device)


GROUPS = """kernel void k(global int *x, global int *out) {
    int i = get_global_id(0), v = x[i];
    out += 16 * i;
    *out++ = get_sub_group_size(); *out++ = get_sub_group_id(); *out++ = get_num_sub_groups();
    *out++ = sub_group_reduce_min(v); *out++ = sub_group_scan_inclusive_add(v);
    *out++ = sub_group_scan_exclusive_max((uint)v); *out++ = sub_group_broadcast(v, 3);
    *out++ = sub_group_shuffle_xor(v, 1); *out++ = sub_group_any(v > 90); *out++ = sub_group_all(v > -95);
    *out++ = work_group_reduce_add((float)v); *out++ = work_group_scan_exclusive_add((long)v);
    *out++ = work_group_broadcast(v, 70); *out++ = work_group_all(v > -100); *out++ = sub_group_ballot(v > 0).x; }"""


@pytest.mark.parametrize("device", DEVICES)
def test_a_sub_group_is_a_warp(device):
    x = np.random.default_rng(4).integers(-99, 99, 76, "i4")
    rows = []
    for i, group in ((i, x[i // 32 * 32 :][:32]) for i in range(76)):
        lane, positive = i % 32, sum(1 << at for at, value in enumerate(group) if value > 0)
        rows.append([
            len(group), i // 32, 3, group.min(), group[: lane + 1].sum(), group[:lane].view("u4").max(initial=0),
            group[3], x[i ^ 1], (group > 90).any(), (group > -95).all(), x.sum(), x[:i].sum(), x[70], 1, positive, 0,
        ])  # fmt: skip
    text = clang_opencl(GROUPS, "-O0")
    for code, where in ((text, "sim"), (treadle.compile(text, "sm_90"), device)):
        out = np.zeros((76, 16), "i4")
        treadle.Kernel(code, device=where).launch(1, 76, x, out)
        np.testing.assert_array_equal(out, np.array(rows, "i8").astype("i4"))
    assert "ds_bpermute" in machine_code(treadle.compile(text, "gfx90a"))


def test_printf_takes_vectors(capsys):
    source = """kernel void k(int n) {
        printf("%d%% %s %5.2v2hlf %v3hhx %v2ld %c\\n", n, "of", (float2)(1.5, -2),
               (char3)(1, -1, 16), (long2)-1, 'z'); }"""
    treadle.Kernel(treadle.compile(clang_opencl(source, "-O0"), "sm_90"), device="sim").launch(1, 1, 7)
    assert capsys.readouterr().out == "7% of  1.50,-2.00 1,ff,10 -1,-1 z\n"


ONLY_IN_SPIRV = [
    "pipe|reserve_id", "_event$|event_(status|profiling)|enqueue_marker|default_queue", "image", "get_fence",
    "dot_(4x8|acc)", "_mask$|ballot_|inverse_ballot|all_equal|clustered|group_rotate|non_uniform_(reduce|scan)",
    r"(reduce|scan)_\w*(and|or|mul)$",
]  # fmt: skip


def test_each_function_of_the_catalogue_lifts_or_is_listed():
    unlifted = {name for name in CATALOGUE.by_name if stem_of(name) not in LIBRARY}
    assert unlifted == {name for name in CATALOGUE.by_name if re.search("|".join(ONLY_IN_SPIRV), name)}
