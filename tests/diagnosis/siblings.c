// Kernels that are right as one operation, for testing as another.
#include <math.h>
#include <stddef.h>

#define UNARY(name, type, value) \
  void name(const type *in, type *out, size_t n) { \
    for (size_t i = 0; i < n; i++) { type a = in[i]; out[i] = value; } \
  }
#define BINARY(name, type, value) \
  void name(const type *in1, const type *in2, type *out, size_t n) { \
    for (size_t i = 0; i < n; i++) { type a = in1[i], b = in2[i]; out[i] = value; } \
  }

BINARY(c_remainder, float, remainderf(a, b))
BINARY(c_fmod, float, fmodf(a, b))
BINARY(percent, int, a % b)
BINARY(numpy_maximum, float, a > b || a != a ? a : b)
BINARY(c_fmin, float, fminf(a, b))
BINARY(arithmetic_shift, int, a >> b)
BINARY(logical_shift, int, (int)((unsigned)a >> b))
UNARY(c_rint, float, rintf(a))
UNARY(numpy_sign, float, a > 0 ? 1 : a < 0 ? -1 : a)
UNARY(tanh_gelu, float, 0.5f * a * (1 + tanhf(0.7978845608f * (a + 0.044715f * a * a * a))))
UNARY(c_log2, float, log2f(a))

// These are no operation at all.
BINARY(mixed_remainder, float, fabsf(b) > 100 ? fmodf(a, b) : remainderf(a, b))
BINARY(bad_tail, float, n % 8 == 7 && i == n - 1 ? 0 : remainderf(a, b))
UNARY(mixed_round, float, a < 0 ? roundf(a) : rintf(a))
