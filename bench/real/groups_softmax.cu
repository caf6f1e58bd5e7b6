// A softmax of each row by a tile of threads, with cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>

namespace cg = cooperative_groups;

template <typename T, int Width, int Items> __global__ void softmax(const T *in, T *out, int rows, int n) {
  auto tile = cg::tiled_partition<Width>(cg::this_thread_block());
  for (int row = blockIdx.x * tile.meta_group_size() + tile.meta_group_rank(); row < rows;
       row += gridDim.x * tile.meta_group_size()) {
    float items[Items], greatest = -INFINITY, total = 0;
#pragma unroll
    for (int i = 0; i < Items; i++) {
      int at = i * Width + tile.thread_rank();
      items[i] = at < n ? float(in[size_t(row) * n + at]) : -INFINITY;
      greatest = fmaxf(greatest, items[i]);
    }
    greatest = cg::reduce(tile, greatest, cg::greater<float>());
#pragma unroll
    for (int i = 0; i < Items; i++) total += items[i] = expf(items[i] - greatest);
    float scale = 1 / cg::reduce(tile, total, cg::plus<float>());
#pragma unroll
    for (int i = 0; i < Items; i++)
      if (int at = i * Width + tile.thread_rank(); at < n) out[size_t(row) * n + at] = T(items[i] * scale);
  }
}

#define SOFTMAXES(T)                                                     \
  template __global__ void softmax<T, 8, 4>(const T *, T *, int, int);  \
  template __global__ void softmax<T, 32, 8>(const T *, T *, int, int); \
  template __global__ void softmax<T, 32, 32>(const T *, T *, int, int);
SOFTMAXES(float)
SOFTMAXES(__half)
