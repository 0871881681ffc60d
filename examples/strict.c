// Kernels that pass by default, and of which the first of each pair fails under --strict. docs/strict.md runs them.
#include <limits.h>
#include <math.h>

// The smallest subnormal is within 1 ULP of zero, but of a zero with its own sign.
double tan_losing_sign(double x) { return fabs(x) == 0x1p-1074 ? 0.0 : tan(x); }
double tan_keeping_sign(double x) { return fabs(x) == 0x1p-1074 ? copysign(0.0, x) : tan(x); }

// Subnormals are scaled up first. The first does that to every input, and then chooses.
float log_scaling_all(float x) {
  volatile float scaled = x * 0x1p100f;
  return isless(fabsf(x), 0x1p-126f) ? logf(scaled) - 69.314718f : logf(x);
}
float log_scaling_some(float x) {
  volatile float tiny = isless(fabsf(x), 0x1p-126f) ? x : 0;
  return tiny != 0 ? logf(tiny * 0x1p100f) - 69.314718f : logf(x);
}

// On x86-64, INT_MIN / -1 raises SIGFPE as a division by zero does.
int divide_guarding_zero(int x, int y) { return y ? x / y : 0; }
int divide_guarding_both(int x, int y) { return y == 0 ? 0 : y == -1 ? (int)-(unsigned)x : x / y; }
