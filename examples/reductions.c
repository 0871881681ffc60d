// Reductions: correct ones, in various orders, and then faulty ones. simd.h says how to run one.
#include <math.h>

#include "simd.h"

// correct: --call 'out[0] = sum(a, n)' --reduce add --data-type float
float sum(const float *a, size_t n) {
  float total = 0;
  for (size_t i = 0; i < n; i++) total += a[i];
  return total;
}

// correct: --call '*out = sum_pairwise(a, n)' --reduce add --data-type float
float sum_pairwise(const float *a, size_t n) {
  return n > 1 ? sum_pairwise(a, n / 2) + sum_pairwise(a + n / 2, n - n / 2) : n ? a[0] : 0;
}

// correct: --call 'squares_in_8_lanes(a, out, n)' --reduce square_add --data-type float
void squares_in_8_lanes(const float *a, float *out, size_t n) {
  float lanes[8] = {0};
  for (size_t i = 0; i < n; i++) lanes[i % 8] += a[i] * a[i];
  *out = sum_pairwise(lanes, 8);
}

// The compensation turns an infinity into NaN.
// correct: --call 'out[0] = sum_kahan(a, n)' --reduce add --data-type float --finite-only
float sum_kahan(const float *a, size_t n) {
  float total = 0, lost = 0;
  for (size_t i = 0; i < n; i++) {
    float term = a[i] - lost, next = total + term;
    lost = next - total - term;
    total = next;
  }
  return total;
}

// correct: --call 'out[0] = log_sum_exp(a, n)' --reduce log_add --data-type double --size 0..20 1000
double log_sum_exp(const double *a, size_t n) {
  double largest = -INFINITY, total = 0;
  for (size_t i = 0; i < n; i++) largest = fmax(largest, a[i]);
  double shift = isfinite(largest) ? largest : 0;
  for (size_t i = 0; i < n; i++) total += exp(a[i] - shift);
  return log(total) + shift;
}

// mismatch: --call 'out[0] = sum_without_tail(a, n)' --reduce add --data-type float
float sum_without_tail(const float *a, size_t n) {
  f32x4 lanes = {0};
  for (size_t i = 0; i + 4 <= n; i += 4) lanes += load4(a + i);
  return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

// Each block of 4,096 starts with the last element of the one before.
// mismatch: --call 'out[0] = sum_overlapping_blocks(a, n)' --reduce add --data-type float
float sum_overlapping_blocks(const float *a, size_t n) {
  return n > 4096 ? sum(a, 4096) + sum_overlapping_blocks(a + 4095, n - 4095) : sum(a, n);
}

// mismatch: --call 'sum_never_cleared(a, out, n)' --reduce add --data-type float --min-size 1
void sum_never_cleared(const float *a, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) *out += a[i];
}

// mismatch: --call 'out[0] = max_from_zero(a, n)' --reduce max --data-type int --size 1..20
int max_from_zero(const int *a, size_t n) {
  int largest = 0;
  for (size_t i = 0; i < n; i++) largest = a[i] > largest ? a[i] : largest;
  return largest;
}
