// Comes before each source in CUDA C++: what nvcc gives every file, and clang does not.
// A function that is a template yields to one of the same name in clang's headers, in std, or in the file.
#pragma clang system_header

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <time.h>
#include <type_traits>

// min and max in host code. As with fmin, a NaN loses.
#define __TREADLE_CHOICE(name, beats) \
  template <class __A, class __B, class __R = decltype(__A() + __B())> \
  inline typename std::enable_if<std::is_arithmetic<__R>::value, __R>::type name(__A __a, __B __b) { \
    return __R(__b) beats __R(__a) || __a != __a ? __R(__b) : __R(__a); \
  }
__TREADLE_CHOICE(min, <)
__TREADLE_CHOICE(max, >)

// clang has only the unsigned sum.
template <class __T, class = typename std::enable_if<std::is_same<decltype(+__T()), int>::value>::type>
inline __attribute__((device)) int __reduce_add_sync(unsigned __mask, __T __x) {
  return int(__reduce_add_sync(__mask, typename std::make_unsigned<decltype(+__x)>::type(__x)));
}

// Since C++11 this is a double, where clang's is a float. The attribute makes it the better overload.
static inline __attribute__((device, enable_if(true, ""))) double pow(float __x, int __n) {
  return ::pow(double(__x), double(__n));
}
namespace std {
using ::pow;
}

// CUDA's header leaves these to nvcc.
extern "C" {
inline __attribute__((device)) unsigned short __nv_bswap16_impl(unsigned short __x) { return __builtin_bswap16(__x); }
inline __attribute__((device)) unsigned __nv_bswap32_impl(unsigned __x) { return __builtin_bswap32(__x); }
inline __attribute__((device)) unsigned long long __nv_bswap64_impl(unsigned long long __x) {
  return __builtin_bswap64(__x);
}
}

// Loads and stores with a cache hint, for any type that one instruction can move.
template <class __T>
using __treadle_word = typename std::enable_if<sizeof(__T) == alignof(__T) && sizeof(__T) <= 16, __T>::type;

#define __TREADLE_LOAD(hint) \
  template <class __T> inline __attribute__((device)) __treadle_word<__T> __ld##hint(const __T *__p) { \
    unsigned short __h; \
    unsigned __w[4]; \
    if (sizeof(__T) == 1) asm volatile("ld.global." #hint ".u8 %0, [%1];" : "=h"(__h) : "l"(__p) : "memory"); \
    if (sizeof(__T) == 2) asm volatile("ld.global." #hint ".b16 %0, [%1];" : "=h"(__h) : "l"(__p) : "memory"); \
    if (sizeof(__T) == 4) asm volatile("ld.global." #hint ".b32 %0, [%1];" : "=r"(__w[0]) : "l"(__p) : "memory"); \
    if (sizeof(__T) == 8) \
      asm volatile("ld.global." #hint ".v2.b32 {%0, %1}, [%2];" : "=r"(__w[0]), "=r"(__w[1]) : "l"(__p) : "memory"); \
    if (sizeof(__T) == 16) \
      asm volatile("ld.global." #hint ".v4.b32 {%0, %1, %2, %3}, [%4];" \
                   : "=r"(__w[0]), "=r"(__w[1]), "=r"(__w[2]), "=r"(__w[3]) : "l"(__p) : "memory"); \
    __T __x; \
    __builtin_memcpy((void *)&__x, sizeof(__T) < 4 ? (void *)&__h : (void *)__w, sizeof(__T)); \
    return __x; \
  }
__TREADLE_LOAD(ca)
__TREADLE_LOAD(cg)
__TREADLE_LOAD(cs)
__TREADLE_LOAD(cv)
__TREADLE_LOAD(lu)

#define __TREADLE_STORE(hint) \
  template <class __T> inline __attribute__((device)) void __st##hint(__T *__p, __treadle_word<__T> __x) { \
    unsigned short __h = 0; \
    unsigned __w[4]; \
    __builtin_memcpy(sizeof(__T) < 4 ? (void *)&__h : (void *)__w, &__x, sizeof(__T)); \
    if (sizeof(__T) == 1) asm volatile("st.global." #hint ".u8 [%0], %1;" :: "l"(__p), "h"(__h) : "memory"); \
    if (sizeof(__T) == 2) asm volatile("st.global." #hint ".b16 [%0], %1;" :: "l"(__p), "h"(__h) : "memory"); \
    if (sizeof(__T) == 4) asm volatile("st.global." #hint ".b32 [%0], %1;" :: "l"(__p), "r"(__w[0]) : "memory"); \
    if (sizeof(__T) == 8) \
      asm volatile("st.global." #hint ".v2.b32 [%0], {%1, %2};" :: "l"(__p), "r"(__w[0]), "r"(__w[1]) : "memory"); \
    if (sizeof(__T) == 16) \
      asm volatile("st.global." #hint ".v4.b32 [%0], {%1, %2, %3, %4};" \
                   :: "l"(__p), "r"(__w[0]), "r"(__w[1]), "r"(__w[2]), "r"(__w[3]) : "memory"); \
  }
__TREADLE_STORE(cg)
__TREADLE_STORE(cs)
__TREADLE_STORE(wb)
__TREADLE_STORE(wt)

#undef __TREADLE_CHOICE
#undef __TREADLE_LOAD
#undef __TREADLE_STORE
