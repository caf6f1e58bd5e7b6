// A product on tensor cores with mma.h: eight warps share a 128 x 128 tile. Sizes are multiples of the tile's.
#include <mma.h>

using namespace nvcuda::wmma;

template <typename T> __global__ void __launch_bounds__(256) product(const T *a, const T *b, float *c, int n, int k) {
  __shared__ alignas(32) T left[128][40], right[128][40];
  int row = threadIdx.x / 128 * 64, column = threadIdx.x / 32 % 4 * 32;
  fragment<accumulator, 16, 16, 16, float> totals[4][2];
#pragma unroll
  for (int i = 0; i < 8; i++) fill_fragment(totals[i / 2][i % 2], 0);
  for (int start = 0; start < k; start += 32) {
#pragma unroll
    for (int half = 0; half < 2; half++) {
      int line = half * 64 + threadIdx.x / 4, at = threadIdx.x % 4 * 8;
      *(int4 *)&left[line][at] = *(const int4 *)&a[(blockIdx.y * 128 + line) * k + start + at];
      *(int4 *)&right[line][at] = *(const int4 *)&b[(blockIdx.x * 128 + line) * k + start + at];
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 32; step += 16) {
      fragment<matrix_a, 16, 16, 16, T, row_major> x;
      fragment<matrix_b, 16, 16, 16, T, col_major> y[2];
#pragma unroll
      for (int j = 0; j < 2; j++) load_matrix_sync(y[j], &right[column + 16 * j][step], 40);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        load_matrix_sync(x, &left[row + 16 * i][step], 40);
#pragma unroll
        for (int j = 0; j < 2; j++) mma_sync(totals[i][j], x, y[j], totals[i][j]);
      }
    }
    __syncthreads();
  }
  c += (blockIdx.y * 128 + row) * n + blockIdx.x * 128 + column;
#pragma unroll
  for (int i = 0; i < 8; i++) store_matrix_sync(c + i / 2 * 16 * n + i % 2 * 16, totals[i / 2][i % 2], n, mem_row_major);
}

template __global__ void product(const __half *, const __half *, float *, int, int);
template __global__ void product(const __nv_bfloat16 *, const __nv_bfloat16 *, float *, int, int);
