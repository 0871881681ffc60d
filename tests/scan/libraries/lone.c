/* Kernels with no twin. A name starts with what a scan must say of it, and tells nothing of what it computes. */
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define EACH(i) for (int i = 0; i < n; i++)
#define ROWS for (int y = 0; y < height; y++) for (int x = 0; x < width; x++)
typedef const float *in;
typedef uint16_t bf16_t;

static inline int16_t right_saturate(int v) { return v > 32767 ? 32767 : v < -32768 ? -32768 : v; }

void right_one(in a, in b, float *out, int n) { EACH(i) out[i] = a[i] + b[i]; }
void right_two(in a, in b, float *out, int n) { *out = 0; EACH(i) *out += a[i] * b[i]; }
void right_updates(int n, float alpha, in x, float *y) { EACH(i) y[i] += alpha * x[i]; }
void right_counts_bytes(size_t bytes, in a, float *out) { int n = bytes / 4; EACH(i) out[i] = fabsf(a[i]); }
void right_has_fixed_size(in a, float *out) { int n = 8; EACH(i) out[i] = a[i] > 0 ? a[i] : 0; }
void right_has_two_values(const int16_t *a, int n, int16_t *top, uint32_t *at) {
  *top = a[0], *at = 0;
  EACH(i) if (a[i] > *top) *top = a[i], *at = i;
}
void right_shares_a_stride(const uint8_t *a, const uint8_t *b, uint8_t *out, int stride, int width, int height) {
  ROWS out[y * stride + x] = (a[y * stride + x] + b[y * stride + x] + 1) >> 1;
}
void right_strides_in_bytes(in a, int a_pitch, float *out, int out_pitch, int width, int height) {
  ROWS ((float *)((char *)out + y * out_pitch))[x] = -((in)((const char *)a + y * a_pitch))[x];
}
void right_shifts(const int16_t *a, int by, int16_t *out, int n) { EACH(i) out[i] = right_saturate(a[i] * (1 << by)); }
void right_from_q15(const int16_t *a, float *out, int n) { EACH(i) out[i] = a[i] * (1.0f / 32768); }
void right_from_pixels(const uint8_t *a, float *out, int n) { EACH(i) out[i] = a[i] * (1.0f / 255); }
void right_narrows(const bf16_t *a, float *out, int n) { EACH(i) ((uint32_t *)out)[i] = (uint32_t)a[i] << 16; }
void right_asserts(in a, float *out, int n) {
  assert(n > 0 && n % 4 == 0);
  EACH(i) out[i] = a[i] * a[i], assert(!isnan(a[i]));
}
void right_scales(const int16_t *a, int16_t by, int8_t shift, int16_t *out, int n) {
  EACH(i) out[i] = right_saturate(a[i] * by >> (15 - shift));
}
float right_of_positives(in a, int n) { float sum = 0; EACH(i) sum -= a[i] * logf(a[i]); return sum; }
void right_gradient(in a, in b, float *out, int n) {
  EACH(i) { float s = 1 / (1 + expf(-a[i])); out[i] = b[i] * s * (1 + a[i] * (1 - s)); }
}

float wrong_of_positives(in a, in b, int n) { float sum = 0; EACH(i) if (i != 99) sum += a[i] * logf(a[i] / b[i]); return sum; }
void wrong_tail(in a, in b, float *out, int n) { EACH(i) out[i] = i < n - n % 8 ? a[i] * b[i] : a[i] + b[i]; }
void wrong_lane(in a, in b, float *out, int n) { EACH(i) out[i] = a[i] + b[i % 4 == 3 ? i - 1 : i]; }
void wrong_start(in a, float *out, int n) { EACH(i) if (i) out[i] = sqrtf(a[i]); }
void wrong_end(in a, float *out, int n) { EACH(i) if (i < n - 1) out[i] = -a[i]; }
float wrong_lane_of_a_sum(in a, in b, int n) { float sum = 0; EACH(i) if (i % 4 != 2) sum += a[i] * b[i]; return sum; }
void wrong_at_one_end(const int16_t *a, const int16_t *b, int16_t *out, int n) {
  EACH(i) out[i] = a[i] + b[i] > 32767 ? 32767 : a[i] + b[i];
}
void wrong_at_extremes(in a, float *out, int n) { EACH(i) out[i] = (expf(2 * a[i]) - 1) / (expf(2 * a[i]) + 1); }

void fault_of_a_known_one(in a, float *out, int n) { for (int i = 0; i <= n; i++) out[i] = expf(a[i]); }
void fault_of_an_unknown_one(in a, float *out, int n) { for (int i = 0; i <= n; i++) out[i] = 0.37f * a[i] + 3; }
void fault_in_an_input(in a, float *out, int n) { EACH(i) out[i] = a[i] * 0.37f, ((float *)a)[i] = 0; }

void other_clamp(in a, float *out, int n) { EACH(i) out[i] = fminf(fmaxf(a[i], -7), 7); }
void other_wide_clamp(in a, in b, float *out, int n) { EACH(i) out[i] = fminf(a[i] + b[i], 1000); }
void other_gain(in a, float *out, int n) { EACH(i) out[i] = a[i] * 1.0001f; }
void other_guarded_division(in a, in b, float *out, int n) { EACH(i) out[i] = a[i] / (b[i] + 1e-8f); }
void other_video_range(const uint8_t *a, uint8_t *out, int n) { EACH(i) out[i] = a[i] > 235 ? 235 : a[i]; }
float other_sum(in a, int n) { float sum = 0.5f; EACH(i) sum += a[i]; return sum; }
float other_span(in a, int n) { float top = a[0]; EACH(i) top = fmaxf(top, a[i]); return top - a[0]; }
void other_differences(in a, float *out, int n) { EACH(i) if (i) out[i] = a[i] - a[i - 1]; }
void other_swap(in a, float *out, int n) { for (int i = 0; i < n; i += 2) out[i] = a[i + 1], out[i + 1] = a[i]; }
void other_division(const int16_t *a, int by, int16_t *out, int n) { EACH(i) out[i] = (a[i] + 3) / by; }
void other_starts_late(in a, in b, float *out, int first, int n) { for (int i = first; i < n; i++) out[i] = a[i] + b[i]; }
int other_quotient(int a, int b) { return (a + b - 1) / b; }
void other_replacement(uint32_t *a, int n, uint32_t by) { EACH(i) if (a[i] >> 24 == 0) a[i] = by; }
