/* Atomics of every width from several threads, dynamic and over-aligned allocas, and short copies and fills. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
static _Atomic unsigned char bytes;
static _Atomic short shorts;
static _Atomic unsigned bits, lock;
static _Atomic long longs;
static _Atomic double reals;
static long guarded;
static void *work(void *argument) {
  for (int i = 0; i < 20001 * TURNS; i++) {
    bytes += 3, shorts -= 5, bits ^= i * (long)argument, reals += 0.5;
    for (long seen = longs; !atomic_compare_exchange_weak(&longs, &seen, seen + i);) {}
    while (atomic_exchange_explicit(&lock, 1, memory_order_acquire)) sched_yield();
    guarded++;
    atomic_thread_fence(memory_order_seq_cst);
    lock = 0;
  }
  return 0;
}
__attribute__((noinline)) long many(long a, long b, long c, long d, long e, long f, long g, char *h) { return a + g + *h; }
long frames(int n) {
  _Alignas(128) char fixed[40] = {1};
  char *loose = __builtin_alloca_with_align(n, 512);
  memset(loose, 2, n);
  long sum = many(1, 2, 3, 4, 5, 6, 7, loose) + many(1, 2, 3, 4, 5, 6, 7, fixed);
  volatile long places = (long)fixed % 128 + (long)loose % 64;
  return sum + places + loose[0] + loose[n - 1];
}
#define MOVE(n) memmove(text + 1, text, n), memset(text + 300, text[n], n), memcpy(text + 150, text + 299, n), \
                memmove(text + 150, text + 152, n), memset(text + 301, n, n - 1), show(text);
static void show(volatile unsigned char *text) {
  unsigned sum = 0;
  for (int i = 0; i < 500; i++) sum = sum * 31 + text[i];
  printf("%x\n", sum);
}
int main(void) {
  pthread_t threads[3];
  for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, (void *)(i + 1));
  for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
  printf("%d %d %x %ld %g %ld %ld\n", bytes, shorts, bits, longs, reals, guarded, frames(5000 + bytes));
  unsigned char text[500];
  for (int i = 0; i < 500; i++) text[i] = i * 7;
  MOVE(1) MOVE(3) MOVE(7) MOVE(8) MOVE(13) MOVE(16) MOVE(17) MOVE(47) MOVE(128) MOVE(129)
}
