// A small library for `codelet-test scan examples/library.c`. Four of its kernels have a bug, which a comment gives away.
// The variants use the compiler's vector types, so that they build for any processor.
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef float float4 __attribute__((vector_size(16), aligned(4), may_alias));

// Plain twins, each with its variants.

void add_ref(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}

void add_simd(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) *(float4 *)(out + i) = *(const float4 *)(a + i) + *(const float4 *)(b + i);
  for (; i < n; i++) out[i] = a[i] + b[i];
}

// Bug: the last pair goes past the end of a row of odd length.
void add_unrolled(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i += 2) {
    out[i] = a[i] + b[i];
    out[i + 1] = a[i + 1] + b[i + 1];
  }
}

float dot_ref(const float *a, const float *b, size_t n) {
  float sum = 0;
  for (size_t i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

// Bug: the tail is left out.
float dot_simd(const float *a, const float *b, size_t n) {
  float4 sums = {0};
  for (size_t i = 0; i + 4 <= n; i += 4) sums += *(const float4 *)(a + i) * *(const float4 *)(b + i);
  return sums[0] + sums[1] + sums[2] + sums[3];
}

void magnitude_ref(const float *re, const float *im, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = hypotf(re[i], im[i]);
}

// Bug: the squares overflow and underflow where the result would not.
void magnitude_opt(const float *re, const float *im, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = sqrtf(re[i] * re[i] + im[i] * im[i]);
}

void third_ref(const float *a, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] / 3;
}

// No bug, but it rounds twice.
void third_opt(const float *a, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] * (1.0f / 3);
}

// Kernels with no twin. Each is held to the operation that its results show it to be.

void mix(const int16_t *a, const int16_t *b, int16_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) {
    int sum = a[i] + b[i];
    out[i] = sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum;
  }
}

// Bug: it starts from 0, so a row of negative numbers has the wrong maximum.
int32_t peak(const int32_t *a, size_t n) {
  int32_t most = 0;
  for (size_t i = 0; i < n; i++) most = a[i] > most ? a[i] : most;
  return most;
}

// It takes a FILE, so it is never called.
void print_row(FILE *stream, const float *a, size_t n) {
  for (size_t i = 0; i < n; i++) fprintf(stream, "%g\n", a[i]);
}
