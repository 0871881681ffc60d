// Float to bfloat16, rounded to nearest even.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// correct: --call 'to_bf16(a, out, n)' --data-type float --cast bfloat16
void to_bf16(const float *a, uint16_t *out, size_t n) {
  for (size_t i = 0; i < n; i++) {
    uint32_t bits;
    memcpy(&bits, a + i, sizeof bits);
    int is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    out[i] = is_nan ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
}
