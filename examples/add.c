// Float addition: whole vectors, then a scalar tail.
#include <stddef.h>
#include <string.h>

typedef float f32x4 __attribute__((vector_size(16)));

// correct: --call 'add_f32(a, b, out, n)' --operation add --data-type float
void add_f32(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    f32x4 x, y;
    memcpy(&x, a + i, sizeof x);
    memcpy(&y, b + i, sizeof y);
    x += y;
    memcpy(out + i, &x, sizeof x);
  }
  for (; i < n; i++) out[i] = a[i] + b[i];
}
