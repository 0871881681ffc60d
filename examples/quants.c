// Kernels that work on blocks, correct and faulty. The comment above each has its faults and flags: see simd.h.
#include <math.h>

#include "simd.h"

// Three bytes of padding follow `count`.
typedef struct {
  uint8_t count; // Of codes that are not zero.
  float scale;
  int8_t codes[32];
} block_q8;

static float peak_of(const float *x, int count) {
  float peak = 0;
  for (int j = 0; j < count; j++) peak = fmaxf(peak, fabsf(x[j]));
  return peak < 1e-30f ? 0 : peak;
}

void quantize_ref(const float *x, block_q8 *y, size_t n) {
  for (; n; n -= 32, x += 32, y++) {
    y->scale = peak_of(x, 32) / 127;
    y->count = 0;
    for (int j = 0; j < 32; j++) y->count += (y->codes[j] = y->scale ? roundf(x[j] / y->scale) : 0) != 0;
  }
}

void dequantize(const block_q8 *x, float *y, size_t n) {
  for (size_t i = 0; i < n; i++) y[i] = x[i / 32].scale * x[i / 32].codes[i % 32];
}

// Returns how many are not zero. Ties go to even.
static int store_codes(const float *x, float scale, int8_t *codes) {
  int count = 0;
  for (int j = 0; j < 32; j += 4) {
    f32x4 scaled = load4(x + j) * (scale ? 1 / scale : 0), rounded = scaled + 0x1.8p23f - 0x1.8p23f;
    for (int lane = 0; lane < 4; lane++) count += (codes[j + lane] = rounded[lane]) != 0;
  }
  return count;
}

// A code may be one off the reference's, which is 100 / 127 at most once it is decoded.
// correct: --call 'quantize(a, out, n)' --operand out:block_q8:32 --reference-call 'quantize_ref(a, out, n)' --decode 'dequantize(out, values, n)' --data-type float --max-abs-error 1 --domain=-100:100
void quantize(const float *x, block_q8 *y, size_t n) {
  for (; n; n -= 32, x += 32, y++) {
    y->scale = peak_of(x, 32) / 127;
    y->count = store_codes(x, y->scale, y->codes);
  }
}

// It misses the peak in the last element, whose code then wraps.
// mismatch: --call 'quantize_short_peak(a, out, n)' --operand out:block_q8:32 --decode 'dequantize(out, values, n)' --data-type float --max-abs-error 0.4 --domain=-100:100
void quantize_short_peak(const float *x, block_q8 *y, size_t n) {
  for (; n; n -= 32, x += 32, y++) {
    y->scale = peak_of(x, 31) / 127;
    y->count = store_codes(x, y->scale, y->codes);
  }
}

// Its short cut for a block of zeros forgets the count.
// unwritten: --call 'quantize_zero_short_cut(a, out, n)' --operand out:block_q8:32 --reference-call 'quantize_ref(a, out, n)' --data-type float
void quantize_zero_short_cut(const float *x, block_q8 *y, size_t n) {
  for (; n; n -= 32, x += 32, y++) {
    if (peak_of(x, 32)) quantize_ref(x, y, 32);
    else y->scale = 0, memset(y->codes, 0, 32);
  }
}

// correct: --call 'dequantize_by_four(a, out, n)' --operand a:block_q8:32 --encode 'quantize_ref(values, a, n)' --reference-call 'dequantize(a, out, n)' --data-type float
void dequantize_by_four(const block_q8 *x, float *y, size_t n) {
  for (; n; n -= 32, x++)
    for (const int8_t *code = x->codes; code < x->codes + 32; code += 4, y += 4) {
      f32x4 codes = {code[0], code[1], code[2], code[3]};
      STORE(y, codes * x->scale);
    }
}

// It takes a block with few codes for one with none.
// mismatch: --call 'dequantize_sparse(a, out, n)' --operand a:block_q8:32 --encode 'quantize_ref(values, a, n)' --reference-call 'dequantize(a, out, n)' --data-type float
void dequantize_sparse(const block_q8 *x, float *y, size_t n) {
  for (; n; n -= 32, x++, y += 32) {
    if (x->count > 1) dequantize_by_four(x, y, 32);
    else memset(y, 0, 32 * sizeof *y);
  }
}

void split_ref(const float *x, float *fraction, int *exponent, size_t n) {
  for (size_t i = 0; i < n; i++) fraction[i] = frexpf(x[i], &exponent[i]);
}

// It reads the exponent field, which says nothing about a subnormal.
// mismatch: --call 'split_by_bits(a, out, out2, n)' --operand out2:int --reference-call 'split_ref(a, out, out2, n)' --data-type float --finite-only --size 4000
void split_by_bits(const float *x, float *fraction, int *exponent, size_t n) {
  for (size_t i = 0; i < n; i++) {
    uint32_t bits = bits_of(x[i]);
    exponent[i] = x[i] ? (int)(bits >> 23 & 0xFF) - 126 : 0;
    fraction[i] = x[i] ? float_of((bits & 0x807FFFFF) | 0x3F000000) : x[i];
  }
}

// Eight elements to a byte. Its reference is in Python: see docs/recipes.md.
void pack_negative(const float *x, uint8_t *bits, size_t n) {
  for (size_t i = 0; i < n; i += 8) {
    uint8_t byte = 0;
    for (int j = 0; j < 8; j++) byte |= (x[i + j] < 0) << j;
    bits[i / 8] = byte;
  }
}
