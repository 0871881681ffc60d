// Floats to 16-bit integers: scaled, clamped and rounded to nearest even.
#pragma once
#include <math.h>

#include "simd.h"

static inline f32x4 clamp4(f32x4 x, float low, float high) {
  x = blend4(x < low, (f32x4){low, low, low, low}, x);
  return blend4(x > high, (f32x4){high, high, high, high}, x);
}

// Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
static inline void store_rounded(int16_t *out, f32x4 x) {
  i32x4 bits = (i32x4)(x + 0x1.8p23f);
  for (int lane = 0; lane < 4; lane++) out[lane] = (int16_t)bits[lane];
}

static inline float clamp_i16(float x) { return x < -32768 ? -32768 : x > 32767 ? 32767 : x; }

// correct: --call 'to_i16(out, a, s, n)' --param s=1 32768 --expr 'a * s' --data-type float --output-type short --rounding nearest-even --saturate
static inline void to_i16(int16_t *out, const float *a, float scale, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) store_rounded(out + i, clamp4(load4(a + i) * scale, -32768, 32767));
  for (; i < n; i++) out[i] = (int16_t)rintf(clamp_i16(a[i] * scale));
}
