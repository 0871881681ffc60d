// Kernels that round, clamp and scale, and some that get it slightly wrong.
#include "conv.h"

// The tail rounds ties away from zero.
// mismatch: --call 'to_i16_tail_ties(out, a, s, n)' --param s=100 --expr 'a * s' --data-type float --output-type short --rounding nearest-even --saturate
void to_i16_tail_ties(int16_t *out, const float *a, float scale, size_t n) {
  to_i16(out, a, scale, n / 4 * 4);
  for (size_t i = n / 4 * 4; i < n; i++) out[i] = (int16_t)roundf(clamp_i16(a[i] * scale));
}

// What lies from 32767.5 to just below 32768 is not clamped, rounds up and wraps.
// mismatch: --call 'to_i16_late_clamp(out, a, s, n)' --param s=1000 --expr 'a * s' --data-type float --output-type short --rounding nearest-even --saturate
void to_i16_late_clamp(int16_t *out, const float *a, float scale, size_t n) {
  for (size_t i = 0; i < n; i++) {
    float x = a[i] * scale;
    out[i] = x >= 32768 ? 32767 : x < -32768 ? -32768 : (int16_t)(int32_t)rintf(x);
  }
}

// correct: --call 'out[i] = add_clamped(a[i], b[i])' --operation add --data-type short --saturate
int16_t add_clamped(int16_t a, int16_t b) {
  int16_t sum;
  return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? INT16_MIN : INT16_MAX) : sum;
}

// Drops the product of the low halves, which costs at most one step.
// correct: --call 'out[i] = scale_high(a[i], k)' --param k=0x7fff1234 --expr 'a * k >> 32' --data-type uint --saturate --max-abs-error 1
uint32_t scale_high(uint32_t a, uint32_t k) {
  return ((uint64_t)a * (k >> 16) + (a >> 16) * (k & 0xffff)) >> 16;
}

// Also truncates each of the other products, which can cost a second step.
// mismatch: --call 'out[i] = scale_high_coarse(a[i], k)' --param k=0x7fff1234 --expr 'a * k >> 32' --data-type uint --saturate --max-abs-error 1
uint32_t scale_high_coarse(uint32_t a, uint32_t k) {
  return (a >> 16) * (k >> 16) + ((a & 0xffff) * (k >> 16) >> 16) + ((a >> 16) * (k & 0xffff) >> 16);
}
