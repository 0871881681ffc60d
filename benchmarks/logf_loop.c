/* The baseline: logf against double log, one float after another, from 2^-32 to 2^32. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  double worst = 0;
  for (uint32_t bits = (127 - 32) << 23; bits <= (127 + 32) << 23; bits++) {
    float x;
    memcpy(&x, &bits, sizeof x);
    double exact = log(x), power;
    uint64_t exponent;
    memcpy(&exponent, &exact, sizeof exact);
    exponent &= 0x7FFull << 52;
    memcpy(&power, &exponent, sizeof power);
    double error = fabs(logf(x) - exact) / (power * 0x1p-23);
    if (error > worst) worst = error;
  }
  printf("%.4f\n", worst);
}
