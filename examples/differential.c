// Vector kernels beside the scalar code that they must match, with out apart from the inputs or one of them.
#include "simd.h"

// The mean, rounded up.
void mean_scalar(const uint32_t *a, const uint32_t *b, uint32_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = ((uint64_t)a[i] + b[i] + 1) >> 1;
}

static void mean4(const uint32_t *a, const uint32_t *b, uint32_t *out) {
  u32x4 x = LOAD(u32x4, a), y = LOAD(u32x4, b);
  STORE(out, (x | y) - ((x ^ y) >> 1));
}

// correct: --call 'mean(a, b, out, n)' --reference-call 'mean_scalar(a, b, out, n)' --data-type uint --alias b
void mean(const uint32_t *a, const uint32_t *b, uint32_t *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) mean4(a + i, b + i, out + i);
  mean_scalar(a + i, b + i, out + i, n - i);
}

// The tail's carry wraps when a is even and b is the largest value.
// mismatch: --call 'mean_wraps(a, b, out, n)' --reference-call 'mean_scalar(a, b, out, n)' --data-type uint
void mean_wraps(const uint32_t *a, const uint32_t *b, uint32_t *out, size_t n) {
  mean(a, b, out, n / 4 * 4);
  for (size_t i = n / 4 * 4; i < n; i++) out[i] = a[i] - a[i] / 2 + (b[i] + (~a[i] & 1)) / 2;
}

// A last vector that lacks one element overlaps the one before it, whose inputs may have been overwritten.
// mismatch: --call 'mean_overlaps(a, b, out, n)' --reference-call 'mean_scalar(a, b, out, n)' --data-type uint --alias b
void mean_overlaps(const uint32_t *a, const uint32_t *b, uint32_t *out, size_t n) {
  if (n < 4 || n % 4 != 3) return mean(a, b, out, n);
  mean(a, b, out, n - 3);
  mean4(a + n - 4, b + n - 4, out + n - 4);
}
