// Kernels whose bug needs a long row, a skewed placement or extreme values. simd.h says how to run one.
#include "simd.h"

// The path for long rows aligns out, and takes a to be aligned too.
// misaligned: --call 'add_long_trusts_a(a, b, out, n)' --operation add --data-type float
void add_long_trusts_a(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  if (n >= 4096) {
    for (; (uintptr_t)(out + i) % 16; i++) out[i] = a[i] + b[i];
    for (; i + 4 <= n; i += 4) *(f32x4 *)(out + i) = *(const f32x4 *)(a + i) + load4(b + i);
  }
  for (; i < n; i++) out[i] = a[i] + b[i];
}

// correct: --call 'add_long_aligns_out(a, b, out, n)' --operation add --data-type float
void add_long_aligns_out(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  if (n >= 4096) {
    for (; (uintptr_t)(out + i) % 16; i++) out[i] = a[i] + b[i];
    for (; i + 4 <= n; i += 4) *(f32x4 *)(out + i) = load4(a + i) + load4(b + i);
  }
  for (; i < n; i++) out[i] = a[i] + b[i];
}

// If neither input is aligned, it takes both to be misaligned alike.
// misaligned: --call 'add_peels_both(a, b, out, n)' --operation add --data-type float
void add_peels_both(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  if ((uintptr_t)a % 16 && (uintptr_t)b % 16) {
    for (; i < n && (uintptr_t)(a + i) % 16; i++) out[i] = a[i] + b[i];
    for (; i + 4 <= n; i += 4) STORE(out + i, *(const f32x4 *)(a + i) + *(const f32x4 *)(b + i));
  }
  for (; i < n; i++) out[i] = a[i] + b[i];
}

// The path for rows of megabytes has no tail.
// unwritten: --call 'add_long_without_tail(a, b, out, n)' --operation add --data-type float
void add_long_without_tail(const float *a, const float *b, float *out, size_t n) {
  if (n > 1 << 20) n &= ~(size_t)7;
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}

// Neighbouring squares are added in 32 bits, which two of -32768 overflow.
// mismatch: --call 'out[0] = power_in_pairs(a, n)' --reduce square_add --data-type int16 --output-type int64
int64_t power_in_pairs(const int16_t *a, size_t n) {
  int64_t sum = n % 2 ? a[n - 1] * a[n - 1] : 0;
  for (size_t i = 0; i + 2 <= n; i += 2) sum += (int32_t)((uint32_t)(a[i] * a[i]) + (uint32_t)(a[i + 1] * a[i + 1]));
  return sum;
}

// correct: --call 'out[0] = power(a, n)' --reduce square_add --data-type int16 --output-type int64
int64_t power(const int16_t *a, size_t n) {
  int64_t sum = 0;
  for (size_t i = 0; i < n; i++) sum += a[i] * a[i];
  return sum;
}
