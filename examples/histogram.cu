// Counts bytes on the GPU. See docs/cuda.md.
#include <cstdio>

__global__ void histogram(const unsigned char* bytes, unsigned* counts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&counts[bytes[i]], 1u);
}

static bool failed(cudaError_t status) {
  if (status != cudaSuccess) fprintf(stderr, "histogram: %s\n", cudaGetErrorString(status));
  return status != cudaSuccess;
}

int main() {
  const int n = 1000;
  unsigned char* bytes;
  unsigned* counts;
  if (failed(cudaMallocManaged(&bytes, n)) || failed(cudaMallocManaged(&counts, 256 * sizeof *counts))) return 1;
  for (int i = 0; i < n; i++) bytes[i] = i % 10;
  for (int i = 0; i < 256; i++) counts[i] = 0;
  histogram<<<4, 256>>>(bytes, counts, n);
  if (failed(cudaGetLastError()) || failed(cudaDeviceSynchronize())) return 1;
  printf("%u sevens\n", counts[7]);
}
