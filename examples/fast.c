// e^x without the C library: x = k ln 2 + r, then a polynomial for e^r, scaled by 2^k.
#include <stdint.h>
#include <string.h>

static float power_of_two(int exponent) {
  uint32_t bits = (uint32_t)(exponent + 127) << 23;
  float power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

// correct: --call 'out[i] = fast_exp(a[i])' --operation exp --data-type float
float fast_exp(float x) {
  if (x != x) return x;
  // Beyond these the result is 0 or infinity anyway.
  x = x < -104 ? -104 : x > 89 ? 89 : x;
  int k = (int)(x * 1.44269504f + (x < 0 ? -0.5f : 0.5f));
  // ln 2 in two parts, the first so short that its product with k is exact.
  float r = (x - k * 0x1.62e4p-1f) - k * 0x1.7f7d1cp-20f;
  // Taylor's series to r^6.
  float tail = 1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))));
  // In two steps, since 2^k itself may be out of range.
  return (1 + (r + r * r * tail)) * power_of_two(k / 2) * power_of_two(k - k / 2);
}
