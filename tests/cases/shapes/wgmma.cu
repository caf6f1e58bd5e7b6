// sm_90a. Two asynchronous products are in flight on one accumulator. ptxas serialises them if it is copied.
__device__ __forceinline__ void mma(float (&d)[4], unsigned long long a, unsigned long long b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 0, 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(a), "l"(b));
}
__device__ __forceinline__ void pin(float (&d)[4]) {
#pragma unroll
  for (int i = 0; i < 4; i++) asm volatile("" : "+f"(d[i]) :: "memory");
}
extern "C" __global__ void gemm(float* o, unsigned long long a, unsigned long long b, int n) {
  float d[4] = {};
  pin(d);
#pragma unroll 1
  for (int k = 0; k < n; k++) {
    pin(d);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    mma(d, a + k, b); mma(d, a + k, b + 2);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    pin(d);
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(d);
  for (int i = 0; i < 4; i++) o[4 * threadIdx.x + i] = d[i];
}
