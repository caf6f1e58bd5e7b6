// Thrust's fused transformation and reduction, and a filter.
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/transform_reduce.h>

struct Square {
  __host__ __device__ double operator()(float x) const { return double(x) * x; }
};

struct IsAbove {
  float limit;
  __host__ __device__ bool operator()(float x) const { return x > limit; }
};

float *keep_outliers(const float *in, float *out, int n) {
  double total = thrust::transform_reduce(thrust::device, in, in + n, Square(), 0.0, cuda::std::plus<double>());
  return thrust::copy_if(thrust::device, in, in + n, out, IsAbove{float(3 * sqrt(total / n))});
}
