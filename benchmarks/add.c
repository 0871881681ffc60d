#include <stddef.h>
#include <string.h>

typedef float vector __attribute__((vector_size(16)));

void add(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    vector x, y;
    memcpy(&x, a + i, sizeof x), memcpy(&y, b + i, sizeof y);
    x += y;
    memcpy(out + i, &x, sizeof x);
  }
  for (; i < n; i++) out[i] = a[i] + b[i];
}
