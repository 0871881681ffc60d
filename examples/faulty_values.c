// Kernels that give a wrong value now and then. Each has one bug; simd.h says how to run one.
#include <math.h>

#include "simd.h"

// In place, the overlapping last vector scales some elements twice.
// mismatch: --call 'scale_overlapping_tail(a, b[0], n)' --operation mul --data-type float
void scale_overlapping_tail(float *a, float factor, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) STORE(a + i, load4(a + i) * factor);
  if (i < n && n > 4) STORE(a + n - 4, load4(a + n - 4) * factor);
  for (; i < n && n < 4; i++) a[i] *= factor;
}

// The body ignores a NaN in b, and the tail returns it.
// mismatch: --call 'max_nan_in_tail(a, b, out, n)' --operation max --data-type float
void max_nan_in_tail(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    f32x4 x = load4(a + i), y = load4(b + i);
    STORE(out + i, blend4((x > y) | (y != y), x, y));
  }
  for (; i < n; i++) out[i] = a[i] > b[i] ? a[i] : b[i];
}

// The body subtracts from zero, which turns +0 into +0 and not -0.
// mismatch: --call 'negate_by_subtracting(a, out, n)' --operation neg --data-type double
void negate_by_subtracting(const double *a, double *out, size_t n) {
  size_t i = 0;
  for (; i + 2 <= n; i += 2) STORE(out + i, 0.0 - LOAD(f64x2, a + i));
  if (i < n) out[i] = -a[i];
}

// Subnormal halves become zero.
// mismatch: --call 'out[i] = half_to_float_flushing(a[i])' --data-type half --cast float
float half_to_float_flushing(uint16_t half) {
  uint32_t exponent = half >> 10 & 31, rest = (half & 0x7FFF) << 13;
  uint32_t magnitude = exponent == 0 ? 0 : exponent == 31 ? rest | 0x7F800000 : rest + (112 << 23);
  return float_of(magnitude | (uint32_t)(half & 0x8000) << 16);
}

// Ties round away from zero, not to even.
// mismatch: --call 'bf16_ties_away(a, out, n)' --data-type float --cast bfloat16
void bf16_ties_away(const float *a, uint16_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = isnan(a[i]) ? 0x7FC0 : (bits_of(a[i]) + 0x8000) >> 16;
}

// Rounds a NaN's payload like any other bits, so some NaNs become infinity or zero.
// mismatch: --call 'bf16_rounding_nans(a, out, n)' --data-type float --cast bfloat16
void bf16_rounding_nans(const float *a, uint16_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = (bits_of(a[i]) + 0x7FFF + (bits_of(a[i]) >> 16 & 1)) >> 16;
}

// Everything above 65,504 becomes infinity, though up to 65,520 it should round down.
// mismatch: --call 'half_overflowing_early(a, out, n)' --data-type float --cast half
void half_overflowing_early(const float *a, uint16_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) {
    float size = fabsf(a[i]);
    uint32_t bits = bits_of(size), normal = (bits - (112 << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
    uint32_t finite = size < 0x1p-14f ? bits_of(size + 0.5f) - bits_of(0.5f) : normal;
    out[i] = (isnan(size) ? 0x7E00 : size > 65504 ? 0x7C00 : finite) | (bits_of(a[i]) >> 16 & 0x8000);
  }
}

// Adding a half rounds up the float just below 0.5, and odd numbers from 2^23 on.
// mismatch: --call 'out[i] = round_by_adding(a[i])' --operation round --data-type float
float round_by_adding(float x) { return copysignf(floorf(fabsf(x) + 0.5f), x); }

// Multiplies by the reciprocal, which rounds twice.
// mismatch: --call 'div_by_reciprocal(a, b[0], out, n)' --operation div --data-type double
void div_by_reciprocal(const double *a, double b, double *out, size_t n) {
  double reciprocal = 1 / b;
  for (size_t i = 0; i < n; i++) out[i] = a[i] * reciprocal;
}

// The exponential overflows above 44, and infinity over infinity is NaN.
// mismatch: --call 'out[i] = tanh_by_exp(a[i])' --operation tanh --data-type float
float tanh_by_exp(float x) {
  float e = expm1(2.0 * x);
  return e / (e + 2.0);
}

// Compares by subtracting, which overflows when the operands are far apart.
// mismatch: --call 'min_by_difference(a, b, out, n)' --operation min --data-type int32
void min_by_difference(const int32_t *a, const int32_t *b, int32_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = (int32_t)((uint32_t)a[i] - (uint32_t)b[i]) < 0 ? a[i] : b[i];
}

// The body compares unsigned bytes as signed ones.
// mismatch: --call 'greater_signed_body(a, b, out, n)' --operation gt --data-type uint8
void greater_signed_body(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n) {
  size_t i = 0;
  for (; i + 16 <= n; i += 16) STORE(out + i, (LOAD(i8x16, a + i) > LOAD(i8x16, b + i)) & 1);
  for (; i < n; i++) out[i] = a[i] > b[i];
}

// Masks the count as for 32 bits.
// mismatch: --call 'out[i] = shift_right_64(a[i], b[i])' --operation shr --data-type uint64
uint64_t shift_right_64(uint64_t value, uint64_t count) { return value >> (count & 31); }

// Goes through double, so a few values are rounded twice.
// mismatch: --call 'out[i] = int64_to_float(a[i])' --data-type int64 --cast float
float int64_to_float(int64_t value) {
  volatile double wide = value;
  return wide;
}

// Clears the accumulator by multiplying it by zero, which keeps a NaN that the output held.
// mismatch: --call 'out[i] = mul_into_output(out[i], a[i], b[i])' --operation mul --data-type float
float mul_into_output(float old, float a, float b) { return a * b == 0 ? a * b : 0 * old + a * b; }
