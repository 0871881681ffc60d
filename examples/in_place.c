// Kernels that are right while their operands lie apart. See simd.h for the comments' form.
#include "simd.h"

static inline void add4(const float *a, const float *b, float *out) { STORE(out, load4(a) + load4(b)); }

// correct: --call 'add_scalar_tail(a, b, out, n)' --operation add --data-type float --strict
void add_scalar_tail(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) add4(a + i, b + i, out + i);
  for (; i < n; i++) out[i] = a[i] + b[i];
}

// In place, the last vector adds again to elements that are done, and may overflow in doing so.
// mismatch fp-exception: --call 'add_last_vector_again(a, b, out, n)' --operation add --data-type float --strict
void add_last_vector_again(const float *a, const float *b, float *out, size_t n) {
  add_scalar_tail(a, b, out, n < 4 ? n : n & ~(size_t)3);
  if (n > 4 && n % 4) add4(a + n - 4, b + n - 4, out + n - 4);
}

// correct: --call 'add_restrict(a, b, out, n)' --operation add --data-type float --strict
void add_restrict(const float *a, const float *b, float *restrict out, size_t n) { add_last_vector_again(a, b, out, n); }

// It loads a[1] to a[3] before it has stored the results that belong there.
// mismatch: --call 'add_loads_ahead(a, b, out, n)' --operation add --data-type float --alias a+1
void add_loads_ahead(const float *a, const float *b, float *out, size_t n) { add_scalar_tail(a, b, out, n); }

// correct: --call 'add_checks_overlap(a, b, out, n)' --operation add --data-type float --alias a+1
void add_checks_overlap(const float *a, const float *b, float *out, size_t n) {
  uintptr_t past_a = (uintptr_t)out - (uintptr_t)a, past_b = (uintptr_t)out - (uintptr_t)b;
  if (past_a >= sizeof(f32x4) && past_b >= sizeof(f32x4)) add_scalar_tail(a, b, out, n);
  else
    for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}
