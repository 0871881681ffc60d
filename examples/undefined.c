// Right results from code that C leaves undefined, which --strict finds. simd.h explains the comment above each.
#include <stddef.h>
#include <stdint.h>

// undefined: --call 'add_signed(a, b, out, n)' --operation add --data-type int --strict --size 3000
void add_signed(const int32_t *a, const int32_t *b, int32_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}

// correct: --call 'add_wrapping(a, b, out, n)' --operation add --data-type int --strict --size 3000
void add_wrapping(const int32_t *a, const int32_t *b, int32_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = (int32_t)((uint32_t)a[i] + (uint32_t)b[i]);
}
