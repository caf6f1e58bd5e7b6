"""Numba-CUDA's step from IR to PTX: libNVVM's time over treadle's, on the same modules and with no cache."""

import math
import os
import statistics

os.environ["TREADLE_CACHE_DIR"] = os.devnull

from numba import cuda, float32, int32
from numba.cuda.cudadrv import nvvm
from peers import best_times

from treadle.integrations import numba as integration

VECTOR, MATRIX = float32[::1], float32[:, ::1]


def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


def matmul(a, b, c):
    left, right = cuda.shared.array((16, 16), float32), cuda.shared.array((16, 16), float32)
    column, row = cuda.grid(2)
    x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, float32(0)
    for start in range(0, a.shape[1], 16):
        left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
        cuda.syncthreads()
        for k in range(16):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


def stencil(old, new):
    i, j = cuda.grid(2)
    if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
        new[i, j] = (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]) / 4


def warp_sum(x, out):
    total = float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        total += x[i]
    for step in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, step)
    if cuda.laneid == 0:
        cuda.atomic.add(out, 0, total)


def histogram(x, bins):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, min(int32(x[i] * bins.size), bins.size - 1), 1)


@cuda.jit
def normal(d):
    return 0.5 * math.erfc(-d / math.sqrt(2))


def black_scholes(price, strike, years, out):
    i = cuda.grid(1)
    spread = 0.3 * math.sqrt(years[i])
    d = (math.log(price[i] / strike[i]) + 0.065 * years[i]) / spread
    out[i] = price[i] * normal(d) - strike[i] * math.exp(-0.02 * years[i]) * normal(d - spread)


KERNELS = {
    saxpy: (float32, VECTOR, VECTOR),
    matmul: (MATRIX,) * 3,
    stencil: (MATRIX,) * 2,
    warp_sum: (VECTOR,) * 2,
    histogram: (VECTOR, int32[::1]),
    black_scholes: (VECTOR,) * 4,
}


def main():
    theirs, ratios = nvvm.compile_ir, []
    integration.install("sim")
    ours = nvvm.compile_ir
    print(f"{'kernel':16}{'libNVVM':>10}{'treadle':>10}{'ratio':>7}")
    for function, signature in KERNELS.items():
        modules = cuda.jit(signature)(function).overloads[signature].library.llvm_strs
        times = best_times(*(lambda step=step, ir=modules: step(ir, arch="compute_80") for step in (theirs, ours)))
        ratios.append(times[0] / times[1])
        print(f"{function.__name__:16}{1000 * times[0]:7.1f} ms{1000 * times[1]:7.1f} ms{ratios[-1]:7.2f}")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f} (goal: 2)")


if __name__ == "__main__":
    main()
