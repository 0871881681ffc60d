/* Kernels whose recorded results must not change. Leave them as they are. */
#include <stddef.h>

void add(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}

/* Bug: the last element of a row of three or more is a difference. */
void add_bad_tail(const unsigned *a, const unsigned *b, unsigned *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = n > 2 && i == n - 1 ? a[i] - b[i] : a[i] + b[i];
}

unsigned sum(const unsigned *a, size_t n) {
  unsigned total = 0;
  for (size_t i = 0; i < n; i++) total += a[i];
  return total;
}

/* Keeps the last value of each block of 16. */
void last_of_block(const float *a, float *out, size_t n) {
  for (size_t i = 0; i < n / 16; i++) out[i] = a[16 * i + 15];
}
