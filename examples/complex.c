// Complex kernels, correct and faulty. The comment above each has its faults and flags: see simd.h.
#include <math.h>

#include "simd.h"

static inline f32x4 multiply_two(f32x4 x, f32x4 y) {
  f32x4 real = {y[0], y[0], y[2], y[2]}, imaginary = {-y[1], y[1], -y[3], y[3]}, swapped = {x[1], x[0], x[3], x[2]};
  return x * real + swapped * imaginary;
}

// correct: --call 'multiply_interleaved(a, b, out, n)' --operation multiply --data-type complex64
void multiply_interleaved(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= 2 * n; i += 4) STORE(out + i, multiply_two(load4(a + i), load4(b + i)));
  if (n % 2) {
    out[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
    out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
  }
}

// It saves one product. Each of the other three can be larger than the result, and so are their errors.
// mismatch: --call 'multiply_in_three(a, b, out, n)' --operation multiply --data-type complex64 --domain=-100:100 --size 4000
void multiply_in_three(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < 2 * n; i += 2) {
    float reals = a[i] * b[i], imaginaries = a[i + 1] * b[i + 1];
    out[i] = reals - imaginaries;
    out[i + 1] = (a[i] + a[i + 1]) * (b[i] + b[i + 1]) - reals - imaginaries;
  }
}

typedef struct {
  double re, im;
} pair;

// correct: --call 'out[i] = magnitude_of(a[i])' --operation magnitude --data-type complex128
double magnitude_of(pair z) { return sqrt(z.re * z.re + z.im * z.im); }

// It scales the parts so that no square overflows, and divides 0 by 0.
// mismatch: --call 'out[i] = magnitude_scaled(a[i])' --operation magnitude --data-type complex128 --finite-only --size 4000
double magnitude_scaled(pair z) {
  double large = fmax(fabs(z.re), fabs(z.im)), ratio = fmin(fabs(z.re), fabs(z.im)) / large;
  return large * sqrt(1 + ratio * ratio);
}

// The tail is written for work in place, where the real part can stay.
// unwritten: --call 'conjugate_half_tail(a, out, n)' --operation conjugate --data-type complex64
void conjugate_half_tail(const float *a, float *out, size_t n) {
  f32x4 signs = {1, -1, 1, -1};
  size_t i = 0;
  for (; i + 4 <= 2 * n; i += 4) STORE(out + i, load4(a + i) * signs);
  if (n % 2) out[i + 1] = -a[i + 1];
}
