"""The simulator, with its checks on, against Numba's CUDA simulator on a tiled 64 x 64 matrix product."""

import os
import time

import numpy as np

import treadle

SIZE, TILE = 64, 16
GRID, BLOCK = (SIZE // TILE, SIZE // TILE), (TILE, TILE)

PRODUCT = """
target triple = "nvptx64-nvidia-cuda"
@left = internal addrspace(3) global [16 x [16 x float]] undef
@right = internal addrspace(3) global [16 x [16 x float]] undef

define ptx_kernel void @product(ptr %a, ptr %b, ptr %c, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %block.x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %block.y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %corner.x = mul i32 %block.x, 16
  %corner.y = mul i32 %block.y, 16
  %column = add i32 %corner.x, %x
  %row = add i32 %corner.y, %y
  %row.start = mul i32 %row, %n
  br label %tile
tile:
  %start = phi i32 [0, %entry], [%start.next, %tile.end]
  %before = phi float [0.0, %entry], [%sum.next, %tile.end]
  %a.column = add i32 %start, %x
  %a.index = add i32 %row.start, %a.column
  %a.at = getelementptr float, ptr %a, i32 %a.index
  %a.value = load float, ptr %a.at
  %left.own = getelementptr [16 x float], ptr addrspace(3) @left, i32 %y, i32 %x
  store float %a.value, ptr addrspace(3) %left.own
  %b.row = add i32 %start, %y
  %b.start = mul i32 %b.row, %n
  %b.index = add i32 %b.start, %column
  %b.at = getelementptr float, ptr %b, i32 %b.index
  %b.value = load float, ptr %b.at
  %right.own = getelementptr [16 x float], ptr addrspace(3) @right, i32 %y, i32 %x
  store float %b.value, ptr addrspace(3) %right.own
  call void @llvm.nvvm.barrier0()
  br label %term
term:
  %k = phi i32 [0, %tile], [%k.next, %term]
  %sum = phi float [%before, %tile], [%sum.next, %term]
  %left.at = getelementptr [16 x float], ptr addrspace(3) @left, i32 %y, i32 %k
  %right.at = getelementptr [16 x float], ptr addrspace(3) @right, i32 %k, i32 %x
  %left.value = load float, ptr addrspace(3) %left.at
  %right.value = load float, ptr addrspace(3) %right.at
  %sum.next = call float @llvm.fma.f32(float %left.value, float %right.value, float %sum)
  %k.next = add i32 %k, 1
  %more.terms = icmp slt i32 %k.next, 16
  br i1 %more.terms, label %term, label %tile.end
tile.end:
  call void @llvm.nvvm.barrier0()
  %start.next = add i32 %start, 16
  %more.tiles = icmp slt i32 %start.next, %n
  br i1 %more.tiles, label %tile, label %done
done:
  %c.index = add i32 %row.start, %column
  %c.at = getelementptr float, ptr %c, i32 %c.index
  store float %sum.next, ptr %c.at
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
declare void @llvm.nvvm.barrier0()
declare float @llvm.fma.f32(float, float, float)
"""

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # Numba reads it on import, and its simulator needs `cuda` to be a global
from numba import cuda  # noqa: E402


@cuda.jit
def numba_product(a, b, c, n):
    left = cuda.shared.array((TILE, TILE), np.float32)
    right = cuda.shared.array((TILE, TILE), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.blockIdx.x * TILE + x, cuda.blockIdx.y * TILE + y
    total = np.float32(0)
    for start in range(0, n, TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


def seconds(launch, repeats):
    """The median time of a launch, whose result must be right."""
    a, b = np.random.default_rng(0).random((2, SIZE, SIZE), np.float32)
    times = []
    for _ in range(repeats):
        c = np.zeros_like(a)
        start = time.perf_counter()
        launch(a, b, c, SIZE)
        times.append(time.perf_counter() - start)
        np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    return float(np.median(times))


def main():
    kernel = treadle.Kernel(treadle.parse(PRODUCT), "product", device="sim")
    ours = seconds(lambda *arguments: kernel.launch(GRID, BLOCK, *arguments), 9)
    theirs = seconds(numba_product[GRID, BLOCK], 1)
    print(
        f"simulator, checks on, tiled {SIZE} x {SIZE} product: {1000 * ours:.1f} ms; "
        f"Numba's CUDA simulator: {1000 * theirs:.0f} ms; {theirs / ours:.0f} times as fast (goal: 100)"
    )


if __name__ == "__main__":
    main()
