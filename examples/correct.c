// Correct kernels, in styles that look risky and are not. simd.h says how to run one.
#include <fenv.h>
#include <math.h>

#include "simd.h"

// The last vector overlaps the one before, which is harmless when the output is not an input.
// correct: --call 'mul_overlapping_tail(a, b, out, n)' --operation mul --data-type float
void mul_overlapping_tail(const float *a, const float *b, float *out, size_t n) {
  if (n < 4) {
    for (size_t i = 0; i < n; i++) out[i] = a[i] * b[i];
    return;
  }
  for (size_t i = 0; i + 4 < n; i += 4) STORE(out + i, load4(a + i) * load4(b + i));
  STORE(out + n - 4, load4(a + n - 4) * load4(b + n - 4));
}

// Peels elements until `out` is aligned, and assumes nothing of the inputs.
// correct: --call 'sub_peeled(a, b, out, n)' --operation sub --data-type double
void sub_peeled(const double *a, const double *b, double *out, size_t n) {
  size_t i = 0;
  for (; i < n && (uintptr_t)(out + i) % 16; i++) out[i] = a[i] - b[i];
  for (; i + 2 <= n; i += 2) *(f64x2 *)(out + i) = LOAD(f64x2, a + i) - LOAD(f64x2, b + i);
  for (; i < n; i++) out[i] = a[i] - b[i];
}

// The tail goes through a padded copy, whose spare lanes divide zero by zero.
// correct: --call 'div_padded_tail(a, b, out, n)' --operation div --data-type float
void div_padded_tail(const float *a, const float *b, float *out, size_t n) {
  for (; n >= 4; n -= 4, a += 4, b += 4, out += 4) STORE(out, load4(a) / load4(b));
  f32x4 x = {0}, y = {0};
  memcpy(&x, a, n * sizeof *a);
  memcpy(&y, b, n * sizeof *b);
  x /= y;
  memcpy(out, &x, n * sizeof *out);
}

// In place, with one value of b.
// correct: --call 'scale_in_place(a, b[0], n)' --operation mul --data-type float
void scale_in_place(float *a, float factor, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) STORE(a + i, load4(a + i) * factor);
  for (; i < n; i++) a[i] *= factor;
}

// Loads each vector one round early, but none past the last.
// correct: --call 'square_pipelined(a, out, n)' --operation square --data-type float
void square_pipelined(const float *a, float *out, size_t n) {
  size_t i = 0;
  if (n >= 4) {
    f32x4 x = load4(a);
    for (; i + 8 <= n; i += 4) {
      __builtin_prefetch(a + i + 256);
      f32x4 next = load4(a + i + 4);
      STORE(out + i, x * x);
      x = next;
    }
  }
  for (; i < n; i++) out[i] = a[i] * a[i];
}

// A fixed scratch buffer, filled a block at a time.
// correct: --call 'add_in_blocks(a, b, out, n)' --operation add --data-type int16
void add_in_blocks(const int16_t *a, const int16_t *b, int16_t *out, size_t n) {
  static int16_t scratch[256];
  for (size_t start = 0; start < n; start += 256) {
    size_t count = n - start < 256 ? n - start : 256;
    for (size_t i = 0; i < count; i++) scratch[i] = a[start + i] + b[start + i];
    memcpy(out + start, scratch, count * sizeof *out);
  }
}

// Changes the rounding mode, and puts it back.
// correct: --call 'floor_restoring_mode(a, out, n)' --operation floor --data-type float
void floor_restoring_mode(const float *a, float *out, size_t n) {
  float (*volatile to_integer)(float) = nearbyintf;  // The compiler must not move it past fesetround.
  int mode = fegetround();
  fesetround(FE_DOWNWARD);
  for (size_t i = 0; i < n; i++) out[i] = to_integer(a[i]);
  fesetround(mode);
}

// Body and tail both ignore a NaN, and may differ on which zero is the larger.
// correct: --call 'max_ignoring_nan(a, b, out, n)' --operation max --data-type float
void max_ignoring_nan(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    f32x4 x = load4(a + i), y = load4(b + i);
    STORE(out + i, blend4((x > y) | (y != y), x, y));
  }
  for (; i < n; i++) out[i] = isnan(a[i]) || b[i] > a[i] ? b[i] : a[i];
}

// Halves, handled as their bits.
// correct: --call 'abs_half(a, out, n)' --operation abs --data-type half
void abs_half(const uint16_t *a, uint16_t *out, size_t n) {
  size_t i = 0;
  for (; i + 8 <= n; i += 8) STORE(out + i, LOAD(u16x8, a + i) & 0x7FFF);
  for (; i < n; i++) out[i] = a[i] & 0x7FFF;
}

// One element at a time, subnormals and NaNs included.
// correct: --call 'out[i] = half_to_float(a[i])' --data-type half --cast float
float half_to_float(uint16_t half) {
  uint32_t rest = (half & 0x7FFF) << 13;
  uint32_t magnitude = rest >= 0x0F800000 ? rest | 0x7F800000 : bits_of(float_of(rest) * 0x1p112f);
  return float_of(magnitude | (uint32_t)(half & 0x8000) << 16);
}

// Backwards, in place.
// correct: --call 'xor_backwards(a, b, n)' --operation xor --data-type uint8
void xor_backwards(uint8_t *a, const uint8_t *b, size_t n) {
  for (; n >= 16; n -= 16) STORE(a + n - 16, LOAD(u8x16, a + n - 16) ^ LOAD(u8x16, b + n - 16));
  while (n--) a[n] ^= b[n];
}

// Shift counts up to 63.
// correct: --call 'shift_left_64(a, b, out, n)' --operation shl --data-type uint64
void shift_left_64(const uint64_t *a, const uint64_t *b, uint64_t *out, size_t n) {
  size_t i = 0;
  for (; i + 2 <= n; i += 2) STORE(out + i, LOAD(u64x2, a + i) << LOAD(u64x2, b + i));
  if (i < n) out[i] = a[i] << b[i];
}

// Clears the output first, so that it can read it afterwards.
// correct: --call 'less_after_clearing(a, b, out, n)' --operation lt --data-type int32
void less_after_clearing(const int32_t *a, const int32_t *b, uint8_t *out, size_t n) {
  memset(out, 0, n);
  for (size_t i = 0; i < n; i++) out[i] |= a[i] < b[i];
}

// Not correctly rounded, but within the limit for the operation.
// correct: --call 'out[i] = sigmoid(a[i])' --operation sigmoid --data-type float
float sigmoid(float x) { return 1 / (1 + exp(-(double)x)); }
