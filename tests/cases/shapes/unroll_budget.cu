// 32 loops of 64 turns, all of which must be unrolled for the tile to stay in registers.
template <int S> __device__ __forceinline__ void stage(float (&acc)[64], const float* a, int n) {
  for (int k = 0; k < n; k++) {
#pragma unroll
    for (int i = 0; i < 64; i++) acc[i] += a[S + k] * a[n * k + i] + (i % 8 == S % 8 ? a[i / 8] : 0.f);
  }
  if constexpr (S > 0) stage<S - 1>(acc, a, n);
}
extern "C" __global__ void tiles(const float* a, float* o, int n) {
  float acc[64] = {};
  stage<31>(acc, a + threadIdx.x, n);
#pragma unroll
  for (int i = 0; i < 64; i++) o[i * 32 + threadIdx.x] = acc[i];
}
