// Kernels that miscount, stop, never stop or leave a mode changed. Each has one bug; simd.h says how to run one.
#include <assert.h>
#include <fenv.h>
#include <math.h>

#include "simd.h"

// The count is kept in 16 bits, so it wraps at 65,536.
// unwritten: --call 'add_narrow_count(a, b, out, n)' --operation add --data-type int8
void add_narrow_count(const int8_t *a, const int8_t *b, int8_t *out, size_t n) {
  for (uint16_t left = n; left; left--) *out++ = *a++ + *b++;
}

// The 16-bit index never reaches 65,536.
// timeout: --call 'not_narrow_index(a, out, n)' --operation bitwise_not --data-type uint64 --timeout 1
void not_narrow_index(const uint64_t *a, uint64_t *out, size_t n) {
  for (uint16_t i = 0; i < n; i++) out[i] = ~a[i];
}

// An early return for an empty input skips restoring the rounding mode.
// fp-state: --call 'ceil_leaking_mode(a, out, n)' --operation ceil --data-type float
void ceil_leaking_mode(const float *a, float *out, size_t n) {
  float (*volatile to_integer)(float) = nearbyintf;
  int mode = fegetround();
  fesetround(FE_UPWARD);
  if (n == 0) return;
  for (size_t i = 0; i < n; i++) out[i] = to_integer(a[i]);
  fesetround(mode);
}

// Turns flush-to-zero on for speed, and leaves it on.
// fp-state: --call 'abs_leaving_flush_on(a, out, n)' --operation abs --data-type float
void abs_leaving_flush_on(const uint32_t *a, uint32_t *out, size_t n) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8000);
#else
  uint64_t control;
  __asm__ volatile("mrs %0, fpcr\n orr %0, %0, 1 << 24\n msr fpcr, %0" : "=&r"(control));
#endif
  for (size_t i = 0; i < n; i++) out[i] = a[i] & 0x7FFFFFFF;
}

// The assertion takes an empty input for a mistake.
// crash: --call 'mul_asserting(a, b, out, n)' --operation mul --data-type uint32
void mul_asserting(const uint32_t *a, const uint32_t *b, uint32_t *out, size_t n) {
  assert(n > 0);
  for (size_t i = 0; i < n; i++) out[i] = a[i] * b[i];
}
