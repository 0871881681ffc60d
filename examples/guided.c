// Kernels with paths that only one size or one value takes. docs/coverage.md is about them; simd.h says how to run one.
#include "simd.h"

// Bug: the path for a frame of 1920 elements is one vector short.
// unwritten: --call 'add_frame(a, b, out, n)' --operation add --data-type float
void add_frame(const float *a, const float *b, float *out, size_t n) {
  if (n == 1920) {
    for (size_t i = 0; i + 4 < n; i += 4) STORE(out + i, load4(a + i) + load4(b + i));
    return;
  }
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}

// Bug: a marker for missing data was left in from another program.
// mismatch: --call 'add_marked(a, b, out, n)' --operation add --data-type float
void add_marked(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] == -999.0f ? b[i] : a[i] + b[i];
}

// Its path for operands that overlap is reached only with --alias, as --coverage shows.
void add_checked(const float *a, const float *b, float *out, size_t n) {
  if (out == a) {
    for (size_t i = 0; i < n; i++) out[i] += b[i];
    return;
  }
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}
