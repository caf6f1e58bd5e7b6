// C++ as people write it in kernels. Each CHECK is a kernel on the device and a loop on the host, which must agree.
#if defined(__CUDA_ARCH__) || defined(__NVCC__)
#include "prelude.h"
#define CHECK(name)                                                        \
  static __device__ u64 name##_of(unsigned t, const unsigned *in);         \
  extern "C" __global__ void name(u64 *out, const unsigned *in) {          \
    out[threadIdx.x] = name##_of(threadIdx.x, in);                         \
  }                                                                        \
  static __device__ u64 name##_of(unsigned t, const unsigned *in)
#else
#define __device__
#define __constant__
#define __noinline__ __attribute__((noinline))
#define CHECK(name)                                                        \
  static u64 name##_of(unsigned t, const unsigned *in);                    \
  extern "C" void name(u64 *out, const unsigned *in) {                     \
    for (unsigned t = 0; t < 32; t++) out[t] = name##_of(t, in);           \
  }                                                                        \
  static u64 name##_of(unsigned t, const unsigned *in)
#endif
#define D __device__
#define APART static __device__ __noinline__
typedef unsigned long long u64;
typedef unsigned __int128 u128;

static D u64 mix(u64 h, u64 x) { return (h ^ x) * 0x100000001b3ull + (h >> 29); }
template <class T> static D u64 bits(T x) { u64 b = 0; __builtin_memcpy(&b, &x, sizeof x); return b; }
template <class... T> static D u64 hash(T... x) { u64 h = 1; ((h = mix(h, bits(x))), ...); return h; }
static D u64 wide(const unsigned *in) { return (u64)in[0] << 32 | in[1]; }

template <int N> struct Power { template <class T> static D T of(T x) { return x * Power<N - 1>::of(x); } };
template <> struct Power<0> { template <class T> static D T of(T) { return 1; } };
template <class T, int N> struct Array {
  T v[N];
  D T &operator[](int i) { return v[i]; }
  D T *begin() { return v; }
  D T *end() { return v + N; }
};
template <class T, int N> APART Array<T, N> reversed(Array<T, N> a, int skip) {
  for (int i = 0; i < N / 2; i++) if (i != skip) { T x = a[i]; a[i] = a[N - 1 - i]; a[N - 1 - i] = x; }
  return a;
}
template <class T, int N> static D u64 passed(unsigned t, const unsigned *in) {
  Array<T, N> a;
  for (int i = 0; i < N; i++) a[i] = (T)(in[t + i] % 100);
  u64 h = 0;
  for (T x : reversed(a, t % 4)) h = mix(h, bits(x));
  return mix(h, bits(a[t % N]));
}
CHECK(templates) {
  return hash(Power<5>::of(in[t]), Power<3>::of((u64)in[t]), passed<char, 3>(t, in), passed<short, 5>(t, in),
              passed<bool, 9>(t, in), passed<double, 3>(t, in), passed<float, 40>(t, in), passed<int, 1>(t, in));
}

struct Shape { int id; D virtual int area() const = 0; D virtual int sides() const { return id; } };
struct Named { char tag; D virtual long name(bool loud) { return loud ? tag : -tag; } };
struct Box : Shape { int w; D int area() const override { return w * w; } };
struct Both : Shape, Named {
  short k;
  D int area() const override { return k; }
  D int sides() const override { return 3; }
  D long name(bool loud) override { return k + Named::name(!loud); }
};
struct Root { int r = 4; D virtual int depth() { return r; } };
struct Left : virtual Root { D int depth() override { return r + 1; } };
struct Right : virtual Root { int s = 9; };
struct Diamond : Left, Right { D int depth() override { return r + s; } };
APART int measure(const Shape &s, int (Shape::*how)() const) { return (s.*how)(); }
APART long ask(Named *n, bool loud) { return n ? n->name(loud) : 77; }
APART int deep(Right &r) { return r.depth() * r.r; }
CHECK(virtuals) {
  Box box; box.id = t; box.w = in[t] % 1000;
  Both both; both.id = 1; both.k = in[t]; both.tag = in[t] >> 8 & 63;
  Diamond diamond; diamond.r = t;
  Right right;
  const Shape &s = in[t] & 1 ? (const Shape &)box : both;
  return hash(s.area(), measure(s, t & 2 ? &Shape::area : &Shape::sides), ask(t % 3 ? &both : nullptr, t & 4),
              deep(t & 1 ? diamond : right));
}

