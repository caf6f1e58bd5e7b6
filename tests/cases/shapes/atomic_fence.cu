// CUDA's atomics are relaxed and device-scoped, so the histogram needs no fence.
extern "C" __global__ void histogram(const unsigned char* in, unsigned* out) {
  __shared__ unsigned bins[256];
  bins[threadIdx.x] = 0; __syncthreads();
  atomicAdd(&bins[in[blockIdx.x * 256 + threadIdx.x]], 1u); __syncthreads();
  atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}
// Forgot __threadfence(): a race in CUDA's model, and in nvcc's PTX.
extern "C" __global__ void missing_fence(int* data, int* flag, int* out) {
  if (blockIdx.x == 0) { *data = 42; atomicExch(flag, 1); }
  else { while (atomicAdd(flag, 0) == 0) {} *out = *data; }
}
