// Kernels that are not element-wise, correct and faulty. simd.h explains the line above each.
#include <math.h>
#include <stddef.h>

// Four running sums, as a vector kernel has.
// correct: --call 's = dot(x, y, n)' --signature 'x: float[n], y: float[n] -> s: float' --expr 'sum(x * y)'
float dot(const float *x, const float *y, size_t n) {
  float lanes[4] = {0};
  size_t i = 0;
  for (; i + 4 <= n; i += 4)
    for (size_t lane = 0; lane < 4; lane++) lanes[lane] += x[i + lane] * y[i + lane];
  float sum = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  for (; i < n; i++) sum += x[i] * y[i];
  return sum;
}

// Bug: the elements after the last whole vector are left out.
// mismatch: --call 's = dot_drops_tail(x, y, n)' --signature 'x: float[n], y: float[n] -> s: float' --expr 'sum(x * y)'
float dot_drops_tail(const float *x, const float *y, size_t n) { return dot(x, y, n - n % 4); }

// Bug: the length is held in 16 bits.
// mismatch: --call 's = dot_short_length(x, y, n)' --signature 'x: float[n], y: float[n] -> s: float' --expr 'sum(x * y)'
float dot_short_length(const float *x, const float *y, size_t n) { return dot(x, y, (unsigned short)n); }

static size_t least(size_t x, size_t y) { return x < y ? x : y; }

static void clear(size_t m, size_t n, float *c, size_t ldc) {
  for (size_t i = 0; i < m; i++)
    for (size_t j = 0; j < n; j++) c[i * ldc + j] = 0;
}

static void add_product(size_t m, size_t n, size_t k, const float *a, size_t lda, const float *b, size_t ldb,
                        float *c, size_t ldc) {
  for (size_t i = 0; i < m; i++)
    for (size_t p = 0; p < k; p++)
      for (size_t j = 0; j < n; j++) c[i * ldc + j] += a[i * lda + p] * b[p * ldb + j];
}

// c = a b, in cache blocks of 256 along k.
// correct: --call 'gemm(m, n, k, a, stride(a), b, stride(b), out, stride(out))' --operation matmul --data-type float
void gemm(size_t m, size_t n, size_t k, const float *a, size_t lda, const float *b, size_t ldb, float *c,
          size_t ldc) {
  clear(m, n, c, ldc);
  for (size_t p = 0; p < k; p += 256) add_product(m, n, least(256, k - p), a + p, lda, b + p * ldb, ldb, c, ldc);
}

// Bug: each cache block starts the sums again.
// mismatch: --call 'gemm_restarts_sums(m, n, k, a, stride(a), b, stride(b), out, stride(out))' --operation matmul --data-type float
void gemm_restarts_sums(size_t m, size_t n, size_t k, const float *a, size_t lda, const float *b, size_t ldb,
                        float *c, size_t ldc) {
  clear(m, n, c, ldc);
  for (size_t p = 0; p < k; p += 256) gemm(m, n, least(256, k - p), a + p, lda, b + p * ldb, ldb, c, ldc);
}

// Bug: the rows of b are taken to be adjacent.
// overread mismatch: --call 'gemm_ignores_ldb(m, n, k, a, stride(a), b, stride(b), out, stride(out))' --operation matmul --data-type float
void gemm_ignores_ldb(size_t m, size_t n, size_t k, const float *a, size_t lda, const float *b, size_t ldb,
                      float *c, size_t ldc) {
  (void)ldb;
  gemm(m, n, k, a, lda, b, n, c, ldc);
}

// Bug: of the 4x8 tiles, the corner one that is short in both directions stays zero.
// mismatch: --call 'gemm_skips_corner(m, n, k, a, stride(a), b, stride(b), out, stride(out))' --operation matmul --data-type float
void gemm_skips_corner(size_t m, size_t n, size_t k, const float *a, size_t lda, const float *b, size_t ldb,
                       float *c, size_t ldc) {
  size_t rows = m - m % 4, columns = n - n % 8;
  clear(m, n, c, ldc);
  add_product(rows, n, k, a, lda, b, ldb, c, ldc);
  add_product(m - rows, columns, k, a + rows * lda, lda, b, ldb, c + rows * ldc, ldc);
}

// Bug: c is scaled by a beta of 0, which keeps a NaN that was there.
// mismatch: --call 'gemm_scales_by_zero(m, n, k, a, stride(a), b, stride(b), out, stride(out))' --operation matmul --data-type float
void gemm_scales_by_zero(size_t m, size_t n, size_t k, const float *a, size_t lda, const float *b, size_t ldb,
                         float *c, size_t ldc) {
  for (size_t i = 0; i < m; i++)
    for (size_t j = 0; j < n; j++) c[i * ldc + j] *= 0;
  add_product(m, n, k, a, lda, b, ldb, c, ldc);
}

static void softmax_row(const float *x, float *y, size_t n, float top) {
  for (size_t j = 0; j < n; j++) top = fmaxf(top, x[j]);
  float sum = 0;
  for (size_t j = 0; j < n; j++) sum += y[j] = expf(x[j] - top);
  for (size_t j = 0; j < n; j++) y[j] /= sum;
}

// correct: --call 'softmax(a, out, m, n)' --operation softmax --data-type float
void softmax(const float *x, float *y, size_t m, size_t n) {
  for (size_t i = 0; i < m; i++) softmax_row(x + i * n, y + i * n, n, -INFINITY);
}

// Bug: the search for the maximum starts at 0, so a row of very negative values gives 0 / 0.
// mismatch: --call 'softmax_max_from_zero(a, out, m, n)' --operation softmax --data-type float
void softmax_max_from_zero(const float *x, float *y, size_t m, size_t n) {
  for (size_t i = 0; i < m; i++) softmax_row(x + i * n, y + i * n, n, 0);
}

static float mean(const float *x, size_t n) {
  float sum = 0;
  for (size_t j = 0; j < n; j++) sum += x[j];
  return sum / n;
}

// correct: --call 'layer_norm(a, out, m, n)' --operation layer_norm --data-type float
void layer_norm(const float *x, float *y, size_t m, size_t n) {
  for (size_t i = 0; i < m; i++, x += n, y += n) {
    float centre = mean(x, n), squares = 0;
    for (size_t j = 0; j < n; j++) squares += (x[j] - centre) * (x[j] - centre);
    for (size_t j = 0; j < n; j++) y[j] = (x[j] - centre) / sqrtf(squares / n + 1e-5f);
  }
}

// Bug: the variance is a difference of two means, which cancel in a row with a large mean.
// mismatch: --call 'layer_norm_one_pass(a, out, m, n)' --operation layer_norm --data-type float
void layer_norm_one_pass(const float *x, float *y, size_t m, size_t n) {
  for (size_t i = 0; i < m; i++, x += n, y += n) {
    float centre = mean(x, n), variance = dot(x, x, n) / n - centre * centre;
    for (size_t j = 0; j < n; j++) y[j] = (x[j] - centre) / sqrtf(variance + 1e-5f);
  }
}
