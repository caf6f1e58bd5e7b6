"""Ordinary Triton kernels of many kinds, with the types to compile them for. Nothing here needs a device."""

# ruff: noqa: N803

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.language.extra import libdevice

from support import triton_kernels as kernels


@triton.jit
def elementwise(x, out, n, seed, how: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + at, at < n, eviction_policy="evict_last")
    if how == "atomic":
        tl.atomic_add(out + at, value, at < n)
        tl.atomic_add(out + n + at, value, sem="relaxed")
    else:
        if how == "dropout":
            value = tl.where(tl.rand(seed, at) > 0.1, value / 0.9, 0.0)
        elif how == "math":
            value = libdevice.erf(value) + tl.sin(value) * tl.log(value) + tl.sigmoid(value) + tl.sqrt_rn(value)
            value = tl.clamp(value, -2.0, 2.0, tl.PropagateNan.ALL) % libdevice.pow(value, value)
        elif how == "scan":
            value = tl.cumsum(value, 0) + tl.cumprod(value, 0, reverse=True)
        elif how == "sort":
            value = tl.sort(value.reshape(128, 8), 1).reshape(1024)
        elif how == "extremes":
            value += tl.min(value) + tl.max(tl.abs(value)) + tl.argmax(value, 0)
        tl.store(out + at, value, at < n, cache_modifier=".cs")


@triton.jit
def product(a, b, c, k):
    rows, inner = tl.arange(0, 128), tl.arange(0, 64)
    total = tl.zeros((128, 128), c.dtype.element_ty)
    for start in range(0, k, 64):
        at = rows[:, None] * k + start + inner[None, :]
        total = tl.dot(tl.load(a + at), tl.load(b + at).T, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows[:, None] * 128 + rows[None, :], total)


@triton.jit
def scaled_product(a, b, scales, c, k, kind: tl.constexpr, BK: tl.constexpr):
    rows, total = tl.arange(0, 128), tl.zeros((128, 128), tl.float32)
    for start in range(0, k, BK):
        at = rows[:, None] * k + start + tl.arange(0, BK)[None, :]
        scale = scales + rows[:, None] * k + start + tl.arange(0, 4)[None, :]
        total = tl.dot_scaled(tl.load(a + at), tl.load(scale), kind, tl.load(b + at).T, tl.load(scale + 4), kind, total)
    tl.store(c + rows[:, None] * 128 + rows[None, :], total)


@triton.jit
def described_product(a, b, c, k, specialise: tl.constexpr):
    total = tl.zeros((128, 128), tl.float32)
    for start in tl.range(0, k, 64, warp_specialize=specialise):
        total = tl.dot(a.load([0, start]), b.load([0, start]).T, total)
    c.store([0, 0], total.to(tl.float16))


@triton.jit
def described_here(x, n):
    tiles = tl.make_tensor_descriptor(x, [n, n], [n, 1], [32, 64])
    tiles.atomic_add([32, 0], tiles.load([0, 0]))


_TILES = "tensordesc<fp16[128, 64]> " * 2 + "tensordesc<fp16[128, 128]> i32"
# For each: the kernel, the types of its arguments, its constants and options, and the least capability.
CASES = {
    "softmax": (kernels.softmax, "*fp32 *fp32 i32 i32 i32", {"BLOCK": 1024}, 80),
    "norm": (kernels.norm_forwards, "*fp16 *fp16 *fp16 *fp16 *fp32 *fp32 i32 fp32", {"BLOCK": 1024}, 80),
    "norm backwards": (kernels.norm_backwards, "*fp32 " * 8 + "*i32 i32", {"BLOCK": 1024}, 80),
    "attention": (kernels.attention, "*fp16 " * 4 + "i32 fp32", {"D": 64, "BM": 64, "BN": 64}, 80),
    **{
        f"{how} {given} {made}": (elementwise, f"*{given} *{made} i32 i32", {"how": how}, 89 if "e4" in made else 80)
        for how, given, made in map(str.split, [
            "atomic fp32 fp32", "atomic bf16 bf16", "dropout fp16 fp16", "math fp32 fp32", "scan fp32 bf16",
            "sort fp16 fp16", "extremes fp32 fp32", "copy bf16 fp8e4nv", "copy fp8e5 bf16",
        ])
    },
    **{
        f"product {given}": (product, f"*{given} *{given} *{total} i32", {"num_warps": 8}, 89 if "e4" in given else 80)
        for given, total in [("bf16", "fp32"), ("fp32", "fp32"), ("fp8e4nv", "fp32"), ("i8", "i32")]
    },
    "product clusters": (product, "*fp16 *fp16 *fp32 i32", {"num_ctas": 2}, 90),
    "scaled e4m3": (scaled_product, "*u8 *u8 *u8 *fp32 i32", {"kind": "e4m3", "BK": 128, "num_warps": 8}, 89),
    "scaled e2m1": (scaled_product, "*u8 *u8 *u8 *fp32 i32", {"kind": "e2m1", "BK": 64, "num_warps": 8}, 80),
    "described": (described_product, _TILES, {"specialise": False, "num_warps": 8}, 80),
    "specialised": (described_product, _TILES, {"specialise": True}, 100),
    "described here": (described_here, "*fp32 i32", {}, 90),
}  # fmt: skip


def compile_case(name, capability, **options):
    return compile_kernel(*CASES[name][:3], capability, **options)


def compile_kernel(kernel, spelt, settings, capability, **options):
    """Pointers and whole numbers are multiples of 16, as they mostly are at a launch."""
    types = [each.replace(",", ", ") for each in spelt.replace(", ", ",").split()]
    constants = {key: value for key, value in settings.items() if key in kernel.arg_names}
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(at,): [["tt.divisibility", 16]] for at, each in enumerate(types) if each[0] in "*i"}
    options |= {key: value for key, value in settings.items() if key not in constants}
    return triton.compile(ASTSource(kernel, signature, constants, aligned), GPUTarget("cuda", capability, 32), options)
