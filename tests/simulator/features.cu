// Correct kernels that use much of CUDA. They run as 2 blocks of 64 threads, on 128 zeros and the numbers 0 to 127.
#include <cooperative_groups.h>
#include <stdio.h>
#define KERNEL(name) extern "C" __global__ void name(int *out, const int *in)
#define T int(threadIdx.x)
#define I int(blockIdx.x * blockDim.x + threadIdx.x)
#define ALL 0xffffffffu
namespace cg = cooperative_groups;

__device__ int counter;

KERNEL(tiles_of_eight) {
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  int sum = in[I];
  for (int step = 4; step; step /= 2) sum += tile.shfl_xor(sum, step);
  out[I] = sum;
}

KERNEL(shuffle_in_each_arm) {
  if (T & 1) out[I] = __shfl_xor_sync(ALL, in[I] * 3, 1);
  else out[I] = __shfl_xor_sync(ALL, in[127 - I], 1) + atomicAdd(&counter, 0);
}

KERNEL(lanes_come_together_after_a_loop) {
  int value = in[I];
  while (value > 1) {
    if (value % 2 == 0) { value /= 2; continue; }
    value = 3 * value + 1;
  }
  out[I] = __popc(__activemask()) + value;
}

KERNEL(peers_count_once) {
  unsigned peers = __match_any_sync(ALL, in[I] % 3);
  int total = __reduce_add_sync(peers, in[I]);
  if (T % 32 == __ffs(peers) - 1) atomicAdd(out + in[I] % 3, total);
}

KERNEL(votes_of_a_block) {
  out[I] = __syncthreads_count(in[I] % 3 == 0) * 4 + __syncthreads_and(in[I] < 70) * 2 + __syncthreads_or(in[I] == 99);
}

KERNEL(volatile_last_warp) {
  __shared__ int tile[64];
  volatile int *seen = tile;
  tile[T] = in[I];
  __syncthreads();
  if (T < 32)
    for (int step = 32; step; step /= 2) seen[T] += seen[T + step];
  if (T == 0) out[blockIdx.x] = tile[0];
}

KERNEL(product_by_compare_and_swap) {
  int seen = atomicAdd(out, 0), expected;
  do {
    expected = seen;
    seen = atomicCAS(out, expected, (expected + 1) * (in[I] % 32 == 3 ? 3 : 1) - 1);
  } while (seen != expected);
}

__device__ __noinline__ int fibonacci(int n, int *calls) {
  int inner[2] = {0, 0};
  int result = n < 2 ? n : fibonacci(n - 1, inner) + fibonacci(n - 2, inner + 1);
  *calls = 1 + inner[0] + inner[1];
  return result;
}

KERNEL(recursion) {
  int calls;
  out[I] = fibonacci(in[I] % 9, &calls) * 1000;
  out[I] += calls;
}

struct Shape { __device__ virtual int area() const = 0; };
struct Square : Shape { int side; __device__ int area() const override { return side * side; } };
struct Strip : Shape { int length; __device__ int area() const override { return length; } };

KERNEL(virtual_calls) {
  Square square;
  Strip strip;
  square.side = strip.length = in[I];
  const Shape *shapes[] = {&square, &strip};
  out[I] = shapes[in[I] % 2]->area();
}

KERNEL(heap) {
  int *own = new int[in[I] % 4 + 1];
  for (int n = 0; n <= in[I] % 4; n++) own[n] = n;
  out[I] = own[in[I] % 4] + (malloc(1 << 30) == nullptr);
  delete[] own;
}

KERNEL(wide_division) {
  out[I] = ((__int128)-in[I] << 100) / ((__int128)(in[3] + T) << 90);
}

KERNEL(counts_launches) {
  if (I == 0) out[0] = ++counter;
}

KERNEL(prints) {
  if (I < 2)
    printf("%d|%-4u|%+.2f|%#x|%05lld|%s|%.2s|%c|%10.3e|%g|%*d|%hhd|100%%\n", -in[I], I, I / 3.0, 255 * I, -7LL * I,
           I ? "one" : "none", "abc", 'a' + I, 1234.5 * I, 1e-5 * I, 3, I, 200 + I);
}

extern "C" __global__ void mathematics(double *out, const double *in) {
  double x = in[I];
  float y = x;
  double results[] = {sin(x * 1e9), exp(x), log(x), pow(x, 1.5), tgamma(x), cbrt(x), atan(x), fmod(1e20, x), erf(x),
                      cosf(y * 65536), expf(y), logf(y), powf(y, 1.5f), tgammaf(y), cbrtf(y), atanf(y), erff(y)};
  for (int n = 0; n < 17; n++) out[n * 128 + I] = results[n];
}