struct Guard { u64 &log; int n; D Guard(u64 &l, int n) : log(l), n(n) { log = mix(log, n); } D ~Guard() { log = mix(log, -n); } };
struct Self { Self *me; int n; D Self(int n) : me(this), n(n) {} D Self(const Self &o) : me(this), n(o.n + 1) {} };
APART Self copied(const Self &s) { s.me->n *= 3; return s; }
template <class F> APART u64 twice(F f, unsigned x) { u64 a = f(x); return a + f(x + 1); }
CHECK(lambdas) {
  u64 log = 0;
  for (int i = 0; i < 5; i++) {
    Guard a(log, i);
    if (in[t] >> i & 1) continue;
    Guard b(log, 10 * i);
    if (in[t] >> 8 + i & 1) break;
  }
  char c = t;
  auto counter = [n = in[t], c](unsigned x) mutable { return n += x * c; };
  auto generic = [&](auto x) { log += sizeof x; return x + in[t]; };
  unsigned (*plain)(unsigned) = [](unsigned x) { return x ^ 0x55u; };
  u64 a = twice(counter, 3), b = twice(generic, t), e = twice(plain, in[t]), empty = twice([](unsigned x) { return x; }, t);
  return hash(a, b, e, empty, log, copied(Self(t)).me->n);
}

union Word { unsigned u; float f; unsigned char b[4]; short h[2]; };
union Long { double d; struct { char c; int i; } s; u64 all; };
struct Fields { unsigned a : 3; int b : 7; bool c : 1; u64 d : 40; int : 0; signed char e : 2; long long f : 33; };
struct __attribute__((packed)) Packed { char c; int i; short s; u64 l; unsigned x : 20; unsigned y : 4; };
APART Word swapped(Word w, int i) { unsigned char x = w.b[i & 3]; w.b[i & 3] = w.b[0]; w.b[0] = x; return w; }
APART Long negated(Long l) { l.s.i ^= 1u << 31; return l; }
APART Fields bumped(Fields f) { f.a++; f.b >>= 1; f.c = !f.c; f.d *= 77; f.e = ~f.e; f.f /= 3; return f; }
APART Packed shifted(Packed p, Packed *q) { q->l += p.i; q->x = p.s; p.l >>= p.c & 31; p.y--; return p; }
CHECK(layouts) {
  unsigned x = in[t];
  Word w; w.u = x; w = swapped(w, t);
  Long l; l.all = wide(in + t); l = negated(l);
  Fields f = {x, (int)x >> 3, bool(x & 64), wide(in + t), (signed char)x, (long long)wide(in + t + 1)};
  f = bumped(f);
  Packed p[2] = {{(char)x, (int)x, (short)t, wide(in + t), x, t}, {1, 2, 3, 4, 5, 6}};
  Packed q = shifted(p[0], p + (t & 1));
  return hash(w.u, w.h[t & 1], l.all, +f.a, +f.b, +f.c, (u64)f.d, +f.e, (u64)f.f, +q.l, +q.y, +q.i, +p[0].l, +p[1].x);
}

enum class Tiny : signed char { low = -3, high = 100 };
struct Empty {};
struct alignas(32) Aligned { char c; };
APART signed char small(bool b, signed char c, unsigned char u, short s, unsigned short w, Tiny e, Empty, Aligned a) {
  return b ? c / 3 + u / 5 + a.c : s / 7 - w / 9 + (int)e;
}
APART bool odd(char16_t c, wchar_t w, decltype(nullptr)) { return (c ^ w) & 1; }
APART unsigned short halved(unsigned short x) { return x / 2 + 0x8000; }
CHECK(small_arguments) {
  unsigned x = in[t];
  return hash(+small(x & 1, x >> 1, x >> 9, x >> 3, x >> 16, t & 1 ? Tiny::low : Tiny::high, {}, {(char)t}),
              odd(x, t, nullptr), +halved(x));
}

APART __int128 quotient(__int128 a, char, __int128 b) { return a / b + a % b; }
CHECK(integers) {
  u128 a = (u128)wide(in + t) << 64 | wide(in + t + 2), b = (u128)wide(in + t + 4) << t | 1;
  u128 c = a * b + a / b - (a >> t * 4) + ((__int128)a >> t * 3) + quotient(a, 0, -(__int128)b) + (a < b) + a % 10;
  unsigned x = in[t] | 1;
  return hash((u64)c, u64(c >> 64), (double)a, (float)(__int128)b, u64((u128)((double)x * 1e20) >> 40),
              (long long)wide(in + t) % -7, (int)x / 8, (short)x % 5, x << (t & 31) | x >> (-t & 31));
}

CHECK(reals) {
  double d = (int)in[t] / 1024.0;
  float f = (float)in[t + 1] / 3;
  float nan = (f - f) / (f - f);
  return hash(d / 7, (float)d, (int)d, (unsigned)f, (long long)(d * 4096), (u64)f, (double)wide(in + t), -f,
              (float)wide(in + t), nan < f, !(nan >= f), nan != nan, d > f ? d : f, (bool)d, (short)(d / 128));
}

