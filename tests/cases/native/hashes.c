/* A CRC, a ChaCha-like mixer with sixteen live words, and a modular power in 128 bits. */
#include <stdint.h>
#include <stdio.h>
static uint32_t table[256], words[16];
static uint8_t bytes[1 << 16];
#define ROTATE(x, n) ((x) << (n) | (x) >> (32 - (n)))
#define STEP(a, b, d, n) x[a] += x[b], x[d] ^= x[a], x[d] = ROTATE(x[d], n)
#define QUARTER(a, b, c, d) STEP(a, b, d, 16), STEP(c, d, b, 12), STEP(a, b, d, 8), STEP(c, d, b, 7)
void mix(uint32_t *state) {
  uint32_t x[16];
  for (int i = 0; i < 16; i++) x[i] = state[i];
  for (int round = 0; round < 10; round++) {
    QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
    QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
  }
  for (int i = 0; i < 16; i++) state[i] += x[i];
}
uint64_t power(uint64_t base, uint64_t exponent, uint64_t modulus) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base = (unsigned __int128)base * base % modulus)
    if (exponent & 1) result = (unsigned __int128)result * base % modulus;
  return result;
}
int main(void) {
  for (uint32_t i = 0; i < 256; i++) {
    table[i] = i;
    for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320 : 0);
  }
  uint32_t crc = words[0] = 1;
  uint64_t product = 3;
  for (int turn = 0; turn < 10 * TURNS; turn++) {
    for (int at = 0; at < 1 << 16; at += 16) {
      mix(words);
      for (int i = 0; i < 16; i++) bytes[at + i] = words[i] % 251;
    }
    for (int at = 0; at < 1 << 16; at++) crc = table[(crc ^ bytes[at]) & 255] ^ crc >> 8;
    for (int i = 0; i < 100; i++) product = power(product + i, crc, 0xFFFFFFFFFFFFFFC5);
  }
  printf("%x %lx\n", crc, product);
}
