// Kernels whose first failing test says little about the bug.
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

static void add(const float *a, const float *b, float *o, size_t n) {
  for (size_t i = 0; i < n; i++) o[i] = a[i] + b[i];
}

void clip_reference(const float *a, float *o, size_t n) {
  for (size_t i = 0; i < n; i++) o[i] = a[i] > 4 ? 4 : a[i];
}

// Its tail is 1 ULP off, and stops advancing once it has clipped a value.
void clip_stuck(const float *a, float *o, size_t n) {
  size_t i = n & ~(size_t)7;
  clip_reference(a, o, i);
  for (const float *next = a + i; i < n; i++) {
    if (*next > 4) {
      o[i] = 4;
    } else {
      float x = *next++;
      o[i] = isnormal(x) ? nextafterf(x, 0) : x;
    }
  }
}

// An infinity spoils the element after it.
void copy_spoiling(const float *a, float *o, size_t n) {
  for (size_t i = 0; i < n; i++) o[i] = i && isinf(a[i - 1]) ? 0 : a[i];
}

void copy(const float *a, float *o, size_t n) {
  for (size_t i = 0; i < n; i++) o[i] = a[i];
}

void copy_roughly(const float *a, float *o, size_t n) {
  for (size_t i = 0; i < n; i++) o[i] = fabsf(a[i]) > 1e-30f && fabsf(a[i]) < 1e30f ? a[i] * 1.0001f : a[i];
}

float sum_without_third(const float *a, size_t n) {
  float sum = 0;
  for (size_t i = 0; i < n; i++) sum += n > 20 && i == 2 ? -100 * a[i] - 1000 : a[i];
  return n == 1 ? sum * 1.00001f : sum;
}

typedef struct { float pair[2]; } block;

void pack_reference(const float *a, block *o, size_t n) {
  for (size_t i = 0; i < n; i++) o[i / 2].pair[i % 2] = a[i];
}

void pack_negating_late(const float *a, block *o, size_t n) {
  for (size_t i = 0; i < n; i++) o[i / 2].pair[i % 2] = i == 9 ? -a[i] : isnormal(a[i]) ? nextafterf(a[i], 0) : a[i];
}

void copy_hanging_on_infinity(const float *a, float *o, size_t n) {
  for (size_t i = 0; i < n; i++) {
    for (volatile float x = a[i]; x > 1;) x /= 2;
    o[i] = a[i];
  }
}

void add_aborting_on_subnormal(const float *a, const float *b, float *o, size_t n) {
  for (size_t i = 0; i < n; i++)
    if (fpclassify(b[i]) == FP_SUBNORMAL) abort();
  add(a, b, o, n);
}

void copy_overwriting_on_lowest(const int *a, int *o, size_t n) {
  for (size_t i = 0; i < n; i++) {
    o[i] = a[i];
    if (a[i] == INT_MIN) o[n] = 0;
  }
}

// Only a process's first size is handled, so no test fails alone.
void add_keeping_size(const float *a, const float *b, float *o, size_t n) {
  static size_t first;
  if (!first) first = n;
  add(a, b, o, n);
  if (n != first) o[0] = 12345;
}

// As that, but size 9 fails alone too.
void add_keeping_size_or_nine(const float *a, const float *b, float *o, size_t n) {
  add_keeping_size(a, b, o, n);
  if (n == 9) o[0] = 12345;
}

void add_running_out(const float *a, const float *b, float *o, size_t n) {
  static int calls;
  add(a, b, o, n);
  if (++calls > 100 && n) o[0] = 12345;
}

void add_when_placed_alike(const float *a, const float *b, float *o, size_t n) {
  uintptr_t x = (uintptr_t)a % 16, y = (uintptr_t)b % 16;
  add(a, b, o, x && y && x != y ? 0 : n);
}

void add_large_as_if_alike(const float *a, const float *b, float *o, size_t n) {
  add(a, b, o, n >= 4096 && (uintptr_t)a % 16 != (uintptr_t)o % 16 ? n - 1 : n);
}

void add_large_without_tail(const float *a, const float *b, float *o, size_t n) {
  add(a, b, o, n > 1 << 20 ? n & ~(size_t)7 : n);
}