APART unsigned ackermann(unsigned m, unsigned n) { return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1); }
struct Link { const Link *up; unsigned v; };
static D u64 pong(const Link *l, int n);
static D u64 ping(const Link *l, int n) { Link here = {l, l->v * 3 + n}; return n ? pong(&here, n - 1) + here.v : l->up->v; }
static D u64 pong(const Link *l, int n) { unsigned a[3] = {l->v, 5, 7}; Link here = {l, a[n % 3]}; return ping(&here, n) ^ a[l->v % 3]; }
CHECK(recursion) { Link top = {&top, in[t]}; return hash(ackermann(2, t % 4), ping(&top, t % 7)); }

struct Pair { float f; char c; };
static D Pair first(Pair p, double d) { return {p.f + (float)d, char(p.c + 1)}; }
static D Pair second(Pair p, double) { return {-p.f, 2}; }
D Pair (*table[])(Pair, double) = {first, second, nullptr};
__constant__ short primes[2][3] = {{2, 3, 5}, {7, -11}};
__constant__ double scale = 0.25;
D int cells[4] = {1, 2, 3, 4};
D struct { char c; int *p; const char *s; } record = {'x', cells + 2, "text"};
D unsigned scratch[32];
static const D char *const words[] = {"zero", "one", "t\"wo\n\xff"};
APART int pick(const short *p, int i) { return p[i]; }
CHECK(variables) {
  static const int own[] = {9, 8, 7, 6};
  short mine[3] = {1, (short)t, 3};
  scratch[t] = in[t];
  Pair p = table[in[t] & 1]({(float)t, 5}, scale);
  return hash(p.f, p.c, !table[t % 3], pick(t & 1 ? primes[t / 2 & 1] : mine, t % 3), record.p[-(int)(t % 3)], record.c,
              record.s[t % 5], words[t % 3][t % 4], own[t & 3], scratch[t]);
}

CHECK(control) {
  volatile unsigned steps = 0;
  unsigned x = in[t], n = t % 11 + 1;
  u64 h = 0;
  switch (n % 4) {
    case 0: do { h = mix(h, 0);
    case 3: h = mix(h, 3);
    case 2: h = mix(h, 2);
    case 1: h = mix(h, n); } while ((int)(n -= 4) > 0);
  }
  if (x & 1) goto inside;
  while (steps < 6) {
    h += x;
  inside:
    steps = steps + 1;
    switch ((u64)(x >> steps & 7) << 32) {
      case 0: continue;
      case 1ull << 32: goto done;
      case 5ull << 32: h ^= 99;
      default: h *= 3;
    }
  }
done:
  switch ((signed char)x >> 4) { case -8: return h; case -1: return h + 1; case 0: case 1: case 2: return ~h; case 7: h++; }
  return mix(h, steps);
}

#ifndef __NVCC__  // it has none of these
typedef int Ints __attribute__((vector_size(16)));
typedef unsigned char Bytes __attribute__((vector_size(8)));
APART Ints blend(Ints a, Bytes b, int i) { a[i & 3] = b[i & 7]; return (a > 5) & a >> 2; }
APART _Complex double turned(_Complex double z, _Complex float w) { return z + w; }
CHECK(extensions) {
  unsigned x = in[t] | 256;
  int sum; long long product; unsigned char difference;
  bool a = __builtin_add_overflow((int)x, (int)in[t + 1], &sum);
  bool b = __builtin_mul_overflow((long long)wide(in + t) >> t, (long long)t << t, &product);
  bool c = __builtin_sub_overflow(x & 511, t, &difference);
  Bytes bytes = (Bytes)wide(in + t) + (Bytes)wide(in) / 3;
  Ints v = blend(Ints{(int)x, 1, (int)t, -4}, bytes, t);
  _Complex double z = turned(x, t);
  char text[24];
  __builtin_memset(text, t, sizeof text);
  __builtin_memcpy(text + t % 5, in, t % 16);
  __builtin_memmove(text + 1, text + t % 3, t % 20);
  return hash(a, b, c, sum, product, difference, bytes, v[0], v[t & 3], __real__ z, text[t % 24], text[7],
              __builtin_clz(x), __builtin_ctzll(x), __builtin_ffs(x), __builtin_parity(x), __builtin_bswap64(wide(in + t)),
              __builtin_bswap16(x), __builtin_floor(x / 9.0), __builtin_roundf(t / 2.0f), __builtin_fmod(x, 7.5));
}
#endif
