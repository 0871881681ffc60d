// Scaled adds and fills. simd.h says how to read the comments and run them.
#include <math.h>

#include "simd.h"

// The body rounds twice and the tail once, and both are right.
// correct: --call 'saxpy(n, s, b, a)' --operation scaled_add --data-type float
void saxpy(size_t n, float alpha, const float *x, float *y) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) STORE(y + i, load4(y + i) + alpha * load4(x + i));
  for (; i < n; i++) y[i] = fmaf(alpha, x[i], y[i]);
}

// Float data with double scales.
// correct: --call 'axpby(a, b, out, s, t, n)' --operation axpby --input-types float float double
void axpby(const float *x, const float *y, float *out, double alpha, double beta, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = (float)(alpha * x[i] + beta * y[i]);
}

// correct: --call 'fill(out, s, n)' --operation fill --data-type float
void fill(float *out, float value, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = value;
}

// The tail forgets the scale.
// mismatch: --call 'saxpy_unscaled_tail(n, s, b, a)' --operation scaled_add --data-type float
void saxpy_unscaled_tail(size_t n, float alpha, const float *x, float *y) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) STORE(y + i, load4(y + i) + alpha * load4(x + i));
  for (; i < n; i++) y[i] += x[i];
}

// Its short cut for zero takes -0 too.
// mismatch: --call 'fill_by_memset(out, s, n)' --operation fill --data-type float
void fill_by_memset(float *out, float value, size_t n) {
  if (value == 0) memset(out, 0, n * sizeof *out);
  else fill(out, value, n);
}
