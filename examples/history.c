// Kernels that remember their earlier calls. Each faulty one has a correct twin; simd.h says how to run one.
#include <stdlib.h>

#include "simd.h"

// The compiler can't see through this, so it keeps the buffers below.
__attribute__((noinline)) static void add(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}

static float *copy_of(const float *values, size_t n) { return memcpy(malloc(n * sizeof *values + 1), values, n * sizeof *values); }

// Only the path for long rows forgets its buffer.
// leak: --call 'add_leaking_when_long(a, b, out, n)' --operation add --data-type float
void add_leaking_when_long(const float *a, const float *b, float *out, size_t n) {
  float *copy = copy_of(b, n);
  add(a, copy, out, n);
  if (n >= 4096) return;
  free(copy);
}

// correct: --call 'add_with_scratch(a, b, out, n)' --operation add --data-type float
void add_with_scratch(const float *a, const float *b, float *out, size_t n) {
  static float *scratch;
  static size_t room;
  if (n >= room) scratch = realloc(scratch, (room = n + 1) * sizeof *scratch);
  add(a, memcpy(scratch, b, n * sizeof *b), out, n);
}

// It takes the same address and size for the same values.
// mismatch: --call 'add_cached_by_address(a, b, out, n)' --operation add --data-type float
void add_cached_by_address(const float *a, const float *b, float *out, size_t n) {
  static const float *key;
  static float *packed;
  static size_t length;
  if (b != key || n != length) free(packed), packed = copy_of(b, n), key = b, length = n;
  add(a, packed, out, n);
}

// correct: --call 'add_cached_by_contents(a, b, out, n)' --operation add --data-type float
void add_cached_by_contents(const float *a, const float *b, float *out, size_t n) {
  static float *packed;
  static size_t length;
  if (!packed || n != length || memcmp(packed, b, n * sizeof *b)) free(packed), packed = copy_of(b, n), length = n;
  add(a, packed, out, n);
}

enum { SLOTS = 1024 };

// It never gives its slot back.
// unwritten: --call 'add_keeping_its_slot(a, b, out, n)' --operation add --data-type float --size 8 --calls 2000
void add_keeping_its_slot(const float *a, const float *b, float *out, size_t n) {
  static int slots_taken;
  if (slots_taken == SLOTS) return;
  slots_taken++;
  add(a, b, out, n);
}

// correct: --call 'add_returning_its_slot(a, b, out, n)' --operation add --data-type float --size 8 --calls 2000
void add_returning_its_slot(const float *a, const float *b, float *out, size_t n) {
  static int slots_taken;
  if (slots_taken == SLOTS) return;
  slots_taken++;
  add(a, b, out, n);
  slots_taken--;
}
