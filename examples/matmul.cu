// A tiled matrix product. matmul.ll is what clang makes of it before any optimisation:
//   clang-22 -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -O2 -Xclang -disable-llvm-passes \
//     -S -emit-llvm matmul.cu
#include <__clang_cuda_builtin_vars.h>

constexpr int TILE = 16;

// c = a b, for n x n matrices.
extern "C" __attribute__((global)) void matmul(const float *a, const float *b, float *c, int n) {
  __attribute__((shared)) float left[TILE][TILE], right[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    right[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
