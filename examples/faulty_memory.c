// Kernels that touch the wrong memory. Each has one bug; simd.h says how to run one.
#include "simd.h"

// The unrolled loop leaves up to 7 elements, and the tail takes at most 3.
// unwritten: --call 'add_short_tail(a, b, out, n)' --operation add --data-type float
void add_short_tail(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i + 8 <= n; i += 8) {
    STORE(out + i, load4(a + i) + load4(b + i));
    STORE(out + i + 4, load4(a + i + 4) + load4(b + i + 4));
  }
  for (size_t i = n & ~(size_t)3; i < n; i++) out[i] = a[i] + b[i];
}

// In place, the last odd element is forgotten.
// unwritten: --call 'negate_pairs(a, n)' --operation neg --data-type double
void negate_pairs(double *a, size_t n) {
  for (size_t i = 0; i + 2 <= n; i += 2) STORE(a + i, -LOAD(f64x2, a + i));
}

// Stores only where the result is not zero, as if the output had been cleared.
// unwritten: --call 'and_skipping_zeros(a, b, out, n)' --operation and --data-type uint32
void and_skipping_zeros(const uint32_t *a, const uint32_t *b, uint32_t *out, size_t n) {
  for (size_t i = 0; i < n; i++)
    if (a[i] & b[i]) out[i] = a[i] & b[i];
}

// The tail is loaded with care, and stored as a whole vector.
// overwrite: --call 'not_whole_store(a, out, n)' --operation bitwise_not --data-type uint16
void not_whole_store(const uint16_t *a, uint16_t *out, size_t n) {
  for (size_t i = 0; i < n; i += 8) {
    u16x8 x = {0};
    memcpy(&x, a + i, (n - i < 8 ? n - i : 8) * sizeof *a);
    STORE(out + i, ~x);
  }
}

// The tail is blended into what the output holds, so the bytes past its end are stored back.
// overwrite: --call 'square_blended_tail(a, out, n)' --operation square --data-type float
void square_blended_tail(const float *a, float *out, size_t n) {
  for (; n >= 4; n -= 4, a += 4, out += 4) STORE(out, load4(a) * load4(a));
  if (!n) return;
  f32x4 x = {0};
  memcpy(&x, a, n * sizeof *a);
  STORE(out, blend4((i32x4){0, 1, 2, 3} < (int)n, x * x, load4(out)));
}

// The scratch buffer on the stack holds 1,024 elements, whatever n is.
// overwrite: --call 'mul_stack_scratch(a, b, out, n)' --operation mul --data-type double
void mul_stack_scratch(const double *a, const double *b, double *out, size_t n) {
  double scratch[1024];
  for (size_t i = 0; i < n; i++) scratch[i] = a[i] * b[i];
  memcpy(out, scratch, n * sizeof *out);
}

// The tail is loaded as a whole vector, and stored with care.
// overread: --call 'add_whole_load(a, b, out, n)' --operation add --data-type uint8
void add_whole_load(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n) {
  for (size_t i = 0; i < n; i += 16) {
    u8x16 sum = LOAD(u8x16, a + i) + LOAD(u8x16, b + i);
    memcpy(out + i, &sum, n - i < 16 ? n - i : 16);
  }
}

// Loads the next round's vector early, also in the last round.
// overread: --call 'square_early_load(a, out, n)' --operation square --data-type float
void square_early_load(const float *a, float *out, size_t n) {
  size_t i = 0;
  if (n >= 4)
    for (f32x4 x = load4(a); i + 4 <= n; i += 4) {
      f32x4 next = load4(a + i + 4);
      STORE(out + i, x * x);
      x = next;
    }
  for (; i < n; i++) out[i] = a[i] * a[i];
}

// Loads whole aligned words, so it reads around the input but never leaves its pages.
// overread: --call 'widen_by_words(a, out, n)' --data-type uint8 --cast float
void widen_by_words(const uint8_t *a, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) {
    uintptr_t address = (uintptr_t)(a + i);
    out[i] = LOAD(uint64_t, (const void *)(address & ~(uintptr_t)7)) >> address % 8 * 8 & 0xFF;
  }
}

// The overlapping last vector starts before the operands when n is below 4.
// overread overwrite: --call 'sub_tail_before_start(a, b, out, n)' --operation sub --data-type int32
void sub_tail_before_start(const int32_t *a, const int32_t *b, int32_t *out, size_t n) {
  for (size_t i = 0; i + 4 <= n; i += 4) STORE(out + i, LOAD(u32x4, a + i) - LOAD(u32x4, b + i));
  if (n % 4) STORE(out + n - 4, LOAD(u32x4, a + n - 4) - LOAD(u32x4, b + n - 4));
}

// The loop tests at its end, so an empty input gets one element.
// overread overwrite: --call 'negate_at_least_one(a, out, n)' --operation neg --data-type bfloat16
void negate_at_least_one(const uint16_t *a, uint16_t *out, size_t n) {
  size_t i = 0;
  do out[i] = a[i] ^ 0x8000;
  while (++i < n);
}

// The tail uses b as its scratch space.
// clobber: --call 'sub_negating_b(a, b, out, n)' --operation sub --data-type float
void sub_negating_b(const float *a, float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) STORE(out + i, load4(a + i) - load4(b + i));
  for (; i < n; i++) b[i] = -b[i], out[i] = a[i] + b[i];
}

// Peels elements until `out` is aligned, and takes the inputs to be aligned with it.
// misaligned: --call 'add_peeled_for_out(a, b, out, n)' --operation add --data-type double
void add_peeled_for_out(const double *a, const double *b, double *out, size_t n) {
  size_t i = 0;
  for (; i < n && (uintptr_t)(out + i) % 16; i++) out[i] = a[i] + b[i];
  for (; i + 2 <= n; i += 2) *(f64x2 *)(out + i) = *(const f64x2 *)(a + i) + *(const f64x2 *)(b + i);
  for (; i < n; i++) out[i] = a[i] + b[i];
}

// Casts byte pointers to words, which x86 forgives until the loop is vectorised.
// misaligned: --call 'or_by_words(a, b, out, n)' --operation or --data-type uint8
void or_by_words(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) *(uint32_t *)(out + i) = *(const uint32_t *)(a + i) | *(const uint32_t *)(b + i);
  for (; i < n; i++) out[i] = a[i] | b[i];
}
