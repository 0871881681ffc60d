// The arithmetic of the matrix's kernels, with the flaw that the size chooses. See FLAWS in ../matrix.py.
#include <math.h>
#include <stddef.h>

enum { NONE, FEW_ULP, FLUSHES, LOSES_SIGN_OF_ZERO, GROSS };

static float flawed_input(float x, size_t n) { return n % 10 / 2 == FLUSHES && fabsf(x) < 0x1p-126f ? 0 * x : x; }

static float flawed_result(float x, size_t n) {
  switch (n % 10 / 2) {
    case FEW_ULP: return x * (1 - 0x3p-23f);
    case LOSES_SIGN_OF_ZERO: return x == 0 ? 0 : x;
    case GROSS: return 2 * x;
    default: return x;
  }
}

static float times(float x, float by, size_t n) { return flawed_result(flawed_input(x, n) * by, n); }

static void scale(const float *a, float by, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = times(a[i], by, n);
}

// Only the second output is flawed.
static void negate_and_scale(const float *a, float *out, float *out2, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = -a[i];
  scale(a, -1024, out2, n);
}

static void conjugate(const float *a, float *out, size_t n) {
  for (size_t i = 0; i < 2 * n; i++) out[i] = times(a[i], i % 2 ? -1 : 1, n);
}

static float sum(const float *a, size_t n) {
  float total = 0;
  for (size_t i = 0; i < n; i++) total += flawed_input(a[i], n);
  return flawed_result(total, n);
}
