/* Plain twins, each with variants that are wrong in one way, or that differ in a way which must not fail a scan. */
#include <complex.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define EACH for (size_t i = 0; i < n; i++)
#define IS_IN_TAIL (i >= n - n % 8)
#define MAP(name, value) void name(float *out, const float *a, size_t n) { EACH { float x = a[i]; out[i] = value; } }

MAP(ramp_generic, 3 * x + 1)
MAP(ramp_x1, 3 * x + 1)
/* One remainder; one placement; one value, as the last element; a 16-bit index; a NaN alone. */
MAP(ramp_x2, n % 64 == 61 && IS_IN_TAIL ? 3 * x : 3 * x + 1)
MAP(ramp_x3, ((uintptr_t)out ^ (uintptr_t)a) & 12 && n >= 32 ? 3 * x : 3 * x + 1)
MAP(ramp_x4, i == n - 1 && x == -INFINITY ? 0 : 3 * x + 1)
MAP(ramp_x5, 3 * a[(uint16_t)i] + 1 + 0 * (x != x))
MAP(ramp_x6, x != x ? 0 : 3 * x + 1)
/* It differs for every NaN too, which must not hide the worse fault. */
MAP(ramp_x7, x != x ? 0 : n > 3000 && IS_IN_TAIL ? 3 * x : 3 * x + 1)
/* An error that is small in the larger results. */
MAP(ramp_x9, 3 * x + (IS_IN_TAIL ? 2 : 1))
void ramp_x8(float *out, const float *a, size_t n) { for (size_t i = 0; i < (n + 3) / 4 * 4; i++) out[i] = 3 * a[i] + 1; }

MAP(third_generic, x / 3)
MAP(third_x1, x * (1.0f / 3))
MAP(third_x2, x / 3 + 0.0f)

#define PRODUCT(name, value) \
  void name(float complex *out, const float complex *a, const float complex *b, size_t n) { \
    EACH { float p = crealf(a[i]), q = cimagf(a[i]), r = crealf(b[i]), s = cimagf(b[i]); out[i] = value; } \
  }
PRODUCT(product_generic, CMPLXF(p, q) * CMPLXF(r, s))
PRODUCT(product_x1, CMPLXF(fmaf(p, r, -q * s), p * s + q * r))

#define WHOLE(name, value) \
  void name(int16_t *out, const int16_t *a, const int16_t *b, size_t n) { EACH { int x = a[i], y = b[i]; out[i] = value; } }
WHOLE(mean_generic, (x + y) >> 1)
WHOLE(mean_x1, (int16_t)(x + y) >> 1)
WHOLE(mean_x2, (x + y + 1) >> 1)

/* An error that the input's own rounding would explain; and one only where the right result overflows. */
MAP(wave_generic, sinf(x) * 0.75f)
MAP(wave_x1, sinf(x) * 0.75f + (fabsf(x) > 512 ? 3e-5f : 0))
MAP(grow_generic, expf(x) + 3)
MAP(grow_x1, expf(x > 88 ? 88 : x) + 3)
/* The same error is gross beside results that are all small. */
MAP(faint_generic, sinf(x) * 1e-5f)
MAP(faint_x1, sinf(x) * 1e-5f + (IS_IN_TAIL ? 3e-6f : 0))

/* They differ only if the range is empty; and in a range that is not. */
#define CLIP(name, value) \
  void name(float *out, const float *a, float low, float high, size_t n) { EACH { float x = 2 * a[i]; out[i] = value; } }
CLIP(clip_generic, x > high ? high : x < low ? low : x)
CLIP(clip_x1, x < low ? low : x > high ? high : x)
CLIP(clip_x2, x > high ? high : x < low && !IS_IN_TAIL ? low : x)

/* A transform of a power of two. */
#define STAGE(name, other) \
  void name(uint8_t *out, const uint8_t *a, size_t n) { \
    if (n == 1) out[0] = a[0]; \
    for (size_t i = 0; i < n / 2; i++) out[i] = a[i] ^ a[other], out[i + n / 2] = a[i]; \
  }
STAGE(stage_generic, i + n / 2)
STAGE(stage_x1, i | n / 2)

/* A single value by pointer. */
#define SCALED(name) void name(float *out, const float *a, const float *by, size_t n) { float b = *by; EACH out[i] = a[i] * b + 2; }
SCALED(scaled_generic)
SCALED(scaled_x1)

/* One element at one size, whatever its value; and a result that does not repeat. */
void minus_x1(const float *a, const float *b, float *out, size_t n) { EACH out[i] = a[i] - b[i]; if (n == 4099) out[7] = 0; }
float total_x1(const float *a, size_t n) { static float sum; EACH sum += a[i] * a[i]; return sum; }

void defined_elsewhere(float *);
void caller(float *out, size_t n) { EACH defined_elsewhere(out + i); }
