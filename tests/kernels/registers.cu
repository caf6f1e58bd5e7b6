// Kernels whose local arrays and structures can all live in registers. Each reads 16 floats a thread, and writes one.
#include "prelude.h"
#define KERNEL(name) extern "C" __global__ void name(const float *__restrict__ all, float *out, int n)
#define IN (all + 16 * threadIdx.x)
#define OUT out[threadIdx.x]
#define LOAD(a, count) for (int i = 0; i < count; i++) (a)[i] = IN[i]

KERNEL(range_for) {
  float a[6], sum = 0;
  const float *p = IN;
  for (float &x : a) x = *p++;
  for (float x : a) sum = sum * 2 + x;
  OUT = sum;
}
KERNEL(triangle) {
  float a[4][4];
  LOAD(&a[0][0], 16);
  for (int k = 0; k < 4; k++)
    for (int i = k + 1; i < 4; i++)
      for (int j = k; j < 4; j++) a[i][j] -= a[k][j] * a[i][k];
  OUT = a[3][3] + a[2][3];
}
KERNEL(sorting_network) {
  float a[8];
  LOAD(a, 8);
  for (int k = 2; k <= 8; k *= 2)
    for (int j = k / 2; j > 0; j /= 2)
      for (int i = 0; i < 8; i++) {
        int l = i ^ j;
        if (l > i && (a[i] > a[l]) == ((i & k) == 0)) { float t = a[i]; a[i] = a[l]; a[l] = t; }
      }
  OUT = a[2] + 2 * a[5];
}
KERNEL(table_of_indices) {
  int order[4] = {2, 0, 3, 1}, twice[4];
  float a[8], sum = 0;
  LOAD(a, 8);
  for (int i = 0; i < 4; i++) twice[i] = order[i] * 2;
  for (int i = 0; i < 4; i++) sum = sum * 3 + a[twice[i] + 1];
  OUT = sum;
}
KERNEL(swapped_buffers) {
  float a[4], b[4], *from = a, *to = b;
  LOAD(a, 4);
  for (int step = 0; step < 3; step++) {
    for (int i = 0; i < 4; i++) to[i] = from[i] + from[(i + 1) % 4];
    float *t = from; from = to; to = t;
  }
  OUT = from[0] - from[2];
}
KERNEL(window) {
  float a[3];
  int centre = n + 1, k = 0;
  for (int x = centre - 1; x <= centre + 1; x++) a[k++] = IN[x];
  OUT = a[0] - a[1] * a[2];
}
KERNEL(bounded_twice) {
  float a[5] = {}, sum = 0;
  for (int i = 0; i < 5 && i < n; i++) a[i] = IN[i];
  for (int i = 0; i < 5; i++) {
    if (a[i] > 6) break;
    if (i + 1 < n) sum += a[i + 1];
  }
  OUT = sum;
}
KERNEL(clamped_count) {
  float a[8], sum = 0;
  int count = n < 8 ? n : 8;
  LOAD(a, count);
  for (int k = 0; k < n; k++)
    for (int i = 0; i < count; i++) sum += a[i] * IN[k + i];
  OUT = sum;
}
KERNEL(continued) {
  float a[4];
  LOAD(a, 4);
  int i = -1;
  while (++i < 4) {
    if (a[i] < 3) continue;
    a[i] = IN[i + 8];
  }
  OUT = a[0] + a[1] * a[2] - a[3];
}
KERNEL(chosen_element) {
  float a[2];
  LOAD(a, 2);
  OUT = a[IN[2] > 3 ? 1 : 0];
}
KERNEL(chosen_variable) {
  float low = 0, high = 0;
  for (int i = 0; i < n; i++) (IN[i] > 3 ? high : low) += IN[i];
  OUT = high - 2 * low;
}
KERNEL(chosen_structure) {
  float3 a = make_float3(IN[0], IN[1], IN[2]), b = make_float3(IN[3], IN[4], IN[5]);
  const float3 &c = a.x < b.x ? a : b;
  OUT = c.y + 2 * c.z;
}
KERNEL(copied_choice) {
  float3 a = make_float3(IN[0], IN[1], IN[2]), b = make_float3(IN[3], IN[4], IN[5]);
  float3 c = a.x < b.x ? a : b;
  OUT = c.y + 2 * c.z;
}
KERNEL(chosen_of_three) {
  float a = IN[0], b = IN[1], c = IN[2];
  OUT = n == 0 ? a : n == 1 ? b : c;
}
struct Matrix { float at[3][3]; };
static __device__ __noinline__ Matrix squared(Matrix m) {
  Matrix r = {};
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++)
      for (int k = 0; k < 3; k++) r.at[i][j] += m.at[i][k] * m.at[k][j];
  return r;
}
KERNEL(by_value) {
  Matrix m;
  LOAD(&m.at[0][0], 9);
  OUT = squared(squared(m)).at[1][2];
}
KERNEL(bytes_of_a_word) {
  union { unsigned word; unsigned char bytes[4]; } u;
  for (int i = 0; i < 4; i++) u.bytes[3 - i] = (unsigned char)IN[i];
  OUT = u.word % 1000;
}
