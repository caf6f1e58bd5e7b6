"""Ordinary Triton kernels, which know nothing of treadle."""

# ruff: noqa: N803

import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": 128}), triton.Config({"BLOCK": 1024}, num_warps=8)], key=["n"])
@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(x, out, row_stride, column_stride, n, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * row_stride + at * column_stride, at < n, -float("inf"))
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(out + row * n + at, powers / tl.sum(powers, 0), at < n)


@triton.jit
def norm_forwards(x, weight, bias, out, means, scales, n, epsilon, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * n + at, at < n, 0.0).to(tl.float32)
    mean = tl.sum(values, 0) / n
    centred = tl.where(at < n, values - mean, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred, 0) / n + epsilon)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    tl.store(out + row * n + at, centred * scale * tl.load(weight + at, at < n) + tl.load(bias + at, at < n), at < n)


@triton.jit
def norm_backwards(x, weight, d_out, means, scales, d_x, d_weight, d_bias, lock, n, BLOCK: tl.constexpr):
    """Rows add to the bias's gradient atomically, and to the weight's under a lock."""
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    inside, scale = at < n, tl.load(scales + row)
    normal = tl.where(inside, (tl.load(x + row * n + at, inside, 0.0) - tl.load(means + row)) * scale, 0.0)
    incoming = tl.load(d_out + row * n + at, inside, 0.0)
    weighted = incoming * tl.load(weight + at, inside, 0.0)
    shared = (normal * tl.sum(normal * weighted, 0) + tl.sum(weighted, 0)) / n
    tl.store(d_x + row * n + at, (weighted - shared) * scale, inside)
    tl.atomic_add(d_bias + at, incoming, inside)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(d_weight + at, tl.load(d_weight + at, inside) + incoming * normal, inside)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.autotune(
    [
        triton.Config({"BM": 32, "BN": 32, "BK": 32}, num_warps=2, num_stages=2),
        triton.Config({"BM": 64, "BN": 64, "BK": 32}, num_warps=4, num_stages=3),
    ],
    key=["m", "n", "k"],
)
@triton.jit
def matmul(a, b, c, m, n, k, b_row, b_column, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, columns = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, k, BK):
        inner = start + tl.arange(0, BK)
        left = tl.load(a + rows[:, None] * k + inner[None, :], (rows[:, None] < m) & (inner[None, :] < k), 0)
        place = b + inner[:, None] * b_row + columns[None, :] * b_column
        right = tl.load(place, (inner[:, None] < k) & (columns[None, :] < n), 0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows[:, None] * n + columns[None, :], total, (rows[:, None] < m) & (columns[None, :] < n))


@triton.jit
def attention(q, k, v, out, length, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """Causal, with the softmax taken a block of keys at a time."""
    head, rows, dims = tl.program_id(1) * length * D, tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    queries = tl.load(q + head + rows[:, None] * D + dims[None, :])
    greatest, weight = tl.full((BM,), -float("inf"), tl.float32), tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, D), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BM, BN):
        keys = start + tl.arange(0, BN)
        at = head + keys[:, None] * D + dims[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * (scale * 1.4426950408889634)
        scores = tl.where(rows[:, None] >= keys[None, :], scores, -float("inf"))
        raised = tl.maximum(greatest, tl.max(scores, 1))
        powers, decay = tl.exp2(scores - raised[:, None]), tl.exp2(greatest - raised)
        total = tl.dot(powers.to(tl.float16), tl.load(v + at), total * decay[:, None])
        greatest, weight = raised, weight * decay + tl.sum(powers, 1)
    tl.store(out + head + rows[:, None] * D + dims[None, :], (total / weight[:, None]).to(tl.float16))


@triton.jit
def grouped_matmul(a, b, c, m, n, k, a_row, b_row, c_row, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """As products are tuned: eight rows of tiles go together, edges wrap round, and the loop carries its pointers."""
    in_group = 8 * tl.cdiv(n, BN)
    first, place = tl.program_id(0) // in_group * 8, tl.program_id(0) % in_group
    height = min(tl.cdiv(m, BM) - first, 8)
    rows, columns = (first + place % height) * BM + tl.arange(0, BM), place // height * BN + tl.arange(0, BN)
    inner, total = tl.arange(0, BK), tl.zeros((BM, BN), tl.float32)
    left = a + ((rows % m)[:, None] * a_row + inner[None, :])
    right = b + (inner[:, None] * b_row + (columns % n)[None, :])
    for step in range(tl.cdiv(k, BK)):
        inside = inner < k - step * BK
        total = tl.dot(tl.load(left, inside[None, :], 0.0), tl.load(right, inside[:, None], 0.0), total)
        left, right = left + BK, right + BK * b_row
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * c_row + columns[None, :], total.to(tl.float16), inside)
