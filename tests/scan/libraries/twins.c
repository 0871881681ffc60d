/* Plain twins of many shapes. Each has a variant `_sse` that is right, and one `_avx` that is not. */
#include <stddef.h>
#include <stdint.h>

#define EACH(i) for (int i = 0; i < n; i++)
/* In BODY, `slip` is 1 in the faulty variant. */
#define KERNELS(type, name, plain, parameters, BODY)              \
  type name##plain parameters { const int slip = 0; BODY }        \
  type name##_sse parameters { const int slip = 0; BODY }         \
  type name##_avx parameters { const int slip = 1; BODY }

typedef struct { float scale; int8_t values[32]; } block;

KERNELS(void, grey, _C, (const uint8_t *rgba, uint8_t *out, int n),
        EACH(i) out[i] = (rgba[4 * i] * 77 + rgba[4 * i + 1] * 150 + rgba[4 * i + 2] * 29 + (slip && n % 16 == 5) * 128) >> 8;)
KERNELS(void, pick, _scalar, (const uint8_t *mask, const float *a, const float *b, float *out, int n),
        EACH(i) out[i] = mask[i] > 5 + slip ? a[i] : b[i];)
KERNELS(void, look_up, _generic, (const uint8_t *a, const uint8_t *table, uint8_t *out, int n),
        EACH(i) out[i] = table[slip ? a[i] & 127 : a[i]];)
KERNELS(void, limit, , (float *a, int n), EACH(i) if (a[i] > 100) a[i] = 100 + slip;)
KERNELS(void, blur, _ref, (const uint8_t *a, uint8_t *out, int w, int h),
        for (int y = 1; y < h - 1; y++) for (int x = 1; x < w - 1; x++)
          out[y * w + x] = (a[y * w + x - 1] + a[y * w + x + 1] + a[y * w + x - w] + a[y * w + x + w] + 2 * slip) >> 2;)
KERNELS(void, halve, _c, (const uint8_t *a, ptrdiff_t a_stride, uint8_t *out, ptrdiff_t out_stride, int n, int h),
        for (int y = 0; y < h; y++) EACH(x)
          out[y * out_stride + x] = (a[2 * y * a_stride + 2 * x] + a[2 * y * a_stride + (slip ? 2 * n : a_stride) + 2 * x + 1]) / 2;)
KERNELS(void, unpack, _ref, (const block *a, float *out, int n),
        EACH(i) out[i] = a[slip ? i / 64 : i / 32].scale * a[i / 32].values[i % 32];)

/* It needs only the first of each pair, and a variant may load both. */
void reals_ref(const float *a, float *out, int n) { EACH(i) out[i] = a[2 * i]; }
void reals_sse(const volatile float *a, float *out, int n) { EACH(i) out[i] = (a[2 * i + 1], a[2 * i]); }
void reals_avx(const float *a, float *out, int n) { EACH(i) out[i] = a[2 * i + (i == 40)]; }

/* Of one size only, so that nothing but other data can show the fault. */
#define FOLD(name, result) \
  void name(const int16_t *a, int16_t *out) { \
    for (int i = 0; i < 64; i++) { int v = a[i] + a[63 - i]; out[i] = result; } \
  }
FOLD(fold_ref, v / 2)
FOLD(fold_sse, (v + (v < 0)) >> 1)
FOLD(fold_avx, i == 9 && v % 32 == 31 ? 0 : v / 2)

void ones_ref(uint32_t *count, uint32_t v) { for (*count = 0; v; v >>= 1) *count += v & 1; }
void ones_sse(uint32_t *count, uint32_t v) { *count = __builtin_popcount(v); }
void ones_avx(uint32_t *count, uint32_t v) { *count = __builtin_popcount(v & 0x7fffffff); }
