// Kernels that no one operation describes. simd.h says how to read the comments and run them.
#include <math.h>

#include "simd.h"

// correct: --call 'silu(a, out, n)' --expr 'a / (1 + exp(-a))' --data-type float
void silu(const float *a, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] / (1 + expf(-a[i]));
}

// The body rounds twice and the tail once, and both are right.
// correct: --call 'axpy(a, b, c, out, n)' --expr 'a * b + c' --data-type float
void axpy(const float *a, const float *b, const float *c, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) STORE(out + i, load4(a + i) * load4(b + i) + load4(c + i));
  for (; i < n; i++) out[i] = fmaf(a[i], b[i], c[i]);
}

// Two digits of the constant are swapped.
// mismatch: --call 'out[i] = gelu_typo(a[i])' --expr '0.5 * a * (1 + tanh(0.7978846 * (a + 0.044715 * a * a * a)))' --data-type float
float gelu_typo(float x) { return 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044751f * x * x * x))); }
