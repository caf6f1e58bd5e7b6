// What only a device has: printing, assertions, shared memory, assembly and a kernel's own kinds of argument.
#include "prelude.h"
#ifdef __NVCC__
#include <cassert>
#include <cstdio>
#else
extern "C" __device__ int printf(const char *, ...);
extern "C" __device__ void __assertfail(const char *, const char *, unsigned, const char *, size_t);
#define assert(x) ((x) ? (void)0 : __assertfail(#x, __FILE__, __LINE__, __func__, 1))
#endif
#define KERNEL extern "C" __global__ void
typedef unsigned long long u64;

KERNEL prints(const int *in) {
  int n = in[0];  // -5
  printf("plain 100%%\n");
  printf("%d %i %u %o %x %X %c|%5d|%-5d|%05d|%+d|% d|%.3d|%#x %#o\n", n, n, n, 8, 255, 255, 'a', n, n, n, 5, 5, n, 255, 8);
  printf("%hhd %hd %ld %lld %llu %zu %llx\n", (char)n, (short)n, (long)n, (long long)n << 40, (u64)n, sizeof n, (u64)n);
  printf("%f %.2f %e %E %g %G %10.3f|%-8.1e|%#g %a %.2a %A\n", (float)n / 4, n / 3.0, 1e10 * n, 1e-10, 1e-5, 1e20, 2.5, 2.5,
         1.0, 1.5, n / 3.0, 0.0);
  printf("%.0a %#.0a %012.3a %.15a %a\n", 1.5, 1.0, -1.0, 0.5, 5e-324);
  printf("%f %f %5F|%s|%8s|%-8s|%.2s|%*d|%.*f|%d\n", n / 0.0, -n / 0.0, -n / 0.0, n < 0 ? "é" : "", "ab", "ab", "abc", 4, n, 1,
         0.25, n < 0);
}

KERNEL asserts(const int *in) { assert(in[threadIdx.x] != 7); }

extern __shared__ int first[];
extern __shared__ __align__(16) unsigned char second[];
template <class T> __device__ __noinline__ T *dynamic(int skip) { return (T *)(second + skip); }
KERNEL __launch_bounds__(64, 2) shares(int *out) {
  __shared__ volatile short own[64];
  __shared__ struct { int total; bool seen; } common;
  int t = threadIdx.x;
  if (t == 0) common = {0, true};
  first[t] = t * t, own[t] = -t, dynamic<double>(256)[t] = t / 2.0;
  __syncthreads();
  atomicAdd(&common.total, (t & 1 ? first : out)[63 - (t | 1)]);
  __syncthreads();
  out[64 + t] = dynamic<int>(0)[63 - t] + own[t ^ 1] + (int)((double *)(first + 64))[63 - t] + common.total * common.seen;
}

struct Mixed { char c; double d; bool b; short s[3]; };
KERNEL arguments(bool b, signed char c, unsigned short h, __int128 w, Mixed m, float f, Mixed changed, long long *out) {
  changed.s[threadIdx.x] += 1;
  long long all[] = {b, c, h, (long long)(w >> 64), (long long)w, m.c, (long long)m.d, m.b, m.s[threadIdx.x + 2],
                     (long long)f, changed.s[0] + changed.s[c + 4]};
  for (long long x : all) *out++ = x;
}

template <int N> __device__ __forceinline__ unsigned rotated(unsigned x) {
  asm("shf.l.wrap.b32 %0, %0, %0, %1;" : "+r"(x) : "n"(N));
  return x;
}
__device__ __forceinline__ unsigned counted(unsigned n) {
  unsigned sum = 0;
  asm("{ .reg .pred p;\n again: add.u32 %0, %0, %1; sub.u32 %1, %1, 1; // {\n setp.ne.u32 p, %1, 0; @p bra again; }"
      : "+r"(sum), "+r"(n));
  return sum;
}
KERNEL assembly(u64 *out) {
  __shared__ unsigned cell[32];
  unsigned t = threadIdx.x, low, high, lane, back, at;
  unsigned short half;
  float f;
  double d;
  out += 8 * t;
  asm volatile("add.cc.u32 %0, %1, %2;" : "=r"(low) : "r"(t), "r"(-16));
  asm volatile("addc.u32 %0, 0, 0;" : "=r"(high));
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(t + 0.5f));
  asm("cvt.f32.f16 %0, %2; cvt.f64.f32 %1, %0;" : "=f"(f), "=d"(d) : "h"(half));
  asm("{ .reg .u64 a; cvta.to.shared.u64 a, %1; cvt.u32.u64 %0, a; }" : "=r"(at) : "l"(cell + t));
  asm volatile("st.shared.u32 [%0], %1;" ::"r"(at), "r"(3 * t) : "memory");
  __syncwarp();
  asm volatile("ld.u32 %0, [%1];" : "=r"(back) : "l"(cell + (t ^ 1)) : "memory");
  asm volatile("" ::: "memory");
  asm("" : "+r"(back));
  asm("mov.b64 %0, {%1, %2};" : "=l"(out[0]) : "r"(low), "r"(high));
#ifdef __NVCC__
  lane += 93;
#else
  asm("add.s32 %0, %1, %2;" : "=&r"(lane) : "0"(lane + 100), "i"(-7));
#endif
  out[1] = lane, out[2] = 2 * f, out[3] = 4 * d, out[4] = back, out[5] = rotated<31>(2 * t), out[6] = counted(t + 1), out[7] = counted(3);
}

#if defined(__NVCC__) || __clang_major__ > 14
struct Halves { __half a, b, c; };
__device__ __noinline__ Halves spread(__half x, __half2 pair) { return {x * x, pair.x - x, x > pair.y ? pair.y / x : -x}; }
KERNEL halves(__half by, __half *out) {
  __half x = (__half)(int)threadIdx.x + by;
  ((Halves *)out)[threadIdx.x] = spread(x, __hadd2(__floats2half2_rn(1, 2), __floats2half2_rn(x, 8)));
}
#endif
